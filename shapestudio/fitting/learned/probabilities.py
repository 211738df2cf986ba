"""What the networks say about a scan: for each structure, the odds that a place lies inside it."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.special import expit

from shapestudio.core.arrays import Array, frozen
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.geometry.voxelise import voxelise

_STEPS_PER_LOGIT = 24  # a byte then holds probabilities from 0.5% to 99.5%
_SEARCH_STEPS = np.arange(-5, 6)  # along a normal, the places where a boundary may be
_SEARCH_DEVIATION = 3.0  # steps: nearer places are preferred
_EVIDENCE_PER_STEP = 0.6  # neighbouring samples are not independent


@dataclass(frozen=True, eq=False)
class ProbabilityMap:
    """Log odds on a grid around the structures.

    Attributes
    ----------
    codes : array (S, X, Y, Z) of int8
        For each visible structure, 24 times the log odds.
    matrix : array (4, 4)
        From the grid's indices to LPS millimetres.
    scan_matrix : array (4, 4)
    scan_shape : tuple of int
        Where the scan lies. Nothing is known beyond it.
    """

    codes: Array
    matrix: Array
    scan_matrix: Array
    scan_shape: tuple[int, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "codes", frozen(self.codes, np.int8))
        if self.codes.ndim != 4:
            raise ShapeStudioError("a probability map must have four axes")

    @classmethod
    def of(cls, logits: Array, grid: Volume, scan: Volume) -> "ProbabilityMap":
        """From ``logits`` (X, Y, Z, S) on a ``grid``."""
        codes = np.rint(np.moveaxis(logits, -1, 0) * _STEPS_PER_LOGIT).clip(-127, 127)
        return cls(np.ascontiguousarray(codes, np.int8), grid.matrix, scan.matrix, scan.values.shape)

    @property
    def grid(self) -> Volume:
        """The grid, without values."""
        return Volume(np.broadcast_to(False, self.codes.shape[1:]), self.matrix)

    @property
    def scan(self) -> Volume:
        """The scan's grid, without values."""
        return Volume(np.broadcast_to(False, self.scan_shape), self.scan_matrix)

    def in_scan(self, points: Array) -> Array:
        """Which of ``points`` (..., 3) the scan covers."""
        size = np.array(self.scan_shape)
        return (np.abs(self.scan.to_index(points) - (size - 1) / 2) <= size / 2).all(axis=-1)

    def probabilities(self, structure: int) -> Array:
        """(X, Y, Z) for the visible structure of that index."""
        return expit(self.codes[structure] / np.float32(_STEPS_PER_LOGIT))

    def logits_at(self, structure: int, points: Array) -> Array:
        """The log odds at ``points`` (..., 3); zero beyond the scan."""
        indices = self.grid.to_index(points.reshape(-1, 3)).T
        codes = map_coordinates(self.codes[structure], indices, np.float32, order=1, mode="nearest")
        return codes.reshape(points.shape[:-1]) * self.in_scan(points) / _STEPS_PER_LOGIT

    def boundary(self, structure: int, points: Array, normals: Array, step: float) -> tuple[Array, Array]:
        """How far outward along ``normals`` the boundary lies from ``points`` (P, 3), and the variance of that.

        A place is as likely as all the samples before it are to be inside, and all those after it outside. Samples are
        ``step`` mm apart. The variance is infinite beyond the scan, and where no sample is inside: to move inward
        from there would turn a thin structure inside out.
        """
        between = step * (_SEARCH_STEPS[:-1] + 0.5)
        logits = self.logits_at(structure, points[:, None] + between[:, None] * normals[:, None])
        scores = np.pad(_EVIDENCE_PER_STEP * logits.cumsum(axis=1), ((0, 0), (1, 0)))
        scores -= (_SEARCH_STEPS / _SEARCH_DEVIATION) ** 2 / 2
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        gaps, seen = odds @ _SEARCH_STEPS, self.in_scan(points) & (logits.max(axis=1) > 0)
        return step * gaps * seen, np.where(seen, step**2 * (odds @ _SEARCH_STEPS**2 - gaps**2), np.inf)

    def agreement(self, structure: int, surface: Surface) -> float:
        """The Dice coefficient that a surface can expect if the probabilities are right."""
        inside, probabilities = voxelise(surface, self.grid).values, self.probabilities(structure)
        likely = probabilities[self.codes[structure] > -127].sum()
        return float(2 * probabilities[inside].sum() / max(inside.sum() + likely, 1.0))
