"""The analysis of variance of individual, side and their interaction (Klingenberg, Barluenga and Meyer, 2002)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapestudio.analysis.statistics.design import sum_by
from shapestudio.analysis.statistics.formula import Factor
from shapestudio.analysis.statistics.linear_model import LinearModel
from shapestudio.analysis.statistics.model_matrix import ModelMatrix, Variable
from shapestudio.core.arrays import Array
from shapestudio.core.progress import SILENT
from shapestudio.core.subject import SIDES

INDIVIDUAL, SIDE, INTERACTION, ERROR = "individual", "side", "individual:side", "residual"
# Centring costs one individual, and a paired test needs three degrees of freedom.
_MIN_TO_COMPARE = 5


@dataclass(frozen=True)
class AnovaRow:
    """A term's degrees of freedom, sum of squares in mm², share of the total, F and p. NaN where there is no test."""

    term: str
    df: int
    ss: float
    r_squared: float
    f: float = np.nan
    p: float = np.nan


@dataclass(frozen=True, eq=False)
class Side:
    """One side's observations: ``values`` (R, M, C), and their ``persons`` (R,), counted from 0."""

    values: Array
    persons: Array

    @cached_property
    def counts(self) -> Array:
        """(N,) each individual's replicates."""
        return np.bincount(self.persons)

    @cached_property
    def means(self) -> Array:
        """(N, M, C) over each individual's replicates."""
        return sum_by(self.persons, self.values) / self.counts[:, None, None]

    def replicate_contrast(self) -> tuple[Array, Array]:
        """Each individual's earlier replicates less the later ones (N, M, C), and its variance (N,) in errors."""
        weights = np.zeros(len(self.persons))
        for person in np.flatnonzero(self.counts > 1):
            earlier, later = np.array_split(np.flatnonzero(self.persons == person), 2)
            weights[earlier], weights[later] = 1 / len(earlier), -1 / len(later)
        return sum_by(self.persons, self.values * weights[:, None, None]), np.bincount(self.persons, weights**2)


def anova(
    first: Side, second: Side, p_side: float, dimension_ratio: float, permutations: int, seed: int
) -> tuple[AnovaRow, ...]:
    """Sequential sums of squares. Individual and side are judged against their interaction, and it against replicates.

    Parameters
    ----------
    first, second : Side
    p_side : float
        From the test of the mean difference.
    dimension_ratio : float
        The number of ways in which the sides' average can vary, over that of their difference.
    permutations, seed : int

    Returns
    -------
    tuple of AnovaRow
        With a row for the residual if there are replicates.
    """
    count, totals = len(first.counts), first.counts + second.counts
    persons = (sum_by(first.persons, first.values) + sum_by(second.persons, second.values)) / totals[:, None, None]
    differences, precisions = second.means - first.means, first.counts * second.counts / totals
    typical = np.average(differences, axis=0, weights=precisions)
    squares = {
        INDIVIDUAL: totals @ _squares(persons - np.average(persons, axis=0, weights=totals)),
        SIDE: precisions.sum() * np.vdot(typical, typical),
        INTERACTION: precisions @ _squares(differences - typical),
        ERROR: sum(_squares(side.values - side.means[side.persons]).sum() for side in (first, second)),
    }
    dfs = {INDIVIDUAL: count - 1, SIDE: 1, INTERACTION: count - 1, ERROR: int(totals.sum()) - 2 * count}
    sums = (first.means + second.means) / np.sqrt(dimension_ratio)
    tests = {
        INDIVIDUAL: (INTERACTION, _p_varies_more(sums, differences, permutations, seed)),
        SIDE: (INTERACTION, p_side),
    }
    if dfs[ERROR]:
        (ours, our_variance), (theirs, their_variance) = first.replicate_contrast(), second.replicate_contrast()
        measured = np.flatnonzero(variances := our_variance + their_variance)
        errors = (theirs - ours)[measured] / np.sqrt(variances * precisions)[measured, None, None]
        tests[INTERACTION] = ERROR, _p_varies_more(differences[measured], errors, permutations, seed)

    def row(term: str) -> AnovaRow:
        f, p = np.nan, np.nan
        if term in tests:
            against, p = tests[term]
            f = squares[term] / dfs[term] / (squares[against] / dfs[against]) if squares[against] else np.inf
        return AnovaRow(
            term, dfs[term], float(squares[term]), float(squares[term] / sum(squares.values())), float(f), p
        )

    return tuple(row(term) for term in dfs if dfs[term])


def paired_p(first: Array, second: Array, permutations: int, seed: int) -> float:
    """The two-sided p-value of the mean of ``second`` − ``first``, each (N,), by the linear-model engine."""
    count, term = len(first), (Factor(SIDE),)
    matrix = ModelMatrix((term,), {SIDE: Variable(SIDE, np.repeat([0, 1], count), SIDES)})
    model = LinearModel(matrix, np.concatenate([first, second])[:, None, None], np.tile(np.arange(count), 2), "within")
    return model.bootstrap(model.term_design(term, ()), term, permutations, seed).p_value(model.scores, SILENT)


def _p_varies_more(tested: Array, error: Array, permutations: int, seed: int) -> float:
    """Whether ``tested`` (N, M, C) spreads more than ``error``: a one-sided, paired test of each individual's two.

    Unlike a test of F, this holds when the points are correlated, and when some individuals vary more than others.
    """
    if len(tested) < _MIN_TO_COMPARE:
        return np.nan
    tested, error = tested - tested.mean(axis=0), error - error.mean(axis=0)
    # N deviations from their mean are dependent. A reflection that spends one individual leaves N − 1 that are not.
    spent = np.argsort(_squares(tested) + _squares(error), kind="stable")[len(tested) // 2]
    ours, theirs = (
        np.sqrt(_squares(np.delete(each, spent, axis=0) + each[spent] / (np.sqrt(len(each)) + 1)))
        for each in (tested, error)
    )
    half = paired_p(theirs, ours, permutations, seed) / 2
    return half if ours.sum() > theirs.sum() else 1 - half


def _squares(values: Array) -> Array:
    return np.einsum("nmc,nmc->n", values, values)
