"""The Cluster step."""
