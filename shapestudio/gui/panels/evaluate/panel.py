"""The leave-one-out comparison of the methods."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from PySide6.QtWidgets import QGridLayout, QTabWidget, QWidget

from shapestudio.analysis.evaluation.reconstruction import METRICS, Evaluation
from shapestudio.analysis.evaluation.significance import compare, errors_by_count
from shapestudio.analysis.evaluation.verdict import decisive_count, verdict
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import BY_NAME, repeated_people
from shapestudio.figures.charts.errors import ErrorPoint, error_chart
from shapestudio.figures.scenes.model import error_scale, reconstruction_scene
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.comparison_rows import TEST_HEADER, comparison_row
from shapestudio.gui.panels.evaluate.quality_pages import QualityPages
from shapestudio.gui.panels.settings_form import MAX_COMPONENTS, SettingsForm
from shapestudio.gui.widgets.controls import (
    Action,
    CollapsibleSection,
    Dropdown,
    Number,
    Text,
    Tick,
    allow,
    button,
    sentence,
)
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.models.registry import METHODS
from shapestudio.models.shape_model import Reconstruction
from shapestudio.study.export.results import write_evaluations
from shapestudio.study.results.evaluation import EVALUATION
from shapestudio.study.settings import ComparisonSettings, Settings

_AXES = {False: "Components", True: "Coefficients per shape"}
_EUCLIDEAN = {"euclidean_mean": "Mean per point", "euclidean_sum": "Sum over points"}


class EvaluatePanel(Panel):
    """Error curves, model quality and outliers. A click on a point shows that subject's reconstruction."""

    shares = (0.62, 0.3)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._clicked: ErrorPoint | None = None
        self._subject: str | None = None
        self.form = SettingsForm(self.session)
        self._methods = {name: Tick(method.label, self._change_comparison) for name, method in METHODS.items()}
        self._max_components = Number(self._change_comparison, 1, MAX_COMPONENTS, 1)
        self.pair_by = Dropdown(self._change_comparison)
        self.pair_by.setToolTip("The column that names the person, whose shapes are then held out together")
        self.run = button("Compare the methods", self._run, primary=True)
        self.status, self.verdict = Text(kind="warning", lines=2), Text(kind="finding")
        self.axis, self._euclidean = Dropdown(self.refresh, _AXES), Dropdown(self.refresh, _EUCLIDEAN)
        self.chart = self.chart_view("Error curves", self._choose)
        self.beside = self.pages = QualityPages(self, self.chart, self._choose, self._choose_subject)
        self.tests, self.subjects, self._times = (
            TableView(),
            TableView(self._choose_subject),
            TableView(most_rows=len(METHODS)),
        )
        self.below = tabs = QTabWidget()
        tabs.addTab(self.tests, "Significance")
        tabs.addTab(self.subjects, "Subjects")
        ticks = QWidget()
        grid = QGridLayout(ticks)
        grid.setContentsMargins(0, 0, 0, 0)
        for index, tick in enumerate(self._methods.values()):
            grid.addWidget(tick, *divmod(index, 2))
        self._results = CollapsibleSection("Result").add(
            ("Against", self.axis), ("Euclidean", self._euclidean), self.verdict, self._times
        )
        self._form = form = CollapsibleSection("Cross-validation")
        self.stack(
            form.add(
                ticks,
                ("L up to", self._max_components),
                ("Alignment", self.form.alignment),
                ("Same person", self.pair_by),
                self.form.uncentred,
                self.run,
                self.status,
            ),
            self._results,
        )

    def refresh(self) -> None:
        session, comparison = self.session, self.session.study.comparison
        self.form.refresh()
        for name, tick in self._methods.items():
            tick.set(name in comparison.methods)
        self._max_components.set(comparison.most_components)
        joined = session.joined()
        columns = [comparison.pair_by, *(column.name for column in (joined.columns if joined else ()))]
        unasked = BY_NAME if repeated_people(session.study.identities) else "Each subject is one"
        self.pair_by.offer({"": unasked} | {name: name for name in columns if name})
        self.pair_by.select(comparison.pair_by)
        self._form.form.setRowVisible(self.pair_by, self.pair_by.count() > 1)
        if session.cohort_status is None:
            return
        allow(self.run, self._why_not())
        result = session.result(EVALUATION)
        self._results.setVisible(result.value is not None)
        self.show_below(result.value is not None)
        self.status.say(result.warning)
        self.pages.refresh(result.current or ())
        if result.value:
            self._present(result.value, result.stale)
        else:
            self.chart.clear(
                self._why_not() or "Compare the methods to see each one's error on shapes it has not seen."
            )
            for table in (self.tests, self.subjects):
                table.fill([], [])
            self._show_outlier()

    def cohorts_shown(self) -> Iterable[Cohort]:
        return self.session.singles.cohorts.values()

    def exports(self) -> dict[str, Action]:
        evaluations = self.session.result(EVALUATION).current
        if not evaluations:
            return self.pages.exports()
        inputs = self.session.study.sources
        tables = partial(
            self.exporter.folder,
            "Export errors.csv and tests.csv",
            "*.csv",
            lambda folder, _: write_evaluations(folder, evaluations, inputs),
        )
        return {"Errors and tests…": tables, **super().exports(), **self.pages.exports()}

    def _why_not(self) -> str:
        if not self.session.singles.cohorts:
            return sentence(self.session.obstacle()) or "The comparison needs a cohort."
        if not self.session.study.comparison.methods:
            return "Tick at least one method."
        return "Wait for the comparison, or cancel it." if self.session.result(EVALUATION).running else ""

    def _change_comparison(self) -> None:
        methods = tuple(name for name, tick in self._methods.items() if tick.isChecked())
        self.session.change(
            "change of the comparison",
            comparison=ComparisonSettings(methods, self._max_components.value(), self.pair_by.value),
        )

    def _run(self) -> None:
        self.session.compute(EVALUATION)
        self.refresh()

    def _present(self, evaluations: Sequence[Evaluation], stale: bool) -> None:
        metric, by_coefficients = self._euclidean.value, self.axis.value
        chart = partial(error_chart, evaluations, (metric, "hausdorff"), by_coefficients)
        self.chart.show_chart((evaluations, metric, by_coefficients), chart)
        evaluation = next((each for each in evaluations if each.structure == self.session.structure), evaluations[0])
        self._times.fill(
            ["Method", "One fit"],
            [Row([each.method.label, f"{1000 * each.fit_seconds:,.1f} ms"]) for each in evaluation.errors.values()],
        )
        shown = self._clicked
        if (
            not shown
            or shown.method not in evaluation.errors
            or shown.components not in evaluation.errors[shown.method].counts
        ):
            count = decisive_count(evaluation)
            by_method = errors_by_count(evaluation, "euclidean_mean", False)[count]
            shown = ErrorPoint("", min(by_method, key=lambda name: by_method[name].mean()), count)
        words = self.session.need(
            "verdict",
            (evaluation, metric, by_coefficients),
            "",
            lambda _: (verdict(evaluation, metric), _test_rows(evaluation, metric, by_coefficients)),
        )
        if words:
            self.verdict.say(" ".join([f"{evaluation.scheme}, {evaluation.structure}:", words[0], *evaluation.notes]))
            self.tests.fill([_AXES[by_coefficients].split()[0], *TEST_HEADER], words[1])
        subject = self._list_subjects(evaluation, shown)
        if stale or evaluation.structure != self.session.structure or self._subject not in (None, subject):
            self._show_outlier()
        else:
            settings = Settings(shown.method, shown.components, evaluation.alignment, evaluation.centred)
            self._show_case(subject, evaluation.held_out_with(subject), settings)

    def _list_subjects(self, evaluation: Evaluation, shown: ErrorPoint) -> str:
        """Fills the table, worst first, and returns the subject to show: the chosen one, or else the median."""
        errors = evaluation.errors[shown.method]
        column = errors.counts.index(shown.components)
        means, hausdorff = errors.euclidean_mean[:, column], errors.hausdorff[:, column]
        order = np.argsort(-means)
        names = evaluation.subjects
        self.subjects.fill(
            [f"{errors.method.label}, L = {shown.components}", "Mean distance (mm)", "Hausdorff (mm)"],
            [Row([names[n], f"{means[n]:.2f}", f"{hausdorff[n]:.2f}"], names[n]) for n in order],
        )
        subject = self._subject if self._subject and self._subject in names else names[order[len(order) // 2]]
        self.subjects.select(subject)
        return subject

    def _show_outlier(self) -> None:
        """Without a comparison that covers the chosen subject, it is reconstructed with the study's own settings."""
        cohort, subject = self.session.cohort, self._subject
        if cohort and subject and subject in cohort.subjects:
            joined, pair_by = self.session.joined(), self.session.study.comparison.pair_by
            people = dict(zip(cohort.subjects, cohort.people, strict=True))
            if joined and pair_by in (column.name for column in joined.columns):
                people |= {name: person for name, person in joined.people(pair_by).items() if person}
            held_out = [name for name in cohort.subjects if people[name] == people[subject]]
            self._show_case(subject, held_out, self.session.study.settings)
        else:
            self.show_mean()

    def _show_case(self, subject: str, held_out: Sequence[str], settings: Settings) -> None:
        cohort = self.session.cohort

        def work(progress: Progress) -> tuple[Reconstruction, int]:
            assert cohort is not None
            model = settings.fit(cohort.without(*held_out), progress)
            return model.reconstruct(cohort.surface(subject)), model.components

        inputs = self.session.fingerprint, subject, held_out, settings
        case = self.session.need("case", inputs, "Reconstructing", work) if cohort else None
        if not case:
            self.wait_for("case", "Reconstructing…")
            return
        found, components = case
        label = f"{METHODS[settings.method].label}, L = {components}"
        caption = f"{subject}, left out" if subject == self._subject else f"{subject}, left out (the median subject)"
        colour, framing = self.session.colour(), (self.session.structure, subject)
        self.view3d.show_scene(
            reconstruction_scene({label: found}, colour, error_scale([found]), True, caption, framing)
        )

    def _choose(self, result: ErrorPoint) -> None:
        self._clicked = result
        self.session.choose(result.structure)

    def _choose_subject(self, subject: str) -> None:
        self._subject = subject
        self.refresh()


def _test_rows(evaluation: Evaluation, euclidean: str, by_coefficients: bool) -> list[Row]:
    tests = [test for metric in (euclidean, "hausdorff") for test in compare(evaluation, metric, by_coefficients)]
    labels = {name: method.label for name, method in METHODS.items()}
    return [comparison_row(test, METRICS, labels) for test in sorted(tests, key=lambda test: -test.count)]
