"""Immutable values, errors, progress and the executor."""
