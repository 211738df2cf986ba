"""Chooses the study's coupled model, which the Couple and Segment panels share."""

from dataclasses import replace
from typing import Any

from shapestudio.core.shapes import Cohort
from shapestudio.core.words import counted, listed
from shapestudio.figures.colours import structure_colour
from shapestudio.gui.app.session import Session
from shapestudio.gui.panels.settings_form import MAX_COMPONENTS
from shapestudio.gui.widgets.controls import CollapsibleSection, Dropdown, Number, Text, button, sentence
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.models.coupled.registry import COUPLED_METHODS
from shapestudio.study.results.models import COUPLED_MODEL
from shapestudio.study.settings import CouplingSettings

_NEEDS_TWO = "A coupled model needs two or more corresponded structures of the same subjects, or a model file (.scm)."


class CouplingForm(CollapsibleSection):
    """The settings of the coupled model or, while a model file is open, the button that closes it."""

    def __init__(self, session: Session, folded: bool = False) -> None:
        super().__init__("Coupled model", folded)
        self._session = session
        self.observed = Dropdown(lambda: self._set(observed=self.observed.value, hidden=()))
        self.hidden = TableView(ticked=self._tick, most_rows=4)
        self.hidden.setToolTip("A click or a second point belongs in the first structure ticked")
        self.method = Dropdown(
            lambda: self._set(method=self.method.value), {name: each.label for name, each in COUPLED_METHODS.items()}
        )
        self.components = Number(lambda: self._set(components=self.components.value()), 0, MAX_COMPONENTS, 0)
        self.components.setSpecialValueText("Automatic")
        self._summary = Text(lines=2)
        self._close = button("Close the model file", lambda: session.change("closing the model", coupled_file=None))
        self.add(("Observed", self.observed), self.hidden, ("Method", self.method), ("Components", self.components))
        self.add(self._summary, self._close)

    @property
    def pairing(self) -> CouplingSettings:
        """The study's settings, with the names of structures that have cohorts."""
        return self._session.study.pairing.among(list(self._session.singles.cohorts))

    def refresh(self) -> CoupledModel | None:
        """The model, which is fitted if need be."""
        session, pairing = self._session, self.pairing
        cohorts, cohort_status, model = session.singles.cohorts, session.cohort_status, session.study.coupled_file
        if cohort_status is None:
            return None
        for control in (self.observed, self.hidden, self.method, self.components):
            self.form.setRowVisible(control, model is None)
        self.form.setRowVisible(self._close, model is not None)
        self.observed.offer(list(cohorts))
        self.observed.select(pairing.observed)
        others = dict.fromkeys([*pairing.hidden, *(name for name in cohorts if name != pairing.observed)])
        self.hidden.fill(["Hidden"], [Row([name], name, name in pairing.hidden) for name in others])
        self.method.select(pairing.method)
        self.components.set(pairing.components)
        if model is None and pairing.hidden:
            model = session.ensure(COUPLED_MODEL)
        self._summary.say(
            f"{model.method.label} of {counted(model.training_size, 'subject')}, "
            f"{counted(model.components, 'component')}: "
            f"{listed(model.structures[1:])} from {model.structures[0]}."
            if model
            else ""
        )
        return model

    def cohorts(self) -> list[Cohort]:
        """Those that are coupled."""
        pairing = self.pairing
        return list(self._session.singles.of([pairing.observed, *pairing.hidden]).cohorts.values())

    def why_no_model(self) -> str:
        """For as long as ``refresh`` gives none."""
        if self._session.cohort_status and not self.pairing.hidden:
            return _NEEDS_TWO
        return sentence(self._session.result(COUPLED_MODEL).failure) or "Fitting the coupled model…"

    def colours(self, model: CoupledModel) -> dict[str, str]:
        """Each of the model's structures has the colour that it has elsewhere in the study."""
        session = self._session
        return {
            name: session.colour(name) if name in session.structures else structure_colour(name, index)
            for index, name in enumerate(model.structures)
        }

    def _tick(self, name: str, on: bool) -> None:
        others = tuple(each for each in self.pairing.hidden if each != name)
        if hidden := (*others, name) if on else others:
            self._set(hidden=hidden)

    def _set(self, **fields: Any) -> None:
        self._session.change("change of the coupled model", pairing=replace(self.pairing, **fields))
