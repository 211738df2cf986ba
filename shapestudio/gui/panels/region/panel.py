"""PLACEHOLDER."""

from shapestudio.gui.panels.base import Panel


class RegionPanel(Panel):
    def refresh(self) -> None:
        self.show_mean()
