"""The Couple step."""
