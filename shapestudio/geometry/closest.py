"""Exact closest points on a triangle mesh."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.geometry.vectors import dots

_FIRST_NEIGHBOURS = 8
_PAIRS_AT_ONCE = 50_000  # keeps memory flat, and each numpy call short
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Closest:
    """For each of K queries: the closest ``points`` (K, 3), their ``faces`` and barycentric ``weights`` (K, 3)."""

    points: Array
    distances: Array
    faces: Array
    weights: Array


class SurfaceLocator:
    """Built once for a surface, then asked any number of times, from any thread."""

    def __init__(self, surface: Surface, progress: Progress = SILENT) -> None:
        if not len(surface.faces):
            raise ShapeStudioError("distances to a surface need its triangles")
        self._corners = surface.points.take(surface.faces, axis=0)
        self._owners, sites, self._radii = _covering_balls(self._corners, progress)
        self._reach = self._radii.max()
        self._tree = point_tree(sites)
        progress.check()

    def closest(self, points: Array) -> Closest:
        count = len(points)
        found = Closest(np.empty((count, 3)), np.full(count, np.inf), np.empty(count, np.intp), np.empty((count, 3)))
        unsure, seen, wanted = np.arange(count), 0, _FIRST_NEIGHBOURS
        while len(unsure) and seen < self._tree.n:
            wanted = min(wanted, self._tree.n)
            batches = np.array_split(unsure, min(len(unsure), 1 + len(unsure) * wanted // _PAIRS_AT_ONCE))
            unsure = np.concatenate([self._search(points, rows, seen, wanted, found) for rows in batches])
            seen, wanted = wanted, 4 * wanted
        return found

    def _search(self, points: Array, rows: Array, seen: int, wanted: int, found: Closest) -> Array:
        """Try the ``wanted`` nearest balls, and return the rows for which a farther one might still be closer."""
        gaps, balls = (each.reshape(len(rows), -1) for each in self._tree.query(points[rows], wanted))
        if not seen:
            self._try(points, rows, self._owners[balls[:, 0]], found)
        row, column = np.nonzero(gaps - self._radii[balls] < found.distances[rows, None])
        faces = self._owners[balls[row, column]]
        new = faces != found.faces[rows[row]]
        self._try(points, rows[row[new]], faces[new], found)
        return rows[gaps[:, -1] - self._reach < found.distances[rows]]

    def _try(self, points: Array, rows: Array, faces: Array, found: Closest) -> None:
        corners, queries = self._corners.take(faces, axis=0), points.take(rows, axis=0)
        weights = closest_weights(queries, corners)
        feet = np.einsum("kc,kci->ki", weights, corners)
        distances = lengths(feet - queries)
        np.minimum.at(found.distances, rows, distances)
        best = np.flatnonzero(distances == found.distances[rows])
        rows = rows[best]
        found.points[rows], found.faces[rows], found.weights[rows] = feet[best], faces[best], weights[best]


def distances_to(points: Array, surface: Surface) -> Array:
    """(K,) exact unsigned distances from ``points`` to the surface's triangles."""
    return SurfaceLocator(surface).closest(points).distances


def point_tree(points: Array) -> KDTree:
    """A k-d tree that is quick to build."""
    return KDTree(points, leafsize=16, balanced_tree=False, compact_nodes=False)


def closest_weights(points: Array, corners: Array) -> Array:
    """(K, 3) barycentric weights of the closest point to each of ``points`` on its triangle ``corners`` (K, 3, 3)."""
    first, second, offset = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0], points - corners[:, 0]
    a, b, c, d, e = (
        dots(first, first),
        dots(first, second),
        dots(second, second),
        dots(first, offset),
        dots(second, offset),
    )
    determinant = a * c - b * b
    s, t = c * d - b * e, a * e - b * d
    inside = (s >= 0) & (t >= 0) & (s + t <= determinant) & (determinant > 1e-14 * a * c)
    determinant[~inside] = 1.0

    # Outside the triangle the answer is on the best of its three sides.
    far_length, far_reach = a - 2 * b + c, a - b - d + e
    on_first, on_second, on_far = (
        np.clip(reach, 0, np.maximum(length, 0)) / np.maximum(length, _TINY)
        for reach, length in ((d, a), (e, c), (far_reach, far_length))
    )
    side = np.argmin(
        [
            on_first * (on_first * a - 2 * d),
            on_second * (on_second * c - 2 * e),
            on_far * (on_far * far_length - 2 * far_reach) + a - 2 * d,
        ],
        axis=0,
    )
    s = np.where(inside, s / determinant, np.choose(side, [on_first, 0.0, 1 - on_far]))
    t = np.where(inside, t / determinant, np.choose(side, [0.0, on_second, on_far]))
    return np.stack([1 - s - t, s, t], axis=1)


def _covering_balls(corners: Array, progress: Progress) -> tuple[Array, Array, Array]:
    """The face, centre and radius of balls that cover the triangles.

    Unusually large triangles get several, or one of them would widen every search.
    """
    owners = np.arange(len(corners))
    parts = []
    limit = None
    while len(owners):
        progress.check()
        centres = (corners[:, 0] + corners[:, 1] + corners[:, 2]) / 3
        spokes = lengths(corners - centres[:, None])
        radii = np.maximum(np.maximum(spokes[:, 0], spokes[:, 1]), spokes[:, 2])
        if limit is None:
            limit = 1.5 * np.sqrt(np.mean(radii**2))
        small = ~(radii > limit)
        parts.append((owners[small], centres.compress(small, axis=0), radii[small]))
        owners, corners = np.tile(owners[~small], 2), _halves(corners[~small])
    faces, centres, radii = map(np.concatenate, zip(*parts, strict=True))
    return faces, centres, radii


def _halves(corners: Array) -> Array:
    """Each triangle cut through the middle of its longest side."""
    longest = lengths(np.roll(corners, -1, axis=1) - corners).argmax(axis=1)
    start, end, apex = (corners[np.arange(len(corners)), (longest + step) % 3] for step in range(3))
    middle = (start + end) / 2
    return np.concatenate([np.stack([start, middle, apex], axis=1), np.stack([middle, end, apex], axis=1)])
