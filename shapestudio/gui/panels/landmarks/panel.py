"""PLACEHOLDER."""

from shapestudio.gui.panels.base import Panel


class LandmarksPanel(Panel):
    def refresh(self) -> None:
        self.show_mean()
