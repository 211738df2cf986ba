"""One pass over a cohort: mesh the atlas evenly, and register every subject to it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import always, parallel_map, spread
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.atlas import Atlas, landmark_pairs, mean_atlas
from shapestudio.correspondence.quality import FitQuality, fit_quality
from shapestudio.correspondence.reference import share_a_frame
from shapestudio.correspondence.registration import place
from shapestudio.correspondence.survey import Traits, survey, target_of
from shapestudio.correspondence.template import Template
from shapestudio.geometry.remesh import remesh

Fits = dict[str, dict[str, Surface]]
OnSubject = Callable[[str, Mapping[str, Surface]], None]

_FIT_ERRORS = (ShapeStudioError, np.linalg.LinAlgError, ValueError)  # the last is how a k-d tree refuses NaN


@dataclass(eq=False)
class Passes:
    """What the passes share. ``failures`` gives the reason for each subject and structure left out."""

    subjects: Mapping[str, Mapping[str, Surface]]
    landmarks: Mapping[str, Mapping[str, Array]]
    on_subject: OnSubject | None
    traits: dict[str, dict[str, Traits]] = field(default_factory=dict)
    quality: dict[tuple[str, str], FitQuality] = field(default_factory=dict)
    failures: dict[tuple[str, str], str] = field(default_factory=dict)

    def sample(self, progress: Progress) -> None:
        keys = [(subject, name) for subject, surfaces in self.subjects.items() for name in surfaces]
        found = survey([self.subjects[subject][name] for subject, name in keys], progress, "Sampling the surfaces")
        for key, result in zip(keys, found, strict=True):
            if isinstance(result, str):
                self.failures[key] = result
            else:
                self.traits.setdefault(key[0], {})[key[1]] = result

    def run(
        self, atlas: Atlas, points: int, chosen: Sequence[str], final: bool, progress: Progress
    ) -> tuple[Atlas, Fits]:
        """The mean of the ``chosen`` subjects' fits, and the fits."""
        meshed = spread(
            _meshed, points, atlas.surfaces.items(), progress.part(0, 0.1), "Meshing the template", keep=always
        )
        surfaces = dict(zip(atlas.surfaces, meshed, strict=True))
        jobs = [
            (
                {name: self.subjects[subject][name] for name in self.traits[subject]},
                landmark_pairs(atlas.landmarks, self.landmarks.get(subject, {})),
            )
            for subject in chosen
        ]
        fits: Fits = {}
        shared = _Shared(surfaces, share_a_frame(self.traits), final)
        message = "Registering the subjects" if final else "Finding the mean shape"
        with closing(spread(_fit, shared, jobs, progress.part(0.1, 1), message, keep=always)) as outcomes:
            for subject, results in zip(chosen, outcomes, strict=True):
                for name, result in results.items():
                    if not isinstance(result, str):
                        fitted, quality = result
                        fits.setdefault(subject, {})[name] = surfaces[name].with_points(fitted)
                        if quality:
                            self.quality[subject, name] = quality
                    elif final:
                        self.failures[subject, name] = result
                if self.on_subject and subject in fits:
                    self.on_subject(subject, fits[subject])
        if not fits:
            raise ShapeStudioError(f"no subject could be registered: {next(iter(results.values()))}")
        mean = mean_atlas(surfaces, fits, self.landmarks, progress)
        return Atlas(surfaces | mean.surfaces, mean.landmarks), fits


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


def _meshed(points: int, structure: tuple[str, Surface], progress: Progress) -> Surface:
    name, surface = structure
    try:
        return remesh(surface, points, progress)
    except ShapeStudioError as error:
        raise ShapeStudioError(f"{name}: {error}") from error


def _fit(
    shared: _Shared, subject: tuple[dict[str, Surface], Array], progress: Progress
) -> Mapping[str, tuple[Array, FitQuality | None] | str]:
    """For each of a subject's structures the points, measured if they are final, or the reason that there are none."""
    originals, pairs = subject
    templates = shared.templates(progress)
    targets = {name: target_of(surface) for name, surface in originals.items()}
    try:
        placed = place(templates, targets, pairs, shared.same_frame, progress)
    except _FIT_ERRORS as error:
        return dict.fromkeys(targets, f"no pose was found: {error}")
    results: dict[str, tuple[Array, FitQuality | None] | str] = {}
    for name, original in originals.items():
        try:
            fitted = placed[name].fitted(progress, original if shared.final else None)
        except _FIT_ERRORS as error:
            results[name] = f"the template could not be fitted: {error}"
        else:
            results[name] = fitted.points, fit_quality(fitted, original, progress) if shared.final else None
    return results
