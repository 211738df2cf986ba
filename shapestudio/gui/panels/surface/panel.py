"""PLACEHOLDER."""

from shapestudio.gui.panels.base import Panel


class SurfacePanel(Panel):
    def refresh(self) -> None:
        self.show_mean()
