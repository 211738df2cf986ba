"""Canonical correlation analysis of the two sides' leading principal components."""

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.models.coupled.method import CoupledMethod, Coupling, paired_basis
from shapestudio.models.training import principal_axes


def _couple(observed: Array, hidden: Array, count: int) -> Coupling:
    # With as many variables as subjects every correlation is 1, so both sides are reduced first.
    kept = max(count, min(2 * count, (len(observed) - 1) // 2))
    seen, unseen = _whitening(observed, kept), _whitening(hidden, kept)
    directions = np.linalg.svd(seen @ observed.T @ hidden @ unseen.T)[0]
    readout = directions.T[:count] @ seen
    scores = observed @ readout.T
    return Coupling(scores, paired_basis(scores, observed), paired_basis(scores, hidden), readout)


def _whitening(rows: Array, count: int) -> Array:
    """Takes rows to orthonormal principal scores."""
    scores, axes = principal_axes(rows, count)
    sizes = lengths(scores.T)
    return axes[sizes > 0] / sizes[sizes > 0, None]


CCA = CoupledMethod(
    name="cca",
    label="CCA",
    explanation="The modes are those that correlate best with the hidden structures, however small they are.",
    couple=_couple,
)
