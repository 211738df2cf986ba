"""Asks which structures to model as one shape."""

from collections.abc import Callable, Collection, Sequence

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QVBoxLayout, QWidget

from shapestudio.gui.widgets.controls import Dropdown, Text, allow
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.study.settings import Combination

_POSES = {True: "With their relative pose", False: "Each aligned on its own"}
_MAX_ROWS = 12


class StructurePicker(QDialog):
    """``chosen`` gets the ticked structures, if the user accepts."""

    def __init__(self, chosen: Callable[[Combination], object], parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Model together")
        self._ticked: dict[str, bool] = {}
        self.structures = TableView(ticked=self._tick, most_rows=_MAX_ROWS)
        self.pose = Dropdown(lambda: None, _POSES)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        self.ok = buttons.button(QDialogButtonBox.StandardButton.Ok)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.accepted.connect(lambda: chosen(Combination(self._names, self.pose.value)))
        layout = QVBoxLayout(self)
        note = Text("With their relative pose, the modes also show how the structures lie and move beside each other.")
        for widget in (self.structures, self.pose, note, buttons):
            layout.addWidget(widget)
        self.setMinimumWidth(340)

    def ask(self, structures: Sequence[str], ticked: Collection[str]) -> None:
        """Open the dialog."""
        self._ticked = {name: name in ticked for name in structures}
        self._fill()
        self.open()

    @property
    def _names(self) -> tuple[str, ...]:
        return tuple(name for name, ticked in self._ticked.items() if ticked)

    def _tick(self, name: str, on: bool) -> None:
        self._ticked[name] = on
        self._fill()

    def _fill(self) -> None:
        self.structures.fill(["Model as one shape"], [Row([name], name, on) for name, on in self._ticked.items()])
        allow(self.ok, "" if len(self._names) > 1 else "Tick two structures or more")
