"""Measurements that are defined on the mean."""
