"""Arithmetic on rows of 3-vectors."""

import numpy as np

from shapestudio.core.arrays import Array, lengths


def dots(first: Array, second: Array) -> Array:
    return np.einsum("...i,...i->...", first, second)


def unit(vectors: Array) -> Array:
    """Scaled to length one; a zero vector stays zero."""
    return vectors / np.maximum(lengths(vectors), np.finfo(vectors.dtype).tiny)[..., None]


def sums_by(groups: Array, vectors: Array, count: int) -> Array:
    """(count, 3) the sum of the ``vectors`` (K, 3) in each of the ``groups`` (K,)."""
    return np.stack([np.bincount(groups, axis, count) for axis in vectors.T], axis=1)


def radius_of(points: Array) -> float:
    """The root mean square distance of ``points`` (M, 3) from their centre."""
    return float(np.sqrt(points.var(axis=0).sum()))


def principal_frame(points: Array) -> Array:
    """A rotation whose columns are the points' axes, shortest first. Skew picks their signs, so it turns with them."""
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1]
    axes *= np.where(((centred @ axes) ** 3).sum(axis=0) < 0, -1, 1)
    axes[:, 0] *= np.sign(np.linalg.det(axes))
    return axes


def cross(first: Array, second: Array) -> Array:
    """Cross products of rows (K, 3), written out because ``numpy.cross`` takes several times as long."""
    (ax, ay, az), (bx, by, bz) = first.T, second.T
    return np.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], axis=1)
