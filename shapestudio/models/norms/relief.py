"""A surface's relief at several scales, and the filters that find a bump or a dent in it.

Relief is how far a smoothed copy of a shape lies outside a smoother one. It does not depend on the pose, and no fit can
absorb it.
"""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.csgraph import dijkstra

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.sampling import spread_order
from shapestudio.geometry.topology import area, edges, volume
from shapestudio.geometry.vectors import radius_of, unit

# A mesh with more points than the first is scored in as many patches as the second, which bounds the time.
_MAX_PATCHES, _PATCHES = 4200, 2600
# Standard deviations of Gaussians, as shares of the square root of the area: 140 mm for a kidney, 270 mm for a femur.
_SMOOTHINGS = (0.014, 0.025, 0.042, 0.066, 0.1, 0.145)
BUMP_WIDTHS = (0.035, 0.058, 0.09)
# The share of a patch's value that each step of smoothing takes from its neighbours. More would let ripples grow.
_STEP = 6 / 7
# Of each band's variance. Without it, a filter would rest on tiny differences between the bands.
_FILTER_RIDGE = 0.01


def patches_of(mean: Surface) -> Array:
    """(M,) each point's patch: the nearest, along the surface, of evenly spread centres."""
    count = len(mean.points)
    if count <= _MAX_PATCHES or not len(mean.faces):
        return np.arange(count)
    links = edges(mean.faces)
    steps = lengths(mean.points[links[:, 0]] - mean.points[links[:, 1]]) + np.finfo(float).tiny
    graph = csr_array((steps, tuple(links.T.astype(np.int32))), shape=(count, count))
    centres = spread_order(mean.points, _PATCHES)
    nearest = dijkstra(graph, directed=False, indices=centres, return_predecessors=True, min_only=True)[2]
    return np.unique(np.where(nearest < 0, np.arange(count), nearest), return_inverse=True)[1]


class PatchGraph:
    """A mean shape's P patches and which of them touch. Values on it have the patches first, as (P, ...).

    Attributes
    ----------
    spacing : float
        The usual distance between neighbours, in mm.
    extent : float
        The square root of the area, in mm; for a point set, its radius.
    """

    def __init__(self, mean: Surface, patches: Array) -> None:
        self.patches, self.count = patches, int(patches.max()) + 1
        self.faces = mean.faces[:, ::-1] if volume(mean) < 0 else mean.faces
        self._averaging = _rows_summing_to_one(csr_array((np.ones(len(patches)), (patches, np.arange(len(patches))))))
        self.points = self.reduced(mean.points)
        self.links = _links(patches[edges(mean.faces)] if len(mean.faces) else np.empty((0, 2), int), self.count)
        self._step = _smoothing_step(self.links, self.count)
        self.extent = float(np.sqrt(area(mean))) or radius_of(mean.points)
        self._lengths = lengths(self.points[self.links[:, 0]] - self.points[self.links[:, 1]])
        self.spacing = float(np.sqrt(np.mean(self._lengths**2))) if len(self.links) else 0.0
        self._step_variance = _STEP * self.spacing**2 / 2
        # On a coarse mesh, neighbouring scales come to the same number of steps.
        self._levels = sorted({0, *(self._steps(share * self.extent) for share in _SMOOTHINGS)})

    @property
    def is_surface(self) -> bool:
        """False for a set of landmarks."""
        return bool(len(self.links))

    def reduced(self, values: Array) -> Array:
        """(P, ...) the patches' means of ``values`` (M, ...)."""
        return values if self.count == len(values) else _applied(self._averaging, values)

    def expanded(self, values: Array) -> Array:
        """(M,) from ``values`` (P,), without steps at the patches' borders."""
        if self.count == len(self.patches):
            return values
        step, spread = _smoothing_step(edges(self.faces), len(self.patches)), values[self.patches]
        for _ in range(-(-len(self.patches) // (4 * self.count))):
            spread = step @ spread
        return spread

    def smoothed(self, values: Array, steps: int) -> Array:
        """``values`` (P, ...) after so many averagings with the neighbours."""
        for _ in range(steps if self.is_surface else 0):
            values = _applied(self._step, values)
        return values

    def normals(self, points: Array) -> Array:
        """(P, 3) the outward unit normals of one shape's ``points`` (M, 3), a little smoothed."""
        return unit(self.smoothed(self.reduced(vertex_normals(points, self.faces)), 1))

    def steepness(self, values: Array) -> Array:
        """(P,) the most that ``values`` (P,) change from each patch to a neighbour."""
        steepest = np.zeros(self.count)
        np.maximum.at(steepest, self.links, np.abs(np.diff(values[self.links], axis=1)))
        return steepest

    def distances_from(self, patch: int, limit: float) -> Array:
        """(P,) along the mean's surface, in mm; infinite past the ``limit``."""
        graph = csr_array((self._lengths, tuple(self.links.T.astype(np.int32))), shape=(self.count, self.count))
        return np.asarray(dijkstra(graph, directed=False, indices=patch, limit=limit))

    def bands(self, points: Array, normals: Array) -> Array:
        """(B, P, N) the relief of N shapes in mm, finest first, from their ``points`` and ``normals`` (P, N, 3)."""
        finer, normals = (points - points.mean(axis=0)).astype(np.float32), normals.astype(np.float32)
        bands = np.empty((len(self._levels) - 1, *points.shape[:2]))
        for band, (start, stop) in zip(bands, pairwise(self._levels), strict=True):
            coarser = self.smoothed(finer, stop - start)
            band[:] = np.einsum("pni,pni->pn", finer - coarser, normals)
            finer = coarser
        return bands

    def matched_filters(self, noise: Array) -> Array:
        """(S, B) for each width, the weights of the bands that estimate a bump's height with the least noise.

        ``noise`` (B, P, N) holds normal subjects' bands, less their mean. Each patch counts alike, however much it
        varies.
        """
        if not len(noise):
            return np.empty((0, 0))
        scaled = noise / np.sqrt(np.mean(noise**2, axis=(0, 2), keepdims=True) + np.finfo(float).tiny)
        covariance = np.atleast_2d(np.cov(scaled.reshape(len(noise), -1)))
        covariance += np.diag(_FILTER_RIDGE * np.diag(covariance) + np.finfo(np.float32).eps)
        # Smoothing lowers a Gaussian bump by the ratio of the variances.
        squares = (np.array(BUMP_WIDTHS)[:, None] * self.extent) ** 2
        responses = -np.diff(squares / (squares + self._step_variance * np.array(self._levels)))
        weights = np.linalg.solve(covariance, responses.T).T
        return weights / (weights * responses).sum(axis=1, keepdims=True)

    def _steps(self, width: float) -> int:
        return max(round(width**2 / self._step_variance), 1) if self._step_variance else 0


def _links(pairs: Array, count: int) -> Array:
    """(L, 2) each pair of different patches once."""
    keys = np.unique(pairs.min(axis=1).astype(np.int64) * count + pairs.max(axis=1))
    links = np.column_stack(np.divmod(keys, count))
    return links[links[:, 0] != links[:, 1]]


def _smoothing_step(links: Array, count: int) -> csr_array:
    both_ways = np.vstack([links, links[:, ::-1]])
    neighbours = _rows_summing_to_one(csr_array((np.ones(len(both_ways)), tuple(both_ways.T)), shape=(count, count)))
    return csr_array(_rows_summing_to_one((1 - _STEP) * eye_array(count) + _STEP * neighbours), dtype=np.float32)


def _rows_summing_to_one(matrix: csr_array) -> csr_array:
    return csr_array(diags_array(1 / np.maximum(matrix.sum(axis=1), np.finfo(np.float32).tiny)) @ matrix)


def _applied(matrix: csr_array, values: Array) -> Array:
    return np.asarray(matrix @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
