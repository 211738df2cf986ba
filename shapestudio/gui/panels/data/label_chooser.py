"""Asks which labels make which structures."""

from collections.abc import Sequence

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QGridLayout, QLabel, QLineEdit, QVBoxLayout, QWidget

from shapestudio.gui.widgets.controls import Text
from shapestudio.study.loading.inputs import Offer

_SPARE_ROWS = 2
_MAX_ROWS = 14
_HELP = (
    "Name each structure that you want, and clear the name of any other. Labels can be a value or a segment's name, "
    "a sum such as 2+3, or one piece: 1:left, 1:right or 1:largest."
)


class LabelChooser(QDialog):
    def __init__(self, offers: Sequence[Offer], parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Structures from labels")
        grid = QGridLayout()
        grid.addWidget(QLabel("Structure"), 0, 0)
        grid.addWidget(QLabel("Labels"), 0, 1)
        texts = [(offer.name, offer.labels) for offer in offers[:_MAX_ROWS]] + [("", "")] * _SPARE_ROWS
        self.rows = [(QLineEdit(name), QLineEdit(labels)) for name, labels in texts]
        for index, (name, labels) in enumerate(self.rows, 1):
            grid.addWidget(name, index, 0)
            grid.addWidget(labels, index, 1)
        self._problem = Text(kind="warning")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self._accept_if_sound)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.addWidget(Text(_HELP))
        layout.addLayout(grid)
        layout.addWidget(self._problem)
        layout.addWidget(buttons)
        self.setMinimumWidth(420)

    @property
    def structures(self) -> dict[str, str]:
        return {name.text().strip(): labels.text().strip() for name, labels in self.rows if name.text().strip()}

    def _accept_if_sound(self) -> None:
        if not self.structures or not all(self.structures.values()):
            self._problem.say("Give at least one structure, each with a name and its labels.")
        elif len(self.structures) < sum(bool(name.text().strip()) for name, _ in self.rows):
            self._problem.say("Two structures have the same name.")
        else:
            self.accept()
