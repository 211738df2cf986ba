"""From unrelated surfaces to a cohort whose points match."""
