"""Cross-validation and statistics."""
