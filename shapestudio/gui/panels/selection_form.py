"""Turns a loop drawn on a plot of the subjects into a covariate."""

from itertools import count

from shapestudio.core.words import counted, folded
from shapestudio.gui.panels.base import Context
from shapestudio.gui.widgets.chart_view import ChartView
from shapestudio.gui.widgets.controls import CollapsibleSection, Dropdown, Text, allow, button, row
from shapestudio.study.results.selections import Selection, selections_of, with_selection


class SelectionForm(CollapsibleSection):
    """Lets the user circle subjects on ``plot``, whose points' values are subjects. Its panel calls ``refresh``."""

    def __init__(self, context: Context, plot: ChartView, folded: bool = False) -> None:
        super().__init__("Selections", folded)
        self._context, self._session, self._plot = context, context.session, plot
        self.names = Dropdown(self._session.changed.emit)
        self.remove = button("Remove", self._remove)
        plot.circled = self._add
        self.add(
            Text("Drag a loop around subjects on the score plot to make a covariate."), row(self.names, self.remove)
        )

    @property
    def chosen(self) -> tuple[str, ...]:
        """The subjects of the selection that is shown."""
        return selections_of(self._session.study).get(self.names.value, Selection()).chosen

    def refresh(self) -> None:
        """List the study's selections."""
        selections = selections_of(self._session.study)
        self.names.offer({name: f"{name} ({len(each.chosen):,})" for name, each in selections.items()})
        for control in (self.names, self.remove):
            allow(control, "" if selections else "There is no selection yet.")

    def _add(self, subjects: list[str]) -> None:
        session, shown = self._session, self._plot.picture.values if self._plot.picture else []
        if not 0 < len(subjects) < len(shown):
            return
        taken = set(map(folded, selections_of(session.study)))
        fresh = next(each for number in count(1) if (each := f"selection {number}") not in taken)
        name = self._context.dialogs.text(
            "Selection", f"Name a covariate for {counted(len(subjects), 'subject')}", fresh
        )
        if not name:
            return
        if name not in selections_of(session.study):
            # Undo carries along any result that the earlier study lacks, so that one gets an empty selection.
            session.history.present = with_selection(session.study, name, Selection())
        session.edit("the selection", with_selection(session.study, name, Selection(tuple(subjects), tuple(shown))))
        self.refresh()
        self.names.select(name)
        session.changed.emit()

    def _remove(self) -> None:
        self._session.edit("removing the selection", with_selection(self._session.study, self.names.value, Selection()))
