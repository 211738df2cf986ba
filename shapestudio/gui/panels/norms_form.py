"""What the Score and Sample steps share: a model's normal ranges, and the values that are given to it."""

from collections.abc import Mapping
from dataclasses import replace

from PySide6.QtWidgets import QFormLayout, QWidget

from shapestudio.core.ambiguity import BY_EVIDENCE, AmbiguityError
from shapestudio.core.words import listed
from shapestudio.gui.panels.base import Context
from shapestudio.gui.panels.settings_form import FROM_FILE
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Entry, Text, Tick, allow
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.results.scores import FULL_MODEL, Given


class NormsForm(CollapsibleSection):
    """Chooses what the normal ranges allow for. Its panel calls ``model`` on every refresh."""

    def __init__(self, context: Context) -> None:
        super().__init__("Allow for", folded=True)
        self._context, self._session = context, context.session
        self.columns = TableView(ticked=self._tick, most_rows=5)
        self.size_tick = Tick("The size of the shape", lambda: self._change(size=self.size_tick.isChecked()))
        self._hint = Text()
        self.add(self.columns, self.size_tick, self._hint)

    def model(self) -> ShapeModel | None:
        """Bring the form up to date, and give the current structure's model once it has its ranges."""
        session, study = self._session, self._session.study
        names = [column.name for column in study.covariates.columns] if study.covariates else []
        names = list(dict.fromkeys([*names, *study.norms.adjust]))
        self.columns.fill(["Covariate"], [Row([name], name, name in study.norms.adjust) for name in names])
        self.columns.setVisible(bool(names))
        self._hint.say("" if names or not session.cohort else "Drop a table of covariates to allow for age or sex.")
        self.size_tick.set(study.norms.size)
        for control in (self.columns, self.size_tick):
            allow(control, "" if session.cohort else FROM_FILE)
        if session.cohort:
            return session.ensure(FULL_MODEL, session.structure, ambiguous=self._ask)
        return study.models.get(session.structure)

    def _tick(self, name: str, ticked: bool) -> None:
        others = tuple(each for each in self._session.study.norms.adjust if each != name)
        self._change(adjust=(*others, name) if ticked else others)

    def _change(self, **fields: object) -> None:
        self._session.change("what the ranges allow for", norms=replace(self._session.study.norms, **fields))  # type: ignore[arg-type]

    def _ask(self, ambiguity: AmbiguityError) -> None:
        chosen, study = self._context.dialogs.interpretation(ambiguity), self._session.study
        if chosen and chosen.option in ("categorical", "numeric"):
            self._change(**{chosen.option: (*getattr(study.norms, chosen.option), chosen.value)})
        elif chosen and study.covariates:
            answered = study.covariates.with_options(BY_EVIDENCE.answered([(chosen.option, chosen.value)]))
            self._session.change("how the table is read", covariates=answered)


class GivenForm(QWidget):
    """An entry for each of a model's covariates, and perhaps of its measurements. An empty one is not given."""

    def __init__(self, entered: Action) -> None:
        super().__init__()
        self._entered, self._hints = entered, dict[str, str]()
        self.entries: dict[str, Entry] = {}
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)

    @property
    def given(self) -> Given:
        """The values that were typed."""
        return tuple((name, entry.text().strip()) for name, entry in self.entries.items() if entry.text().strip())

    def offer(self, model: ShapeModel, with_measurements: bool = False) -> None:
        """What was typed stays, as far as this model knows the names."""
        hints = {
            each.name: listed(each.levels, "or") or f"usually {each.mean:.3g} ± {each.deviation:.2g}"
            for each in (model.norms.covariates if model.norms else ())
        }
        hints |= model.measurements.units if with_measurements else {}
        if hints != self._hints:
            typed, self._hints = dict(self.given), hints
            while self._form.rowCount():
                taken = self._form.takeRow(0)
                for item in (taken.labelItem, taken.fieldItem):
                    if widget := item.widget():
                        widget.blockSignals(True)
                        widget.hide()
                        widget.deleteLater()
            self.entries = {name: Entry(hint, self._entered) for name, hint in hints.items()}
            for name, entry in self.entries.items():
                self._form.addRow(Text(name, kind=""), entry)
            self.fill(typed)

    def fill(self, values: Mapping[str, str]) -> None:
        """Show these values, and empty the other entries."""
        for name, entry in self.entries.items():
            entry.setText(values.get(name, ""))
