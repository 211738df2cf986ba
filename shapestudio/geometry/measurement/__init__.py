"""Measurements that are defined once on a mean shape, and taken on any shape in its correspondence."""
