"""The Reconstruct step."""
