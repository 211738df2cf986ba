"""Asks how a figure is to be printed, and what a report is to hold."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QWidget

from shapestudio.figures.canvas import (
    DEFAULT_DPI,
    DEFAULT_STYLE,
    MAX_DPI,
    MAX_WIDTH_MM,
    MIN_DPI,
    MIN_WIDTH_MM,
    MM_PER_INCH,
    FigureStyle,
)
from shapestudio.gui.widgets.controls import Number, Text, Tick

# Two columns of most journals.
_DEFAULT_WIDTH_MM = 170


class FigureChoice(NamedTuple):
    """``views`` are among those that were offered."""

    style: FigureStyle = DEFAULT_STYLE
    views: Sequence[str] = ()


class _FormDialog(QDialog):
    def __init__(self, title: str, parent: QWidget | None) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.form = QFormLayout(self)
        self._ticks: dict[str, Tick] = {}
        self._buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        self._buttons.accepted.connect(self.accept)
        self._buttons.rejected.connect(self.reject)

    @property
    def ticked(self) -> list[str]:
        """The options that are ticked."""
        return [option for option, tick in self._ticks.items() if tick.isChecked()]

    def _end_with(self, label: str, options: Sequence[str], ticked: Sequence[str]) -> None:
        for option in options:
            self._ticks[option] = Tick(option, self._allow, option in ticked)
            self.form.addRow("" if len(self._ticks) > 1 else label, self._ticks[option])
        self.form.addRow(self._buttons)

    def _allow(self) -> None:
        self._buttons.button(QDialogButtonBox.StandardButton.Ok).setEnabled(bool(self.ticked))


class FigureDialog(_FormDialog):
    """Asks for a figure's width, resolution and background, which it remembers, and for any of the ``views``."""

    def __init__(self, views: Sequence[str], parent: QWidget | None = None) -> None:
        super().__init__("Export figure", parent)
        width, dpi, clear = (
            QSettings().value(f"figure/{key}", usual, type(usual))
            for key, usual in (("width", _DEFAULT_WIDTH_MM), ("dpi", DEFAULT_DPI), ("clear", False))
        )
        self._pixels = Text()
        self.width_mm = Number(self._count, MIN_WIDTH_MM, MAX_WIDTH_MM, width)  # type: ignore[arg-type]
        self.dpi = Number(self._count, MIN_DPI, MAX_DPI, dpi)  # type: ignore[arg-type]
        self.clear = Tick("Clear, in place of white", self._count, bool(clear))
        self.width_mm.setSuffix(" mm")
        self.dpi.setSuffix(" dots an inch")
        for label, field in (("Width", self.width_mm), ("Resolution", self.dpi), ("", self._pixels)):
            self.form.addRow(label, field)
        self.form.addRow("Background", self.clear)
        self._end_with("Views", views, views[:1])
        self._count()
        self.accepted.connect(self._remember)

    @property
    def choice(self) -> FigureChoice:
        """What the controls say."""
        return FigureChoice(FigureStyle(self.width_mm.value(), self.dpi.value(), self.clear.isChecked()), self.ticked)

    def _count(self) -> None:
        self._pixels.say(f"{int(self.width_mm.value() / MM_PER_INCH * self.dpi.value()):,} pixels wide")

    def _remember(self) -> None:
        for key, value in (
            ("width", self.width_mm.value()),
            ("dpi", self.dpi.value()),
            ("clear", self.clear.isChecked()),
        ):
            QSettings().setValue(f"figure/{key}", value)


class SectionDialog(_FormDialog):
    """Asks which of the ``sections`` a report is to hold."""

    def __init__(self, sections: Sequence[str], ticked: Sequence[str], parent: QWidget | None = None) -> None:
        super().__init__("Write the report", parent)
        self._end_with("Sections", sections, ticked)
