"""Subjects seen at several phases, such as a heart through its beat."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.geometry.numbering import points_numbered_like
from shapestudio.models.combined import complete_cases


@dataclass(frozen=True, eq=False)
class PhaseCohort:
    """One structure of N subjects, each at T phases.

    Attributes
    ----------
    phases : tuple of T str
    joined : Cohort
        Each subject's phases one after another, as T × M points, so that they share one pose. Its ``remarks`` say who
        was left out.
    """

    phases: tuple[str, ...]
    joined: Cohort

    @property
    def subjects(self) -> tuple[str, ...]:
        """The subjects' names."""
        return self.joined.subjects

    @property
    def structure(self) -> str:
        """The structure's name."""
        return self.joined.structure

    def shape_at(self, subject: str, position: float) -> Surface:
        """A subject's own shape at a ``position`` from 0, the first phase, to T − 1, the last."""
        return between_phases(self.joined.surface(subject), len(self.phases), position)


def phase_cohort(cohorts: Mapping[str, Cohort]) -> PhaseCohort:
    """Join a cohort for each phase. Only the subjects that have every phase are kept.

    Parameters
    ----------
    cohorts : mapping of str to Cohort
        By phase, in order of time. All share their points and faces, and a subject's phases lie in one frame.

    Returns
    -------
    PhaseCohort
    """
    if len(cohorts) < 2:
        raise ShapeStudioError(f"shapes over time need at least 2 phases, not {len(cohorts)}")
    cohorts = complete_cases(cohorts, next(iter(cohorts.values())).structure)
    first = next(iter(cohorts.values()))
    subjects = first.subjects
    if not subjects:
        raise ShapeStudioError(f"no subject has its {first.structure} in every phase; are they named alike?")
    reference, size = first.surface(subjects[0]), first.points.shape[1]
    points = np.empty((len(subjects), len(cohorts), size, 3))
    for column, (phase, cohort) in enumerate(cohorts.items()):
        for row, subject in enumerate(subjects):
            numbered = points_numbered_like(cohort.surface(subject), reference)
            if numbered is None:
                raise NotCorrespondedError(f"the phase {phase} is not in correspondence with the first")
            points[row, column] = numbered
    faces = np.concatenate([first.faces + size * column for column in range(len(cohorts))])
    identities = tuple(replace(each, phase="") for each in first.identities)
    shapes = points.reshape(len(subjects), -1, 3)
    joined = Cohort(subjects, shapes, faces, first.structure, identities, first.left_out, first.notes)
    return PhaseCohort(tuple(cohorts), joined)


def between_phases(joined: Surface, phases: int, position: float) -> Surface:
    """The shape at a ``position`` among the ``phases`` of a ``joined`` shape. Points move in straight lines."""
    if not 0 <= position <= phases - 1:
        raise ShapeStudioError(f"the phases lie from 0 to {phases - 1}, not at {position}")
    weights = np.maximum(1 - np.abs(np.arange(phases) - position), 0.0)
    points = np.tensordot(weights, joined.points.reshape(phases, -1, 3), 1)
    return Surface(points, joined.faces[: len(joined.faces) // phases])
