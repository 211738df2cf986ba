"""PLACEHOLDER."""

from shapestudio.gui.panels.base import Panel


class ClusterPanel(Panel):
    def refresh(self) -> None:
        self.show_mean()
