"""The Statistics step."""
