"""The controls that choose the covariates of a predicted shape."""

from PySide6.QtWidgets import QFormLayout, QWidget

from shapestudio.analysis.statistics.model_matrix import Variable
from shapestudio.analysis.statistics.results import Association
from shapestudio.gui.widgets.controls import Action, Dropdown, Entry, Slider, row

_SLIDER_STEP = 0.01


class PredictionForm(QWidget):
    """A drop-down for each variable of groups, and a slider with a box to type in for each number.

    Parameters
    ----------
    changed : callable
        Called after each change by the user.
    """

    def __init__(self, changed: Action) -> None:
        super().__init__()
        self._changed = changed
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self.controls: dict[str, Dropdown | Entry] = {}
        self.person: Dropdown | None = None

    def offer(self, found: Association) -> None:
        """Make the controls for this result's variables, each at its average."""
        while self._form.rowCount():
            self._form.removeRow(0)
        self.controls, self.person = {}, None
        if found.growth:
            self.person = Dropdown(self._changed, {"": "Average"} | {name: name for name in found.growth.people})
            self._form.addRow("Person", self.person)
        for variable in found.variables.values():
            self._form.addRow(variable.name.replace("&", "&&"), self._control(variable))

    @property
    def values(self) -> dict[str, str]:
        """What is chosen or typed, by variable. One that is left at its average is not here."""
        texts = {
            name: control.value if isinstance(control, Dropdown) else control.text().strip()
            for name, control in self.controls.items()
        }
        return {name: text for name, text in texts.items() if text}

    def _control(self, variable: Variable) -> QWidget:
        if variable.groups:
            options = {"": "Average"} | {group: group for group in variable.groups}
            self.controls[variable.name] = Dropdown(self._changed, options)
            return self.controls[variable.name]
        entry = self.controls[variable.name] = Entry("Average", self._changed)
        lowest, highest = variable.values.min(), variable.values.max()

        def moved() -> None:
            entry.setText(variable.number_text(lowest + slider.value * (highest - lowest)))
            self._changed()

        slider = Slider(moved, 0.0, 1.0, _SLIDER_STEP, "")
        slider.set(0.5)
        entry.setMaximumWidth(entry.fontMetrics().horizontalAdvance("2024-02-010"))
        return row(slider, entry)
