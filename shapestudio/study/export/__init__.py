"""Results as meshes, tables and scripts."""
