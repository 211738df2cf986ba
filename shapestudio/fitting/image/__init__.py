"""A model fitted to an image."""
