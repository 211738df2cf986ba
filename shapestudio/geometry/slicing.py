"""Meshes and volumes on a plane, for the slice views."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import map_coordinates
from scipy.optimize import linear_sum_assignment

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.geometry.topology import half_edges
from shapestudio.geometry.vectors import unit

View = Literal["axial", "sagittal", "coronal"]
# The screen's right and down in LPS, as radiologists look at a patient.
VIEWS: dict[View, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "axial": ((1, 0, 0), (0, 1, 0)),
    "sagittal": ((0, 1, 0), (0, 0, -1)),
    "coronal": ((1, 0, 0), (0, 0, -1)),
}


@dataclass(frozen=True, eq=False)
class Plane:
    """Plane coordinates are millimetres from ``origin`` along the orthonormal ``right`` and ``down``."""

    origin: Array
    right: Array
    down: Array

    @property
    def normal(self) -> Array:
        return np.cross(self.right, self.down)

    def to_world(self, places: ArrayLike) -> Array:
        return self.origin + np.asarray(places) @ np.stack([self.right, self.down])

    def to_plane(self, points: ArrayLike) -> Array:
        return (np.asarray(points) - self.origin) @ np.stack([self.right, self.down], axis=1)

    def through(self, point: ArrayLike) -> "Plane":
        """The parallel plane that holds ``point``; plane coordinates stay as they are."""
        return replace(self, origin=self.origin + self.normal * ((np.asarray(point) - self.origin) @ self.normal))


def view_plane(volume: Volume, view: View, along_scan: bool = True) -> Plane:
    """A view through the volume's middle: along the scan's own axes nearest to the view's, or along the patient's."""
    axes = np.eye(3)
    if along_scan:
        scan = unit(volume.matrix[:3, :3].T)
        axes = scan[linear_sum_assignment(-np.abs(scan.T))[1]]
        axes *= np.where(np.diag(axes) < 0, -1, 1)[:, None]
    right, down = np.array(VIEWS[view]) @ axes
    return Plane(volume.to_world(np.array(volume.values.shape) // 2), right, unit(down - (down @ right) * right))


def slice_step(volume: Volume, plane: Plane) -> float:
    """The millimetres along the plane's normal from one layer of voxels to the next."""
    return float(1 / np.abs(np.linalg.solve(volume.matrix[:3, :3], plane.normal)).max())


def plane_bounds(volume: Volume, plane: Plane) -> Array:
    """(2, 2) the lowest and the highest plane coordinates of the volume's outer corners."""
    places = plane.to_plane(volume.to_world(list(product(*((-0.5, size - 0.5) for size in volume.values.shape)))))
    return np.stack([places.min(axis=0), places.max(axis=0)])


def resampled(volume: Volume, plane: Plane, bounds: ArrayLike, size: tuple[int, int], smooth: bool = True) -> Array:
    """(rows, columns) pixels that fill ``bounds``, for a ``size`` of (columns, rows); NaN outside the volume."""
    low, high = np.asarray(bounds, float)
    centres = (low[axis] + (np.arange(count) + 0.5) * (high - low)[axis] / count for axis, count in enumerate(size))
    return values_at(volume, plane.to_world(np.stack(np.meshgrid(*centres), axis=-1)), smooth)


def values_at(volume: Volume, points: ArrayLike, smooth: bool = True) -> Array:
    """The values at ``points`` (..., 3), linear or from the nearest voxel; NaN outside the volume."""
    places = np.asarray(points, float)
    indices = np.ascontiguousarray(volume.to_index(places.reshape(-1, 3)).T)
    values = map_coordinates(volume.values, indices, np.float32, int(smooth), "nearest")
    size = np.array(volume.values.shape)[:, None]
    values[~(np.abs(indices - (size - 1) / 2) <= size / 2).all(axis=0)] = np.nan
    return values.reshape(places.shape[:-1])


def contour(surface: Surface, plane: Plane) -> Array:
    """(S, 2, 2) the line segments, in plane coordinates, where the plane cuts the surface."""
    heights = (surface.points - plane.origin) @ plane.normal
    sides = half_edges(surface.faces)
    # A triangle has either no side or two with one end above the plane.
    starts, ends = sides[(heights[sides[:, 0]] > 0) != (heights[sides[:, 1]] > 0)].T
    shares = (heights[starts] / (heights[starts] - heights[ends]))[:, None]
    return plane.to_plane((1 - shares) * surface.points[starts] + shares * surface.points[ends]).reshape(-1, 2, 2)
