"""The kinds of result that a study keeps: what each depends on, and how it is computed, stored and reported."""
