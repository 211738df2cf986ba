"""Which shapes are doubtful, and how they are fixed."""
