"""The Complete step."""
