"""Loaded shapes to corresponded cohorts, and one shape onto a model's mean."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import DEFAULT_POINTS, Surface
from shapestudio.core.subject import LeftOut
from shapestudio.core.words import counted, listed
from shapestudio.correspondence.cohort import Correspondence, correspond, register_again
from shapestudio.correspondence.single import Pairs, register
from shapestudio.geometry.numbering import cohort_from, points_numbered_like
from shapestudio.geometry.topology import piece_labels
from shapestudio.study.loading.landmarks import landmarks_on_surfaces
from shapestudio.study.loading.point_shapes import Landmarks
from shapestudio.study.quality.checks import QualityCheck, check_shapes, corrected, fit_findings
from shapestudio.study.quality.pieces import usable_surface
from shapestudio.study.quality.screening import leaving_out
from shapestudio.study.shapes import Shape, by_structure, by_subject, identities_of, let_in, with_origins

_REASONS_SHOWN = 3


@dataclass(frozen=True, eq=False)
class CorrespondenceResult:
    """The outcome of ``correspond_shapes``.

    Attributes
    ----------
    registered : Correspondence
        Every fit that was made, doubtful or not.
    shapes : tuple of Shape
        Those that were given, in the same order, after any corrections.
    check : QualityCheck
        Made before the registration.
    """

    registered: Correspondence
    shapes: tuple[Shape, ...]
    check: QualityCheck

    @cached_property
    def correspondence(self) -> Correspondence:
        """The cohorts to model: without the doubtful shapes, and with a record of who was left out or corrected."""
        groups, reasons = by_structure(self.shapes), self.left_out
        corrections = [each for each in self.check.findings if each.issue.kind in ("rescaled", "mirrored", "realigned")]
        cohorts = {}
        for name, cohort in self.registered.cohorts.items():
            identities = identities_of(groups[name])
            notes = (f"{each.subject} ({name}) {each.issue.message}." for each in corrections if each.structure == name)
            trims = sum(structure == name for _, structure in self.check.trims)
            trimming = [f"{name} was trimmed in {counted(trims, 'subject')}, to the region that all have."] * bool(
                trims
            )
            cohort = replace(
                cohort,
                identities=tuple(identities[subject] for subject in cohort.subjects),
                notes=(*cohort.notes, *notes, *trimming),
            )
            cohort = with_origins(cohort, groups[name])
            cohort = leaving_out(cohort, {item.subject: item.reason for item in reasons if item.structure == name})
            if len(cohort):
                cohorts[name] = cohort
        return replace(self.registered, cohorts=cohorts)

    @cached_property
    def full_check(self) -> QualityCheck:
        """With the poor fits and the failures."""
        return self.check.with_findings(fit_findings(self.registered.quality, self.registered.failures))

    @property
    def doubtful(self) -> list[LeftOut]:
        """The shapes that were registered, but stay out of the cohorts until they are let in."""
        return self.full_check.doubtful(self.shapes)

    @property
    def left_out(self) -> list[LeftOut]:
        """Everyone who is not in the cohorts, with the reason."""
        return [*self.full_check.unusable, *self.doubtful]

    def including(self, *subjects: str) -> "CorrespondenceResult":
        """With these subjects, people or structures in the cohorts in spite of the doubts; ``all`` lets in everyone."""
        return replace(self, shapes=let_in(self.shapes, subjects))


def reasons(left_out: Sequence[LeftOut]) -> str:
    """The first few reasons, for a refusal."""
    shown, more = "; ".join(map(str, left_out[:_REASONS_SHOWN])), len(left_out) - _REASONS_SHOWN
    return f"{shown}; and {more} more" if more > 0 else shown


def correspond_shapes(
    shapes: Sequence[Shape],
    points: int = DEFAULT_POINTS,
    landmarks: Landmarks | None = None,
    check: QualityCheck | None = None,
    progress: Progress = SILENT,
    on_subject: Callable[[str, Mapping[str, Surface]], None] | None = None,
) -> CorrespondenceResult:
    """Check, correct, repair and register shapes, so that point m is the same place on every subject.

    A wrong unit or side is corrected where that is certain, and shapes that are cut off at different levels are
    trimmed to the region that they share. Point sets are taken as they are.

    Parameters
    ----------
    shapes : sequence of Shape
        From ``read_shapes``, in LPS millimetres and any pose.
    points : int
        The number of points of each structure's mesh.
    landmarks : mapping, optional
        ``landmarks[subject][name]`` is a point (3,) in the coordinates of the subject's file. They guide the fit.
    check : QualityCheck, optional
        ``check_shapes(shapes)``, if that is at hand.
    progress : Progress
    on_subject : callable, optional
        Gets each subject's name and fits, by structure, as they finish.

    Returns
    -------
    CorrespondenceResult

    Raises
    ------
    ShapeStudioError
        If no shape can be used, or most fits fail.
    """
    if check is None:
        check, progress = check_shapes(shapes, progress=progress.part(0, 0.15)), progress.part(0.15, 1)
    shapes, check = corrected(shapes, check)
    barred = {(item.subject, item.structure) for item in check.unusable}
    usable = [shape for shape in shapes if shape.key not in barred]
    if not usable:
        raise ShapeStudioError(f"no subject can be used: {reasons(check.unusable) or 'none was given'}")
    if not any(len(shape.surface.faces) for shape in usable):
        return CorrespondenceResult(_as_they_are(usable), tuple(shapes), check)
    subjects: dict[str, dict[str, Surface]] = {}
    failures = {}
    for shape in usable:
        try:
            surface = check.surface_of(shape, progress)
        except ShapeStudioError as error:
            failures[shape.subject, shape.structure] = str(error)
        else:
            subjects.setdefault(shape.subject, {})[shape.structure] = surface
    shapes_of = by_subject(usable)
    landmarks, notes = landmarks_on_surfaces(landmarks or {}, usable)
    check = replace(check, notes=tuple(dict.fromkeys([*check.notes, *notes])))
    marks = {name: _placed(own, shapes_of[name]) for name, own in landmarks.items() if name in subjects}
    doubtful = {(item.subject, item.structure) for item in check.doubtful(usable)}
    found = correspond(subjects, points, marks, progress, on_subject, doubtful=doubtful)
    found = _without_failed_structures(replace(found, failures=found.failures | failures), usable)
    return CorrespondenceResult(found, shapes, check)


def mend_subject(
    result: CorrespondenceResult, subject: str, landmarks: Mapping[str, Array] | Pairs, progress: Progress = SILENT
) -> CorrespondenceResult:
    """Register one subject again, guided by landmarks. The templates and the other subjects stay as they are.

    Parameters
    ----------
    result : CorrespondenceResult
    subject : str
    landmarks : mapping, or array (K, 2, 3)
        The subject's points by the names of the template's landmarks; or pairs of a point on the template and the
        same place on the subject, in millimetres, after any mirroring or rescaling.
    progress : Progress

    Returns
    -------
    CorrespondenceResult
    """
    barred = {item.structure for item in result.check.unusable if item.subject == subject}
    wanted = set(result.registered.templates) - barred
    own = [shape for shape in result.shapes if shape.subject == subject and shape.structure in wanted]
    surfaces = {shape.structure: result.check.surface_of(shape, progress) for shape in own}
    return replace(result, registered=register_again(result.registered, subject, surfaces, landmarks, progress))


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


def _without_failed_structures(found: Correspondence, shapes: Sequence[Shape]) -> Correspondence:
    """Where most fits fail the template is at fault, and the few that pass cannot be trusted either."""
    cohorts, failures, refusals = dict(found.cohorts), dict(found.failures), []
    for name, group in by_structure(shapes).items():
        failed = [
            shape.subject
            for shape in group
            if shape.key in failures or (found.quality[shape.key].poor and shape.decision != "included")
        ]
        if 2 * len(failed) > len(group):
            why = f"the correspondence of {name} failed: the fits of {len(failed)} of {len(group)} subjects are poor"
            failures = dict.fromkeys((shape.key for shape in group), why) | failures
            cohorts.pop(name, None)
            refusals.append(f"{why} ({listed(failed, most=3)})")
    if not cohorts:
        advice = "check that they are one structure, or try more points or landmarks"
        raise ShapeStudioError(f"{'; '.join(refusals)}; {advice}")
    return replace(found, cohorts=cohorts, failures=failures)


def _as_they_are(shapes: Iterable[Shape]) -> Correspondence:
    cohorts = {
        name: replace(
            cohort_from({shape.subject: shape.surface for shape in group}, name), point_labels=group[0].point_labels
        )
        for name, group in by_structure(shapes).items()
    }
    return Correspondence(cohorts, {name: Surface(cohort.points[0]) for name, cohort in cohorts.items()}, {}, {}, {})


def _placed(marks: Mapping[str, Array], own: Sequence[Shape]) -> dict[str, Array]:
    """Each landmark is mirrored or rescaled along with the structure that it lies on."""
    points = {name: np.asarray(mark, float) for name, mark in marks.items()}
    return {name: min(own, key=lambda shape: shape.distance_to(at)).placed(at) for name, at in points.items()}
