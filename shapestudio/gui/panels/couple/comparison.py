"""The Couple panel's comparison of the methods, with a click through to each case."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QTabWidget

from shapestudio.analysis.evaluation.coupled import COUPLED_METRICS, CoupledEvaluation, coupled_case
from shapestudio.analysis.evaluation.coupled_significance import compare_coupled, coupled_verdict
from shapestudio.core.progress import Progress
from shapestudio.figures.charts.coupled import CoupledResult, coupled_cases_chart, coupled_chart
from shapestudio.figures.scenes.coupled import side_by_side
from shapestudio.figures.scenes.scene import Scene
from shapestudio.gui.panels.base import Panel
from shapestudio.gui.panels.comparison_rows import TEST_HEADER, comparison_row
from shapestudio.gui.panels.coupling_form import CouplingForm
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Text, Tick, allow, button, row, sentence
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.models.coupled.registry import BASELINE, COUPLED_METHODS
from shapestudio.study.export.coupled import write_coupled_evaluation
from shapestudio.study.results.evaluation import COUPLED_EVALUATION

_VERDICT_WIDTH = 220


class CoupledComparison(CollapsibleSection):
    """``pages`` go under the view. ``case_chosen`` is called when the user clicks through to a subject."""

    def __init__(self, panel: Panel, form: CouplingForm, case_chosen: Action) -> None:
        super().__init__("Compare the methods")
        self._panel, self._form, self._case_chosen = panel, form, case_chosen
        self._session = panel.session
        self._current: CoupledEvaluation | None = None
        self._chosen: CoupledResult | None = None
        self.with_click = Tick("Given a point in the first hidden structure", lambda: None)
        self.run = button("Leave one out", self._run)
        self.status, self.verdict = Text(kind="warning", lines=2), Text(kind="finding")
        self.curves, self.cases = (
            panel.chart_view(title, self._choose) for title in ("Coupled curves", "Coupled cases")
        )
        self.tests = TableView()
        tabs = QTabWidget()
        for page, title in ((self.curves, "Over L"), (self.cases, "Each case"), (self.tests, "Paired tests")):
            tabs.addTab(page, title)
        # Beside the charts, because in the panel its length would move the sliders.
        self.verdict.setAlignment(Qt.AlignmentFlag.AlignTop)
        side = QScrollArea(widgetResizable=True)
        side.setFrameShape(QScrollArea.Shape.NoFrame)
        side.setWidget(self.verdict)
        side.setFixedWidth(_VERDICT_WIDTH)
        self.pages = row(tabs, side)
        self.add(self.with_click, self.run, self.status)

    def refresh(self) -> None:
        """Show the study's comparison, and whether it is out of date."""
        session, result = self._session, self._session.result(COUPLED_EVALUATION)
        if result.running:
            allow(self.run, "Wait for it, or cancel it")
        else:
            allow(self.run, "" if self._form.pairing.hidden else "This needs the cohorts")
        self._current, found = result.current, result.value
        self.status.say(result.warning)
        self._panel.show_below(found is not None)
        if found is None:
            self.verdict.say("")
            return
        count = (
            self._chosen.components if self._chosen and self._chosen.components in found.counts else found.counts[-1]
        )
        self.curves.show_chart(found, partial(coupled_chart, found))
        self.cases.show_chart((found, count), partial(coupled_cases_chart, found, count))
        if words := session.need("coupled verdict", found, "", lambda _: _words(found)):
            self.verdict.say(words[0])
            self.tests.fill(["Structure", "Components", *TEST_HEADER], words[1])

    def case_scene(self, colours: Mapping[str, str]) -> Scene | None:
        """The subject that was clicked, or else the median one; None while it is being computed."""
        found, chosen, cohorts = self._current, self._chosen, self._session.singles.cohorts
        if not (found and chosen and chosen.components in found.counts and chosen.structure in found.hidden):
            return Scene(caption="Compare the methods, then click a point of a chart.")
        distances = found.values("surface_distance", chosen.structure, chosen.method)[
            :, found.counts.index(chosen.components)
        ]
        subject = (
            chosen.subject
            if chosen.subject in found.subjects
            else found.subjects[distances.argsort()[len(distances) // 2]]
        )
        methods = list(dict.fromkeys([chosen.method, BASELINE]))
        cases = self._session.need(
            "coupled case",
            (found, subject, methods, chosen.components),
            "Predicting",
            lambda progress: {
                name: coupled_case(cohorts, found, subject, name, chosen.components) for name in progress.track(methods)
            },
        )
        if cases is None:
            return Scene(caption=sentence(failure)) if (failure := self._session.failure("coupled case")) else None
        versions = {
            f"{COUPLED_METHODS[name].label}: {chosen.structure} {case.surface_distance[chosen.structure]:.2f} mm": (
                case.prediction.surfaces,
                {each: case.errors[each] for each in found.hidden},
            )
            for name, case in cases.items()
        }
        versions["Truth"] = (cases[BASELINE].truth, {})
        caption = f"{subject}, left out, L = {chosen.components}" + (", with the click" if found.with_click else "")
        return side_by_side(versions, colours, "Distance from the truth (mm)", caption, subject)

    def exports(self) -> dict[str, Action]:
        """The tables, if the comparison is current."""
        found, inputs = self._current, self._session.study.sources
        if found is None:
            return {}

        def write(folder: Path, _: Progress) -> None:
            write_coupled_evaluation(folder, found, inputs)

        return {"Errors and tests…": partial(self._panel.exporter.folder, "Export the comparison", "*.csv", write)}

    def _run(self) -> None:
        self._session.compute(COUPLED_EVALUATION, options=self.with_click.isChecked())
        self.refresh()

    def _choose(self, result: CoupledResult) -> None:
        self._chosen = result
        self._case_chosen()


def _words(found: CoupledEvaluation) -> tuple[str, list[Row]]:
    labels = {name: method.label for name, method in COUPLED_METHODS.items()}
    tests = [
        (name, test)
        for name in found.hidden
        for metric in COUPLED_METRICS
        for test in compare_coupled(found, name, metric)
    ]
    rows = [
        comparison_row(test, COUPLED_METRICS, labels, name)
        for name, test in sorted(tests, key=lambda each: -each[1].count)
    ]
    return " ".join([*(coupled_verdict(found, name) for name in found.hidden), *found.notes]), rows
