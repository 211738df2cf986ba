"""What a simulation needs of a surface: that it does not cross itself, and tetrahedra that fill it."""
