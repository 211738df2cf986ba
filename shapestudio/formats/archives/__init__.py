"""Files of plain arrays: our own, and Statismo's."""
