"""The window. Widgets compute nothing."""
