"""Spheres, axes and planes fitted to part of a surface. Each point counts by its weight, usually its area."""

import numpy as np

from shapestudio.core.arrays import Array, lengths

# Gauss-Newton from the algebraic fit has converged after two or three.
_ROUNDS = 5
# Points whose thinnest spread is below this share of their widest are flat, and fit no sphere.
_FLAT = 1e-5


def fit_sphere(points: Array, weights: Array) -> tuple[Array, float]:
    """The centre and radius with the least squared distances to ``points`` (K, D); a circle if D is 2.

    Both are NaN if the points are too few, or flat.
    """
    middle = weights @ points / weights.sum()
    offsets, roots = points - middle, np.sqrt(weights)[:, None]
    spreads = np.linalg.eigvalsh((roots * offsets).T @ (roots * offsets))
    if not spreads[0] > _FLAT**2 * spreads[-1]:
        return np.full(points.shape[1], np.nan), np.nan

    def solve(columns: Array, values: Array) -> Array:
        design = np.column_stack([columns, np.ones(len(columns))]) * roots
        return np.linalg.lstsq(design.T @ design, design.T @ (values * roots[:, 0]))[0]

    centre = solve(2 * offsets, lengths(offsets) ** 2)[:-1]
    for _ in range(_ROUNDS):
        radii = np.maximum(lengths(offsets - centre), 1e-300)
        centre = centre + solve((offsets - centre) / radii[:, None], radii)[:-1]
    return middle + centre, float(weights @ lengths(offsets - centre) / weights.sum())


def principal_axes(points: Array, weights: Array) -> tuple[Array, Array]:
    """The centre of ``points`` (K, 3), and their axes as rows (3, 3), from the shortest to the longest."""
    centre = weights @ points / weights.sum()
    offsets = points - centre
    return centre, np.linalg.eigh(offsets.T @ (weights[:, None] * offsets))[1].T


def fit_tube_axis(points: Array, normals: Array, weights: Array) -> tuple[Array, Array]:
    """A point on the axis of a tube, level with its middle, and the axis' direction.

    The normals of a cylinder or a cone all make one angle with its axis, so the axis is the direction in which they
    vary least. Unlike the longest principal axis, that holds for a short tube and for one with ragged ends.
    """
    direction, *across = principal_axes(normals, weights)[1]
    middle, plane = weights @ points / weights.sum(), np.array(across)
    return middle + fit_sphere((points - middle) @ plane.T, weights)[0] @ plane, direction


def farthest_pair(points: Array) -> tuple[Array, Array]:
    """The two of ``points`` (M, 3) that are farthest apart."""
    first = points[lengths(points - points.mean(axis=0)).argmax()]
    second = points[lengths(points - first).argmax()]
    # An end of a longer pair must lie at least this far from the middle of this one.
    middle = (first + second) / 2
    radii = lengths(points - middle)
    ends = points[radii + radii.max() >= (1 - 1e-9) * lengths(first - second)] - middle
    squares, best = lengths(ends) ** 2, -1.0
    for rows in np.array_split(np.arange(len(ends)), 1 + len(ends) ** 2 // 2**18):
        apart = squares[rows, None] + squares - 2 * ends[rows] @ ends.T
        row, column = np.unravel_index(apart.argmax(), apart.shape)
        if apart[row, column] > best:
            best, first, second = apart[row, column], ends[rows[row]] + middle, ends[column] + middle
    return first, second
