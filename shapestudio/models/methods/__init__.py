"""One module for each way to find a cohort's modes."""
