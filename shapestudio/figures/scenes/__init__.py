"""What 3D views show, as plain values."""
