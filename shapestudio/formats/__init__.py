"""Files in and out. Frames and units end here: everything above is LPS millimetres."""
