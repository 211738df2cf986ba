"""Values on the surface."""
