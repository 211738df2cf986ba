"""The mean shape and its modes."""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from shapestudio.analysis.measurement.measuring import model_protocol, points_by_structure
from shapestudio.analysis.measurement.table import value_text
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.progress import Progress
from shapestudio.core.words import counted
from shapestudio.figures.canvas import Chart
from shapestudio.figures.charts.model import score_chart, scree_chart
from shapestudio.figures.charts.statistics import coloured_score_chart
from shapestudio.figures.scenes.model import ModelScenes, checked_modes, marker_layers, overlay
from shapestudio.figures.scenes.scene import Scene
from shapestudio.fitting.completion.dragging import drag
from shapestudio.geometry.measurement.protocol import MeasurementProtocol
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.measure.live import LiveMeasurements, numbers_of
from shapestudio.gui.panels.mode_sliders import ModeSliders, swing
from shapestudio.gui.panels.settings_form import SettingsForm
from shapestudio.gui.viewport.view import Grip
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Dropdown, Text, Tick, button, row
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.export.results import mode_shapes, write_scores
from shapestudio.study.results.measurements import protocol_inputs, protocol_of
from shapestudio.study.storage.models import MODEL_KINDS, write_model

_DISPLAYS = {"plain": "Plain surface", "colour": "Displacement as colour", "arrows": "Displacement as arrows"}
_ANIMATION_FRAMES = 48


class Dragging:
    """The most likely shape follows dragged points, which stay where they were let go so that several add up."""

    def __init__(self, model: ShapeModel, start: Array, moved: Callable[[Array], object]) -> None:
        self.held: dict[int, Array] = {}
        self.grip = Grip(self._grab, self._move)
        self._model, self._start, self._moved = model, np.array(start), moved
        self._points = model.shape_at(start).points
        self._index, self._offset = 0, np.zeros(3)

    def _grab(self, position: Array) -> None:
        self._index = int(lengths(self._points - position).argmin())
        self._offset = self._points[self._index] - position

    def _move(self, position: Array) -> None:
        self.held[self._index] = position + self._offset
        found = drag(self._model, self.held, self._start)
        self._points = found.surface.points
        self._moved(found.deviations)


class ModelPanel(Panel):
    """A slider for each mode, above the scree plot and the score plot."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._scenes: ModelScenes | None = None
        self._scores: Array | None = None
        self._subject: str | None = None
        self._dragging: Dragging | None = None
        self._seeds = count()
        self.form = SettingsForm(self.session)
        self.modes = ModeSliders(self._moved)
        self.display = Dropdown(self._draw, _DISPLAYS)
        self.side_by_side = Tick("−2, 0 and +2 SD side by side", self._draw)
        self.see_through = Tick("See through", self._draw)
        self._summary, self._explanation, self.measured = Text(lines=2), Text(), Text(kind="finding")
        self._live, self._protocol = LiveMeasurements(self.jobs, self._draw), MeasurementProtocol()
        self._x_mode, self._y_mode = Dropdown(self.refresh), Dropdown(self.refresh)
        self.colour_by = Dropdown(self.refresh)
        self.drag = Tick("Drag points of the shape", self._moved)
        self.drag.setToolTip("The model's most likely shape follows. Drag the background to rotate.")
        self.scree = self.chart_view("Scree plot", self._show_component)
        self.scores = self.chart_view("Score plot", self._show_subject)
        self.below = row(self.scree, self.scores)
        self._mode_section = CollapsibleSection("Modes, in standard deviations").add(
            row(button("Mean", self._show_mean), button("Random shape", self._show_sample)),
            self.measured,
            self.modes,
            self._explanation,
        )
        self._view_section = CollapsibleSection("View").add(
            self.display, self.side_by_side, row(self.drag, self.see_through)
        )
        self.stack(
            CollapsibleSection("Model").add(
                ("Method", self.form.method),
                ("Components", self.form.components),
                ("Alignment", self.form.alignment),
                self.form.uncentred,
                self._summary,
            ),
            self._view_section.add(("Score plot", row(self._x_mode, self._y_mode)), ("Coloured by", self.colour_by)),
            self._mode_section,
        )

    def refresh(self) -> None:
        self.form.refresh()
        model = self.session.model()
        for section in (self._mode_section, self._view_section):
            section.setEnabled(model is not None)
        if model is None:
            self._wait()
            return
        if not self._scenes or self._scenes.model is not model:
            self._adopt(model)
        self._chart(model)
        self._follow_measurements(model)
        self._draw()

    def leave(self) -> None:
        self.modes.stop()
        self._live.stop()
        self._dragging = None

    def exports(self) -> dict[str, Action]:
        if not self._scenes:
            return {}
        model, cohort, export = self._scenes.model, self.session.cohort, self.exporter
        name, study, structure = f"{model.structure}_{model.method_name}", self.session.study, self.session.structure

        def write(path: Path, progress: Progress) -> None:
            from shapestudio.study.results.scores import model_of  # the window's start does not wait for it

            write_model(path, model_of(study, structure, progress))

        actions: dict[str, Action] = {
            "Model…": partial(export.file, "Save model", name, MODEL_KINDS, write),
            "Shape at the sliders…": partial(export.mesh, "Export shape", name, model.shape_at(self.modes.deviations)),
            "Mean and modes…": partial(
                export.meshes, "Export the mean and modes", lambda _: mode_shapes(model), "modes"
            ),
            "Figure of the first modes…": partial(self._export_figure, self._scenes),
            f"Animation of mode {model.mode_names[self.modes.active]}…": partial(self._film, self._scenes),
        }
        if cohort:
            actions["Scores…"] = partial(
                export.table, "Export scores", f"{name}_scores", lambda path, _: write_scores(path, model, cohort)
            )
        return actions | super().exports()

    def _wait(self) -> None:
        self.modes.stop()
        self._scenes = self._dragging = self.view3d.grip = None
        self.wait_for_model()
        if not self.view3d.scene_renderer.scene.cells:
            self._summary.say("")
            self.measured.say("")
            self.scree.clear()
            self.scores.clear()

    def _adopt(self, model: ShapeModel) -> None:
        self._scenes, self._subject = ModelScenes(model, self.session.colour, self.see_through.isChecked()), None
        self._dragging, shares = None, model.explained_variance
        notes = [f"{share:.0%}" if not part else "" for share in shares for part in range(model.method.width)]
        self.modes.set_modes(model.mode_names, notes)
        self._summary.say(
            f"{counted(model.training_size, 'subject')}; {counted(model.components, 'component')} "
            f"{'explains' if model.components == 1 else 'explain'} {shares.sum():.1%} of the variance."
        )
        self._explanation.say(model.method.explanation)
        fresh = self._y_mode.count() < 2
        for axis in (self._x_mode, self._y_mode):
            axis.offer({index: f"Mode {name}" for index, name in enumerate(model.mode_names)})
        if fresh or self._y_mode.value == self._x_mode.value:
            self._y_mode.select(1)

    def _chart(self, model: ShapeModel) -> None:
        self.scree.show_chart(model, lambda: scree_chart(model))
        cohort = self.session.cohort
        if cohort is None:
            self.scores.clear("A model file holds no subject's scores.")
            return
        self._scores = scores = self.session.need("scores", model, "", lambda _: model.scores(cohort))
        joined = self.session.joined()
        self.colour_by.offer({None: "Nothing"} | {column: column.name for column in (joined.columns if joined else ())})
        self._view_section.form.setRowVisible(self.colour_by, joined is not None)
        axes, marked, column = (self._x_mode.value, self._y_mode.value), self._subject, self.colour_by.value

        def chart() -> Chart:
            assert scores is not None
            if not (joined and column):
                return score_chart(model, cohort.subjects, scores, axes, marked)
            rows = {subject: row for row, subject in enumerate(joined.subjects)}
            own = column.take([rows[subject] for subject in cohort.subjects])
            return coloured_score_chart(model, cohort.subjects, scores, own, axes, marked)

        if scores is not None:
            self.scores.show_chart((model, axes, marked, column), chart)

    def _draw(self) -> None:
        if self._scenes and not self.jobs.running("film"):
            if self.drag.isChecked() and not self.side_by_side.isChecked():
                self._dragging = self._dragging or Dragging(self._scenes.model, self.modes.deviations, self._dragged)
            else:
                self._dragging = None
            self.view3d.grip = self._dragging.grip if self._dragging else None
            self._scenes.see_through = self.see_through.isChecked()
            self.view3d.show_scene(self._scene(self._scenes))
            self._measure(self._scenes.model)

    def _follow_measurements(self, model: ShapeModel) -> None:
        """Those that the user defined: in the study, or in a model file."""
        study, status = self.session.study, self.session.cohort_status
        is_own = self.session.cohort is not None
        defined = study.measurements if is_own else model.measurements

        def find(_: object) -> MeasurementProtocol:
            protocol = protocol_of(study, status) if is_own else None
            return model_protocol(model, protocol).only(defined.units if defined else ())

        found = None
        if status and defined and defined.units:
            found = self.session.need(
                "model's measurements", (model, is_own and protocol_inputs(study, status)), "", find
            )
        self._protocol = found or MeasurementProtocol()

    def _measure(self, model: ShapeModel) -> None:
        units, numbers = self._protocol.units, {}
        if units:
            points = points_by_structure(model, model.shape_at(self.modes.deviations))
            numbers = numbers_of(self._live.of(self._protocol, points))
        self.measured.say("\n".join(f"{name}: {value_text(numbers.get(name, np.nan), units[name])}" for name in units))

    def _export_figure(self, scenes: ModelScenes) -> None:
        display = None if self.display.value == "plain" else self.display.value
        self.exporter.scene(f"{scenes.model.structure}_modes", scenes.grid(checked_modes(scenes.model, None), display))

    def _scene(self, scenes: ModelScenes) -> Scene:
        model, display, deviations = scenes.model, self.display.value, self.modes.deviations
        cohort = self.session.cohort if self._subject else None
        if self.side_by_side.isChecked():
            return scenes.extremes(self.modes.active, display)
        if cohort and self._subject:
            shape = cohort.surface(self._subject)
            aligned = shape.with_points(model.pose_of(shape).apply(shape.points))
            return scenes.one(aligned, display, f"{self._subject}, with the mean see-through", overlay(model.mean))
        moved = np.flatnonzero(deviations)
        caption = f"Mean {model.structure}" if not len(moved) else f"{counted(len(moved), 'mode')} together"
        if len(moved) == 1:
            caption = f"{model.method.label} mode {model.mode_names[moved[0]]} at {deviations[moved[0]]:+.1f} SD"
        held = marker_layers(list(self._dragging.held.values())) if self._dragging else ()
        return scenes.one(model.shape_at(deviations), display, caption, *held)

    def _dragged(self, deviations: Array) -> None:
        self._subject = None
        self.modes.set(deviations)
        self._draw()

    def _moved(self) -> None:
        self._dragging = None
        if self._subject:
            self._subject = None
            self.refresh()
        else:
            self._draw()

    def _show(self, deviations: Array, subject: str | None = None) -> None:
        self.modes.stop()
        self.modes.set(deviations)
        self.side_by_side.set(False)
        self._subject, self._dragging = subject, None
        self.refresh()

    def _show_mean(self) -> None:
        self._show(np.zeros_like(self.modes.deviations))

    def _show_sample(self) -> None:
        if self._scenes:
            self._show(self._scenes.model.sample_deviations(1, next(self._seeds))[0])

    def _show_subject(self, subject: str) -> None:
        cohort = self.session.cohort
        if self._scenes and cohort and self._scores is not None and subject in cohort.subjects:
            self._show(self._scenes.model.standardised(self._scores[cohort.subjects.index(subject)]), subject)

    def _show_component(self, component: int) -> None:
        if self._scenes and component < self._scenes.model.components:
            self.modes.active = component * self._scenes.model.method.width
            self.side_by_side.set(True)
            self._draw()

    def _film(self, scenes: ModelScenes) -> None:
        self.modes.stop()
        model, mode, display = scenes.model, self.modes.active, self.display.value
        title = f"{model.method.label} mode {model.mode_names[mode]}"

        def frame(deviations: float) -> Scene:
            return scenes.one(model.mode(mode, deviations), display, f"{title} at {deviations:+.1f} SD")

        frames = [partial(frame, swing(step / _ANIMATION_FRAMES)) for step in range(_ANIMATION_FRAMES)]
        self.exporter.animation(f"{model.structure}_mode_{model.mode_names[mode]}", frames, self.session.changed.emit)
