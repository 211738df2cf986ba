"""Virtual cohorts: synthetic shapes drawn from a model. docs/virtual-cohorts.md has the method."""
