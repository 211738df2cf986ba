"""Closest points by position and normal, so that the two faces of a thin plate are not confused."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.geometry.closest import point_tree
from shapestudio.geometry.vectors import dots

_SLACK = 0.5  # a match may be this much farther than the closest, which halves the time


class Matcher:
    """Finds the nearest of many oriented points, in a k-d tree.

    Parameters
    ----------
    points, normals : ndarray of shape (K, 3)
        The points to search, and their unit normals.
    normal_weight : float
        The distance that a unit difference of normals counts as.
    """

    def __init__(self, points: Array, normals: Array, normal_weight: float) -> None:
        self._normal_weight = normal_weight
        self._tree = point_tree(np.hstack([points, normal_weight * normals]))

    def nearest(self, points: Array, normals: Array) -> Array:
        """(Q,) the index of the match of each of the oriented points (Q, 3)."""
        return self._tree.query(np.hstack([points, self._normal_weight * normals]), eps=_SLACK)[1]


def nearest_rows(queries: Array, rows: Array) -> Array:
    """Find nearest neighbours by a matrix product, which beats a k-d tree for up to a few thousand rows.

    Parameters
    ----------
    queries : ndarray of shape (..., Q, D)
    rows : ndarray of shape (..., K, D)
        Both of about unit size, since single precision is used.

    Returns
    -------
    ndarray of shape (..., Q)
        The index of the row nearest to each query.
    """
    left = np.concatenate([queries, np.ones_like(queries[..., :1])], axis=-1, dtype=np.float32)
    right = np.concatenate([-2 * rows, dots(rows, rows)[..., None]], axis=-1, dtype=np.float32)
    return (left @ right.mT).argmin(axis=-1)
