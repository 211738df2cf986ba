"""PLACEHOLDER."""

from shapestudio.gui.panels.base import Panel


class AsymmetryPanel(Panel):
    def refresh(self) -> None:
        self.show_mean()
