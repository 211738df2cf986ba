"""Statistical shape models behind one interface."""
