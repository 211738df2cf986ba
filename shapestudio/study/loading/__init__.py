"""From dropped files to shapes."""
