"""How unusual a patient's shape is, and where."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.figures.charts.scores import mode_z_chart
from shapestudio.figures.report.scores import write_score_page, write_score_pages
from shapestudio.figures.scenes.scores import MAP_KINDS, score_scene
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.norms_form import GivenForm, NormsForm
from shapestudio.gui.panels.shape_chooser import ShapeChooser
from shapestudio.gui.widgets.controls import (
    Action,
    CollapsibleSection,
    Dropdown,
    Text,
    Tick,
    allow,
    button,
    halves,
    sentence,
)
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.models.norms.score import Score, norms_of
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.export.scores import write_patient_scores
from shapestudio.study.results.scores import FULL_MODEL, SCORE, Patient
from shapestudio.study.shapes import Shape
from shapestudio.study.steps.scoring import MEASUREMENT_HEADER, findings_of, measurement_rows, verdict_of


class ScorePanel(Panel):
    """A patient's map, above the modes and the measurements. A new shape is scored as soon as it is chosen."""

    shares = (0.5, 0.3)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._found: Score | None = None
        self._scope = ""
        self.chooser, self.norms = ShapeChooser(context, self.refresh), NormsForm(context)
        self.given = GivenForm(self.refresh)
        self.other_side = Tick("It is of the other side than the model", self.refresh)
        self.run = button("Score", self._run, primary=True)
        self.map_kind = Dropdown(self.refresh, MAP_KINDS)
        self.status, self.verdict, self.findings = Text(kind="warning"), Text(kind="finding"), Text()
        self.modes, self.measurements = self.chart_view("Modes' z-scores"), TableView()
        self.below = halves(self.modes, self.measurements)
        self.stack(
            CollapsibleSection("Patient").add(self.chooser, self.given, self.other_side, self.run),
            self.norms,
            CollapsibleSection("Score").add(("Map", self.map_kind), self.status, self.verdict, self.findings),
        )

    def refresh(self) -> None:
        self.chooser.refresh()
        model, self._found = self.norms.model(), None
        if model:
            self.given.offer(model)
        obstacle = self._obstacle(model)
        patient = None if obstacle or not model else self._patient()
        allow(self.other_side, "" if isinstance(self.chooser.value, Shape) else "This is for a new shape")
        if patient and (isinstance(self.chooser.value, Shape) or self.session.result(SCORE, patient.scope).value):
            self._found = self.session.ensure(SCORE, patient.scope, patient)
        state = self.session.result(SCORE, patient.scope) if patient else None
        allow(self.run, "" if state and not (self._found or state.running) else obstacle or "There is nothing to score")
        self.status.say(obstacle or (sentence(state.failure) if state else ""))
        self._draw()

    def take(self, paths: list[Path]) -> bool:
        return self.chooser.take(paths)

    def exports(self) -> dict[str, Action]:
        session, found, name = self.session, self._found, self.chooser.name
        if not (found and session.cohort_status):
            return {}
        structure, inputs = session.structure, session.study.sources
        scores = {
            each.task.options.subject: each.value
            for each in SCORE.current(session.study, session.cohort_status)
            if each.task.options.structure == structure
        } | {name: found}

        def write_all(folder: Path, progress: Progress) -> None:
            write_patient_scores(folder, scores, inputs, progress.part(0, 0.2))
            write_score_pages(folder, scores, structure, inputs, progress.part(0.2, 1))

        def write_page(path: Path, progress: Progress) -> None:
            write_score_page(path, name, structure, found, progress)

        return {
            "This patient's report…": partial(
                self.exporter.file, "Export the report", name, {"html": "Web page"}, write_page
            ),
            "All scores, maps and reports…": partial(self.exporter.folder, "Export the scores", "*.vtp", write_all),
            **super().exports(),
        }

    def _obstacle(self, model: ShapeModel | None) -> str:
        if model is None:
            return sentence(self.session.failure(FULL_MODEL.key(self.session.structure)))
        try:
            norms_of(model)
        except ShapeStudioError as error:
            return sentence(str(error))
        return ""

    def _patient(self) -> Patient | None:
        """The chosen one with the form's values. A newly chosen one brings its own."""
        session, chosen = self.session, self.chooser.value
        if chosen is None:
            return None
        patient = Patient(session.structure, self.chooser.name)
        if isinstance(chosen, Shape) and (chosen in session.study.test_shapes or not session.cohort):
            patient = replace(patient, new_shape=chosen.structure)
        if patient.scope != self._scope:
            self._scope, earlier = patient.scope, session.result(SCORE, patient.scope).options or patient
            self.given.fill(dict(earlier.given))
            self.other_side.set(earlier.other_side)
        return replace(patient, given=self.given.given, other_side=self.other_side.isChecked())

    def _draw(self) -> None:
        found = self._found
        self.verdict.say(verdict_of(found) if found else "")
        self.measurements.fill(MEASUREMENT_HEADER, [Row(cells) for cells in measurement_rows(found)] if found else [])
        self.show_below(found is not None)
        if not found:
            self.findings.say("Drop a patient's mesh or label map on the window.")
            self.modes.clear()
            self.show_mean()
            return
        self.findings.say("\n\n".join([*findings_of(found), *found.notes]))
        self.modes.show_chart(found, partial(mode_z_chart, found))
        self.view3d.show_scene(score_scene(found, self.map_kind.value, self.chooser.name))

    def _run(self) -> None:
        if patient := self._patient():
            self.session.compute(SCORE, patient.scope, patient)
            self.refresh()
