"""Landmarks on one subject: numbered ones before the correspondence, and pairs that mend it afterwards."""

from dataclasses import replace
from pathlib import Path

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.core.anatomical_frame import AnatomicalFrame
from shapestudio.core.arrays import Array
from shapestudio.core.pose import Pose
from shapestudio.core.progress import Progress
from shapestudio.core.words import counted
from shapestudio.figures.scenes.model import marker_layers
from shapestudio.figures.scenes.scene import Cell, Layer, Scene
from shapestudio.formats.discovery import known_suffix, stem_of
from shapestudio.formats.points.files import POINT_SUFFIXES, holds_other_data
from shapestudio.geometry.mesh import finite_part
from shapestudio.geometry.procrustes import best_pose
from shapestudio.gui.app.asking import read_asking
from shapestudio.gui.panels.base import Context
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Text, Tick, allow, button, row
from shapestudio.study.anatomy.sources import MEAN
from shapestudio.study.editing import shown_landmarks, with_landmark
from shapestudio.study.loading.point_shapes import Landmarks, load_landmarks
from shapestudio.study.shapes import Shape
from shapestudio.study.state import Study
from shapestudio.study.steps.correspondence import CorrespondenceResult, mend_subject

_TEMPLATE, _SUBJECT = "template", "subject"


class Landmarking(CollapsibleSection):
    def __init__(self, context: Context, changed: Action) -> None:
        super().__init__("Landmarks (optional)", folded=True)
        self._context, self._changed = context, changed
        self._shape: Shape | None = None
        self._made: CorrespondenceResult | None = None
        self._clicks: dict[str, list[Array]] = {_TEMPLATE: [], _SUBJECT: []}
        self._poses: dict[str, Pose] = {}
        self.placing = Tick("Place by clicking", changed)
        self.mend = button("Register this subject again", self._mend)
        self._note = Text()
        self.add(row(button("Load…", self._browse), button("Clear", self._clear)), self.placing, self.mend, self._note)

    def follow(
        self, shape: Shape | None, made: CorrespondenceResult | None, mean: AnatomicalFrame | None
    ) -> Scene | None:
        """Work on this shape, and on ``made`` if it is registered there. Returns the scene while placing.

        The template and the subject are then both shown standing as the ``mean`` does.
        """
        if (shape, made) != (self._shape, self._made):
            self._shape, self._made, self._clicks = shape, made, {_TEMPLATE: [], _SUBJECT: []}
        session = self._context.session
        allow(self.placing, "" if shape else "First choose one subject, in the table or the gallery")
        allow(self.mend, "" if self._pairs() else "After the correspondence, click at least one pair of points")
        self._note.say(f"{counted(len(session.study.landmarks), 'subject')} with landmarks.")
        if not (shape and self.placing.isChecked()):
            return None
        own = Layer(finite_part(shape.surface), session.colour())
        if made is None:
            cell = Cell(
                (own, *marker_layers(shown_landmarks(session.study, shape))),
                shape.subject,
                Cell((own,)).pivot(),
                _SUBJECT,
            )
            return Scene(
                (cell,),
                caption="Click the same places, in the same order, on two or more subjects",
                framing=shape,
                anatomical=shape.oriented,
            )
        template, cohort = made.registered.templates[shape.structure], made.registered.cohorts[shape.structure]
        standing, is_fitted = mean.points if mean else template.points, shape.subject in cohort.subjects
        self._poses = {
            _TEMPLATE: best_pose(template.points, standing),
            _SUBJECT: best_pose(cohort.surface(shape.subject).points, standing) if is_fitted else Pose(),
        }
        cells = []
        for key, layer, label in ((_TEMPLATE, Layer(template), "The cohort's mean"), (_SUBJECT, own, shape.subject)):
            pose = self._poses[key]
            turned = replace(layer, surface=layer.surface.with_points(pose.apply(layer.surface.points)))
            markers = marker_layers([pose.apply(point) for point in self._clicks[key]])
            cells.append(Cell((turned, *markers), label, Cell((turned,)).pivot(), key))
        caption = "Click a place on the mean, then the same place on the subject"
        anatomical = bool(mean and mean.anatomical and is_fitted)
        return Scene(tuple(cells), caption=caption, framing=(shape, made), columns=2, anatomical=anatomical)

    def clicked(self, key: str, point: Array) -> None:
        session = self._context.session
        if self._made and key in self._clicks:
            # A second click on one side moves its unpaired point.
            self._clicks[key][len(self._pairs()) :] = [self._poses[key].inverse().apply(point)]
            self._changed()
        elif self._shape:
            session.edit("placing a landmark", with_landmark(session.study, self._shape, point))

    def load(self, paths: list[Path]) -> None:
        session = self._context.session
        subjects = session.study.subjects

        def add(found: tuple[Landmarks, list[Path]]) -> None:
            study = session.study
            sources = (*study.other_sources, *found[1])
            session.change("loading landmarks", landmarks={**study.landmarks, **found[0]}, other_sources=sources)

        def read(options: ReadOptions, _: Progress) -> tuple[Landmarks, list[Path]]:
            return load_landmarks(paths, subjects, options)

        read_asking(self._context, f"reading {paths}", "Reading landmarks", read, add)

    def _pairs(self) -> list[tuple[Array, Array]]:
        return list(zip(self._clicks[_TEMPLATE], self._clicks[_SUBJECT], strict=False))

    def _browse(self) -> None:
        if paths := self._context.dialogs.files("Open landmark files named after the subjects"):
            self.load(paths)

    def _clear(self) -> None:
        """The chosen subject's, or else everyone's."""
        session, shape = self._context.session, self._shape
        self._clicks = {_TEMPLATE: [], _SUBJECT: []}
        kept = {name: own for name, own in session.study.landmarks.items() if shape and name != shape.subject}
        if len(kept) < len(session.study.landmarks):
            session.change("clearing landmarks", landmarks=kept)
        else:
            self._changed()

    def _mend(self) -> None:
        session, made, shape, pairs = self._context.session, self._made, self._shape, self._pairs()
        if not (made and shape):
            return

        def work(study: Study, progress: Progress) -> CorrespondenceResult:
            return mend_subject(study.corresponded or made, shape.subject, pairs, progress)

        def done(registered: CorrespondenceResult) -> None:
            self.placing.set(False)
            session.change(f"registering {shape.subject}", corresponded=registered)

        session.derive("mend", "Registering", lambda study: study.corresponded, work, done)


def are_landmark_files(paths: list[Path]) -> bool:
    """Whether a drop holds only files of points, and not a table of covariates."""
    files = [file for path in paths for file in (path.glob("[!.]*") if path.is_dir() else [path])]
    points = [file for file in files if known_suffix(file, POINT_SUFFIXES)]
    others = (file for file in files if file not in points)
    return all(stem_of(file) == MEAN for file in others) and not all(map(holds_other_data, points))
