"""Partial least squares regression, in the two ways in which it can be inverted."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.models.coupled.method import CoupledMethod, Coupling, paired_basis
from shapestudio.models.training import NEGLIGIBLE_VARIANCE, principal_axes


def _own_basis(observed: Array, hidden: Array, count: int) -> Coupling:
    readout = np.zeros((count, observed.shape[1]))
    loadings = np.zeros_like(readout)
    covariance = observed.T @ hidden
    negligible = NEGLIGIBLE_VARIANCE * np.vdot(covariance, covariance)
    for index in range(count):
        if np.vdot(covariance, covariance) <= negligible:
            break
        weights = principal_axes(covariance.T, 1)[1][0]
        readout[index] = weights - (loadings @ weights) @ readout
        scores = observed @ readout[index]
        loadings[index] = scores @ observed / (scores @ scores)
        covariance = covariance - np.outer(loadings[index], scores @ hidden)
    scores = observed @ readout.T
    return Coupling(scores, loadings, paired_basis(scores, hidden), readout)


def _pca_basis(observed: Array, hidden: Array, count: int) -> Coupling:
    scores, axes = principal_axes(observed, count)
    regression = _own_basis(observed, hidden, count)
    return Coupling(scores, axes, axes @ regression.readout.T @ regression.hidden, axes)


PLSR = CoupledMethod(
    name="plsr",
    label="PLSR",
    explanation="The modes are those of the observed structure that covary most with the hidden ones.",
    couple=_own_basis,
)
PLSR_THROUGH_PCA = CoupledMethod(
    name="plsr-pca",
    label="PLSR through PCA",
    explanation="The observed structure is fitted with its PCA modes, and PLSR predicts from the fitted shape.",
    couple=_pca_basis,
)
