"""PLACEHOLDER."""

from shapestudio.gui.panels.base import Panel


class MeasurePanel(Panel):
    def refresh(self) -> None:
        self.show_mean()
