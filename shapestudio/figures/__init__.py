"""Charts and 3D scenes, free of Qt."""
