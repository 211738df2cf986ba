"""Shapes over time."""

from functools import partial
from pathlib import Path

import numpy as np

from shapestudio.analysis.evaluation.verdict import verdict
from shapestudio.core.file_formats import dialog_kinds
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import counted
from shapestudio.figures.charts.errors import error_chart
from shapestudio.figures.colours import structure_colour
from shapestudio.figures.scenes.scene import Cell, Layer, Scene
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.mode_sliders import ModeSliders, Player
from shapestudio.gui.panels.phases.folders import PhaseFolders
from shapestudio.gui.panels.settings_form import MAX_COMPONENTS
from shapestudio.gui.widgets.controls import (
    Action,
    CollapsibleSection,
    Dropdown,
    Number,
    Slider,
    Text,
    allow,
    button,
    icon_button,
    row,
)
from shapestudio.models.phases.cohort import PhaseCohort
from shapestudio.models.phases.methods import PHASE_METHODS
from shapestudio.models.phases.model import PhaseModel, fit_phases
from shapestudio.models.registry import METHODS
from shapestudio.study.export.results import mean_frames, write_evaluations
from shapestudio.study.results.evaluation import PHASE_EVALUATION
from shapestudio.study.results.offers import with_derived
from shapestudio.study.state import Study
from shapestudio.study.storage.models import save_phase_model

_MODEL = "phase model"
_NO_SUBJECTS = "A model file does not hold its subjects"
_EXPORTED_FRAMES = 20
_BEAT_SECONDS = 2.0
_DEFAULT_COMPONENTS = 5
# The view is this much wider than the mean, so that a mode does not push the shape out of it.
_ROOM_TO_MOVE = 1.1
# Among the colours of structures, the red one.
_COLOUR_INDEX = 3


class PhasesPanel(Panel):
    """Reads a folder for each phase, plays the model over time, and compares its methods."""

    shares = (0.5, 0.45)
    has_structure = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._model: PhaseModel | None = None
        self._frame = Cell(())
        self._files: list[str] = []
        self.folders = PhaseFolders(context)
        self._structure, self.subject = Dropdown(self.refresh), Dropdown(self._draw)
        self.method = Dropdown(self.refresh, {name: METHODS[name].label for name in PHASE_METHODS})
        self._components = Number(self.refresh, 1, MAX_COMPONENTS, _DEFAULT_COMPONENTS)
        self.phase = Slider(self._draw, 0, 1, 0.02, "{:.2f}")
        self._player = Player(self, self._advance, _BEAT_SECONDS)
        self._play = icon_button(
            "play-pause", "Play the phases", lambda: self._player.play(self._play.isChecked()), True
        )
        self.modes = ModeSliders(self._moved)
        self.run = button("Leave one subject out", self._run)
        self.to_statistics = button("Test in Statistics", self._to_statistics)
        self._summary, self.status, self.verdict = Text(lines=2), Text(kind="warning", lines=2), Text(kind="finding")
        self.below = self.chart = self.chart_view("Error curves")
        self._sections = (
            CollapsibleSection("Model over time").add(
                ("Structure", self._structure),
                ("Method", self.method),
                ("Components", self._components),
                self._summary,
                ("Show", self.subject),
                ("Phase", row(self.phase, self._play)),
                self.to_statistics,
            ),
            CollapsibleSection("Compare the methods").add(self.run, self.status),
            CollapsibleSection("Modes, in standard deviations").add(self.modes),
        )
        self.stack(self.folders, *self._sections, self.verdict)

    def refresh(self) -> None:
        study = self.session.study
        self.folders.refresh()
        self._structure.offer([*study.phases, *study.phase_models])
        if new := [name for name in study.phase_models if name not in self._files]:
            self._structure.select(new[-1])
        self._files = list(study.phase_models)
        cohort, opened = self._cohort, study.phase_models.get(self._structure.value)
        for section in self._sections:
            section.setVisible(bool(cohort or opened))
        for control in (self.method, self._components, self.to_statistics):
            allow(control, "" if cohort else _NO_SUBJECTS)
        if opened:
            self.method.select(opened.joined.method_name)
            self._components.set(opened.joined.components, opened.joined.components)
        self.subject.offer({"": "The model"} | {name: name for name in (cohort.subjects if cohort else ())})
        self._adopt(self._fitted(cohort) if cohort else opened)
        self._present(cohort)
        if self._model:
            self._draw()
        elif cohort:
            self.wait_for(_MODEL, "Fitting the model…")
        else:
            self.view3d.say("Drop a folder for each phase, such as end-diastole and end-systole, in order of time.")

    def cohorts_shown(self) -> list[Cohort]:
        return [self._cohort.joined] if self._cohort else []

    def leave(self) -> None:
        self.modes.stop()
        self._play.setChecked(False)
        self._player.play(False)

    def take(self, paths: list[Path]) -> bool:
        return self.folders.take(paths)

    def exports(self) -> dict[str, Action]:
        model, export = self._model, self.exporter
        if not model:
            return {}
        kinds, inputs = dialog_kinds("phase model"), self.session.study.sources
        actions: dict[str, Action] = {
            "Model…": partial(
                export.file, "Save model", model.joined.structure, kinds, lambda path, _: save_phase_model(path, model)
            ),
            "Mean shape through the phases…": partial(
                export.meshes, "Export", lambda _: mean_frames(model, _EXPORTED_FRAMES), "frames"
            ),
        }
        if evaluations := self.session.result(PHASE_EVALUATION, self._structure.value).current:
            actions["Errors and tests…"] = partial(
                export.folder, "Export", "*.csv", lambda to, _: write_evaluations(to, evaluations, inputs)
            )
        return actions | super().exports()

    @property
    def _cohort(self) -> PhaseCohort | None:
        return self.session.study.phases.get(self._structure.value)

    def _fitted(self, cohort: PhaseCohort) -> PhaseModel | None:
        self._components.set(self._components.value(), max(len(cohort.subjects) - 1, 1))
        inputs = cohort, self.method.value, self._components.value(), self.session.study.settings.alignment
        return self.session.need(_MODEL, inputs, "Fitting", partial(fit_phases, *inputs))

    def _adopt(self, model: PhaseModel | None) -> None:
        if model and model is not self._model:
            joined, shares = model.joined, model.joined.explained_variance
            self.phase.set_range(0, len(model.phases) - 1)
            self.modes.set_modes(joined.mode_names, [f"{share:.0%}" for share in shares])
            self._summary.say(
                f"{counted(joined.training_size, 'subject')} in {counted(len(model.phases), 'phase')}; "
                f"{shares.sum():.1%} of the variance is explained."
            )
            self._frame = Cell((Layer(joined.mean),))
        self._model = model

    def _present(self, cohort: PhaseCohort | None) -> None:
        result = self.session.result(PHASE_EVALUATION, self._structure.value)
        if cohort is None:
            allow(self.run, _NO_SUBJECTS)
        else:
            allow(self.run, "Wait for it, or cancel it" if result.running else "")
        self.status.say(result.warning)
        self.show_below(result.value is not None)
        if evaluations := result.value:
            first_phase, all_phases = evaluations[0], evaluations[-1]
            self.verdict.say(" ".join(f"{each.structure}: {verdict(each)}" for each in (first_phase, all_phases)))
            self.chart.show_chart(evaluations, partial(error_chart, evaluations, ["euclidean_mean"]))
        else:
            self.verdict.say("")
            self.chart.clear()

    def _run(self) -> None:
        self.session.compute(PHASE_EVALUATION, self._structure.value)
        self.refresh()

    def _to_statistics(self) -> None:
        """Each structure joins the study with all its phases, where every step can use it."""
        assert self._cohort
        study = self.session.study
        for cohort in study.phases.values():
            study = with_derived(study, cohort.stacked, _stacked_name(self.session.study, cohort))
        chosen = _stacked_name(self.session.study, self._cohort)
        self.session.edit("add the phases to the study", study)
        self.session.choose(chosen)
        self.context.go_to("Statistics")

    def _moved(self) -> None:
        self.subject.select("")
        self._draw()

    def _advance(self, cycle: float) -> None:
        if self._model:
            self.phase.set((len(self._model.phases) - 1) * (1 - np.cos(2 * np.pi * cycle)) / 2)
            self._draw()

    def _draw(self) -> None:
        model, cohort, subject = self._model, self._cohort, self.subject.value
        if not model:
            return
        position, structure = min(self.phase.value, len(model.phases) - 1), model.joined.structure
        if cohort and subject:
            shape, frame = cohort.shape_at(subject, position), Cell((Layer(cohort.joined.surface(subject)),))
        else:
            shape, frame = model.shape_at(position, self.modes.deviations), self._frame
        before, after = (model.phases[int(step(position))] for step in (np.floor, np.ceil))
        caption = f"{subject or structure}, " + (before if before == after else f"between {before} and {after}")
        cell = Cell((Layer(shape, structure_colour(structure, _COLOUR_INDEX)),), centre=frame.pivot())
        self.view3d.show_scene(Scene((cell,), None, caption, (cohort or model, subject), _ROOM_TO_MOVE * frame.reach()))


def _stacked_name(study: Study, cohort: PhaseCohort) -> str:
    """The structure's own name, unless the study has other shapes under it."""
    stacked = set(cohort.stacked.subjects)
    is_taken = any(shape.structure == cohort.structure and shape.subject not in stacked for shape in study.shapes)
    return f"{cohort.structure} over time" if is_taken else cohort.structure
