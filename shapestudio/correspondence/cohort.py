"""Raw surfaces to corresponded cohorts."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.limits import MAX_TEMPLATE_POINTS, check_cohort_size, room_for
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import DEFAULT_POINTS, Cohort, Surface
from shapestudio.correspondence.atlas import landmark_pairs
from shapestudio.correspondence.passes import OnSubject, Passes
from shapestudio.correspondence.quality import FitQuality, fit_quality, point_distances
from shapestudio.correspondence.reference import first_atlas
from shapestudio.correspondence.sides import odd_sided
from shapestudio.correspondence.single import Pairs, register

__all__ = [
    "DEFAULT_POINTS",
    "MIN_POINTS",
    "Correspondence",
    "FitQuality",
    "check_size",
    "correspond",
    "fit_quality",
    "odd_sided",
    "point_distances",
    "register_again",
]

MIN_POINTS = 32

_TEMPLATE_BYTES_A_POINT = 10_000
_DRAFT_POINTS = 500, 1000  # the least and the most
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


@serial_blas
def correspond(
    subjects: Mapping[str, Mapping[str, Surface]],
    points: int = DEFAULT_POINTS,
    landmarks: Mapping[str, Mapping[str, Array]] | None = None,
    progress: Progress = SILENT,
    on_subject: OnSubject | None = None,
) -> Correspondence:
    """Lay one mesh of exactly ``points`` vertices on each structure of every subject.

    ``subjects[subject][structure]`` is a triangle mesh wound outwards, in any pose and unit; a subject may lack some
    structures. ``landmarks[subject][name]`` is a point; names that subjects share guide the result.

    ``on_subject`` is called on the caller's thread with each subject's fits as they finish. Drafts come first, with
    fewer points and for some subjects only; the last call for a subject brings its final fits.
    """
    check_size(len(subjects), sum(map(len, subjects.values())), points)
    marks = {subject: _checked(subject, own) for subject, own in (landmarks or {}).items()}
    passes = Passes(subjects, marks, on_subject)
    passes.sample(progress.part(0, 0.05))
    if not passes.traits:
        reasons = "".join(f"; {subject}: {why}" for (subject, _), why in list(passes.failures.items())[:3])
        raise ShapeStudioError(f"there are no surfaces to put in correspondence{reasons}")

    atlas = first_atlas(subjects, passes.traits, marks)
    panels = [_draft_subjects(passes, count) for count in _DRAFT_SUBJECTS]
    drafts_end = 0.05 + 0.85 * len(panels[-1]) / (len(panels[-1]) + 1.5 * len(passes.traits))
    for panel, part in progress.part(0.05, drafts_end).split(panels):
        atlas, _ = passes.run(atlas, int(np.clip(points, *_DRAFT_POINTS)), panel, False, part)
    atlas, fits = passes.run(atlas, points, list(passes.traits), True, progress.part(drafts_end, 0.99))

    templates = {name: atlas.surfaces[name] for _, name in passes.quality}
    cohorts = {
        name: _stacked({subject: fit[name].points for subject, fit in fits.items() if name in fit}, template, name)
        for name, template in templates.items()
    }
    progress.update(1.0)
    return Correspondence(cohorts, templates, atlas.landmarks, passes.quality, passes.failures)


def check_size(subjects: int, shapes: int, points: int) -> None:
    """Refuse a correspondence of this many subjects, with this many shapes among them, before any of it is done."""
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


def _draft_subjects(passes: Passes, count: int) -> list[str]:
    """Subjects from all over the cohort, until every structure and landmark has ``count`` of them."""
    names = sorted(passes.traits)
    seen: Counter[tuple[str, str]] = Counter()
    chosen = set()
    for index in np.random.default_rng(0).permutation(len(names)):
        subject = names[index]
        brings = [("structure", name) for name in passes.traits[subject]]
        brings += [("landmark", name) for name in passes.landmarks.get(subject, ())]
        if any(seen[each] < count for each in brings):
            seen.update(brings)
            chosen.add(subject)
    return [subject for subject in passes.traits if subject in chosen]
