"""Exact Hausdorff distances between corresponded vertex sets."""

import numpy as np

from shapestudio.core.arrays import Array

_FIRST_BLOCK, _BLOCK = 8, 32
# Past this many point pairs, building a k-d tree is cheaper than comparing them all.
_PAIRS_WORTH_A_TREE = 4_000_000


def hausdorff_distances(original: Array, versions: Array) -> Array:
    """The distance from ``original`` (M, 3) to each of ``versions`` (C, M, 3), whose points correspond to its own.

    A point's nearest neighbour is no farther than any guess at it, so only points whose guess is worse than the
    largest distance found so far need a search. The first guess is the corresponding point, and each version
    inherits the neighbours found for the one before.
    """
    centre = original.mean(axis=0)
    fixed = _homogeneous(original.T - centre[:, None])
    size = len(original)
    # Entry m guesses for point m of the version, entry size + m for point m of the original.
    guesses = np.tile(np.arange(size), 2)
    distances = np.empty(len(versions))
    for index, version in enumerate(versions):
        moved = _homogeneous(version.T - centre[:, None])
        bounds = _squared(moved[:3] - fixed[:3])
        sides = ((moved, fixed, guesses[:size]), (fixed, moved, guesses[size:]))
        worst = 0.0
        limits = [np.minimum(bounds, _squared(a[:3] - b[:3].take(guess, axis=1))) for a, b, guess in sides]
        for (source, target, guess), limit in zip(sides, limits, strict=True):
            farthest = np.argpartition(limit, -min(_FIRST_BLOCK, size))[-_FIRST_BLOCK:]
            worst = max(worst, _search(source, target, farthest, guess))
            limit[farthest] = 0.0
        for (source, target, guess), limit in zip(sides, limits, strict=True):
            pending = np.flatnonzero(limit > worst)
            pending = pending[np.argsort(-limit[pending])]
            while len(pending):
                step = len(pending) if len(pending) * size > _PAIRS_WORTH_A_TREE else _BLOCK
                worst = max(worst, _search(source, target, pending[:step], guess))
                pending = pending[step:]
                pending = pending[limit[pending] > worst]
        distances[index] = np.sqrt(worst)
    return distances


def _search(source: Array, target: Array, points: Array, guesses: Array) -> float:
    """Record the true neighbours of these source points, and return the largest squared distance to one."""
    queries = source[:, points]
    if len(points) * target.shape[1] > _PAIRS_WORTH_A_TREE:
        from scipy.spatial import KDTree

        nearest = KDTree(target[:3].T, balanced_tree=False).query(queries[:3].T)[1]
    else:
        queries[3] = 1.0
        nearest = (queries.T @ target).argmax(axis=1)
    guesses[points] = nearest
    return float(_squared(queries[:3] - target[:3, nearest]).max())


def _homogeneous(points: Array) -> Array:
    """(4, M), such that the point nearest to q has the largest product with (q, 1)."""
    rows = np.empty((4, points.shape[1]))
    rows[:3] = points
    rows[3] = -0.5 * _squared(rows[:3])
    return rows


def _squared(vectors: Array) -> Array:
    return np.einsum("im,im->m", vectors, vectors)
