"""One pass over a cohort: register every subject to the atlas, and take their mean."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import always, parallel_map, spread
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.atlas import Atlas, landmark_pairs, mean_atlas
from shapestudio.correspondence.orientation import Orientation
from shapestudio.correspondence.quality import FitQuality, fit_quality
from shapestudio.correspondence.registration import best_rotation, place, refined_rotation
from shapestudio.correspondence.survey import Failures, Subjects, samples_of, without
from shapestudio.correspondence.template import Template

Fits = dict[str, dict[str, Surface]]
OnSubject = Callable[[str, Mapping[str, Surface]], None]

_FIT_ERRORS = (ShapeStudioError, np.linalg.LinAlgError, ValueError)  # the last is how a k-d tree refuses NaN


@dataclass(eq=False)
class Passes:
    """What the passes over one cohort share.

    Attributes
    ----------
    subjects : mapping
        ``subjects[subject][structure]`` is a surface.
    landmarks : mapping
        ``landmarks[subject][name]`` is a point.
    orientation : Orientation
    doubtful : collection of (subject, structure)
        The shapes that are registered but kept out of the mean.
    on_subject : callable or None
    quality, failures : dict
        By (subject, structure), filled in by the final pass.
    """

    subjects: Subjects
    landmarks: Mapping[str, Mapping[str, Array]]
    orientation: Orientation
    doubtful: Collection[tuple[str, str]]
    on_subject: OnSubject | None
    quality: dict[tuple[str, str], FitQuality] = field(default_factory=dict)
    failures: Failures = field(default_factory=dict)

    def run(self, atlas: Atlas, chosen: Sequence[str], final: bool, progress: Progress) -> tuple[Atlas, Fits]:
        """The mean of the ``chosen`` subjects' fits, and the fits."""
        jobs = [
            _Job(
                dict(self.subjects[subject]),
                landmark_pairs(atlas.landmarks, self.landmarks.get(subject, {})),
                self.orientation.verdicts[subject].rotation @ atlas.rotation.T,
            )
            for subject in chosen
        ]
        fits: Fits = {}
        shared = _Shared(atlas.surfaces, self.orientation.same_frame, final)
        message = "Registering the subjects" if final else "Finding the mean shape"
        with closing(spread(_fit, shared, jobs, progress, message, keep=always)) as outcomes:
            for subject, results in zip(chosen, outcomes, strict=True):
                for name, result in results.items():
                    if not isinstance(result, str):
                        fitted, quality = result
                        fits.setdefault(subject, {})[name] = atlas.surfaces[name].with_points(fitted)
                        if quality:
                            self.quality[subject, name] = quality
                    elif final:
                        self.failures[subject, name] = result
                if self.on_subject and subject in fits:
                    self.on_subject(subject, fits[subject])
        if not fits:
            raise ShapeStudioError(f"no subject could be registered: {next(iter(results.values()))}")
        return mean_atlas(atlas, without(fits, self.doubtful), self.landmarks, progress), fits


@dataclass(frozen=True, eq=False)
class _Job:
    """One subject: its surfaces, its landmark pairs (K, 2, 3), and the rotation that its shape suggests."""

    surfaces: dict[str, Surface]
    landmarks: Array
    rotation: Array


@dataclass(eq=False)
class _Shared:
    """What the subjects of a pass share. The templates' factors cannot travel, so they are made where needed."""

    surfaces: dict[str, Surface]
    same_frame: bool
    final: bool

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._templates: dict[str, Template] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return _Shared, (self.surfaces, self.same_frame, self.final)

    def templates(self, progress: Progress) -> dict[str, Template]:
        with self._lock:
            if not self._templates:
                made = parallel_map(lambda surface: Template(surface, progress), self.surfaces.values())
                self._templates = dict(zip(self.surfaces, made, strict=True))
        return self._templates


def _fit(shared: _Shared, job: _Job, progress: Progress) -> Mapping[str, tuple[Array, FitQuality | None] | str]:
    """For each of a subject's structures the points, measured if they are final, or the reason that there are none."""
    templates = shared.templates(progress)
    targets = {name: samples_of(surface) for name, surface in job.surfaces.items()}
    try:
        if len(job.landmarks):
            rotation = best_rotation(templates, targets, job.landmarks, shared.same_frame, progress)
        else:
            rotation = refined_rotation(place(templates, targets, job.landmarks, job.rotation), progress)
        placed = place(templates, targets, job.landmarks, rotation)
    except _FIT_ERRORS as error:
        return dict.fromkeys(targets, f"no pose was found: {error}")
    results: dict[str, tuple[Array, FitQuality | None] | str] = {}
    for name, original in job.surfaces.items():
        try:
            fitted = placed[name].fitted(progress, original if shared.final else None)
        except _FIT_ERRORS as error:
            results[name] = f"the template could not be fitted: {error}"
        else:
            results[name] = fitted.points, fit_quality(fitted, original, progress) if shared.final else None
    return results
