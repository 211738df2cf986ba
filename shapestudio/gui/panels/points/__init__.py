"""The Points step."""
