"""Group differences, regression and classification."""

from functools import partial

from PySide6.QtWidgets import QTabWidget

from shapestudio.analysis.statistics.association import Association
from shapestudio.analysis.statistics.question import DEFAULT_PERMUTATIONS, MAX_PERMUTATIONS, MIN_PERMUTATIONS, Question
from shapestudio.analysis.statistics.sentences import interval_text
from shapestudio.core.covariates import Joined
from shapestudio.core.progress import Progress
from shapestudio.core.subject import BY_NAME, repeated_people
from shapestudio.figures.charts.statistics import confusion_chart, roc_chart
from shapestudio.figures.scenes.statistics import ends_scene, map_scene, morph_scene
from shapestudio.gui.app.session import COVARIATES
from shapestudio.gui.panels.base import STALE, Context, Panel
from shapestudio.gui.panels.settings_form import SettingsForm
from shapestudio.gui.widgets.controls import (
    Action,
    CollapsibleSection,
    Dropdown,
    Number,
    Slider,
    Text,
    Tick,
    allow,
    button,
    row,
    sentence,
)
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.study.export.statistics import write_answers
from shapestudio.study.results import ANSWER_RESULT, answer_inputs
from shapestudio.study.steps.statistics import Answer, answer

_VIEWS = {
    "significant effect": "Difference, where significant",
    "effect": "Difference everywhere",
    "significance": "Corrected p-value",
    "ends": "Side by side",
    "morph": "Morph",
}
_MAX_ROWS_SHOWN = 5


class StatisticsPanel(Panel):
    shares = (0.5, 0.38)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._answer: Answer | None = None
        self._adjust: set[str] = set()
        self._table_note, self.status, self.finding = Text(), Text(kind="warning"), Text(kind="finding")
        self.variable, self.pair_by = Dropdown(self.refresh), Dropdown(self.refresh)
        self.adjust = TableView(ticked=self._tick_adjustment, most_rows=_MAX_ROWS_SHOWN)
        self.size_too = Tick("Adjust for size too", self.refresh)
        self._permutations = Number(self.refresh, MIN_PERMUTATIONS, MAX_PERMUTATIONS, DEFAULT_PERMUTATIONS)
        self.form = SettingsForm(self.session)
        self.run = button("Test", self._run, primary=True)
        self.view, self._contrast = Dropdown(self._draw, _VIEWS), Dropdown(self._draw)
        self.morph = Slider(self._morphed, -0.5, 1.5, 0.02, "{:.2f}")
        self.effects, self.covariates = TableView(), TableView()
        self.roc, self.confusion = self.chart_view("ROC curve"), self.chart_view("Confusion matrix")
        self.below = self._tabs = QTabWidget()
        self._tabs.addTab(self.covariates, "Covariates")
        self._tabs.addTab(self.effects, "Effect sizes")
        self._tabs.addTab(row(self.roc, self.confusion), "Classification")
        self._question_section = CollapsibleSection("Question").add(
            ("Shape by", self.variable), self.adjust, self.size_too, self.run, self.status
        )
        self._result = CollapsibleSection("Result").add(self.view, self._contrast, ("Morph", self.morph), self.finding)
        self._more = CollapsibleSection("More", folded=True).add(
            ("Paired by", self.pair_by), ("Permutations", self._permutations), ("Classify with", self.form.method)
        )
        self.stack(
            CollapsibleSection("Covariates").add(self._table_note, button("Open a table…", self._browse)),
            self._question_section,
            self._more,
            self._result,
        )

    def refresh(self) -> None:
        session = self.session
        self.form.refresh()
        joined = session.joined()
        if session.cohort_status is None or (
            session.study.covariates and not joined and not session.failure(COVARIATES)
        ):
            return
        result = session.latest(self._name)
        self._offer(joined)
        if result and result.value is not self._answer:
            self._adopt(result.value)
        self._answer = result.value if result else None
        question = self._question()
        allow(self.run, self._why_not(question))
        stale = result is not None and result.inputs != self._inputs(result.value.association.question)
        other = result is not None and question != result.value.association.question
        message = STALE if stale else "The result shown answers an earlier question." if other else ""
        self.status.say(sentence(session.failure(self._name)) or message * (not self.jobs.running(self._name)))
        self._result.setVisible(result is not None)
        self._tabs.setTabEnabled(1, result is not None)
        self._tabs.setTabEnabled(2, bool(self._answer and self._answer.classification))
        self._draw()

    def exports(self) -> dict[str, Action]:
        result, inputs = self.session.latest(self._name), self.session.study.sources
        if not result or result.inputs != self._inputs(result.value.association.question):
            return {}
        tables = partial(
            self.exporter.folder,
            "Export statistics",
            "*.csv",
            lambda folder, _: write_answers(folder, [result.value], inputs),
        )
        return {"Tables and map…": tables, **super().exports()}

    @property
    def _name(self) -> str:
        return ANSWER_RESULT + self.session.structure

    def _inputs(self, question: Question) -> object:
        return self.session.cohort_status and answer_inputs(self.session.study, self.session.cohort_status, question)

    def _offer(self, joined: Joined | None) -> None:
        columns = joined.columns if joined else ()
        names = [column.name for column in columns]
        self.variable.offer(names)
        unasked = BY_NAME if joined and repeated_people(joined.subjects) else "Not paired"
        self.pair_by.offer({"": unasked} | {name: name for name in names if name != self.variable.value})
        others = [name for name in names if name not in (self.variable.value, self.pair_by.value)]
        self.adjust.fill(["Adjust for"], [Row([name], name, name in self._adjust) for name in others])
        self.adjust.setVisible(bool(others))
        for section in (self._question_section, self._more):
            section.setVisible(bool(joined))
        if joined:
            cells = zip(joined.subjects, *(column.texts for column in columns), strict=True)
            self.covariates.fill([joined.key, *names], [Row(each) for each in cells])
            matched = len(joined.subjects) - len(joined.absent)
            self._table_note.say(" ".join([f"{matched} of {len(joined.subjects)} subjects have a row.", *joined.notes]))
        else:
            self.covariates.fill([], [])
            self._table_note.say(
                sentence(self.session.failure(COVARIATES))
                or "Drop a CSV, TSV or Excel table with a row for each subject."
            )

    def _question(self) -> Question | None:
        study, structure = self.session.study, self.session.structure
        if self.variable.value is None:
            return None
        combination = study.combinations.get(structure)
        return Question(
            self.variable.value,
            adjust=tuple(each.key for each in self.adjust.rows if each.key in self._adjust),
            size=self.size_too.isChecked(),
            pair_by=self.pair_by.value,
            structures=combination.structures if combination else (structure,),
            relative_pose=combination.relative_pose if combination else True,
            align=study.settings.alignment,
            permutations=self._permutations.value(),
        )

    def _why_not(self, question: Question | None) -> str:
        if self.session.cohort is None:
            return sentence(self.session.obstacle()) or "A model file has no subjects to test."
        return (
            "Wait for the test, or cancel it." if self.jobs.running(self._name) else "" if question else "Open a table."
        )

    def _adopt(self, found: Answer) -> None:
        """Show a result, with its question in the controls."""
        association, question = found.association, found.association.question
        self._adjust = set(question.adjust)
        self.variable.select(question.variable)
        self.size_too.set(question.size)
        self._permutations.set(question.permutations)
        self._offer(joined := self.session.joined())
        self.pair_by.select(question.pair_by)
        self._offer(joined)
        self.finding.say(" ".join(found.sentences))
        self._contrast.offer({index: contrast.label for index, contrast in enumerate(association.contrasts)})
        self._contrast.setVisible(len(association.contrasts) > 1)
        self.effects.fill(["Contrast", "Measure", "Estimate", "p"], _effect_rows(association))
        for view, chart in ((self.roc, roc_chart), (self.confusion, confusion_chart)):
            view.show_chart(found, partial(chart, found.classification)) if found.classification else view.clear()
        self._tabs.setTabEnabled(1, True)
        self._tabs.setCurrentIndex(1)

    def _draw(self) -> None:
        if self._answer is None:
            self.show_mean()
            return
        found, view, contrast = self._answer.association, self.view.value, self._contrast.value
        if view == "morph":
            self.view3d.show_scene(morph_scene(found, self.morph.value, contrast))
        else:
            self.view3d.show_scene(ends_scene(found) if view == "ends" else map_scene(found, view, contrast))

    def _morphed(self) -> None:
        self.view.select("morph")
        self._draw()

    def _tick_adjustment(self, name: str, on: bool) -> None:
        self._adjust = self._adjust | {name} if on else self._adjust - {name}
        self.refresh()

    def _browse(self) -> None:
        self.context.open_paths(self.context.dialogs.files("Open a table of covariates"))

    def _run(self) -> None:
        study, cohorts, question = self.session.study, self.session.singles.cohorts, self._question()
        table = study.covariates
        if question and table:

            def work(progress: Progress) -> Answer:
                return answer(cohorts, table, question, study.settings.method, progress=progress)

            self.session.run(self._name, self._inputs(question), "Testing", work, keep=True)
            self.refresh()


def _effect_rows(found: Association) -> list[Row]:
    rows = [
        Row(
            ["All", "Variance explained, partial ω²", interval_text(found.omega_squared), f"{found.p_value:.2g}"],
            bold=True,
        )
    ]
    for contrast in found.contrasts:
        distance = interval_text(contrast.distance, unit=" mm")
        rows.append(Row([contrast.label, "Shape distance", distance, f"{contrast.p_value:.2g}"]))
        rows += [
            Row([contrast.label, f"Volume of {name}", interval_text(change, ".3g", " mL"), ""])
            for name, change in contrast.volumes.items()
        ]
    return rows
