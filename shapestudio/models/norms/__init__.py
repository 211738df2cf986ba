"""What is normal for a structure: calibrated on held-out subjects, and kept with its model."""
