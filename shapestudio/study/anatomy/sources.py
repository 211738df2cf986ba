"""The landmarks that a user gives: on some subjects, or on the mean shape."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from shapestudio.core.arrays import Array, fingerprint
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface

# For each subject, its points (3,) by name, in the coordinates of its shape's file.
Landmarks = Mapping[str, Mapping[str, Array]]

MEAN = "mean"


@dataclass(frozen=True, eq=False)
class MarkedShape:
    """A mean shape with the ``landmarks`` that were placed on it, each a point (3,) in its frame."""

    surface: Surface
    landmarks: Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class LandmarkSources:
    """The landmarks from which everyone's are found.

    Attributes
    ----------
    of_subjects : mapping
        ``of_subjects[subject][name]`` is a point (3,) in the coordinates of the subject's original file.
    of_means : mapping of str to MarkedShape
        By structure.
    moved : mapping
        Like ``of_subjects``: corrections, which hold for their own subject alone.
    paths : tuple of Path
        The files that were read.
    notes : tuple of str
        Sentences on how they were read.
    """

    of_subjects: Landmarks = field(default_factory=dict)
    of_means: Mapping[str, MarkedShape] = field(default_factory=dict)
    moved: Landmarks = field(default_factory=dict)
    paths: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """Every landmark's name, in the order given."""
        sets = (*(each.landmarks for each in self.of_means.values()), *self.of_subjects.values())
        return tuple(dict.fromkeys(name for own in sorted(sets, key=len, reverse=True) for name in own))

    @cached_property
    def fingerprint(self) -> str:
        """Stands for these landmarks among a result's inputs."""
        means = {structure: each.landmarks for structure, each in self.of_means.items()}
        arrays = [each.surface.points for each in self.of_means.values()]
        for kind, sets in enumerate((self.of_subjects, means, self.moved)):
            for owner, marks in sets.items():
                arrays += [np.array([str(kind), owner, *marks]), np.array(list(marks.values()), float).ravel()]
        return fingerprint(*arrays)

    def joined(self, other: "LandmarkSources") -> "LandmarkSources":
        """With the other's sets too, in place of any for the same subject or mean."""
        return LandmarkSources(
            {**self.of_subjects, **other.of_subjects},
            {**self.of_means, **other.of_means},
            {name: marks for name, marks in {**self.moved, **other.moved}.items() if name not in other.of_subjects},
            tuple(dict.fromkeys((*self.paths, *other.paths))),
            tuple(dict.fromkeys((*self.notes, *other.notes))),
        )

    def with_on_mean(self, structure: str, mean: MarkedShape, name: str, point: Array) -> "LandmarkSources":
        """With a landmark placed or moved on a structure's ``mean``, which holds its earlier ones."""
        others = {
            other: replace(each, landmarks={key: at for key, at in each.landmarks.items() if key != name})
            for other, each in self.of_means.items()
        }
        return replace(self, of_means=others | {structure: replace(mean, landmarks={**mean.landmarks, name: point})})

    def with_moved(self, subject: str, name: str, point: Array | None) -> "LandmarkSources":
        """With one subject's landmark at ``point`` (3,), in its file's coordinates. None undoes a correction.

        A landmark that was given for that subject is itself changed, and so moves everyone's.
        """
        if name not in self.names:
            raise ShapeStudioError(f"there is no landmark named {name}")
        if point is not None and name in self.of_subjects.get(subject, {}):
            return replace(self, of_subjects={**self.of_subjects, subject: {**self.of_subjects[subject], name: point}})
        own = {key: at for key, at in {**self.moved.get(subject, {}), name: point}.items() if at is not None}
        return replace(self, moved={key: marks for key, marks in {**self.moved, subject: own}.items() if marks})

    def renamed(self, old: str, new: str) -> "LandmarkSources":
        """With a landmark's new name in every set. An empty one removes the landmark."""
        if new != old and new in self.names:
            raise ShapeStudioError(f"there is already a landmark named {new}")
        return self._with_each(lambda marks: {new if k == old else k: at for k, at in marks.items() if new or k != old})

    def without_structure(self, structure: str) -> "LandmarkSources":
        if structure not in self.of_means:
            return self
        return replace(self, of_means={name: each for name, each in self.of_means.items() if name != structure})

    def _with_each(self, change: Callable[[Mapping[str, Array]], dict[str, Array]]) -> "LandmarkSources":
        def changed(sets: Landmarks) -> dict[str, dict[str, Array]]:
            return {owner: new for owner, marks in sets.items() if (new := change(marks))}

        means = changed({structure: each.landmarks for structure, each in self.of_means.items()})
        return replace(
            self,
            of_subjects=changed(self.of_subjects),
            of_means={name: replace(self.of_means[name], landmarks=marks) for name, marks in means.items()},
            moved=changed(self.moved),
        )


NO_LANDMARKS = LandmarkSources()
