"""Segmentation with an appearance that was learned from images."""
