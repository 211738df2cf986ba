"""A model onto raw data."""
