"""The Asymmetry step."""
