"""Loaded shapes to corresponded cohorts, and one shape onto a model's mean."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import DEFAULT_POINTS, Surface
from shapestudio.core.subject import LeftOut
from shapestudio.correspondence.cohort import Correspondence, correspond, register_again
from shapestudio.correspondence.single import Pairs, register
from shapestudio.geometry.numbering import cohort_from, points_numbered_like
from shapestudio.geometry.repair import transformed
from shapestudio.geometry.topology import piece_labels
from shapestudio.study.loading.point_shapes import Landmarks
from shapestudio.study.quality.checks import QualityCheck, by_subject, check_shapes, fit_findings
from shapestudio.study.quality.pieces import usable_surface
from shapestudio.study.shapes import Shape, by_structure

_REASONS_SHOWN = 3


@dataclass(frozen=True, eq=False)
class CorrespondenceResult:
    """``shapes`` are those that were given, and ``check`` is the one made before the registration."""

    correspondence: Correspondence
    shapes: tuple[Shape, ...]
    check: QualityCheck

    @property
    def full_check(self) -> QualityCheck:
        """With the poor fits and the failures."""
        return self.check.with_findings(fit_findings(self.correspondence.quality, self.correspondence.failures))

    @property
    def left_out(self) -> list[LeftOut]:
        return left_out_by(self.full_check)


def left_out_by(check: QualityCheck) -> list[LeftOut]:
    barred = (finding for finding in check.findings if finding.issue.kind in ("unusable", "several pieces"))
    return [LeftOut(finding.subject, finding.structure, finding.issue.message) for finding in barred]


def reasons(left_out: Sequence[LeftOut]) -> str:
    more = len(left_out) - _REASONS_SHOWN
    return "; ".join([*map(str, left_out[:_REASONS_SHOWN]), *[f"and {more} more"] * (more > 0)])


def correspond_shapes(
    shapes: Sequence[Shape],
    points: int = DEFAULT_POINTS,
    landmarks: Landmarks | None = None,
    check: QualityCheck | None = None,
    progress: Progress = SILENT,
    on_subject: Callable[[str, Mapping[str, Surface]], None] | None = None,
) -> CorrespondenceResult:
    """Mend and register the shapes, less those that cannot be used. Point sets are taken as they are.

    ``check`` is ``check_shapes(shapes)``, if that is at hand. ``landmarks`` are in the files' own coordinates.
    """
    if check is None:
        check, progress = check_shapes(shapes, progress=progress.part(0, 0.15)), progress.part(0.15, 1)
    barred = {(item.subject, item.structure) for item in left_out_by(check)}
    usable = [shape for shape in shapes if (shape.subject, shape.structure) not in barred]
    if not usable:
        raise ShapeStudioError(f"no subject can be used: {reasons(left_out_by(check)) or 'none was given'}")
    if not any(len(shape.surface.faces) for shape in usable):
        return CorrespondenceResult(_as_they_are(usable), tuple(shapes), check)
    subjects: dict[str, dict[str, Surface]] = {}
    failures = {}
    for shape in usable:
        try:
            surface = usable_surface(shape, progress)
        except ShapeStudioError as error:
            failures[shape.subject, shape.structure] = str(error)
        else:
            subjects.setdefault(shape.subject, {})[shape.structure] = surface
    shapes_of = by_subject(usable)
    marks = {name: _placed(own, shapes_of[name]) for name, own in (landmarks or {}).items() if name in subjects}
    found = correspond(subjects, points, marks, progress, on_subject)
    return CorrespondenceResult(replace(found, failures=found.failures | failures), tuple(shapes), check)


def mend_subject(
    result: CorrespondenceResult, subject: str, landmarks: Mapping[str, Array] | Pairs, progress: Progress = SILENT
) -> CorrespondenceResult:
    """Register one subject again, guided by landmarks on its shapes as they are shown. The others stay as they are."""
    barred = {item.structure for item in left_out_by(result.check) if item.subject == subject}
    wanted = set(result.correspondence.templates) - barred
    own = [shape for shape in result.shapes if shape.subject == subject and shape.structure in wanted]
    surfaces = {shape.structure: usable_surface(shape, progress) for shape in own}
    return replace(result, correspondence=register_again(result.correspondence, subject, surfaces, landmarks, progress))


def onto_mean(mean: Surface, shape: Shape, progress: Progress = SILENT) -> Surface:
    """The shape with the mean's points and faces, in its own frame: renumbered if it corresponds, else registered."""
    points = points_numbered_like(shape.surface, mean)
    try:
        if points is not None and not np.isfinite(points).all():
            raise ShapeStudioError("it has points that are not finite numbers")
        if points is not None:
            return mean.with_points(points)
        if not len(shape.surface.faces) and len(shape.surface.points) == len(mean.points):
            return mean.with_points(shape.surface.points)
        if not (len(mean.faces) and len(shape.surface.faces)):
            raise ShapeStudioError(f"it has {len(shape.surface.points):,} points and the model {len(mean.points):,}")
        if piece_labels(mean.faces).max() > 0:
            raise ShapeStudioError("a model of several structures needs them all, in its own correspondence")
        return register({"shape": mean}, {"shape": usable_surface(shape, progress)}, progress=progress)["shape"]
    except ShapeStudioError as error:
        raise FileError(shape.source, f"cannot be matched with the model: {error}") from None


def _as_they_are(shapes: Iterable[Shape]) -> Correspondence:
    cohorts = {
        name: cohort_from({shape.subject: shape.surface for shape in group}, name)
        for name, group in by_structure(shapes).items()
    }
    return Correspondence(cohorts, {name: Surface(cohort.points[0]) for name, cohort in cohorts.items()}, {}, {}, {})


def _placed(marks: Mapping[str, Array], own: Sequence[Shape]) -> dict[str, Array]:
    """Each landmark is mirrored or rescaled along with the structure that it lies on."""
    placed = {}
    for name, mark in marks.items():
        options = [transformed(Surface(np.array([mark])), shape.adjustment).points[0] for shape in own]
        gaps = [np.nanmin(lengths(shape.surface.points - at)) for shape, at in zip(own, options, strict=True)]
        placed[name] = options[int(np.argmin(gaps))]
    return placed
