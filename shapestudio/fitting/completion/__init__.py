"""A model fitted to a fragment or a few landmarks."""
