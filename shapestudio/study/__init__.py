"""The steps from files to results, shared by the window, the commands and scripts."""
