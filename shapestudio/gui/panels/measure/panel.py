"""Define measurements on the mean, and get every subject's."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtGui import QColor, QIcon, QPixmap

from shapestudio.analysis.measurement.measuring import is_heartbeat, model_protocol, points_by_structure
from shapestudio.analysis.measurement.table import value_text
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort
from shapestudio.figures.scenes.measurements import definition_colours, measurement_scene
from shapestudio.figures.scenes.scene import Cell, Layer
from shapestudio.geometry.measurement.definitions import Measurement
from shapestudio.geometry.measurement.protocol import MeasurementProtocol, with_sizes
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.vectors import radius_of
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.measure.definition_form import DefinitionForm
from shapestudio.gui.panels.measure.live import LiveMeasurements, numbers_of
from shapestudio.gui.panels.measure.marking import Marking
from shapestudio.gui.panels.measure.results import Results
from shapestudio.gui.panels.mode_sliders import ModeSliders
from shapestudio.gui.viewport.view import Grip
from shapestudio.gui.widgets.controls import (
    Action,
    CollapsibleSection,
    Text,
    Tick,
    allow,
    button,
    column,
    row,
    sentence,
)
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.export.measurements import write_measurements
from shapestudio.study.results.measurements import (
    MEASUREMENTS,
    Measured,
    protocol_inputs,
    protocol_of,
    with_measuring_landmark,
    with_protocol,
    without_definition,
)
from shapestudio.study.storage.protocols import PROTOCOL_SUFFIX, save_measurements, with_opened_definitions

_PROTOCOL = "measurement protocol"
_SLIDERS = 8
_SWATCH_PIXELS = 10
# The view leaves this much more room than the mean needs, for the modes.
_ROOM = 1.1


class MeasurePanel(Panel):
    """Landmarks, regions and definitions on the left; their values beside the view; every subject's under it."""

    shares = (0.3, 0.38)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        # The study's own, with what it was made from; and as it is drawn, with the sizes and any draft.
        self._protocol: MeasurementProtocol | None = None
        self._inputs: object = None
        self._sized = self._drawn = MeasurementProtocol()
        self._drawn_from: object = None
        self._model: ShapeModel | None = None
        self._measured: Measured | None = None
        self._subject = ""
        self._stroke: MeasurementProtocol | None = None
        self._brush = Grip(self._paint, self._paint, self._end_stroke, on_surface=True)
        self._hidden: set[str] = set()
        self._swatches: dict[str, QIcon] = {}
        self._live = LiveMeasurements(self.jobs, self._draw)
        self.marking, self.form = Marking(self._show), DefinitionForm(self._draw, self._add)
        self.modes = ModeSliders(self._moved)
        self.cycle = Tick("The phases are of one heartbeat", self._choose_cycle)
        self.cycle.setToolTip("Each volume then has a stroke volume and an ejection fraction")
        latest = MEASUREMENTS.latest(self.session.study)
        self._cycle: bool | None = latest.options if latest else None
        self.defined, self._meaning = TableView(self._choose, self._tick), Text(lines=2)
        self.remove, self._open = button("Remove", self._remove), button("Open definitions…", self._browse)
        self.status = Text(kind="warning")
        self.beside = column(self.defined, self._meaning, row(self.remove, self._open))
        self.beside.setContentsMargins(4, 4, 4, 4)
        self.below = self.results = Results(self, self._show, lambda place: self._show("", *place))
        grouping = self.results.grouping
        self._charts_section = CollapsibleSection("Charts").add(
            ("Of", self.results.measurement), ("Grouped by", grouping.column), ("Phase", grouping.phase), self.cycle
        )
        self._modes_section = CollapsibleSection("Modes, in standard deviations").add(
            button("Show the mean", self._show), self.modes
        )
        self.stack(self.status, self.marking.section, self.form.section, self._charts_section, self._modes_section)

    def refresh(self) -> None:
        session = self.session
        if session.cohort_status is None:
            return
        self._adopt(session.model())
        self._follow_protocol()
        self._measured = session.ensure(MEASUREMENTS, "", self._cycle) if session.singles.cohorts else None
        self.status.say(sentence(session.failure(_PROTOCOL) or session.failure(MEASUREMENTS.key())))
        for section in (self.marking.section, self.form.section, self._open):
            allow(section, "" if session.cohort and self._protocol else "Measurements are defined on a cohort")
        if self._protocol is None:
            self.defined.fill([], [])
            self.wait_for(_PROTOCOL, self._why_nothing())
            return
        self.marking.offer(self._protocol, radius_of(self._protocol.means[self._front[0]].points))
        self.form.offer(self._protocol)
        identities = session.study.identities
        self.cycle.set(is_heartbeat(identities) if self._cycle is None else self._cycle)
        has_phases = any(each.phase for each in identities)
        for control in (self.cycle, self.results.grouping.phase):
            self._charts_section.form.setRowVisible(control, has_phases)
        self.results.show_all(self._measured.table if self._measured else None, self._sized, self._model)
        self._draw()

    def cohorts_shown(self) -> Iterable[Cohort]:
        return self.session.singles.cohorts.values()

    def leave(self) -> None:
        self.modes.stop()
        self._live.stop()
        self._stroke = None

    def picked(self, key: Any, point: Array) -> None:
        name = self.marking.name
        if not (self.marking.tool.value and self._protocol and self.session.cohort):
            return
        if not self._shows_mean:
            self._show()
            self.context.notify(["Landmarks and regions are placed on the mean, which is now shown. Click again."])
        elif not self.marking.paints:
            self.marking.entry.clear()
            place = partial(with_measuring_landmark, structure=self._structure_at(point), name=name, point=point)
            self.session.edit_slowly(f"placing {name}", lambda study, _: place(study))

    def take(self, paths: list[Path]) -> bool:
        if is_mine := len(paths) == 1 and paths[0].suffix.lower() == PROTOCOL_SUFFIX:
            self._read(paths[0])
        return is_mine

    def exports(self) -> dict[str, Action]:
        actions: dict[str, Action] = {}
        if self._measured:
            table = self._measured.table
            tables = {"Measurements…": table} | ({"Measurements by person…": table.by_person()} if table.phases else {})
            for text, own in tables.items():
                write = partial(lambda own, path, _: write_measurements(path, own), own)
                actions[text] = partial(self.exporter.table, "Export measurements", "measurements", write)
        if (protocol := self._protocol) and (protocol.definitions or protocol.regions):
            kinds = {PROTOCOL_SUFFIX[1:]: "Definitions of measurements"}
            actions["Definitions…"] = lambda: self.exporter.file(
                "Save definitions", "measurements", kinds, lambda path, _: save_measurements(path, protocol)
            )
        return actions | super().exports()

    @property
    def _front(self) -> list[str]:
        """The structures that the chooser above the panel stands for."""
        assert self._protocol
        together = self.session.study.combinations.get(self.session.structure)
        names = together.structures if together else (self.session.structure,)
        return [name for name in names if name in self._protocol.means] or list(self._protocol.means)

    @property
    def _shows_mean(self) -> bool:
        return not (self._subject or self.modes.deviations.any())

    def _structure_at(self, point: Array) -> str:
        return min(self._front, key=lambda name: lengths(self._sized.means[name].points - point).min())

    def _paint(self, point: Array) -> None:
        """A stroke is only drawn until the button is let go, and is then one edit."""
        name, structure, keep = self.marking.name, self._structure_at(point), self.marking.tool.value == "paint"
        before = self._stroke or self._drawn
        if keep or name in before.regions.get(structure, {}):
            try:
                self._stroke = before.painted(name, point, self.marking.brush.value, structure, keep)
            except ShapeStudioError as error:
                self.context.notify([sentence(str(error))])
            self._draw()

    def _end_stroke(self) -> None:
        stroke, name, self._stroke = self._stroke, self.marking.name, None
        for structure, regions in stroke.regions.items() if stroke else ():
            if name in regions:
                self.marking.entry.setText(name)
                self._edit(f"painting {name}", methodcaller("with_region", name, regions[name], structure))

    def _why_nothing(self) -> str:
        study = self.session.study
        if self.session.structures:
            return "Finding the mean shapes…"
        return "In Phases, add the phases to the study first." if study.phases else "Open shapes to measure."

    def _adopt(self, model: ShapeModel | None) -> None:
        self._modes_section.setEnabled(model is not None)
        if model is not self._model:
            self._model = model
            self.modes.set_modes(model.mode_names[:_SLIDERS] if model else ())

    def _follow_protocol(self) -> None:
        """That of the study; or, for a model file, the model's own. While it is worked out again, the last stays."""
        study, status, model = self.session.study, self.session.cohort_status, self._model
        assert status
        if self.session.cohort is None:
            if model is not self._inputs:
                self._keep(model_protocol(model) if model else None, model)
        elif (inputs := protocol_inputs(study, status)) != self._inputs:
            if protocol := self.session.need(_PROTOCOL, inputs, "", lambda _: protocol_of(study, status)):
                self._keep(protocol, inputs)
            elif self.session.failure(_PROTOCOL):
                self._keep(None, None)

    def _keep(self, protocol: MeasurementProtocol | None, inputs: object) -> None:
        self._protocol, self._inputs = protocol, inputs
        self._sized = with_sizes(protocol) if protocol else MeasurementProtocol()

    def _edit(self, label: str, change: Callable[[MeasurementProtocol], MeasurementProtocol]) -> None:
        study, status = self.session.study, self.session.cohort_status
        if not (self._protocol and status and self._inputs == protocol_inputs(study, status)):
            self.context.notify(["The mean shapes are being found again. Try again in a moment."])
            return
        try:
            protocol = change(self._protocol)
        except ShapeStudioError as error:
            self.context.notify([sentence(str(error))])
            return
        study = with_protocol(study, protocol)
        self._keep(protocol, protocol_inputs(study, status))
        self.session.edit(label, study)

    def _draw(self) -> None:
        if self._protocol is None:
            return
        draft = self.form.draft
        if self._drawn_from != (self._sized, draft):
            self._drawn_from, self._drawn = (self._sized, draft), self._sized.adding(*filter(None, [draft]))
        caption, points, placed = self._shape()
        features = self._live.of(self._drawn, points, placed)
        shown = {each: found for each, found in features.items() if each.name not in self._hidden}
        scene = measurement_scene(self._stroke or self._drawn, points, shown, self.session.colour, self._front, placed)
        means = Cell(tuple(Layer(mean) for mean in self._drawn.means.values()))
        cells = tuple(replace(cell, centre=means.pivot()) for cell in scene.cells)
        framing, is_upright = ("measure", tuple(self._drawn.means)), bool(self._model and self._model.anatomical)
        scene = replace(scene, anatomical=is_upright and self._front[0] == next(iter(self._drawn.means)))
        self.view3d.grip = self._brush if self.marking.paints and self._shows_mean and self.session.cohort else None
        self.view3d.show_scene(
            replace(scene, cells=cells, caption=caption, framing=framing, radius=_ROOM * means.reach())
        )
        self.defined.fill(["Shown", "Value"], list(self._rows(numbers_of(features))))
        allow(self.remove, "" if self._is_removable(self.defined.key) else "Choose something that you defined")

    def _shape(self) -> tuple[str, dict[str, Array], Mapping[str, Array]]:
        """The caption, the structures as they lie on the mean, and the landmarks whose places are known."""
        means, model, deviations = self._sized.means, self._model, self.modes.deviations
        cohorts = self.session.singles.cohorts
        points = {
            name: cohort.surface(self._subject).points
            for name, cohort in cohorts.items()
            if self._subject in cohort.subjects and self._sized.fits(name, cohort.surface(self._subject))
        }
        caption, placed = self._subject, self._measured.landmarks.get(self._subject, {}) if self._measured else {}
        if not points and model and deviations.any():
            shape = model.shape_at(np.pad(deviations, (0, len(model.mode_names) - len(deviations))))
            own = points_by_structure(model, shape)
            points = {
                name: each for name, each in own.items() if name in means and len(each) == len(means[name].points)
            }
            # Structures that were each aligned on their own do not lie as they do in a subject.
            points = points if model.relative_pose else dict(list(points.items())[:1])
            moved = (f"mode {model.mode_names[n]} at {deviations[n]:+.1f} SD" for n in np.flatnonzero(deviations))
            caption = f"{model.structure}: {', '.join(moved)}"
        if not points:
            return "The mean", {name: mean.points for name, mean in means.items()}, {}
        first = next(iter(points))
        move = best_pose(points[first], means[first].points).apply
        return caption, *({name: move(each) for name, each in own.items()} for own in (points, placed))  # type: ignore[return-value]

    def _rows(self, numbers: Mapping[str, float]) -> Iterator[Row]:
        """Measurements first, and then what they are built on."""
        assert self._protocol
        protocol, colours = self._drawn, definition_colours(self._drawn)
        own = {each.name for each in self._protocol.definitions}
        for each in sorted(protocol.definitions, key=lambda each: (not each.unit, each.name not in own)):
            value = value_text(numbers.get(each.name, np.nan), each.unit) if each.unit else each.kind.replace("-", " ")
            name = f"{each.name} (new)" if each == self.form.draft else each.name
            swatch = self._swatch(colours[each.name]) if each.name in own else None
            yield Row([name, value], each.name, each.name not in self._hidden, each == self.form.draft, swatch)
        for regions in protocol.regions.values():
            yield from (Row([name, "region"], name, icon=self._swatch(colours[name])) for name in regions)
        for structure, anchors in protocol.landmarks.items():
            if len(protocol.means[structure].faces):
                yield from (Row([name, "landmark"], name) for name in anchors.names)

    def _swatch(self, colour: str) -> QIcon:
        if colour not in self._swatches:
            square = QPixmap(_SWATCH_PIXELS, _SWATCH_PIXELS)
            square.fill(QColor(colour))
            self._swatches[colour] = QIcon(square)
        return self._swatches[colour]

    def _is_removable(self, name: str | None) -> bool:
        return bool(self._protocol and self.session.cohort and name in self._protocol.names)

    def _choose(self, name: str) -> None:
        definition = next((each for each in self._drawn.definitions if each.name == name), None)
        self._meaning.say(sentence(self._drawn.phrase(definition)) if definition else "")
        if definition is None:
            self.marking.edit(name, any(name in own for own in self._drawn.regions.values()))
        self.results.measurement.select(name)
        self.refresh()

    def _tick(self, name: str, shown: bool) -> None:
        self._hidden = self._hidden - {name} if shown else self._hidden | {name}
        self._draw()

    def _add(self, definition: Measurement) -> None:
        self._edit(f"defining {definition.name}", lambda protocol: protocol.adding(definition))
        self.defined.select(definition.name)
        self._choose(definition.name)

    def _remove(self) -> None:
        name = self.defined.key
        if not (self._protocol and self._is_removable(name)):
            return
        lost = [
            each.name for each in self._protocol.definitions if each not in self._protocol.without(name).definitions
        ]
        self._meaning.say("")
        self.session.edit(f"removing {name}", without_definition(self.session.study, self._protocol, name))
        if built := [each for each in lost if each != name]:
            self.context.notify([f"Removed with {name}, on which they were built: {', '.join(built)}."])

    def _browse(self) -> None:
        if paths := self.context.dialogs.files("Open the definitions of an .ssd file, a model or a project"):
            self._read(paths[0])

    def _read(self, path: Path) -> None:
        self.session.edit_slowly("opening definitions", lambda study, _: with_opened_definitions(study, path))

    def _choose_cycle(self) -> None:
        self._cycle = self.cycle.isChecked()
        self.refresh()

    def _moved(self) -> None:
        if self._subject:
            self._subject = ""
            self.results.table.select(None)
        self._draw()

    def _show(self, subject: str = "", mode: int = 0, position: float = 0.0) -> None:
        self.modes.stop()
        self.modes.set(position * (np.arange(len(self.modes.deviations)) == mode))
        self._subject = subject
        self.results.table.select(subject)
        self.refresh()
