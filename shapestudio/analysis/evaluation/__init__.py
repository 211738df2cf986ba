"""How well models describe subjects that they have not seen."""
