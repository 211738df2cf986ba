"""The controls that set a structure's anatomical frame."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from shapestudio.core.anatomical_frame import AnatomicalFrame, frame_sentence
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.figures.scenes.scene import VIEWS
from shapestudio.geometry.anatomy.frames import DIRECTIONS, frame_from_directions
from shapestudio.gui.panels.base import Context
from shapestudio.gui.widgets.controls import CollapsibleSection, Dropdown, Text, allow, button, icon_button, row
from shapestudio.study.anatomy.anchored import anchored
from shapestudio.study.anatomy.regions import frame_from_landmarks, frame_of_files
from shapestudio.study.state import Study
from shapestudio.study.steps.landmarks import recipients_of

_ROLL_DEGREES = 3
_DIRECTION_NAMES = {vector: name for name, vector in DIRECTIONS.items()}
_MIDPOINT = None  # among the landmarks' names


class Orienting(CollapsibleSection):
    """By turning the mean in the view, by the files' own axes, or by landmarks."""

    def __init__(self, context: Context) -> None:
        super().__init__("Anatomical frame")
        self._context = context
        self._mean: AnatomicalFrame | None = None
        self._pending_view = ""
        self.state = Text(lines=2)
        self.side = Dropdown(lambda: None, {view: view for view in VIEWS})
        self.as_shown = button("Set as shown", self._set_as_shown)
        self.as_shown.setToolTip("First turn the mean until you see it upright from this side")
        rolls = [
            icon_button(f"rotate-{way}", f"Turn the view to the {way}", partial(context.viewport.roll, degrees))
            for way, degrees in (("left", _ROLL_DEGREES), ("right", -_ROLL_DEGREES))
        ]
        self.of_files = button("The files' axes", lambda: self._set(lambda _, cohort: frame_of_files(cohort)))
        self.of_files.setToolTip("For meshes that are in the patient's axes without saying so")
        self.reset = button("Reset", self._reset)
        self.axes = [[Dropdown(lambda: None) for _ in range(3)] for _ in range(2)]
        for (direction, *_), first in zip(self.axes, ("superior", "left"), strict=True):
            direction.offer({name: name.capitalize() for name in DIRECTIONS})
            direction.select(first)
        self.by_landmarks = button("Set by these landmarks", self._set_by_landmarks)
        self.add(self.state, ("This view is", self.side), row(*rolls, self.as_shown), row(self.of_files, self.reset))
        self.landmark_section = CollapsibleSection("Frame by landmarks", folded=True).add(
            Text("Each direction runs from one landmark to another. The first holds exactly."),
            *(row(*each) for each in self.axes),
            self.by_landmarks,
        )

    def follow(self, mean: AnatomicalFrame | None) -> None:
        """``mean`` is the whole one as it is shown; None if there is none."""
        session = self._context.session
        if mean and self._pending_view and mean.source == "user" and mean is not self._mean:
            self._context.viewport.look_from(self._pending_view)  # the shape has turned, so the picture stays
            self._pending_view = ""
        self._mean = mean
        self.state.say(frame_sentence(mean.source) if mean else "")
        names = session.study.landmark_sources.names
        (_, start, end), others = self.axes
        start.offer(dict[object, str](zip(names, names, strict=True)) | {_MIDPOINT: "Midpoint of the two below"})
        for each in (end, *others[1:]):
            each.offer(names)
        why_not = "" if mean else "This needs one corresponded structure"
        allow(self.as_shown, why_not)
        allow(self.of_files, why_not)
        allow(self.by_landmarks, why_not or ("" if len(names) > 2 else "Place three or more in the Landmarks step"))
        allow(self.reset, "" if session.structure in session.study.frames else "No frame has been set")

    def _set(self, make: Callable[[Study, Cohort], AnatomicalFrame]) -> None:
        structure = self._context.session.structure

        def edit(study: Study, _: Progress) -> Study:
            if (cohort := recipients_of(study).cohorts.get(structure)) is None:
                raise ShapeStudioError(f"{structure} is no longer in correspondence")
            return replace(study, frames={**study.frames, structure: make(study, cohort)})

        self._context.session.edit_slowly("setting the frame", edit)

    def _set_as_shown(self) -> None:
        if mean := self._mean:
            session, (_, up, toward) = self._context.session, self._context.viewport.scene_renderer.axes()
            names = (_DIRECTION_NAMES[vector] for vector in VIEWS[self.side.value])
            frame = frame_from_directions(Surface(mean.points, mean.faces), dict(zip(names, (toward, up), strict=True)))
            self._pending_view = self.side.value
            session.change("setting the frame", frames={**session.study.frames, session.structure: frame})

    def _set_by_landmarks(self) -> None:
        (first, start, end), (second, *others) = ([each.value for each in axis] for axis in self.axes)
        directions = {first: ("+".join(others) if start is _MIDPOINT else start, end), second: (others[0], others[1])}

        def make(study: Study, cohort: Cohort) -> AnatomicalFrame:
            recipients = recipients_of(study)
            landmarks = anchored(study.landmark_sources, recipients.cohorts, recipients.originals)
            return frame_from_landmarks(cohort, landmarks, directions)

        self._set(make)

    def _reset(self) -> None:
        session = self._context.session
        frames = {name: each for name, each in session.study.frames.items() if name != session.structure}
        session.change("resetting the frame", frames=frames)
