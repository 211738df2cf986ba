"""Dependently coupled PCA (Dahiya, Fan, Bignardi, Sandhu and Yezzi), and its uncoupled baseline."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.models.coupled.method import CoupledMethod, Coupling, paired_basis
from shapestudio.models.training import principal_axes


def _dependently_coupled(observed: Array, hidden: Array, count: int) -> Coupling:
    scores, axes = principal_axes(observed, count)
    return Coupling(scores, axes, paired_basis(scores, hidden), axes)


def _uncoupled(observed: Array, hidden: Array, count: int) -> Coupling:
    return _dependently_coupled(observed, np.zeros_like(hidden), count)


DC_PCA = CoupledMethod(
    name="dcpca",
    label="DC-PCA",
    explanation="The observed structure keeps its own PCA modes, each paired with the hidden change that it predicts.",
    couple=_dependently_coupled,
)
INDEPENDENT = CoupledMethod(
    name="independent",
    label="Independent PCA",
    explanation="The baseline: nothing is coupled, so the hidden structures keep their mean shape.",
    couple=_uncoupled,
)
