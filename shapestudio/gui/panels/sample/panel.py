"""PLACEHOLDER."""

from shapestudio.gui.panels.base import Panel


class SamplePanel(Panel):
    def refresh(self) -> None:
        self.show_mean()
