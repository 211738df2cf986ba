"""Several structures of each subject as one shape, which any method can model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.subject import LeftOut
from shapestudio.core.words import listed
from shapestudio.geometry.procrustes import Alignment, align_shapes, best_pose

# Ends the name of structures that are combined without their relative pose.
EACH_ALIGNED = " (each aligned)"


@dataclass(frozen=True, eq=False)
class CombinedPart:
    """One structure's share of a combined shape.

    Attributes
    ----------
    structure : str
    start, stop : int
        Its points are those from ``start`` up to, but not including, ``stop``.
    faces : array (F, 3)
        Its triangles, numbered from its own first point.
    """

    structure: str
    start: int
    stop: int
    faces: Array

    @property
    def span(self) -> slice:
        """Its points, as an index."""
        return slice(self.start, self.stop)

    def of(self, points: Array) -> Surface:
        """This structure alone, from the ``points`` (M, 3) of a combined shape."""
        return Surface(points[self.span], self.faces)


@dataclass(frozen=True, eq=False)
class CombinedCohort(Cohort):
    """A cohort whose shapes each join several structures.

    Attributes
    ----------
    parts : tuple of CombinedPart
    relative_pose : bool
        Whether the structures lie as they do in the subject, or were each aligned on their own.
    """

    parts: tuple[CombinedPart, ...] = ()
    relative_pose: bool = True


@serial_blas
def combine(cohorts: Sequence[Cohort], relative_pose: bool = True, align: Alignment = "rigid") -> Cohort:
    """Join several structures into one shape for each subject.

    Parameters
    ----------
    cohorts : sequence of Cohort
        One for each structure.
    relative_pose : bool
        If true, the structures stay where they lie, so that a model also learns their arrangement. If false, each is
        aligned on its own and put at its average place.
    align : {"rigid", "similarity", "none"}
        How they are then aligned.

    Returns
    -------
    CombinedCohort
        The subjects that have every structure; ``left_out`` names the others. A single cohort comes back as it is.
    """
    if len(cohorts) == 1:
        return cohorts[0]
    names = [cohort.structure for cohort in cohorts]
    if len(set(names)) < len(names):  # they are only labels here, so repeated ones are told apart by number
        names = [f"{name} {number}" for number, name in enumerate(names, 1)]
    structure = "+".join(cohort.structure for cohort in cohorts)
    complete = list(complete_cases(dict(zip(names, cohorts, strict=True)), structure).values())
    if not (complete and complete[0].subjects):
        raise ShapeStudioError(f"no subject has all of {listed(names) or 'the structures'}")
    first, parts = complete[0], parts_of(cohorts)
    points = np.concatenate([cohort.points for cohort in complete], axis=1)
    if not relative_pose:
        points = without_relative_pose(points, points, parts, align)
    faces = np.concatenate([part.faces + part.start for part in parts])
    return CombinedCohort(
        first.subjects,
        points,
        faces,
        structure,
        first.identities,
        first.left_out,
        first.notes,
        parts=parts,
        relative_pose=relative_pose,
    )


def complete_cases(cohorts: Mapping[str, Cohort], whole: str) -> dict[str, Cohort]:
    """Keep the subjects that are in every one of the cohorts.

    Parameters
    ----------
    cohorts : mapping of str to Cohort
        By structure or by phase.
    whole : str
        What they make together: the name under which a subject that lacks one of them is left out.

    Returns
    -------
    dict of str to Cohort
        All with the same subjects in the first one's order, and with the notes and the ``left_out`` of all.
    """
    present = {name: set(cohort.subjects) for name, cohort in cohorts.items()}
    everyone = dict.fromkeys(subject for cohort in cohorts.values() for subject in cohort.subjects)
    lacking = {subject: [name for name in cohorts if subject not in present[name]] for subject in everyone}
    kept = {name: cohort.select(s for s in everyone if not lacking[s]) for name, cohort in cohorts.items()}
    identities = tuple(
        replace(own[0], estimated=any(each.estimated for each in own))
        for own in zip(*(cohort.identities for cohort in kept.values()), strict=True)
    )
    earlier = dict.fromkeys(item for cohort in cohorts.values() for item in cohort.left_out)
    dropped = [LeftOut(subject, whole, f"it lacks {listed(names)}") for subject, names in lacking.items() if names]
    notes = tuple(dict.fromkeys(note for cohort in cohorts.values() for note in cohort.notes))
    return {
        name: replace(cohort, identities=identities, left_out=(*earlier, *dropped), notes=notes)
        for name, cohort in kept.items()
    }


def parts_of(cohorts: Sequence[Cohort]) -> tuple[CombinedPart, ...]:
    """Where each of the ``cohorts`` lies in the shapes that ``combine`` makes of them."""
    stops = np.cumsum([cohort.points.shape[1] for cohort in cohorts]).tolist()
    return tuple(
        CombinedPart(cohort.structure, stop - cohort.points.shape[1], stop, cohort.faces)
        for cohort, stop in zip(cohorts, stops, strict=True)
    )


def parts_at(shape: Surface, spans: Iterable[tuple[str, int, int]]) -> tuple[CombinedPart, ...]:
    """The parts of a combined ``shape``, from each one's structure, first point and end."""
    first_corners = shape.faces[:, 0]
    return tuple(
        CombinedPart(structure, start, stop, shape.faces[(start <= first_corners) & (first_corners < stop)] - start)
        for structure, start, stop in spans
    )


def parts_of_version_1(structure: str, mean: Surface) -> tuple[tuple[CombinedPart, ...], bool]:
    """A model's ``parts`` and ``relative_pose``, from a version 1 file, which kept them only in the structure's name.

    The parts are the mean's separate meshes or, for point sets, equal shares of its points. If those do not match the
    name, the model counts as one of a single structure.
    """
    names, size = structure.removesuffix(EACH_ALIGNED).split("+"), len(mean.points)
    if len(mean.faces):
        # A part ends where no triangle spans from one point to the next.
        spanning = np.zeros(size, int)
        np.add.at(spanning, mean.faces.min(axis=1), 1)
        np.add.at(spanning, mean.faces.max(axis=1), -1)
        stops = (np.flatnonzero(np.cumsum(spanning) == 0) + 1).tolist()
    else:
        stops = [size * number // len(names) for number in range(1, len(names) + 1)]
    if len(names) < 2 or len(stops) != len(names):
        return (), True
    return parts_at(mean, zip(names, [0, *stops[:-1]], stops, strict=True)), not structure.endswith(EACH_ALIGNED)


def without_relative_pose(shapes: Array, training: Array, parts: Sequence[CombinedPart], align: Alignment) -> Array:
    """Lay each part of each shape on that part's mean.

    Parameters
    ----------
    shapes : array (N, M, 3)
    training : array (T, M, 3)
        The shapes that give the means and their arrangement, so that a held-out shape has no say.
    parts : sequence of CombinedPart
    align : {"rigid", "similarity", "none"}

    Returns
    -------
    array (N, M, 3)
    """
    own: Alignment = "rigid" if align == "none" else align
    arrangement = align_shapes(training, align).mean(axis=0)
    placed = np.empty(shapes.shape)
    for part in parts:
        mean = align_shapes(training[:, part.span], own).mean(axis=0)
        mean = best_pose(mean, arrangement[part.span]).apply(mean)
        placed[:, part.span] = [best_pose(points, mean, own).apply(points) for points in shapes[:, part.span]]
    return placed
