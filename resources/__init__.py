"""Icons, the style sheet and the desktop entry."""
