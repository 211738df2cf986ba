"""Measurements of every subject, and values at every point of their surfaces."""
