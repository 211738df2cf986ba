"""One panel for each step of a study."""
