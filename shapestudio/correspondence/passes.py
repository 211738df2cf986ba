"""One pass over a cohort: mesh the atlas evenly, and register every subject to it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import parallel_map
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.atlas import Atlas, landmark_pairs, mean_atlas
from shapestudio.correspondence.reference import share_a_frame
from shapestudio.correspondence.registration import place
from shapestudio.correspondence.target import Target, sampled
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
    targets: dict[str, dict[str, Target]] = field(default_factory=dict)
    failures: dict[tuple[str, str], str] = field(default_factory=dict)

    def sample(self, progress: Progress) -> None:
        def attempt(key: tuple[str, str]) -> Target | str:
            try:
                return sampled(self.subjects[key[0]][key[1]])
            except ShapeStudioError as error:
                return str(error)

        keys = [(subject, name) for subject, surfaces in self.subjects.items() for name in surfaces]
        for key, result in zip(keys, parallel_map(attempt, keys, progress, "Sampling the surfaces"), strict=True):
            if isinstance(result, str):
                self.failures[key] = result
            else:
                self.targets.setdefault(key[0], {})[key[1]] = result

    def run(
        self, atlas: Atlas, points: int, chosen: Sequence[str], final: bool, progress: Progress
    ) -> tuple[Atlas, Fits]:
        """The mean of the ``chosen`` subjects' fits, and the fits."""

        def prepare(name: str) -> Template:
            try:
                return Template(remesh(atlas.surfaces[name], points, progress), progress)
            except ShapeStudioError as error:
                raise ShapeStudioError(f"{name}: {error}") from error

        prepared = parallel_map(prepare, atlas.surfaces, progress.part(0, 0.1), "Meshing the template")
        templates = dict(zip(atlas.surfaces, prepared, strict=True))

        same_frame = share_a_frame(self.targets)

        def fit(subject: str) -> dict[str, Surface | str]:
            targets = self.targets[subject]
            pairs = landmark_pairs(atlas.landmarks, self.landmarks.get(subject, {}))
            try:
                placed = place(templates, targets, pairs, same_frame, progress)
            except _FIT_ERRORS as error:
                return dict.fromkeys(targets, f"no pose was found: {error}")
            results: dict[str, Surface | str] = {}
            for name in targets:
                try:
                    results[name] = placed[name].fitted(progress, self.subjects[subject][name] if final else None)
                except _FIT_ERRORS as error:
                    results[name] = f"the template could not be fitted: {error}"
            return results

        fits: Fits = {}
        message = "Registering the subjects" if final else "Finding the mean shape"
        for subject, results in zip(chosen, parallel_map(fit, chosen, progress.part(0.1, 1), message), strict=True):
            for name, result in results.items():
                if isinstance(result, Surface):
                    fits.setdefault(subject, {})[name] = result
                elif final:
                    self.failures[subject, name] = result
            if self.on_subject and subject in fits:
                self.on_subject(subject, fits[subject])
        if not fits:
            raise ShapeStudioError(f"no subject could be registered: {next(iter(results.values()))}")
        surfaces = {name: template.surface for name, template in templates.items()}
        mean = mean_atlas(surfaces, fits, self.landmarks, progress)
        return Atlas(surfaces | mean.surfaces, mean.landmarks), fits
