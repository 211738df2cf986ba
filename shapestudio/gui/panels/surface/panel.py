"""Thickness, curvature and other values on the surface."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from shapestudio.analysis.measurement.surface_values import MAX_DEPTH, SurfaceValues, phases_of
from shapestudio.analysis.measurement.table import value_text
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import left_out_sentences
from shapestudio.figures.charts.measurements import distribution_chart
from shapestudio.figures.scenes.measurements import values_scene
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.measure.grouping import Grouping
from shapestudio.gui.widgets.controls import (
    Action,
    CollapsibleSection,
    Dropdown,
    Slider,
    Text,
    allow,
    button,
    halves,
    row,
    sentence,
)
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.study.export.measurements import write_surface_values
from shapestudio.study.results.surface_values import (
    SURFACE_VALUES,
    mesh_sources,
    quantities_of,
    scope_of,
    without_quantity,
)
from shapestudio.study.steps.surface_values import QUANTITIES, Quantity, array_names

_SHOWN = {"mean": "Mean", "spread": "Standard deviation", "subject": "The subject chosen below"}
_DEPTH_STEP = 0.5  # mm
_DEEPEST = MAX_DEPTH / 5
_MAP = "map of values"


class SurfacePanel(Panel):
    """Finds quantities on the current structure, and shows their maps and each subject's average."""

    shares = (0.5, 0.34)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._images: Path | None = None
        self._asked: Quantity | None = None
        self._filled: SurfaceValues | None = None
        self.kind, self.other = Dropdown(self.refresh, QUANTITIES), Dropdown(self.refresh)
        self.start, self.end, self.array = (Dropdown(self.refresh) for _ in range(3))
        self.images = button("Choose the folder…", self._browse)
        self.grey_depth = Slider(self.refresh, -_DEEPEST, _DEEPEST, _DEPTH_STEP, "{:+.1f} mm")
        self.grey_depth.setToolTip("Grey values are averaged from the surface to this depth: + is inward")
        self.run, self.status = button("Find", self._run, primary=True), Text(kind="warning")
        self.found = TableView(lambda _: self.refresh(), most_rows=4)
        self.test = button("Test in Statistics", lambda: context.go_to("Statistics"))
        self.test.setToolTip("There, the values are among those to explain")
        self.remove = button("Remove", self._remove)
        self.shown, self.grouping = Dropdown(self.refresh, _SHOWN), Grouping(self.refresh)
        self.finding, self._notes = Text(kind="finding"), Text()
        self.subjects = TableView(self._show_subject)
        self.chart = self.chart_view("Chart of the averages", self._show_subject)
        self.below = halves(self.subjects, self.chart)
        self._phases = row(self.start, self.end)
        self._asking = CollapsibleSection("Quantity").add(
            self.kind,
            ("To", self.other),
            ("From, to", self._phases),
            ("Images", self.images),
            ("Depth", self.grey_depth),
            ("Array", self.array),
            self.run,
            self.status,
        )
        self._result = CollapsibleSection("Result").add(
            self.found,
            row(self.test, self.remove),
            ("Show", self.shown),
            ("Grouped by", self.grouping.column),
            ("Phase", self.grouping.phase),
            self.finding,
            self._notes,
        )
        self.stack(self._asking, self._result)
        if len(self.session.study.structures) < 2:
            self.kind.select("thickness")

    def refresh(self) -> None:
        session = self.session
        if session.cohort_status is None:
            return
        cohort, quantities = session.cohort, quantities_of(session.study, session.structure)
        self._offer(cohort)
        asked = session.result(SURFACE_VALUES, scope_of(self._asked)) if self._asked else None
        self.found.fill(["Found"], [Row([each.name], scope_of(each)) for each in quantities])
        if self._asked and asked and asked.current:
            self.found.select(scope_of(self._asked))
            self._asked = asked = None
        elif self.found.key is None and quantities:
            self.found.select(scope_of(quantities[-1]))
        result = session.result(SURFACE_VALUES, self.found.key or "")
        # One that is out of date is found again, since the user has asked for it before.
        found = session.ensure(SURFACE_VALUES, self.found.key, result.options) if cohort and result.options else None
        self.status.say(sentence(asked.failure) if asked else sentence(result.failure))
        allow(self.run, "Wait for it, or cancel." if asked and asked.running else self._why_not())
        allow(self.test, "" if found else "There are no values to test yet.")
        self._result.setVisible(bool(quantities))
        self.show_below(bool(quantities))
        if found and cohort:
            self._show(found, cohort)
        else:
            self._clear()

    def exports(self) -> dict[str, Action]:
        session = self.session
        cohort, inputs = session.cohort, session.study.sources
        results = (session.result(SURFACE_VALUES, row.key).current for row in self.found.rows)
        if not (cohort and (found := list(filter(None, results)))):
            return {}
        actions: dict[str, Action] = {
            "Maps and averages…": partial(
                self.exporter.folder,
                "Export the values on the surface",
                "mean*",
                lambda folder, progress: write_surface_values(folder, cohort, found, inputs, progress),
            )
        }
        return actions | super().exports()

    def _offer(self, cohort: Cohort | None) -> None:
        session, kind = self.session, self.kind.value
        cohorts = session.singles.cohorts
        self.other.offer(name for name, own in cohorts.items() if name != session.structure and len(own.faces))
        phases = phases_of(cohort) if cohort else []
        self.start.offer(phases)
        self.end.offer(phase for phase in phases if phase != self.start.value)
        if kind == "point array":
            files = list(mesh_sources(session.study, session.structure).values())[:1]
            self.array.offer(session.need("point arrays", files, "Reading", lambda _: array_names(files)) or ())
        rows: dict[QWidget, bool] = {
            self.other: kind in ("wall thickness", "gap"),
            self._phases: kind.endswith("displacement"),
            self.images: kind == "grey value",
            self.grey_depth: kind == "grey value",
            self.array: kind == "point array",
        }
        for widget, wanted in rows.items():
            self._asking.form.setRowVisible(widget, wanted)

    def _why_not(self) -> str:
        try:
            self._quantity()
        except ShapeStudioError as error:
            return sentence(str(error))
        return ""

    def _quantity(self) -> Quantity:
        """What the controls ask for; or the refusal that says what is missing."""
        session, kind = self.session, self.kind.value
        quantity = partial(Quantity, kind, session.structure)
        if session.structure not in session.singles.cohorts:
            raise ShapeStudioError(session.obstacle() or "choose a single structure that has subjects")
        if kind in ("wall thickness", "gap") and self.other.value:
            return quantity(self.other.value)
        if kind.endswith("displacement") and self.end.value:
            return quantity(phases=(self.start.value, self.end.value))
        if kind == "grey value" and self._images:
            return quantity(paths=(self._images,), depth=self.grey_depth.value)
        if kind == "point array" and self.array.value:
            return quantity(self.array.value)
        if kind == "thickness" or kind.endswith("curvature"):
            return quantity()
        needs = {
            "grey value": "choose the folder of the subjects' images",
            "point array": session.failure("point arrays") or "the subjects' mesh files hold no point arrays",
            "wall thickness": "this needs a second structure",
            "gap": "this needs a second structure",
        }
        raise ShapeStudioError(needs.get(kind, "this needs subjects with two phases, such as case1_ED and case1_ES"))

    def _show(self, found: SurfaceValues, cohort: Cohort) -> None:
        present = set(found.subjects)
        self.grouping.offer(self.session.joined(), [each for each in cohort.identities if each.id in present])
        self._result.form.setRowVisible(self.grouping.phase, bool(phases_of(cohort)))
        means, groups = dict(zip(found.subjects, found.means.tolist(), strict=True)), self.grouping.groups()
        if found is not self._filled:
            self._filled = found
            rows = [Row([name, value_text(mean)], name) for name, mean in means.items()]
            self.subjects.fill(["Subject", f"Average {found.heading}"], rows)
            self.finding.say(found.summary)
            self._notes.say(" ".join((*found.notes, *left_out_sentences(found.left_out))))
        self.chart.show_chart(
            (found, repr(groups)), partial(distribution_chart, f"Average {found.heading}", means, groups)
        )
        shown, subject = self.shown.value, self.subjects.key or found.subjects[0]
        mapped = {subject: [subject]} if shown == "subject" else groups
        draw = partial(values_scene, found, cohort, mapped, shown == "spread")
        if scene := self.session.need(_MAP, (found, mapped, shown), "", lambda _: draw()):
            self.view3d.show_scene(replace(scene, caption=scene.caption or cohort.structure))

    def _clear(self) -> None:
        self._filled = None
        self.subjects.fill([], [])
        self.chart.clear()
        self.finding.say("")
        self._notes.say("")
        self.show_mean()

    def _show_subject(self, subject: str) -> None:
        self.subjects.select(subject)
        self.shown.select("subject")
        self.refresh()

    def _browse(self) -> None:
        if folder := self.context.dialogs.folder("The folder of the subjects' images"):
            self._images = folder
            self.images.setText(folder.name.replace("&", "&&"))
            self.refresh()

    def _run(self) -> None:
        self._asked = self._quantity()
        self.session.compute(SURFACE_VALUES, scope_of(self._asked), self._asked)
        self.refresh()

    def _remove(self) -> None:
        if quantity := self.session.result(SURFACE_VALUES, self.found.key or "").options:
            self.session.edit(f"removing {quantity.name}", without_quantity(self.session.study, quantity))
