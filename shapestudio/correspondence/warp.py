"""The smooth part of a registration, which decides where points belong.

The warp is a low-rank Gaussian process over space (Lüthi et al., "Gaussian Process Morphable Models", 2018). Matches
pull only along the surface's normal, so they do not hold a point where it happens to be: its place along the surface
is the one that the smoothest fitting warp gives it. All lengths are in radii.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from shapestudio.core.arrays import Array
from shapestudio.core.progress import Progress
from shapestudio.correspondence.matching import nearest_rows
from shapestudio.correspondence.target import Samples
from shapestudio.geometry.vectors import cross, dots, unit


@dataclass(frozen=True, kw_only=True)
class WarpLevel:
    """One level of a coarse-to-fine warp.

    Attributes
    ----------
    modes, samples, iterations : int
        How many modes may move, how many points of each surface are matched, and how often.
    pool : int
        Among how many points of the other surface a match is sought.
    tangential_weight : float
        How much a match also pulls along the surface, which brings far parts home. It ends near zero, or the result
        would remember where it started.
    normal_weight : float
        The distance that a unit difference of normals counts as, when matches are sought.
    """

    modes: int
    samples: int
    pool: int
    iterations: int
    tangential_weight: float
    normal_weight: float = 0.25


ROUGH = (
    WarpLevel(modes=12, samples=128, pool=512, iterations=2, tangential_weight=0.2),
    WarpLevel(modes=24, samples=200, pool=512, iterations=2, tangential_weight=0.03),
    WarpLevel(modes=40, samples=256, pool=512, iterations=2, tangential_weight=0.003),
)
# Once the pose is known, normals need tell less about which places match.
_close_level = partial(WarpLevel, normal_weight=0.12)
FULL = (
    _close_level(modes=12, samples=200, pool=512, iterations=2, tangential_weight=0.1),
    _close_level(modes=30, samples=256, pool=1024, iterations=3, tangential_weight=0.002),
    _close_level(modes=50, samples=400, pool=1536, iterations=6, tangential_weight=0.0),
    _close_level(modes=80, samples=512, pool=2048, iterations=3, tangential_weight=0.0),
)
# For the rotation alone. Its matches keep pulling along the surface, so that a shaft does not twist.
POSING = (
    WarpLevel(modes=12, samples=200, pool=512, iterations=3, tangential_weight=0.2),
    WarpLevel(modes=30, samples=256, pool=1024, iterations=3, tangential_weight=0.05),
)

# The kernel is a sum of Gaussians, for proportions, bends and local shifts.
_KERNEL_WIDTHS, _KERNEL_AMPLITUDES = (2.0, 0.9, 0.45), (0.2, 0.12, 0.02)
# The last amplitude holds for this area, in squared radii, and goes with it: a slender bone has 3, and a liver 13.
_USUAL_AREA = 8.0
_NODES_PER_MODE = 3.2  # enough for the Nyström approximation of the leading modes
_TANGENT_STEP = 1e-4  # of the finite differences that turn the normals with the warp
_BOUNDARY_SAMPLES = 100
_INDEPENDENT_MATCHES = 25  # neighbouring residuals are alike, so many matches tell no more than this many
_MIN_NOISE = 0.002  # so that a perfect fit keeps some smoothness
_LANDMARK_WEIGHT = 0.1  # of each landmark, against the whole surface
_BOUNDARY_WEIGHT = 0.05  # of all the openings together


class SmoothWarp:
    """The smooth deformations of one shape, worked out once for all the subjects that it is fitted to.

    Parameters
    ----------
    source : Samples
        The shape, centred and with a radius of one.
    levels : sequence of WarpLevel
        The schedule of a fit.
    """

    def __init__(self, source: Samples, levels: Sequence[WarpLevel]) -> None:
        self._levels = levels
        self._amplitudes = np.multiply(_KERNEL_AMPLITUDES, [1, 1, min(source.area / _USUAL_AREA, 2)])
        self.points, normals = source.points[: levels[-1].pool], source.normals[: levels[-1].pool]
        self._nodes = self.points[: int(_NODES_PER_MODE * levels[-1].modes)]
        variances, vectors = np.linalg.eigh(self._kernel(self._nodes))
        kept = np.argsort(-variances)[: levels[-1].modes]
        self._projection = vectors[:, kept] / np.sqrt(np.maximum(variances[kept], 1e-10 * variances[-1]))
        self._modes = self.modes_at(self.points)
        across = unit(cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
        self._tangents = np.stack([across, cross(normals, across)])
        stepped = [self.modes_at(self.points + _TANGENT_STEP * tangents) for tangents in self._tangents]
        self._tangent_modes = (np.stack(stepped) - self._modes) / _TANGENT_STEP
        self._boundary = source.boundary[:_BOUNDARY_SAMPLES]

    def modes_at(self, points: Array) -> Array:
        """(K, modes) the modes at ``points`` (K, 3), scaled so that their coefficients are standard normal."""
        batches = np.array_split(points, 1 + len(points) // 4096)
        return np.vstack([self._kernel(batch) @ self._projection for batch in batches])

    def warped(self, coefficients: Array, count: int | None = None) -> tuple[Array, Array]:
        """The first ``count`` of the shape's points, and their normals, under the ``coefficients`` (modes, 3)."""
        modes = len(coefficients)
        tangents = self._tangents[:, :count] + self._tangent_modes[:, :count, :modes] @ coefficients
        return self.points[:count] + self._modes[:count, :modes] @ coefficients, unit(cross(*tangents))

    def fit(self, target: Samples, landmarks: Array, progress: Progress, levels: Sequence[WarpLevel] = ()) -> Array:
        """Find the most likely warp onto a surface.

        Parameters
        ----------
        target : Samples
            Already posed on the shape.
        landmarks : ndarray of shape (K, 2, 3)
            Points of the shape, and where each belongs.
        progress : Progress
        levels : sequence of WarpLevel, optional
            A shorter schedule than its own.

        Returns
        -------
        ndarray of shape (modes, 3)
            The coefficients.
        """
        boundary = self._boundary if len(target.boundary) else self._boundary[:0]
        held = np.vstack([landmarks[:, 0], boundary])
        held_modes = self.modes_at(held)
        held_weights = np.repeat(
            [_LANDMARK_WEIGHT, _BOUNDARY_WEIGHT / max(len(boundary), 1)], [len(landmarks), len(boundary)]
        )
        coefficients = np.zeros((0, 3))
        for level in levels or self._levels:
            leading, theirs = np.arange(level.samples), np.hstack([target.points, level.normal_weight * target.normals])
            for _ in range(level.iterations):
                progress.check()
                points, normals = self.warped(coefficients, level.pool)
                ours = np.hstack([points, level.normal_weight * normals])
                own = np.concatenate([leading, nearest_rows(theirs[leading], ours)])
                matches = np.concatenate([nearest_rows(ours[leading], theirs[: level.pool]), leading])
                goals = target.points[matches]
                # Along the mean of both normals, two points of one evenly curved surface have no gap.
                directions = unit(normals[own] + target.normals[matches])
                heights = dots(goals - points[own], directions)
                noise = np.mean(heights**2) + _MIN_NOISE**2
                weights = 1 / (1 + heights**2 / (4 * noise))  # Cauchy's, at two standard deviations
                weights /= weights.sum()

                held_goals = landmarks[:, 1]
                if len(boundary):
                    moved = (held + held_modes[:, : len(coefficients)] @ coefficients)[len(landmarks) :]
                    held_goals = np.vstack([held_goals, target.boundary[nearest_rows(moved, target.boundary)]])
                rows, moves = self._modes[own, : level.modes], goals - self.points[own]
                point_terms = [
                    (rows, moves, level.tangential_weight * weights),
                    (held_modes[:, : level.modes], held_goals - held, held_weights),
                ]
                coefficients = _most_likely(rows, directions, moves, weights, point_terms, noise / _INDEPENDENT_MATCHES)
        return coefficients

    def _kernel(self, points: Array) -> Array:
        squares = cdist(points, self._nodes, "sqeuclidean")
        terms = zip(_KERNEL_WIDTHS, self._amplitudes, strict=True)
        return np.sum([amplitude**2 * np.exp(-squares / width**2) for width, amplitude in terms], axis=0)


def _most_likely(
    rows: Array,
    directions: Array,
    moves: Array,
    weights: Array,
    point_terms: list[tuple[Array, Array, Array]],
    ridge: float,
) -> Array:
    """(modes, 3) coefficients that make the ``moves`` along ``directions``, and those of ``point_terms`` in full."""
    count = rows.shape[1]
    scaled = directions * np.sqrt(weights)[:, None]
    jacobian = (scaled[:, :, None] * rows[:, None]).reshape(len(rows), -1)
    matrix, right = jacobian.T @ jacobian, (dots(scaled, moves) @ jacobian).reshape(3, count)
    block = ridge * np.eye(count)
    for term_rows, term_moves, term_weights in point_terms:
        weighted = term_rows.T * term_weights
        block += weighted @ term_rows
        right += (weighted @ term_moves).T
    for axis in range(3):
        matrix[axis * count : (axis + 1) * count, axis * count : (axis + 1) * count] += block
    return np.linalg.solve(matrix, right.ravel()).reshape(3, count).T
