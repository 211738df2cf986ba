"""Group differences, regression, growth and classification."""

from contextlib import suppress
from functools import partial
from math import isnan

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QTabWidget

from shapestudio.analysis.statistics.question import CENTROID_SIZE, Question
from shapestudio.analysis.statistics.results import Association
from shapestudio.analysis.statistics.sample import joined_table
from shapestudio.analysis.statistics.sentences import interval_text, sample_notes, squares_text, unit_suffix
from shapestudio.core.ambiguity import BY_EVIDENCE, AmbiguityError
from shapestudio.core.covariates import Joined
from shapestudio.core.errors import ShapeStudioError
from shapestudio.figures.charts.statistics import confusion_chart, roc_chart, spread_chart, trend_chart
from shapestudio.figures.scenes.scene import Scene
from shapestudio.figures.scenes.statistics import ends_scene, map_scene, morph_scene, predicted_scene
from shapestudio.gui.app.session import COVARIATES
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.settings_form import SettingsForm
from shapestudio.gui.panels.statistics.prediction import PredictionForm
from shapestudio.gui.panels.statistics.question_form import QuestionForm
from shapestudio.gui.widgets.controls import (
    Action,
    CollapsibleSection,
    Dropdown,
    Slider,
    Text,
    allow,
    button,
    row,
    sentence,
)
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.study.export.statistics import write_answers
from shapestudio.study.results.statistics import ANSWER, answer_scope, with_size_corrected
from shapestudio.study.steps.statistics import Answer

_VIEWS = {
    "significant effect": "Difference, where significant",
    "effect": "Difference everywhere",
    "significance": "Corrected p-value of the term",
    "ends": "Side by side",
    "morph": "Morph",
    "predicted": "Predicted at chosen values",
}
_COVARIATES_TAB, _EFFECTS_TAB, _TERMS_TAB, _PLOTS_TAB, _CLASSIFICATION_TAB = range(5)
# About eight lines of a new finding are brought into view, once the layout has made room for it.
_FINDING_PIXELS, _LAYOUT_MILLISECONDS = 140, 50


class StatisticsPanel(Panel):
    """Asks a question of the current structure, and shows the answer's tables, maps and predicted shapes."""

    shares = (0.5, 0.38)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._answer: Answer | None = None
        self._revealing = QTimer(self, singleShot=True, interval=_LAYOUT_MILLISECONDS)
        self._revealing.timeout.connect(self._reveal)
        self._table_note, self.status, self.finding = Text(), Text(kind="warning"), Text(kind="finding")
        form = self.asking = QuestionForm(self.refresh)
        self.variable, self.adjust, self.pair_by = form.variable, form.adjust, form.pair_by
        self.form = SettingsForm(self.session)
        self.run = button("Test", self._run, primary=True)
        self.view, self.contrast = Dropdown(self._draw, _VIEWS), Dropdown(self._draw)
        self.term = Dropdown(self._choose_term)
        self.morph = Slider(self._morphed, -0.5, 1.5, 0.02, "{:.2f}")
        self.prediction = PredictionForm(self._draw)
        self.correct = button("Add the size-corrected shapes", self._add_corrected)
        self.effects, self.covariates, self.terms = TableView(), TableView(), TableView(self._pick_term)
        self.trend, self.spread = self.chart_view("Trend"), self.chart_view("Spread")
        self.roc, self.confusion = self.chart_view("ROC curve"), self.chart_view("Confusion matrix")
        self.below = self.tabs = QTabWidget()
        self.tabs.addTab(self.covariates, "Covariates")
        self.tabs.addTab(self.effects, "Effect sizes")
        self.tabs.addTab(self.terms, "Terms")
        self.tabs.addTab(row(self.trend, self.spread), "Plots")
        self.tabs.addTab(row(self.roc, self.confusion), "Classification")
        self._result = CollapsibleSection("Result").add(
            self.term, self.view, self.contrast, ("Morph", self.morph), self.correct, self.prediction, self.finding
        )
        self._asked = CollapsibleSection("Question").add(
            ("Explain", form.response),
            ("Phase", form.phases),
            ("By", form.variable),
            form.adjust,
            form.size_too,
            self.run,
            self.status,
        )
        self.stack(
            CollapsibleSection("Covariates").add(button("Open a table…", self._browse), self._table_note),
            self._asked,
            form.terms_section,
            form.groups_section,
            CollapsibleSection("Follow-up and more", folded=True).add(
                ("Paired by", form.pair_by),
                ("Growth over", form.time),
                ("Permutations", form.permutations),
                ("Classify with", self.form.method),
            ),
            self._result,
        )

    def refresh(self) -> None:
        session = self.session
        self.form.refresh()
        joined = session.joined()
        is_joining = session.offers.covariates and not joined and not session.failure(COVARIATES)
        if session.cohort_status is None or is_joining:
            return
        columns = (joined or joined_table(None, session.study.identities)).columns if session.cohort else ()
        has_repeats = bool(session.cohort and len(set(session.cohort.people)) < len(session.cohort))
        self.asking.surface_values = tuple(session.offers.responses_of(session.structure))
        self.asking.offer(columns, has_repeats)
        for control in (self.asking.response, self.asking.phases):
            self._asked.form.setRowVisible(control, control.count() > 1)
        result = session.result(ANSWER, self._scope)
        self._show_table(joined)
        is_new, self._answer = result.value is not self._answer, result.value
        if is_new and result.value and result.options:
            if result.options != self._question():
                self.asking.show(result.options, columns, has_repeats)
            self._adopt(result.value)
        allow(self.run, self._why_not(result.running))
        is_earlier = result.value and not result.running and self._question() != result.options
        self.status.say(result.warning or ("The result shown answers an earlier question." if is_earlier else ""))
        allow(self.correct, "" if result.current else "Test again first.")
        self._result.setVisible(bool(result.value))
        for tab in (_EFFECTS_TAB, _TERMS_TAB, _PLOTS_TAB):
            self.tabs.setTabEnabled(tab, bool(result.value))
        self.tabs.setTabEnabled(_CLASSIFICATION_TAB, bool(result.value and result.value.classification))
        self._draw()

    def exports(self) -> dict[str, Action]:
        found, inputs = self.session.result(ANSWER, self._scope).current, self.session.study.sources
        if not found:
            return {}
        actions: dict[str, Action] = {
            "Tables and map…": partial(
                self.exporter.folder,
                "Export statistics",
                "*.csv",
                lambda folder, _: write_answers(folder, [found], inputs),
            )
        }
        if self.view.value == "predicted" and found.association.is_shape:
            with suppress(ShapeStudioError):  # the view already says why there is none
                shape = found.association.predicted_shape(self._person, **self.prediction.values)
                actions["Predicted shape…"] = partial(
                    self.exporter.mesh, "Export the predicted shape", "predicted", shape
                )
        return actions | super().exports()

    @property
    def _scope(self) -> str:
        return answer_scope(self.session.structure, self.asking.response.value, self.asking.phases.value)

    @property
    def _person(self) -> str:
        return self.prediction.person.value if self.prediction.person else ""

    def _show_table(self, joined: Joined | None) -> None:
        if not joined:
            self.covariates.fill([], [])
            failure = sentence(self.session.failure(COVARIATES))
            self._table_note.say(failure or "Drop a CSV, TSV or Excel table with a row for each subject.")
            return
        cells = zip(joined.subjects, *(column.texts for column in joined.columns), strict=True)
        self.covariates.fill([joined.key, *(column.name for column in joined.columns)], [Row(each) for each in cells])
        matched = f"{len(joined.subjects) - len(joined.absent)} of {len(joined.subjects)} subjects have a row"
        self._table_note.say(" ".join([f"{matched}, by the column '{joined.key}'.", *joined.notes]))

    def _question(self) -> Question | None:
        study, structure = self.session.study, self.session.structure
        if combination := study.combinations.get(structure):
            return self.asking.question(combination.structures, combination.relative_pose, study.settings.alignment)
        return self.asking.question((structure,), True, study.settings.alignment)

    def _why_not(self, is_running: bool) -> str:
        if self.session.cohort is None:
            return sentence(self.session.obstacle()) or "A model file has no subjects to test."
        return "Wait for the test, or cancel it." if is_running else ""

    def _adopt(self, answer: Answer) -> None:
        found = answer.association
        self.finding.say("\n\n".join(_paragraphs(answer)))
        self.term.offer({index: term.name for index, term in enumerate(found.terms)})
        self.term.setVisible(len(found.terms) > 1)
        self.view.offer({name: text for name, text in _VIEWS.items() if found.is_shape or name != "morph"})
        self._result.form.setRowVisible(self.morph, found.is_shape)
        self.prediction.offer(found)
        self.correct.setVisible(found.is_shape and any(name.startswith(CENTROID_SIZE) for name in found.variables))
        self.effects.fill(["Contrast", "Measure", "Estimate", "p"], _effect_rows(found))
        self.terms.fill(["Term", "df", "Sum of squares", "R²", "F", "p", "Significant points"], _term_rows(found))
        for view, chart in ((self.roc, roc_chart), (self.confusion, confusion_chart)):
            view.show_chart(answer, partial(chart, answer.classification)) if answer.classification else view.clear()
        tab = _TERMS_TAB if len(found.terms) > 1 else _EFFECTS_TAB
        self.tabs.setTabEnabled(tab, True)
        self.tabs.setCurrentIndex(tab)
        self._choose_term()
        self._revealing.start()

    def _reveal(self) -> None:
        """Scroll until the finding's first lines show. Open sections can push it far down."""
        top = self.finding.mapTo(self.viewport(), self.finding.rect().topLeft()).y() + self.verticalScrollBar().value()
        self.ensureVisible(0, top + min(self.finding.height(), _FINDING_PIXELS), 0, 0)

    def _pick_term(self, index: int) -> None:
        self.term.select(index)
        self._choose_term()

    def _choose_term(self) -> None:
        assert self._answer
        found = self._answer.association
        term = found.terms[self.term.value]
        self.terms.select(self.term.value)
        self.contrast.offer({found.contrasts.index(each): each.label for each in term.contrasts})
        self.contrast.setVisible(len(term.contrasts) > 1)
        # A term without a plot of its own shows that of its variables, or of any.
        ranked = sorted(
            found.terms, key=lambda other: (other is not term, not set(other.variables) <= set(term.variables))
        )
        trend = next((each for each in ranked if each.scores is not None), None)
        spread = next((each for each in ranked if each.spread), None)
        for view, chart, shown, why_not in (
            (self.trend, trend_chart, trend, "A trend is drawn for a number."),
            (self.spread, spread_chart, spread, "Spread is compared between groups of at least four."),
        ):
            view.show_chart(shown, partial(chart, found, shown.name)) if shown else view.clear(why_not)
        self._draw()

    def _draw(self) -> None:
        found = self._answer.association if self._answer else None
        self.prediction.setVisible(bool(found and found.has_map) and self.view.value == "predicted")
        for control in (self.view, self.morph):
            allow(control, "" if found and found.has_map else "One measurement has no map.")
        if not (found and found.has_map):
            self.show_mean()
            return
        try:
            self.view3d.show_scene(self._scene(found))
        except ShapeStudioError as error:
            self.view3d.say(sentence(str(error)))

    def _scene(self, found: Association) -> Scene:
        view, term, contrast = self.view.value, self.term.value, self.contrast.value
        if view == "predicted":
            return predicted_scene(found, found.setting(self.prediction.values), self._person)
        if view == "morph" and contrast is not None:
            return morph_scene(found, self.morph.value, contrast)
        if view in ("ends", "morph"):
            return ends_scene(found, term)
        return map_scene(found, view, None if view == "significance" else contrast, term)

    def _morphed(self) -> None:
        self.view.select("morph")
        self._draw()

    def _browse(self) -> None:
        self.context.open_paths(self.context.dialogs.files("Open a table of covariates"))

    def _run(self) -> None:
        if question := self._question():
            self.session.compute(ANSWER, self._scope, question, ambiguous=self._ask)
            self.refresh()

    def _ask(self, ambiguity: AmbiguityError) -> None:
        """Ask which reading of a column is meant, and test again with the answer."""
        chosen, table = self.context.dialogs.interpretation(ambiguity), self.session.study.covariates
        if not (chosen and table):
            return
        if chosen.option in ("categorical", "numeric"):
            self.asking.readings[chosen.value] = chosen.option
        else:
            answered = table.with_options(BY_EVIDENCE.answered([(chosen.option, chosen.value)]))
            self.session.change("how the table is read", covariates=answered)
        self._run()

    def _add_corrected(self) -> None:
        assert self._answer
        structure, question = self.session.structure, self._answer.association.question
        self.session.edit_slowly(
            "add size-corrected shapes", lambda study, _: with_size_corrected(study, structure, question)
        )


def _paragraphs(answer: Answer) -> list[str]:
    """The findings first, since the notes on the sample can be long."""
    notes = sample_notes(answer.association)
    return [*answer.sentences[len(notes) :], " ".join(notes)]


def _term_rows(found: Association) -> list[Row]:
    return [
        Row(
            [
                term.name,
                f"{term.df}, {term.error_df}",
                squares_text(term),
                "" if isnan(term.r_squared) else f"{term.r_squared:.3f}",
                f"{term.f_statistic:.2f}",
                f"{term.p_value:.2g}",
                f"{term.points.significant.sum():,}" if found.has_map else "",
            ],
            index,
        )
        for index, term in enumerate(found.terms)
    ]


def _effect_rows(found: Association) -> list[Row]:
    rows = []
    for term in found.terms:
        share = interval_text(term.omega_squared)
        rows.append(Row([term.name, "Variance explained, partial ω²", share, f"{term.p_value:.2g}"], bold=True))
        for contrast in term.contrasts:
            measure, size = ("Distance", contrast.distance) if found.has_map else ("Difference", contrast.difference)
            shown = interval_text(size, ".3g", unit_suffix(found))
            rows.append(Row([contrast.label, measure, shown, f"{contrast.p_value:.2g}"]))
            rows += [
                Row([contrast.label, f"Volume of {name}", interval_text(change, ".3g", " mL"), ""])
                for name, change in contrast.volumes.items()
            ]
    return rows
