"""The Phases step."""
