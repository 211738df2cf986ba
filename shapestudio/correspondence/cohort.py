"""Raw surfaces to corresponded cohorts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.limits import MAX_TEMPLATE_POINTS, check_cohort_size, room_for
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import DEFAULT_POINTS, Cohort, Surface
from shapestudio.correspondence.atlas import Atlas, first_atlas, landmark_pairs, shared_pose
from shapestudio.correspondence.orientation import TURNED_DEGREES, Verdict, orient
from shapestudio.correspondence.passes import OnSubject, Passes
from shapestudio.correspondence.pose_search import degrees_turned
from shapestudio.correspondence.quality import FitQuality, fit_quality, point_distances
from shapestudio.correspondence.resolution import first_meshes, remeshed
from shapestudio.correspondence.single import Pairs, register
from shapestudio.correspondence.survey import panel_of, survey, without

__all__ = [
    "DEFAULT_POINTS",
    "MIN_POINTS",
    "Correspondence",
    "FitQuality",
    "check_size",
    "correspond",
    "fit_quality",
    "point_distances",
    "register_again",
]

MIN_POINTS = 32

_TEMPLATE_BYTES_A_POINT = 10_000
_POSE_LANDMARKS = 2  # with so many, the landmarks and the shape together settle a pose
_DECISIVE_POSE = 0.45  # a pose margin that chance does not give even a kidney
_SYMMETRY_NOTE = (
    "the shape is too symmetric to fix each subject's pose, so some may be turned; "
    "give landmarks or a neighbouring structure"
)
_DRAFT_SUBJECTS = 10, 24  # in each draft; enough for a mean that owes little to any one of them


@dataclass(frozen=True, eq=False)
class Correspondence:
    """``cohorts`` and ``templates`` go by structure; ``quality`` and ``failures`` by (subject, structure).

    Each subject of a cohort is in its own frame. The templates are the mean shapes in one common frame, and
    ``landmarks`` lie on them.
    """

    cohorts: dict[str, Cohort]
    templates: dict[str, Surface]
    landmarks: dict[str, Array]
    quality: dict[tuple[str, str], FitQuality]
    failures: dict[tuple[str, str], str]
    notes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    same_frame: bool = True


@serial_blas
def correspond(
    subjects: Mapping[str, Mapping[str, Surface]],
    points: int | None = None,
    landmarks: Mapping[str, Mapping[str, Array]] | None = None,
    progress: Progress = SILENT,
    on_subject: OnSubject | None = None,
    *,
    doubtful: Collection[tuple[str, str]] = (),
) -> Correspondence:
    """Lay one mesh of exactly ``points`` vertices on each structure of every subject.

    By default a structure gets 2,562 points, or more if it is intricate.

    ``subjects[subject][structure]`` is a triangle mesh wound outwards, in any pose and unit; a subject may lack some
    structures. ``landmarks[subject][name]`` is a point; names that subjects share guide the result.

    ``on_subject`` is called on the caller's thread with each subject's fits as they finish. Drafts come first, with
    fewer points and for some subjects only; the last call for a subject brings its final fits.
    """
    check_size(len(subjects), sum(map(len, subjects.values())), points)
    marks = {subject: _checked(subject, own) for subject, own in (landmarks or {}).items()}
    subjects, failures = survey(subjects, progress.part(0, 0.05))
    if not subjects:
        reasons = "".join(f"; {subject}: {why}" for (subject, _), why in list(failures.items())[:3])
        raise ShapeStudioError(f"there are no surfaces to put in correspondence{reasons}")

    orientation = orient(subjects, progress.part(0.05, 0.2))
    unsure = {subject for subject, own in orientation.verdicts.items() if own.ambiguous_pose or own.side == "mirrored"}
    doubtful = {*doubtful, *((subject, name) for subject in unsure - marks.keys() for name in subjects[subject])}
    passes = Passes(subjects, marks, orientation, doubtful, on_subject, failures=failures)
    sound = without(subjects, doubtful)
    atlas, counts = first_meshes(first_atlas(sound, orientation, marks), sound, points, progress.part(0.2, 0.25))
    check_size(len(subjects), sum(map(len, subjects.values())), max(counts.values()))
    brings = {each: [*own, *(f"landmark {name}" for name in marks.get(each, ()))] for each, own in sound.items()}
    panels = [panel_of(brings, count) for count in _DRAFT_SUBJECTS]
    drafts_end = 0.25 + 0.65 * len(panels[-1]) / (len(panels[-1]) + 1.5 * len(subjects))
    for panel, part in progress.part(0.25, drafts_end).split(panels):
        if panel is not panels[0]:
            atlas = remeshed(atlas, {name: len(each.points) for name, each in atlas.surfaces.items()}, part.quiet())
        atlas, _ = passes.run(atlas, panel, False, part)
    atlas = remeshed(atlas, counts, progress.part(drafts_end, drafts_end + 0.04))
    atlas, fits = passes.run(atlas, list(subjects), True, progress.part(drafts_end + 0.04, 0.99))

    templates = {name: atlas.surfaces[name] for _, name in passes.quality}
    cohorts = {
        name: _stacked({subject: fit[name].points for subject, fit in fits.items() if name in fit}, template, name)
        for name, template in templates.items()
    }
    doubts = {
        each: _pose_doubt(orientation.verdicts[each], atlas, fit, marks.get(each, {})) for each, fit in fits.items()
    }
    quality = {
        (subject, name): replace(own, poor=own.poor or bool(doubts[subject]), pose_doubt=doubts[subject])
        for (subject, name), own in passes.quality.items()
    }
    notes: dict[str, tuple[str, ...]] = (
        dict.fromkeys(templates, (_SYMMETRY_NOTE,)) if orientation.symmetric and not atlas.landmarks else {}
    )
    progress.update(1.0)
    return Correspondence(cohorts, templates, atlas.landmarks, quality, passes.failures, notes, orientation.same_frame)


def _pose_doubt(verdict: Verdict, atlas: Atlas, fit: Mapping[str, Surface], landmarks: Mapping[str, Array]) -> str:
    """Why a subject's fit, however close, may be in the wrong pose; empty if there is no such reason."""
    if verdict.side == "mirrored":
        return "it fits the others far better as a mirror image"
    if len(landmark_pairs(atlas.landmarks, landmarks)) < _POSE_LANDMARKS and verdict.ambiguous_pose:
        return "it fits the others about as well turned over"
    turn = shared_pose(atlas.surfaces, fit).rotation @ atlas.rotation @ verdict.rotation.T
    if degrees_turned(turn) > TURNED_DEGREES and verdict.pose_margin > _DECISIVE_POSE:
        return "its landmarks turn it over, into a pose in which it fits the others far worse"
    return ""


def check_size(subjects: int, shapes: int, points: int | None) -> None:
    """Refuse a correspondence of this many subjects, with this many shapes among them, before any of it is done."""
    points = DEFAULT_POINTS if points is None else points
    if points < MIN_POINTS:
        raise ShapeStudioError(f"a template needs at least {MIN_POINTS} points, not {points}")
    if points > MAX_TEMPLATE_POINTS:
        raise ShapeStudioError(f"a template can have at most {MAX_TEMPLATE_POINTS:,} points, not {points:,}")
    check_cohort_size(subjects, points)
    # The fits and the cohorts; one structure's copies while its mean is found; and the templates.
    needed = 24 * points * (2 * shapes + 3 * subjects) + _TEMPLATE_BYTES_A_POINT * points * shapes / max(subjects, 1)
    room_for(needed, f"the correspondence of {subjects:,} subjects with {points:,} points")


def register_again(
    correspondence: Correspondence,
    subject: str,
    surfaces: Mapping[str, Surface],
    landmarks: Mapping[str, Array] | Pairs = (),
    progress: Progress = SILENT,
) -> Correspondence:
    """Register one subject's raw ``surfaces`` again, or add them. The templates and other subjects stay as they are.

    ``landmarks`` are the subject's points named as in ``correspondence.landmarks``, or pairs of a point on the
    templates and the same place on the subject.
    """
    if isinstance(landmarks, Mapping):
        named = _checked(subject, landmarks)
        landmarks = landmark_pairs(correspondence.landmarks, named)
        if named and not len(landmarks):
            raise ShapeStudioError(f"the template has none of the landmarks {', '.join(named)}")
    cohorts, quality = dict(correspondence.cohorts), dict(correspondence.quality)
    failures = dict(correspondence.failures)
    for name, fit in register(correspondence.templates, surfaces, landmarks, progress).items():
        shapes = dict(zip(cohorts[name].subjects, cohorts[name].points, strict=True))
        cohorts[name] = _stacked(shapes | {subject: fit.points}, fit, name)
        quality[subject, name] = fit_quality(fit, surfaces[name])
        failures.pop((subject, name), None)
    return replace(correspondence, cohorts=cohorts, quality=quality, failures=failures)


def _stacked(shapes: Mapping[str, Array], template: Surface, structure: str) -> Cohort:
    return Cohort(tuple(shapes), np.array(list(shapes.values())), template.faces, structure)


def _checked(subject: str, landmarks: Mapping[str, Array]) -> dict[str, Array]:
    """The landmarks less those that were never placed, which are not finite."""
    points = {name: np.asarray(point, float) for name, point in landmarks.items()}
    for name, point in points.items():
        if point.shape != (3,):
            raise ShapeStudioError(f"the landmark {name} of {subject} must have three coordinates")
    return {name: point for name, point in points.items() if np.isfinite(point).all()}
