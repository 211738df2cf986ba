"""Which subjects are held out together."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.words import listed

MAX_FOR_LEAVE_ONE_OUT = 500
DEFAULT_FOLDS = 10


def people_of(subjects: Sequence[str], people: Mapping[str, str]) -> tuple[str, ...]:
    """A subject without a person is refused: it might be anyone's, and so reach that person's model."""
    if unknown := [subject for subject in subjects if people.get(subject) in (None, "")]:
        raise ShapeStudioError(f"the person is not given for {listed(unknown)}")
    return tuple(str(people[subject]) for subject in subjects)


def mean_by_person(values: Array, people: Sequence[str] | Array) -> Array:
    """``values`` (subjects, ...) averaged within each person, since only people are independent of each other."""
    _, rows, sizes = np.unique(people, return_inverse=True, return_counts=True)
    sums = np.zeros((len(sizes), *values.shape[1:]))
    np.add.at(sums, rows, values)
    return (sums.T / sizes).T


def deal_folds(people: Sequence[str], folds: int | None) -> tuple[int, ...]:
    """The fold, from 0, of each subject, given its person. Who shares a fold depends on the names, not their order."""
    sizes = Counter(people)
    if folds is None:
        folds = len(sizes) if len(people) <= MAX_FOR_LEAVE_ONE_OUT else min(DEFAULT_FOLDS, len(sizes))
    if len(sizes) < 2:
        raise ShapeStudioError("all the shapes are of one person, so none can be held out")
    if not 2 <= folds <= len(sizes):
        whom = "subjects" if len(sizes) == len(people) else "people"
        raise ShapeStudioError(f"{len(sizes):,} {whom} allow 2 to {len(sizes):,} folds, not {folds:,}")
    fold_of = {person: fold for fold, person in enumerate(sizes)}
    if folds < len(sizes):
        # Shuffled, since names often follow site or diagnosis. Those with most shapes go first, to the emptiest fold.
        names = sorted(sizes)
        shuffled = [names[index] for index in np.random.default_rng(0).permutation(len(names))]
        filled = [(0, fold) for fold in range(folds)]
        for person in sorted(shuffled, key=lambda name: -sizes[name]):
            size, fold_of[person] = filled[0]
            heapq.heapreplace(filled, (size + sizes[person], fold_of[person]))
    return tuple(fold_of[person] for person in people)
