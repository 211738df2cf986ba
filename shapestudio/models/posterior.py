"""Gaussian beliefs about a linear model's weights, given linear observations."""

from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Posterior:
    """Weights with this ``mean`` (K,) and the inverse covariance ``precision`` (K, K)."""

    mean: Array
    precision: Array

    def root(self) -> Array:
        """(K, K) rows whose outer products sum to the covariance."""
        return np.linalg.inv(np.linalg.cholesky(self.precision))


def posterior(design: Array, observed: Array, prior_precisions: Array | float = 1.0) -> Posterior:
    """Given ``observed`` (R,) = ``weights @ design`` (K, R) + unit noise, for independent weights about zero."""
    precision = design @ design.T
    np.einsum("ii->i", precision)[...] += prior_precisions
    return Posterior(np.linalg.solve(precision, design @ observed), precision)


def covariance_root(covariance: Array) -> Array:
    """The symmetric square root, which a singular covariance has too."""
    values, vectors = np.linalg.eigh(covariance)
    return (vectors * np.sqrt(np.maximum(values, 0.0))) @ vectors.T
