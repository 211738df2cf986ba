"""Which structures of a cohort never overlap, and which always lie one inside the other."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.words import listed
from shapestudio.geometry.topology import is_closed
from shapestudio.geometry.voxelise import grid_around, voxelise

APART, INSIDE = "apart from", "inside"
# Such as ("lv", INSIDE, "epi").
Relation = tuple[str, str, str]

_TOLERANCE = 0.05  # of the smaller structure: the meshes of labels that only touch still cross a little
_VOXELS_ACROSS = 40
_MAX_LABEL = 65_535
_MAX_SUBJECTS = 40  # of a larger cohort, so many are looked at


def relations_in(cohorts: Mapping[str, Cohort]) -> tuple[Relation, ...]:
    """The relations between closed structures that hold in every subject of paired ``cohorts``."""
    subjects = next(iter(cohorts.values())).subjects
    chosen = subjects[:: 1 + (len(subjects) - 1) // _MAX_SUBJECTS]
    return relations_among([{name: cohort.surface(subject) for name, cohort in cohorts.items()} for subject in chosen])


def relations_among(subjects: Sequence[Mapping[str, Surface]]) -> tuple[Relation, ...]:
    """The same, for each subject's surfaces by structure."""
    closed = [name for name, surface in subjects[0].items() if len(surface.faces) and is_closed(surface.faces)]
    found = []
    for first, second in combinations(closed, 2):
        possible = {(first, APART, second), (first, INSIDE, second), (second, INSIDE, first)}
        for surfaces in subjects:
            if possible:
                possible &= _holding(surfaces, first, second)
        found += sorted(possible)[:1]
    return tuple(found)


def checked_relations(relations: Iterable[Sequence[str]], structures: Sequence[str]) -> tuple[Relation, ...]:
    """Relations as a file gave them, if they are between the model's ``structures``."""
    found = tuple((first, kind, second) for first, kind, second in relations)
    if any(kind not in (APART, INSIDE) or not {first, second} <= set(structures) for first, kind, second in found):
        raise ShapeStudioError("the model relates structures that it does not have")
    return found


def _holding(surfaces: Mapping[str, Surface], first: str, second: str) -> set[Relation]:
    smaller, larger = sorted((first, second), key=lambda name: np.ptp(surfaces[name].points, axis=0).sum())
    points = surfaces[smaller].points
    grid = grid_around(points, np.ptp(points, axis=0).max() / _VOXELS_ACROSS)
    own = voxelise(surfaces[smaller], grid).values
    shared = np.count_nonzero(own & voxelise(surfaces[larger], grid).values) / max(int(own.sum()), 1)
    if shared <= _TOLERANCE:
        return {(first, APART, second)}
    return {(smaller, INSIDE, larger)} if shared >= 1 - _TOLERANCE else set()


def label_numbers(
    cohorts: Mapping[str, Cohort], relations: Sequence[Relation], given: Mapping[str, int]
) -> tuple[int, ...]:
    """Each structure's number in a label map: as ``given``, or else its own in the training data, or else a free one.

    A structure of several labels, such as an epicardium of 2+3, takes the lowest that no structure inside it has.
    """
    if unknown := [name for name in given if name not in cohorts]:
        raise ShapeStudioError(f"there is no structure named {unknown[0]}; choose from {listed(cohorts, most=20)}")
    if len(set(given.values())) < len(given) or not all(1 <= number <= _MAX_LABEL for number in given.values()):
        raise ShapeStudioError(f"each structure needs a label of its own, from 1 to {_MAX_LABEL}")
    numbers = dict(given)
    for name in sorted(cohorts, key=lambda name: len(cohorts[name].labels)):
        inner = [cohorts[first].labels for first, kind, second in relations if kind == INSIDE and second == name]
        free = sorted(set(cohorts[name].labels) - set(numbers.values()))
        if own := sorted(free, key=lambda label: any(label in labels for labels in inner)):
            numbers.setdefault(name, own[0])
    for name in cohorts:
        numbers.setdefault(name, min(set(range(1, len(cohorts) + 1)) - set(numbers.values()), default=0))
    return tuple(numbers[name] for name in cohorts)
