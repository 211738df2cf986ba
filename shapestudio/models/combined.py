"""Several structures of each subject as one shape, which any method can model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.words import listed
from shapestudio.geometry.procrustes import Alignment, align_shapes, best_pose


@dataclass(frozen=True, eq=False)
class CombinedPart:
    """One structure's share of a combined shape: the points from ``start`` to ``stop``, and its own ``faces``."""

    structure: str
    start: int
    stop: int
    faces: Array

    @property
    def span(self) -> slice:
        return slice(self.start, self.stop)

    def of(self, points: Array) -> Surface:
        return Surface(points[self.span], self.faces)


def parts_of(cohorts: Sequence[Cohort]) -> tuple[CombinedPart, ...]:
    stops = np.cumsum([cohort.points.shape[1] for cohort in cohorts]).tolist()
    return tuple(
        CombinedPart(cohort.structure, stop - cohort.points.shape[1], stop, cohort.faces)
        for cohort, stop in zip(cohorts, stops, strict=True)
    )


@serial_blas
def combine(cohorts: Sequence[Cohort], relative_pose: bool = True, align: Alignment = "rigid") -> Cohort:
    """One cohort of the subjects that have every structure; ``parts_of`` takes its shapes apart again.

    With ``relative_pose`` the structures stay where they lie, so a model also learns their arrangement. Without it,
    each is aligned on its own and put at its average place.
    """
    if len(cohorts) == 1:
        return cohorts[0]
    names = [cohort.structure for cohort in cohorts]
    shared = set.intersection(*(set(cohort.subjects) for cohort in cohorts)) if cohorts else set()
    if not shared:
        raise ShapeStudioError(f"no subject has all of {listed(names) or 'the structures'}")
    subjects = tuple(subject for subject in cohorts[0].subjects if subject in shared)
    parts = parts_of(cohorts)
    points = np.concatenate([cohort.select(subjects).points for cohort in cohorts], axis=1)
    if not relative_pose:
        points = without_relative_pose(points, points, parts, align)
    return Cohort(subjects, points, np.concatenate([part.faces + part.start for part in parts]), "+".join(names))


def without_relative_pose(shapes: Array, training: Array, parts: Sequence[CombinedPart], align: Alignment) -> Array:
    """``shapes`` (N, M, 3) with each part laid on its mean in ``training``, so that a held-out shape has no say."""
    own: Alignment = "rigid" if align == "none" else align
    arrangement = align_shapes(training, align).mean(axis=0)
    placed = np.empty(shapes.shape)
    for part in parts:
        mean = align_shapes(training[:, part.span], own).mean(axis=0)
        mean = best_pose(mean, arrangement[part.span]).apply(mean)
        placed[:, part.span] = [best_pose(points, mean, own).apply(points) for points in shapes[:, part.span]]
    return placed
