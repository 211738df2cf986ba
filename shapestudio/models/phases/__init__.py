"""Models of shapes over time."""
