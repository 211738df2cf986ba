"""The Region step."""
