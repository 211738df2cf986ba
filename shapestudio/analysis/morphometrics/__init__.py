"""Asymmetry, subtypes, and landmarks that are missing."""
