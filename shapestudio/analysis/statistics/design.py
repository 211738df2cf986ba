"""The rows of a linear model, and one hypothesis about it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from shapestudio.core.arrays import Array

Pairing = Literal["independent", "within", "between", "mixed"]

# A column adds nothing if less than this share of its length lies outside the span of those before it.
_COLLINEAR = 1e-9
# A row with less than this of its variance left in its residual is fitted exactly.
FITTED_EXACTLY = 1e-7


@dataclass(frozen=True, eq=False)
class Layout:
    """How N observations become R rows whose errors are uncorrelated.

    Attributes
    ----------
    pairing : {"independent", "within", "between", "mixed"}
        The rows are the observations; the differences within each person; each person's average; or all of these.
    transform : sparse array (R, N)
    persons : array (R,)
        Each row's person, counted from 0.
    strata : array (R,)
        The error stratum, as in a split-plot analysis. Rows of one stratum share an error mean square.
    """

    pairing: Pairing
    transform: sparse.csr_array
    persons: Array
    strata: Array

    def rows(self, values: Array) -> Array:
        """(N, ...) to (R, ...)."""
        if self.pairing == "independent":
            return values
        return (self.transform @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])

    def by_person(self, rows: Array) -> Array:
        """``rows`` (R, ...) summed within each person."""
        return rows if self.persons.max() + 1 == len(rows) else sum_by(self.persons, rows)


def layout_of(pairing: Pairing, persons: Array, effects: Array | None = None, factor: Array | None = None) -> Layout:
    """Rotate each person's observations into their average, perhaps their slope, and the differences that remain.

    Parameters
    ----------
    pairing : {"independent", "within", "between", "mixed"}
    persons : array (N,)
        Counted from 0.
    effects : array (N, k), optional
        For "mixed", the columns that have a random coefficient in each person. By default, the intercept.
    factor : array (k, k), optional
        For "mixed", a square root of those coefficients' covariance, in units of the residual variance.

    Returns
    -------
    Layout
    """
    count = len(persons)
    if pairing == "independent":
        return Layout(pairing, sparse.eye_array(count, format="csr"), np.arange(count), np.zeros(count, int))
    effects = np.ones((count, 1)) if effects is None else effects
    order = np.argsort(persons, kind="stable")
    blocks, strata = [], []
    for own in np.split(order, np.cumsum(np.bincount(persons))[:-1]):
        rank = len(independent_columns(effects[own])[0])
        rotation = np.linalg.qr(effects[own, :rank], mode="complete")[0].T
        if pairing == "between":
            block, stratum = np.full((1, len(own)), 1 / len(own)), np.zeros(1, int)
        elif pairing == "within":
            block, stratum = rotation[1:], np.zeros(len(own) - 1, int)
        else:
            loadings = rotation[:rank] @ effects[own] @ factor
            root = np.linalg.cholesky(np.eye(rank) + loadings @ loadings.T)
            block = np.vstack([np.linalg.solve(root, rotation[:rank]), rotation[rank:]])
            stratum = np.append(np.arange(rank), np.full(len(own) - rank, effects.shape[1]))
        blocks.append(block)
        strata.append(stratum)
    transform = sparse.csr_array(sparse.block_diag(blocks))[:, np.argsort(order)]
    return Layout(pairing, transform, np.repeat(np.arange(len(blocks)), list(map(len, blocks))), np.concatenate(strata))


@dataclass(frozen=True, eq=False)
class Design:
    """The hypothesis that the mean response has no part along ``tested``.

    Attributes
    ----------
    tested : array (R, q)
        Orthonormal, and within the span of ``basis``.
    basis : array (R, p)
        An orthonormal basis of the whole model.
    layout : Layout
    """

    tested: Array
    basis: Array
    layout: Layout

    @property
    def df(self) -> int:
        """The degrees of freedom of the hypothesis."""
        return self.tested.shape[1]

    @cached_property
    def nuisance(self) -> Array:
        """(R, p − q) an orthonormal basis of the rest of the model."""
        return self.basis @ np.linalg.qr(self.basis.T @ self.tested, mode="complete")[0][:, self.df :]

    @cached_property
    def leverage(self) -> Array:
        """(R,) in the whole model."""
        return np.minimum((self.basis**2).sum(axis=1), 1.0)

    @cached_property
    def stratum_shares(self) -> Array:
        """(R,) the share of the hypothesis that lies in each row's stratum."""
        strata = self.layout.strata
        return np.bincount(strata, (self.tested**2).mean(axis=1))[strata]

    @cached_property
    def error_weights(self) -> Array:
        """(R,) factors on the squared residuals that give the error mean square: that of each stratum by its share."""
        strata = self.layout.strata
        return self.stratum_shares / np.maximum(np.bincount(strata, 1 - self.leverage), FITTED_EXACTLY)[strata]

    @property
    def error_df(self) -> float:
        """The degrees of freedom of that mean square; over several strata, by Satterthwaite's rule."""
        return float(1 / max(self.error_weights**2 @ np.maximum(1 - self.leverage, FITTED_EXACTLY**2), 1e-12))

    def hc2_factors(self, weights: Array) -> tuple[Array, float]:
        """Factors (R,) on the squared residuals that estimate Σ weightᵢ varianceᵢ, and its degrees of freedom.

        A row that is fitted exactly shows nothing of its variance, and is taken to have the pooled one.
        """
        left = 1 - self.leverage
        informative = left > FITTED_EXACTLY
        factors = np.divide(weights, left, out=np.zeros(len(weights)), where=informative)
        factors += weights[~informative].sum() * self.error_weights
        by_person = self.layout.by_person(factors * np.sqrt(left))
        return factors, max(float(weights.sum() ** 2 / (by_person @ by_person)), 2.0)

    def residuals(self, rows: Array) -> Array:
        """What the whole model leaves of ``rows`` (R, D)."""
        return rows - self.basis @ (self.basis.T @ rows)


def independent_columns(columns: Array, lengths: Array | None = None) -> tuple[Array, Array]:
    """Find the columns that add to the span of those before them, by Gram–Schmidt.

    Parameters
    ----------
    columns : array (R, k)
    lengths : array (k,), optional
        What each column's remainder is judged against. By default, its own length.

    Returns
    -------
    kept : array (p,)
        Their indices.
    basis : array (R, p)
        Orthonormal; its first j columns span the first j that are kept.
    """
    lengths = np.linalg.norm(columns, axis=0) if lengths is None else lengths
    basis, kept = np.empty((min(columns.shape), len(columns))), list[int]()
    for index, column in enumerate(columns.T):
        known = basis[: len(kept)]
        for _ in range(2):  # the second pass removes the rounding of the first
            column = column - (known @ column) @ known
        if (length := np.linalg.norm(column)) > _COLLINEAR * lengths[index] and len(kept) < len(basis):
            basis[len(kept)] = column / length
            kept.append(index)
    return np.array(kept, int), basis[: len(kept)].T


def sum_by(labels: Array, values: Array) -> Array:
    """``values`` (N, ...) summed over equal ``labels`` (N,), which count from 0."""
    members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    return (members @ values.reshape(len(labels), -1)).reshape(-1, *values.shape[1:])
