"""The Correspond step."""
