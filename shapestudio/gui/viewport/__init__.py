"""The 3D view and the slice views."""
