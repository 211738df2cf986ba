"""Subjects seen at several phases, such as a heart through its beat."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.subject import Subject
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
    incomplete : Cohort or None
        The shapes of the subjects that lack a phase, as ``stack_phases`` gives them. Tests use them; a model over time
        cannot.
    """

    phases: tuple[str, ...]
    joined: Cohort
    incomplete: Cohort | None = None

    @property
    def subjects(self) -> tuple[str, ...]:
        """The subjects' names."""
        return self.joined.subjects

    @property
    def structure(self) -> str:
        """The structure's name."""
        return self.joined.structure

    @property
    def stacked(self) -> Cohort:
        """Every shape as a subject of its own, for statistics: see ``stack_phases``. Nobody needs all phases."""
        joined, count, others = self.joined, len(self.phases), self.incomplete
        points = joined.points.reshape(len(joined) * count, -1, 3)
        identities = tuple(_in_phase(each, phase) for each in joined.identities for phase in self.phases)
        left_out = joined.left_out
        if others:
            points, identities = np.concatenate([points, others.points]), identities + others.identities
            left_out = others.left_out
        names, faces = tuple(each.id for each in identities), joined.faces[: len(joined.faces) // count]
        return Cohort(names, points, faces, joined.structure, identities, left_out, joined.notes)

    def shape_at(self, subject: str, position: float) -> Surface:
        """A subject's own shape at a ``position`` from 0, the first phase, to T − 1, the last."""
        return between_phases(self.joined.surface(subject), len(self.phases), position)


def stack_phases(cohorts: Mapping[str, Cohort]) -> Cohort:
    """Put the cohorts of several phases or visits in one, for statistics.

    Parameters
    ----------
    cohorts : mapping of str to Cohort
        By phase. All share their points and faces. A subject may lack any of the phases.

    Returns
    -------
    Cohort
        ``case1`` in the phase ``ed`` is the subject ``case1_ed``, which knows its person and its phase.
    """
    first = next(iter(cohorts.values()))
    reference, points = first.surface(first.subjects[0]), []
    for phase, cohort in cohorts.items():
        for subject in cohort.subjects:
            numbered = points_numbered_like(cohort.surface(subject), reference)
            if numbered is None:
                raise NotCorrespondedError(f"the phase {phase} is not in correspondence with the first")
            points.append(numbered)
    identities = tuple(_in_phase(each, phase) for phase, cohort in cohorts.items() for each in cohort.identities)
    left_out = tuple(
        replace(each, subject=_name_in_phase(each.subject, phase))
        for phase, cohort in cohorts.items()
        for each in cohort.left_out
    )
    notes = tuple(dict.fromkeys(note for cohort in cohorts.values() for note in cohort.notes))
    return Cohort(
        tuple(each.id for each in identities),
        np.array(points),
        first.faces,
        first.structure,
        identities,
        left_out,
        notes,
        first.point_labels,
        oriented=all(cohort.oriented for cohort in cohorts.values()),
        frame=first.frame,
    )


def phase_cohort(cohorts: Mapping[str, Cohort]) -> PhaseCohort:
    """Join a cohort for each phase. The subjects that lack a phase are kept apart, as ``incomplete``.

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
    first = next(iter(complete_cases(cohorts, next(iter(cohorts.values())).structure).values()))
    if not first.subjects:
        raise ShapeStudioError(f"no subject has its {first.structure} in every phase; are they named alike?")
    stacked = stack_phases(cohorts)
    complete = [_name_in_phase(subject, phase) for subject in first.subjects for phase in cohorts]
    shapes, size = stacked.select(complete).points.reshape(len(first), -1, 3), stacked.points.shape[1]
    faces = np.concatenate([stacked.faces + size * column for column in range(len(cohorts))])
    identities = tuple(replace(each, phase="") for each in first.identities)
    joined = Cohort(first.subjects, shapes, faces, first.structure, identities, first.left_out, first.notes)
    return PhaseCohort(tuple(cohorts), joined, stacked.without(*complete) if len(stacked) > len(complete) else None)


def _name_in_phase(subject: str, phase: str) -> str:
    return f"{subject}_{phase}"


def _in_phase(subject: Subject, phase: str) -> Subject:
    return replace(subject, id=_name_in_phase(subject.id, phase), phase=phase)


def between_phases(joined: Surface, phases: int, position: float) -> Surface:
    """The shape at a ``position`` among the ``phases`` of a ``joined`` shape. Points move in straight lines."""
    if not 0 <= position <= phases - 1:
        raise ShapeStudioError(f"the phases lie from 0 to {phases - 1}, not at {position}")
    weights = np.maximum(1 - np.abs(np.arange(phases) - position), 0.0)
    points = np.tensordot(weights, joined.points.reshape(phases, -1, 3), 1)
    return Surface(points, joined.faces[: len(joined.faces) // phases])
