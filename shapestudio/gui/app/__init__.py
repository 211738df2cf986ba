"""The main window, its jobs and its document."""
