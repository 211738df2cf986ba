"""How the left differs from the right."""

from functools import partial

from PySide6.QtWidgets import QTabWidget

from shapestudio.analysis.morphometrics.asymmetry import Asymmetry
from shapestudio.analysis.morphometrics.sentences import anova_table, score_table
from shapestudio.analysis.morphometrics.sides import side_pairs
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import counted
from shapestudio.figures.charts.morphometrics import asymmetry_chart
from shapestudio.figures.scenes.morphometrics import asymmetry_scene
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.settings_form import SettingsForm
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Dropdown, Text, allow, button, row, sentence
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.study.export.morphometrics import write_asymmetry
from shapestudio.study.loading.point_pairs import read_pairs
from shapestudio.study.results.asymmetry import ASYMMETRY, AsymmetryOptions
from shapestudio.study.results.offers import with_derived

_MAPS = {
    "directional": "Directional: the mean difference",
    "significant": "Directional, where significant",
    "fluctuating": "Fluctuating: each one's own",
    "subject": "The chosen individual",
}
_ACROSS = {(): "Found from the shape", (1.0, 0.0, 0.0): "x", (0.0, 1.0, 0.0): "y", (0.0, 0.0, 1.0): "z"}


class AsymmetryPanel(Panel):
    """A map of asymmetry, above each individual's score and the analysis of variance."""

    shares = (0.5, 0.38)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._found: Asymmetry | None = None
        self._structure = self._subject = ""
        self._pairs: tuple[tuple[str, str], ...] = ()
        self.form = SettingsForm(self.session)
        self.other, self.across = Dropdown(self.refresh), Dropdown(self.refresh, _ACROSS)
        self.individual, self.side = Dropdown(self.refresh), Dropdown(self.refresh)
        self.pairs = button("", self._toggle_pairs)
        self.run = button("Compare the sides", self._run, primary=True)
        self.status, self.finding = Text(kind="warning"), Text(kind="finding")
        self.view = Dropdown(self._draw, _MAPS)
        self.add_symmetric = button("Add the symmetric shapes", self._add_symmetric)
        self.chart, self.terms, self.scores = (
            self.chart_view("Individuals", self._show),
            TableView(),
            TableView(self._show),
        )
        tables = QTabWidget()
        tables.addTab(self.terms, "Analysis of variance")
        tables.addTab(self.scores, "Individuals")
        self.below = row(self.chart, tables)
        self.below.layout().setStretch(0, 2)  # type: ignore[union-attr]
        self.below.layout().setStretch(1, 3)  # type: ignore[union-attr]
        self._result = CollapsibleSection("Result").add(self.view, self.add_symmetric, self.finding)
        self.stack(
            CollapsibleSection("Sides").add(
                ("Other side", self.other), ("Alignment", self.form.alignment), self.run, self.status
            ),
            CollapsibleSection("Pairing", folded=True).add(
                self.pairs, ("Side to side", self.across), ("Individual", self.individual), ("Side", self.side)
            ),
            self._result,
        )

    def refresh(self) -> None:
        session, cohort = self.session, self.session.cohort
        if session.cohort_status is None:
            return
        result, table = session.result(ASYMMETRY, session.structure), session.study.covariates
        others = [name for name in session.cohort_status.cohorts if name != session.structure]
        self.other.offer({"": "In this structure"} | {name: name for name in others})
        for control in (self.individual, self.side):
            control.offer({"": "By name"} | {each.name: each.name for each in (table.columns if table else ())})
            allow(control, "" if table else "Drop a table with columns for the individual and the side.")
        if (session.structure, result.value) != (self._structure, self._found):
            self._structure, self._found = session.structure, result.value
            self._show_options(result.options or AsymmetryOptions(self._named_partner(others)))
            self._adopt()
        self.form.refresh()
        two_objects = "This is for the halves of one object." if self.other.value else ""
        allow(self.across, two_objects)
        allow(self.pairs, two_objects or ("" if cohort and not len(cohort.faces) else "Pairs are for landmarks."))
        self.pairs.setText(
            f"Forget the {counted(len(self._pairs), 'pair')}" if self._pairs else "Open a table of pairs…"
        )
        no_cohort = "" if cohort else sentence(session.obstacle()) or "Asymmetry needs a cohort."
        allow(self.run, no_cohort or ("Wait for the comparison, or cancel it." if result.running else ""))
        allow(self.add_symmetric, "" if result.current else "Compare the sides again first.")
        is_earlier = result.value and not result.running and result.options != self._options()
        self.status.say(result.warning or ("The result shown is for earlier choices." if is_earlier else ""))
        self._draw()

    def cohorts_shown(self) -> list[Cohort]:
        return [self._found.symmetric] if self._found else list(super().cohorts_shown())

    def exports(self) -> dict[str, Action]:
        found, inputs = self.session.result(ASYMMETRY, self.session.structure).current, self.session.study.sources
        if not found:
            return {}
        write = partial(
            self.exporter.mesh_folder,
            "Export the asymmetry",
            lambda folder, kind, _: write_asymmetry(folder, [found], kind, inputs),
        )
        return {"Tables, map and symmetric shapes…": write, **super().exports()}

    def _named_partner(self, others: list[str]) -> str:
        """Such as hip_r for hip_l."""
        return next((name for name in others if side_pairs([self._structure, name])), "")

    def _options(self) -> AsymmetryOptions:
        pairs, across = ((), ()) if self.other.value else (self._pairs, self.across.value)
        return AsymmetryOptions(self.other.value, pairs, across, self.individual.value, self.side.value)

    def _show_options(self, options: AsymmetryOptions) -> None:
        self._pairs = options.pairs
        for name in ("other", "across", "individual", "side"):
            getattr(self, name).select(getattr(options, name))

    def _adopt(self) -> None:
        found = self._found
        self._result.setVisible(bool(found))
        for view, table in ((self.terms, anova_table), (self.scores, score_table)):
            header, rows = table(found) if found else ([], [])
            view.fill(header, [Row(cells, cells[0]) for cells in rows])
        if found:
            own_remarks = [remark for remark in found.remarks if remark not in found.symmetric.remarks]
            self.finding.say("\n\n".join([*found.sentences, *own_remarks]))
            self._subject = found.subjects[found.total.argmax()]

    def _draw(self) -> None:
        if not (found := self._found):
            self.chart.clear("Each individual's asymmetry will be drawn here.")
            self.show_mean()
            return
        subject = self._subject if self.view.value == "subject" else ""
        self.scores.select(subject)
        self.chart.show_chart((found, subject), partial(asymmetry_chart, found, subject))
        self.view3d.show_scene(asymmetry_scene(found, self.view.value, subject))

    def _show(self, subject: str) -> None:
        self._subject = subject
        self.view.select("subject")
        self._draw()

    def _toggle_pairs(self) -> None:
        def adopt(pairs: tuple[tuple[str, str], ...]) -> None:
            self._pairs = pairs if self._structure == structure else self._pairs
            self.refresh()

        cohort, structure = self.session.cohort, self._structure
        if self._pairs:
            adopt(())
        elif cohort and (paths := self.context.dialogs.files("Open a table of left and right landmarks")):
            self.session.work("pairs", "Reading the pairs", lambda _: read_pairs(paths[0], cohort), adopt)

    def _run(self) -> None:
        self.session.compute(ASYMMETRY, self.session.structure, self._options())
        self.refresh()

    def _add_symmetric(self) -> None:
        assert self._found
        symmetric = self._found.symmetric
        name = f"symmetric {symmetric.structure}"
        self.session.edit("add the symmetric shapes", with_derived(self.session.study, symmetric, name))
        self.context.notify([f"“{name}” is now a structure, which every step can use."])
