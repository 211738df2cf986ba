"""The steps of a study, from shapes to results."""
