"""Landmarks and other points without faces."""
