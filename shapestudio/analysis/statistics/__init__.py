"""How shape relates to covariates."""
