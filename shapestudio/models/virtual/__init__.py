"""Virtual cohorts: synthetic shapes drawn from a model. docs/methods/virtual-cohorts.md has the method."""
