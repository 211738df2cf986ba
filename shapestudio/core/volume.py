"""Voxels placed in the world."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shapestudio.core.arrays import Array, frozen, lengths
from shapestudio.core.errors import ShapeStudioError


@dataclass(frozen=True, eq=False)
class Volume:
    """``values`` indexed x, y, z, and the (4, 4) ``matrix`` from a voxel's index to its centre in LPS millimetres.

    The axes may be oblique, permuted, mirrored or sheared.
    """

    values: Array
    matrix: Array

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", frozen(self.values, np.asarray(self.values).dtype))
        object.__setattr__(self, "matrix", frozen(self.matrix))
        if self.values.ndim != 3:
            raise ShapeStudioError(f"a volume must have three axes, not {self.values.ndim}")
        if self.matrix.shape != (4, 4) or not np.isfinite(self.matrix).all() or not self.voxel_volume:
            raise ShapeStudioError("the voxel-to-world matrix is damaged: the voxels have no size or no place")

    @property
    def spacing(self) -> Array:
        return lengths(self.matrix[:3, :3].T)

    @property
    def voxel_volume(self) -> float:
        return float(abs(np.linalg.det(self.matrix[:3, :3])))

    def to_world(self, indices: ArrayLike) -> Array:
        """The places of ``indices`` (..., 3), which may be fractions."""
        return np.asarray(indices) @ self.matrix[:3, :3].T + self.matrix[:3, 3]

    def to_index(self, points: ArrayLike) -> Array:
        return (np.asarray(points) - self.matrix[:3, 3]) @ np.linalg.inv(self.matrix[:3, :3]).T

    def with_values(self, values: Array, corner: ArrayLike = (0, 0, 0)) -> "Volume":
        """Other voxels on the same grid, the first of them at the index ``corner``."""
        matrix = self.matrix.copy()
        matrix[:3, 3] = self.to_world(corner)
        return Volume(values, matrix)


def bounding_box(mask: Array) -> tuple[slice, ...] | None:
    """The smallest box that holds every true value, or None if there is none."""
    box: list[slice] = []
    for axis in range(mask.ndim):
        filled = np.flatnonzero(mask[tuple(box)].any(axis=tuple(set(range(mask.ndim)) - {axis})))
        if not len(filled):
            return None
        box.append(slice(int(filled[0]), int(filled[-1]) + 1))
    return tuple(box)
