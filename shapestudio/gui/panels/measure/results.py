"""The table of measurements and its charts, under the 3D view."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from PySide6.QtWidgets import QTabWidget

from shapestudio.analysis.measurement.measuring import along_mode
from shapestudio.analysis.measurement.table import MeasurementTable, heading_of, value_text
from shapestudio.core.arrays import Array
from shapestudio.core.progress import Progress
from shapestudio.figures.charts.measurements import curve_chart, distribution_chart, mode_chart
from shapestudio.geometry.measurement.protocol import MeasurementProtocol
from shapestudio.gui.panels.base import Panel
from shapestudio.gui.panels.measure.grouping import Grouping
from shapestudio.gui.widgets.controls import Dropdown, ScrollingText, column, row
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.models.shape_model import ShapeModel

TABLE, CHARTS, MODES = range(3)
_CHARTED_MODES = 5
_DEVIATIONS = (-3, -2, -1, 0, 1, 2, 3)


class Results(QTabWidget):
    """``show_subject`` gets a subject that is clicked, and ``show_mode`` a mode's index and a position along it."""

    def __init__(
        self, panel: Panel, show_subject: Callable[[str], object], show_mode: Callable[[tuple[int, float]], object]
    ) -> None:
        super().__init__()
        self._session = panel.session
        self._filled: MeasurementTable | None = None
        self.table, self.notes = TableView(show_subject), ScrollingText()
        self.measurement, self.grouping = Dropdown(panel.refresh), Grouping(panel.refresh)
        self.spread = panel.chart_view("Chart of the subjects", show_subject)
        self.curves = panel.chart_view("Chart through the phases", show_subject)
        self.modes = panel.chart_view("Chart along the modes", show_mode)
        self.addTab(column(self.table, self.notes), "Table")
        self.addTab(row(self.spread, self.curves), "Charts")
        self.addTab(self.modes, "Along the modes")
        self.currentChanged.connect(lambda _: panel.refresh())

    def show_all(self, table: MeasurementTable | None, protocol: MeasurementProtocol, model: ShapeModel | None) -> None:
        """While the ``table`` is computed again, the last one stays."""
        if table and table is not self._filled:
            self._fill(table)
        table = self._filled if self._session.singles.cohorts else None
        self.measurement.offer(dict.fromkeys([*protocol.units, *(table.names if table else ())]).keys())
        name = self.measurement.value
        self.grouping.offer(self._session.joined(), table.identities if table else ())
        if table and name in table.names:
            self._chart_subjects(table, name)
        else:
            self.spread.clear("" if table else "There are no subjects to chart.")
            self.curves.clear()
        if self.currentIndex() == MODES and model and name in protocol.units:
            self._chart_modes(model, protocol, name)
        else:
            self.modes.clear("This is not a measurement of one shape." if model else "")

    def _fill(self, table: MeasurementTable) -> None:
        self._filled = table
        cells = zip(table.subjects, *(map(value_text, each.values.tolist()) for each in table.columns), strict=True)
        self.table.fill(["Subject", *(each.heading for each in table.columns)], [Row(own, own[0]) for own in cells])
        self.notes.say(table.notes)
        self.notes.setVisible(bool(table.notes))

    def _chart_subjects(self, table: MeasurementTable, name: str) -> None:
        own = table.column(name)
        groups, people = self.grouping.groups(once=own.spans_phases), self.grouping.people()
        values = dict(zip(table.subjects, own.values, strict=True))
        self.spread.show_chart((own, repr(groups)), partial(distribution_chart, own.heading, values, groups))
        self.curves.setVisible(bool(table.phases) and not own.spans_phases)
        if table.phases and not own.spans_phases:
            self.curves.show_chart((own, repr(people)), partial(curve_chart, table, name, people))
        else:
            self.curves.clear()

    def _chart_modes(self, model: ShapeModel, protocol: MeasurementProtocol, name: str) -> None:
        def follow(progress: Progress) -> Mapping[str, Array]:
            own, missing = protocol.only([name]), np.full(len(_DEVIATIONS), np.nan)
            modes = progress.track(model.mode_names[:_CHARTED_MODES], "Measuring")
            return {
                f"Mode {mode}": along_mode(model, index, own, _DEVIATIONS).get(name, missing)
                for index, mode in enumerate(modes)
            }

        curves = self._session.need("along the modes", (model, protocol, name), "Measuring along the modes", follow)
        if curves and not np.isfinite(list(curves.values())).any():
            self.modes.clear(
                f"The model of {model.structure} lacks what {name} needs. Data models structures together."
            )
        elif curves:
            heading = heading_of(name, protocol.units[name])
            self.modes.show_chart((model, protocol, name), partial(mode_chart, heading, _DEVIATIONS, curves))
