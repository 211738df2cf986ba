"""Which subjects are held out together. All cross-validation deals its folds here."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import listed

# Past this many shapes, leave-one-out takes hours and tells no more than ten folds do.
MAX_FOR_LEAVE_ONE_OUT = 500
DEFAULT_FOLDS = 10


def people_of(cohort: Cohort, people: Mapping[str, str] | None = None) -> tuple[str, ...]:
    """Each subject's person.

    Parameters
    ----------
    cohort : Cohort
    people : mapping of subject to person, optional
        Takes the place of ``cohort.people``. A subject that it lacks is refused: the shape might be anyone's, and so
        reach that person's model.

    Returns
    -------
    tuple of N str
    """
    if people is None:
        return cohort.people
    if unknown := [subject for subject in cohort.subjects if people.get(subject) in (None, "")]:
        raise ShapeStudioError(f"the person is not given for {listed(unknown)}")
    return tuple(str(people[subject]) for subject in cohort.subjects)


def if_repeated(people: Sequence[str]) -> tuple[str, ...]:
    """The subjects' ``people`` as a result records them: empty if each shape is of another person."""
    return tuple(people) if len(set(people)) < len(people) else ()


def deal_folds(
    people: Sequence[str] | Sequence[int] | Array,
    folds: int | None = None,
    groups: Sequence[int] | Array | None = None,
    seed: int = 0,
) -> tuple[int, ...]:
    """Deal subjects into folds of even size, so that all the shapes of one person share a fold.

    Parameters
    ----------
    people : sequence of N names or numbers
        Each subject's person. Who shares a fold depends on these, and not on their order.
    folds : int, optional
        By default each person is a fold, and more than 500 shapes make 10 folds.
    groups : sequence of N int, optional
        Each subject's group, from 0. Every fold then gets about the same mix of groups (stratification).
    seed : int
        Of the shuffle, which is needed because names often follow site or diagnosis.

    Returns
    -------
    tuple of N int
        Each subject's fold, from 0.
    """
    sizes = Counter(people)
    if folds is None:
        folds = len(sizes) if len(people) <= MAX_FOR_LEAVE_ONE_OUT else min(DEFAULT_FOLDS, len(sizes))
    if len(sizes) < 2:
        raise ShapeStudioError("all the shapes are of one person, so none can be held out")
    if not 2 <= folds <= len(sizes):
        whom = "subjects" if len(sizes) == len(people) else "people"
        raise ShapeStudioError(f"{len(sizes):,} {whom} allow 2 to {len(sizes):,} folds, not {folds:,}")
    if folds == len(sizes):
        own_fold = {person: fold for fold, person in enumerate(sizes)}
        return tuple(own_fold[person] for person in people)

    rows = np.unique(people, return_inverse=True)[1]
    columns = np.zeros_like(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    holdings = np.zeros((len(sizes), columns.max() + 1))
    np.add.at(holdings, (rows, columns), 1)
    # Those with most shapes of rare groups go first, each to the fold that holds least of that person's groups.
    rarity = 1 / holdings.sum(axis=0) ** 2
    order = np.random.default_rng(seed).permutation(len(holdings))
    filled, fold_of = np.zeros((folds, len(rarity))), np.empty(len(holdings), int)
    for person in order[np.argsort(-(holdings[order] @ rarity), kind="stable")]:
        fold_of[person] = np.lexsort([filled.sum(axis=1), filled @ (holdings[person] * rarity)])[0]
        filled[fold_of[person]] += holdings[person]
    return tuple(fold_of[rows].tolist())


def held_out_rows(fold_of: Sequence[int]) -> list[Array]:
    """For each fold in turn, the indices of its subjects, given the result of ``deal_folds``."""
    return np.split(np.argsort(fold_of, kind="stable"), np.cumsum(np.bincount(fold_of))[:-1])


def training_size(fold_of: Sequence[int]) -> int:
    """The fewest shapes that any fold leaves to learn from, given the result of ``deal_folds``."""
    return len(fold_of) - int(np.bincount(fold_of).max())


def scheme_name(folds: int, people: Sequence[str]) -> str:
    """How subjects were held out, as a title, given the number of ``folds`` and each subject's person."""
    if folds == len(people):
        return "Leave-one-out"
    return "Leave-one-person-out" if folds == len(set(people)) else f"{folds}-fold cross-validation"


def mean_by_person(values: Array, people: Sequence[str] | Array) -> Array:
    """Average within each person, since only people are independent of each other.

    Parameters
    ----------
    values : array (N, ...)
    people : sequence of N

    Returns
    -------
    array (P, ...)
        A row for each person, in the order of their sorted names.
    """
    _, rows, sizes = np.unique(people, return_inverse=True, return_counts=True)
    sums = np.zeros((len(sizes), *values.shape[1:]))
    np.add.at(sums, rows, values)
    return (sums.T / sizes).T


def mean_and_error(values: Array) -> tuple[Array, Array]:
    """The mean of independent ``values`` (P, ...) over their first axis, and its standard error."""
    return values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values))
