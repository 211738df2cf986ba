"""The Segment step."""
