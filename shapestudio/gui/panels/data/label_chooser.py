"""Asks which labels make which structures."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QGridLayout,
    QLabel,
    QLineEdit,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from shapestudio.gui.widgets.controls import Text

_SPARE_ROWS = 3
_HELP = (
    "Name each structure that you want, and clear the name of any other. Labels can be a value or a segment's name, "
    "a sum such as 2+3, or one piece: 1:left, 1:right or 1:largest."
)


class LabelChooser(QDialog):
    def __init__(self, rows: Sequence[tuple[str, str]], parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Structures from labels")
        table = QScrollArea(widgetResizable=True)
        table.setWidget(content := QWidget())
        grid = QGridLayout(content)
        grid.setAlignment(Qt.AlignmentFlag.AlignTop)
        grid.addWidget(QLabel("Structure"), 0, 0)
        grid.addWidget(QLabel("Labels"), 0, 1)
        texts = [*rows, *[("", "")] * _SPARE_ROWS]
        self.rows = [(QLineEdit(name), QLineEdit(labels)) for name, labels in texts]
        for index, (name, labels) in enumerate(self.rows, 1):
            grid.addWidget(name, index, 0)
            grid.addWidget(labels, index, 1)
        self._problem = Text(kind="warning")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self._accept_if_sound)
        buttons.rejected.connect(self.reject)
        buttons.addButton("Clear all names", QDialogButtonBox.ButtonRole.ResetRole).clicked.connect(self._clear)
        layout = QVBoxLayout(self)
        layout.addWidget(Text(_HELP))
        layout.addWidget(table)
        layout.addWidget(self._problem)
        layout.addWidget(buttons)
        self.resize(480, 460)

    @property
    def structures(self) -> dict[str, str]:
        return {name.text().strip(): labels.text().strip() for name, labels in self.rows if name.text().strip()}

    def _clear(self) -> None:
        for name, _ in self.rows:
            name.clear()

    def _accept_if_sound(self) -> None:
        if not self.structures or not all(self.structures.values()):
            self._problem.say("Give at least one structure, each with a name and its labels.")
        elif len(self.structures) < sum(bool(name.text().strip()) for name, _ in self.rows):
            self._problem.say("Two structures have the same name.")
        else:
            self.accept()
