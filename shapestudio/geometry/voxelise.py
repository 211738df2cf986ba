"""Closed meshes as masks, and the overlap of masks."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume

# In voxels. Moves the rays off the edges and corners of meshes that were made on the same grid.
_NUDGE = np.array([1.2345678e-6, 2.7182818e-6, 0.0])
_RAYS_AT_ONCE = 500_000


def voxelise(surface: Surface, grid: Volume) -> Volume:
    """The voxels of ``grid`` whose centres lie inside a closed surface. Pieces that overlap are united."""
    size = np.array(grid.values.shape)
    mask = np.zeros(grid.values.shape, bool)
    points = grid.to_index(surface.points) + _NUDGE
    low, high = (np.ceil(end).clip(0, size).astype(int) for end in (points.min(axis=0), points.max(axis=0)))
    if (high > low).all():
        mask[tuple(map(slice, low, high))] = _winding((points - low)[surface.faces.T], high - low) != 0
    return grid.with_values(mask)


def grid_around(points: Array, spacing: float) -> Volume:
    """An empty grid of cubes that covers ``points``."""
    low, high = points.min(axis=0) - spacing / 2, points.max(axis=0) + spacing
    matrix = np.diag([spacing, spacing, spacing, 1.0])
    matrix[:3, 3] = low
    return Volume(np.broadcast_to(False, np.ceil((high - low) / spacing).astype(int) + 1), matrix)


def encloses(surface: Surface, point: Array) -> bool:
    matrix = np.eye(4)
    matrix[:3, 3] = point
    return bool(voxelise(surface, Volume(np.zeros((1, 1, 1), bool), matrix)).values.item())


def dice(first: Array, second: Array) -> float:
    """Twice the shared voxels over the voxels of both masks; 1 if both are empty."""
    if first.shape != second.shape:
        raise ShapeStudioError(f"masks of the sizes {first.shape} and {second.shape} cannot be compared")
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(np.logical_and(first, second)) / total) if total else 1.0


def _winding(corners: Array, size: Array) -> Array:
    """How often the triangles ``corners`` (3, F, 3) wrap each voxel, counted along rays in z."""
    first, last = (
        np.ceil(end[:, :2]).clip(0, size[:2]).astype(np.intp) for end in (corners.min(axis=0), corners.max(axis=0))
    )
    spans = last - first
    counts = spans[:, 0] * spans[:, 1]
    steps = np.zeros((size[0], size[1], size[2] + 1), np.int16)
    for batch in np.array_split(np.flatnonzero(counts), 1 + counts.sum() // _RAYS_AT_ONCE):
        faces = batch.repeat(counts[batch])
        within = np.arange(len(faces)) - (np.cumsum(counts[batch]) - counts[batch]).repeat(counts[batch])
        x, y = np.add(np.divmod(within, spans[faces, 1]), first[faces].T)
        dx, dy = corners[:, faces, 0] - x, corners[:, faces, 1] - y
        areas = dx[[1, 2, 0]] * dy[[2, 0, 1]] - dx[[2, 0, 1]] * dy[[1, 2, 0]]
        hit = (areas > 0).all(axis=0) | (areas < 0).all(axis=0)
        total = areas[:, hit].sum(axis=0)
        depths = (areas[:, hit] * corners[:, faces[hit], 2]).sum(axis=0) / total
        places = x[hit], y[hit], np.ceil(depths).clip(0, size[2]).astype(np.intp)
        np.add.at(steps, places, np.sign(total).astype(np.int16))
    return steps.cumsum(axis=2, dtype=np.int16)[..., :-1]
