"""Gaussian mixtures with one covariance, fitted to many sets of scores at once.

The scores are whitened, so the shared covariance is the identity less the scatter of the means. Neither the direction
of most variance nor an elongated cloud then counts for anything: only a grouping does.
"""

from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array

# Keeps the covariance invertible where the members of a cluster coincide.
_RIDGE = 1e-4
# A fresh start takes each cluster to hold this share of the variance.
_START_VARIANCE = 0.25


@dataclass(frozen=True, eq=False)
class Mixture:
    """Mixtures of K clusters in D dimensions; any leading axes count separate fits.

    Attributes
    ----------
    slopes : array (..., K, D)
    offsets : array (..., K, 1)
        The log-odds of the clusters are linear in the scores.
    gain : array (...)
        The log-likelihood, less that of one Gaussian.
    """

    slopes: Array
    offsets: Array
    gain: Array

    def log_odds(self, scores: Array) -> Array:
        """(..., K, N) for ``scores`` (..., N, D), up to a constant for each subject."""
        return self.slopes @ scores.mT + self.offsets

    def memberships(self, scores: Array) -> Array:
        """(..., K, N) the probability of each cluster."""
        return _softmax(self.log_odds(scores))[0]

    def pick(self, index: int) -> "Mixture":
        """One of the fits along the first axis."""
        return Mixture(self.slopes[index], self.offsets[index], self.gain[index])


def whitened(values: Array) -> Array:
    """``values`` (..., N, D) centred, with unit covariance. The first d columns span what they did."""
    return np.linalg.qr(values - values.mean(axis=-2, keepdims=True))[0] * values.shape[-2] ** 0.5


def starts(scores: Array, clusters: int, count: int, random: np.random.Generator) -> Array:
    """(count, ..., K, N) first memberships: equal slices along the first axis, then about far-apart subjects."""
    size = scores.shape[-2]
    slices = scores[..., 0].argsort(axis=-1).argsort(axis=-1) * clusters // size
    shape = (count - 1, *scores.shape[:-1])
    nearest, squares = np.ones(shape, scores.dtype), []
    for _ in range(clusters):  # k-means++ (Arthur and Vassilvitskii, 2007)
        chosen = (nearest / random.exponential(size=shape)).argmax(axis=-1)
        centres = np.take_along_axis(scores[None], chosen[..., None, None], axis=-2)
        squares.append(np.einsum("...d,...d->...", scores - centres, scores - centres))
        nearest = np.min(squares, axis=0)
    about = _softmax(np.stack(squares, axis=-2) / (-2 * _START_VARIANCE))[0]
    return np.concatenate([(slices[..., None, :] == np.arange(clusters)[:, None])[None], about])


def fit_mixture(scores: Array, memberships: Array, steps: int) -> Mixture:
    """Expectation-maximisation on whitened ``scores`` (..., N, D), from ``memberships`` (..., K, N)."""
    size, dimensions = scores.shape[-2:]
    identity = np.eye(dimensions, dtype=scores.dtype)
    for _ in range(steps):
        counts = memberships.sum(axis=-1, keepdims=True) + 1e-6
        means = memberships @ scores / counts
        within = (1 + _RIDGE) * identity - (means * counts / size).mT @ means
        slopes = np.linalg.solve(within, means.mT).mT
        offsets = np.log(counts / size) - (slopes * means).sum(axis=-1, keepdims=True) / 2
        memberships, log_sums = _softmax(slopes @ scores.mT + offsets)
    spread = np.linalg.slogdet(within)[1] + np.linalg.trace(np.linalg.inv(within)) - dimensions
    return Mixture(slopes, offsets, log_sums.sum(axis=(-2, -1)) - size / 2 * spread)


def _softmax(log_odds: Array) -> tuple[Array, Array]:
    """Over the clusters, with the logarithm of each subject's sum."""
    top = log_odds.max(axis=-2, keepdims=True)
    # The floor keeps the arithmetic out of subnormal numbers, which are slow.
    odds = np.exp(np.maximum(log_odds - top, -30))
    sums = odds.sum(axis=-2, keepdims=True)
    return odds / sums, top + np.log(sums)
