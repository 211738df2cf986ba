"""Projects, models and checkpoints on disk."""
