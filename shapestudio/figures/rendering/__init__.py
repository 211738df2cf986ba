"""Scenes drawn with VTK, or in software."""
