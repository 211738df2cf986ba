"""The linear model behind a question, and which of its rows may be exchanged."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from shapestudio.analysis.statistics.sample import Sample
from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.words import counted, listed

CouplingSettings = Literal["independent", "within", "between"]

# A point has three coordinates, and their covariance needs as many degrees of freedom.
_MIN_FREEDOM = 3
_MIN_PAIRS = 3
_COLLINEAR = 1e-7


@dataclass(frozen=True, eq=False)
class Design:
    """``tested`` (R, q) and orthonormal ``nuisance`` (R, z) columns, centred in each of the rows' ``blocks`` (R,).

    Centring stands for an intercept in each block, and rows are exchanged only inside a block.
    """

    tested: Array
    nuisance: Array
    blocks: Array

    @property
    def independent_rows(self) -> int:
        """The subjects, or in a paired design the differences within people."""
        blocks = int(self.blocks.max()) + 1
        return len(self.blocks) - (blocks if blocks > 1 else 0)

    @property
    def freedom(self) -> int:
        return len(self.blocks) - int(self.blocks.max()) - 1 - self.tested.shape[1] - self.nuisance.shape[1]

    @cached_property
    def tested_basis(self) -> Array:
        """Orthonormal, and orthogonal to the nuisance."""
        return np.linalg.qr(self.adjusted(self.tested))[0]

    @cached_property
    def estimator(self) -> Array:
        """(q, R), which takes responses to the coefficients of the tested columns."""
        return np.linalg.pinv(self.adjusted(self.tested))

    @cached_property
    def unfitted(self) -> Array:
        """(R,) one less each row's leverage: the share of its error's variance that is left in its residual."""
        fitted = (self.tested_basis**2).sum(axis=1) + (self.nuisance**2).sum(axis=1)
        return 1 - 1 / np.bincount(self.blocks)[self.blocks] - fitted

    def error_shares(self, weights: Array) -> tuple[Array, float]:
        """Factors (R,) on the squared residuals that estimate Σ weightᵢ varianceᵢ (HC2), and its degrees of freedom.

        A row that is fitted exactly shows nothing of its variance, and is taken to have the pooled one.
        """
        telling = self.unfitted > _COLLINEAR
        shares = np.divide(weights, self.unfitted, out=np.zeros(len(weights)), where=telling)
        shares += weights[~telling].sum() / self.freedom
        return shares, max(float(weights.sum() ** 2 / (shares**2 @ self.unfitted)), 2.0)

    def adjusted(self, responses: Array) -> Array:
        """What the blocks and the nuisance leave of ``responses`` (R, D)."""
        centred = responses - block_means(responses, self.blocks)[self.blocks]
        return centred - self.nuisance @ (self.nuisance.T @ centred)

    def residuals(self, responses: Array) -> Array:
        adjusted = self.adjusted(responses)
        return adjusted - self.tested_basis @ (self.tested_basis.T @ adjusted)

    def only(self, column: int) -> "Design":
        """The same model, with the other tested columns as nuisance."""
        others = np.delete(self.tested, column, axis=1)
        return replace(self, tested=self.tested[:, [column]], nuisance=spanning([self.nuisance, others], self.blocks))


def block_means(values: Array, blocks: Array) -> Array:
    members = blocks == np.arange(blocks.max() + 1)[:, None]
    return (members / members.sum(axis=1, keepdims=True)) @ values


def spanning(columns: Iterable[Array], blocks: Array) -> Array:
    """An orthonormal basis of the ``columns``, each (R, k), once they are centred in their blocks."""
    matrix = np.hstack([np.empty((len(blocks), 0)), *columns])
    # Judged against each column's own spread, so that its unit does not matter.
    floors = np.maximum(1e-6 * np.linalg.norm(matrix, axis=0), 1e-300)
    spreads = np.maximum(np.linalg.norm(matrix - matrix.mean(axis=0), axis=0), floors)
    basis, sizes, _ = np.linalg.svd((matrix - block_means(matrix, blocks)[blocks]) / spreads, full_matrices=False)
    return basis[:, sizes > _COLLINEAR]


@dataclass(frozen=True, eq=False)
class Layout:
    """How the sample's subjects become the design's rows: ``rows`` (N,) is each one's row, or -1."""

    pairing: CouplingSettings
    rows: Array

    def gather(self, values: Array) -> Array:
        """(N, D) to (R, D)."""
        return block_means(values, self.rows) if self.pairing == "between" else values[self.rows >= 0]


def layout_of(sample: Sample) -> Layout:
    """A variable that changes within people is tested within them; one that does not, between their averages."""
    persons = sample.persons
    repeated = np.bincount(persons)[persons] > 1
    if not repeated.any():
        if sample.question.pair_by:
            raise ShapeStudioError(f"no two subjects share a value of {sample.question.pair_by}, so there are no pairs")
        return Layout("independent", persons)
    changing = [person for person in np.unique(persons) if np.ptp(sample.values[persons == person])]
    if not changing:
        return Layout("between", persons)
    if len(changing) < _MIN_PAIRS:
        names = listed(np.array(sample.cohort.subjects)[np.isin(persons, changing)])
        raise ShapeStudioError(
            f"{sample.question.variable} differs within a person only for {names}; "
            f"it must be constant in every person, or differ in at least {_MIN_PAIRS}"
        )
    return Layout("within", np.where(repeated, np.cumsum(repeated) - 1, -1))


def design_of(sample: Sample, layout: Layout, tested: Array) -> Design:
    """``tested`` is (N, q)."""
    tested = layout.gather(tested)
    blocks = np.zeros(len(tested), int)
    if layout.pairing == "within":
        blocks = np.unique(sample.persons[layout.rows >= 0], return_inverse=True)[1]
    design = Design(tested, spanning(map(layout.gather, sample.nuisance.values()), blocks), blocks)
    if design.freedom < _MIN_FREEDOM:
        unit = {"independent": "subject", "within": "pair", "between": "person"}[layout.pairing]
        raise ShapeStudioError(
            f"there are too few subjects to compare {sample.question}: "
            f"it needs {counted(_MIN_FREEDOM - design.freedom, f'more {unit}')}, or fewer groups or adjustments"
        )
    if spanning([design.nuisance, tested], blocks).shape[1] < design.nuisance.shape[1] + tested.shape[1]:
        others = listed([*sample.nuisance, *filter(None, [sample.question.pair_by])])
        raise ShapeStudioError(f"the effect of {sample.question.variable} cannot be told apart from that of {others}")
    return design
