"""PLACEHOLDER."""

from shapestudio.gui.panels.base import Panel


class ScorePanel(Panel):
    def refresh(self) -> None:
        self.show_mean()
