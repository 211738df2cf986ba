"""Random draws of what a study could have looked like if its variable had no effect.

A draw acts on what the nuisance leaves unexplained (Freedman and Lane). Applying it to the few columns of the design
instead of the many of the shapes gives the same statistics. The first draw changes nothing.
"""

from dataclasses import dataclass

import numpy as np

from shapestudio.analysis.statistics.design import Design
from shapestudio.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Shuffles:
    """``rows`` (P, R) are orders. They suit errors of any distribution, as long as it is the same for all rows."""

    rows: Array

    def basis(self, design: Design, part: slice) -> Array:
        """(q + z, P, R), the tested columns first."""
        return np.take(np.vstack([design.tested_basis.T, design.nuisance.T]), self.rows[part], axis=1)


@dataclass(frozen=True, eq=False)
class Flips:
    """``rows`` (P, R) are signs. They leave each row its own spread, and so suit errors that differ between rows."""

    rows: Array

    def basis(self, design: Design, part: slice) -> Array:
        # Flipped residuals no longer sum to zero, so the intercept must be fitted again.
        intercept = np.full(len(design.blocks), len(design.blocks) ** -0.5)
        return np.vstack([design.tested_basis.T, design.nuisance.T, intercept])[:, None] * self.rows[part]


Draws = Shuffles | Flips


def shuffles(design: Design, count: int, seed: int) -> Shuffles:
    places = np.argsort(design.blocks, kind="stable")
    orders = np.tile(np.arange(len(places), dtype=np.int32), (1 + count, 1))
    orders[1:, places] = np.argsort(design.blocks + np.random.default_rng(seed).random((count, len(places))), axis=1)
    return Shuffles(orders)


def null_draws(design: Design, count: int, seed: int) -> tuple[Draws, ...]:
    """Every kind that the design needs, shuffles first. Exchanging a person's two shapes is a flip already."""
    if design.blocks.any():
        return (shuffles(design, count, seed),)
    signs = 1 - 2 * np.random.default_rng([seed, 1]).integers(2, size=(1 + count, len(design.blocks)), dtype=np.int8)
    signs[0] = 1
    return shuffles(design, count, seed), Flips(signs)
