"""How many clusters a set of principal component scores holds, if any.

The whitened principal components of a Gaussian sample are a uniformly random frame, whatever its covariance. So the
same search, run on random frames, gives an exact test of "one Gaussian cloud", however elongated that is.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np

from shapestudio.analysis.evaluation.significance import SIGNIFICANCE
from shapestudio.analysis.morphometrics.mixtures import Mixture, fit_mixture, starts, whitened
from shapestudio.core.arrays import Array
from shapestudio.core.progress import Progress

MAX_CLUSTERS = 8
MIN_MEMBERS, MIN_SHARE = 3, 0.04
NULL_COHORTS = 199
RESAMPLES = 100
# The numbers of leading components that are tried; each needs this many subjects.
DIMENSIONS, _SUBJECTS_PER_DIMENSION = (1, 2, 3, 5, 8), 5
# More clusters than these still show as a gain for these.
_TESTED_CLUSTERS = (2, 3, 4)
_TEST_STARTS, _TEST_STEPS = 4, 12
_STARTS, _STEPS = 40, 30
# A further cluster must gain as much as a second one does in this share of Gaussian cohorts.
_CHANCE_OF_A_FURTHER_CLUSTER = 0.01
# Midway between two clusters, the density of subjects is at most this share of that at their centres.
_VALLEY = 0.35


@dataclass(frozen=True, eq=False)
class Grouping:
    """A ``mixture`` on the first ``dimensions`` components. ``merit`` is its gain less what chance gives."""

    mixture: Mixture
    clusters: int
    dimensions: int
    merit: float
    separate: bool


@dataclass(frozen=True, eq=False)
class Search:
    """``p_value`` is for one Gaussian cloud. ``groupings`` holds the best for each number of clusters."""

    p_value: float
    groupings: dict[int, Grouping]

    @property
    def best(self) -> Grouping | None:
        """None unless the cloud is no Gaussian, and has parts with gaps between them."""
        supported = [each for each in self.groupings.values() if each.separate and each.merit > 0]
        return max(supported, key=lambda each: each.merit) if supported and self.p_value <= SIGNIFICANCE else None


def min_members(size: int) -> int:
    """The smallest cluster among ``size`` subjects."""
    return max(MIN_MEMBERS, math.ceil(MIN_SHARE * size))


def search_clusters(scores: Array, seed: int, progress: Progress) -> Search:
    """Test whitened principal component ``scores`` (N, D) for clusters, and fit each number of them."""
    size, random = len(scores), np.random.default_rng(seed)
    dimensions = _dimensions(*scores.shape)
    null = np.stack([_null_gains(size, each, seed) for each in progress.part(0, 0.7).track(dimensions, "Testing")], 1)
    p_value = _p_value(np.stack([_gains(scores[None, :, :each], random) for each in dimensions], axis=1), null)
    costs = np.quantile(null[:, :, 0], 1 - _CHANCE_OF_A_FURTHER_CLUSTER, axis=0)
    groupings = {}
    for clusters in progress.part(0.7, 1).track(range(2, min(MAX_CLUSTERS, size // min_members(size)) + 1), "Grouping"):
        fits = (
            _grouping(scores[:, :each], clusters, cost, random) for each, cost in zip(dimensions, costs, strict=True)
        )
        if found := [each for each in fits if each]:
            groupings[clusters] = max(found, key=lambda each: (each.separate and each.merit > 0, each.merit))
    return Search(p_value, groupings)


def stability(scores: Array, grouping: Grouping, seed: int, progress: Progress) -> Array:
    """(K,) each cluster's mean Jaccard overlap with its best match when resampled subjects are clustered afresh.

    Hennig C. Cluster-wise assessment of cluster stability. Comput Stat Data Anal 2007; 52: 258–271.
    """
    scores, random = scores[:, : grouping.dimensions], np.random.default_rng(seed)
    members, overlaps = _members(grouping.mixture, scores), []
    for _ in progress.track(range(RESAMPLES), "Resampling"):
        rows = random.integers(len(scores), size=len(scores))
        drawn = whitened(scores[rows])
        fits = fit_mixture(drawn, starts(drawn, grouping.clusters, _STARTS // 2, random), _TEST_STEPS)
        once = np.unique(rows, return_index=True)[1]
        ours, theirs = members[:, rows[once]], _members(fits.pick(int(fits.gain.argmax())), drawn)[:, once]
        shared = ours @ theirs.T
        either = ours.sum(axis=1)[:, None] + theirs.sum(axis=1) - shared
        overlaps.append(np.where(ours.any(axis=1), (shared / np.maximum(either, 1)).max(axis=1), np.nan))
    return np.nanmean(overlaps, axis=0)


def _dimensions(size: int, available: int) -> list[int]:
    most = min(available, max(2, size // _SUBJECTS_PER_DIMENSION))
    return sorted({min(each, most) for each in DIMENSIONS})


def _gains(scores: Array, random: np.random.Generator) -> Array:
    """(B, K) the best gain of each tested number of clusters, for ``scores`` (B, N, D)."""
    scores, size = scores.astype(np.float32), scores.shape[1]
    gains = []
    for clusters in _TESTED_CLUSTERS:
        fits = fit_mixture(scores, starts(scores, clusters, _TEST_STARTS, random), _TEST_STEPS)
        is_sizeable = _members(fits, scores).sum(axis=-1).min(axis=-1) >= min_members(size)
        gains.append(np.where(is_sizeable, np.maximum(fits.gain, 0), 0).max(axis=0))
    return np.stack(gains, axis=1)


@lru_cache(maxsize=64)
def _null_gains(size: int, dimensions: int, seed: int) -> Array:
    """(B, K) for Gaussian cohorts, which are the same ones for every number of dimensions."""
    random = np.random.default_rng([seed, 1])
    cohorts = random.normal(size=(NULL_COHORTS, size, DIMENSIONS[-1]))
    return _gains(whitened(cohorts[..., :dimensions]), random)


def _p_value(observed: Array, null: Array) -> float:
    """Of the largest standardised gain over all dimensions and numbers of clusters."""
    gains = np.sqrt(np.concatenate([observed, null]).reshape(len(null) + 1, -1))
    # The median and a quantile, since one huge observed gain would inflate a standard deviation.
    middle, high = np.quantile(gains, [0.5, 0.9], axis=0)
    largest = ((gains - middle) / np.maximum(high - middle, 0.1)).max(axis=1)
    return float(np.mean(largest >= largest[0]))


def _grouping(scores: Array, clusters: int, cost: float, random: np.random.Generator) -> Grouping | None:
    """The best fit whose clusters are all large enough."""
    fits = fit_mixture(scores, starts(scores, clusters, _STARTS, random), _STEPS)
    is_sizeable = _members(fits, scores).sum(axis=-1).min(axis=-1) >= min_members(len(scores))
    if not is_sizeable.any():
        return None
    best = fits.pick(int(np.where(is_sizeable, fits.gain, -np.inf).argmax()))
    merit = float(best.gain - (clusters - 1) * cost)
    return Grouping(best, clusters, scores.shape[1], merit, _are_separate(best, scores))


def _members(mixture: Mixture, scores: Array) -> Array:
    """(..., K, N) one where a subject is most likely in the cluster."""
    odds = mixture.log_odds(scores)
    return (odds == odds.max(axis=-2, keepdims=True)).astype(np.float32)


def _are_separate(mixture: Mixture, scores: Array) -> bool:
    """Whether there is a gap between every two clusters. A skewed or flat cloud is no Gaussian either, but has none."""
    labels = mixture.log_odds(scores).argmax(axis=0)
    for first, second in combinations(range(len(mixture.slopes)), 2):
        along = scores @ (mixture.slopes[second] - mixture.slopes[first])
        start, end = np.median(along[labels == first]), np.median(along[labels == second])
        places = (along[np.isin(labels, (first, second))] - start) / (end - start)
        # Windows a third of the way wide: about each centre, and the emptiest of those between them.
        ours, theirs, *between = (np.sum(abs(places - centre) < 1 / 6) for centre in (0, 1, 0.4, 0.5, 0.6))
        if min(between) > _VALLEY * min(np.sqrt(ours * theirs), 2 * min(ours, theirs)):
            return False
    return True
