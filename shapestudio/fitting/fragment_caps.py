"""The flat caps that close a cut, which are not anatomy."""

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.sampling import surface_samples
from shapestudio.geometry.topology import is_closed
from shapestudio.geometry.vectors import unit
from shapestudio.models.localised_covariance import radius_of

_SAMPLES, _DIRECTIONS = 3000, 500
# Depths below a plane, in radii: of a cap that was cut exactly, and of one that was smoothed or stitched to a rim.
_FLAT_DEPTH, _ROUGH_DEPTH = 2e-3, 0.1
_FLAT_COSINE, _ROUGH_COSINE, _SHOULDER_COSINE = np.cos(np.radians([1, 12, 60]))
_LEAST_FLAT_SHARE = 0.015
_LEAST_FLAT_FACES = 4


def cap_faces(surface: Surface) -> Array:
    """(F,) true on every flat side of the surface. A closed fragment must have a cap, so its flattest side counts."""
    points, normals = surface_samples(surface, _SAMPLES)
    radius = radius_of(points)
    # A stitched cap is often wound the wrong way round, so a normal's sign is not trusted.
    directions = np.concatenate([normals[:_DIRECTIONS], -normals[:_DIRECTIONS]])
    heights = directions @ points.T
    depths = (heights.max(axis=1, keepdims=True) - heights) / radius
    cosines = np.abs(directions @ normals.T)
    rough = (depths < _ROUGH_DEPTH) & (cosines > _ROUGH_COSINE)
    flat = rough & (cosines > _FLAT_COSINE)

    def side(direction: Array, members: Array) -> Array:
        normal = unit(np.sign(normals[members] @ direction) @ normals[members])
        return _side_faces(surface, normal, float(np.median(points[members] @ normal)), radius)

    caps = np.zeros(len(surface.faces), bool)
    if is_closed(surface.faces):
        best = (rough.sum(axis=1) + flat.sum(axis=1)).argmax()
        caps |= side(directions[best], flat[best] if 2 * flat[best].sum() > rough[best].sum() else rough[best])
    least = _SAMPLES * max(_LEAST_FLAT_SHARE, _LEAST_FLAT_FACES / len(surface.faces))
    while (sizes := flat.sum(axis=1)).max() > least:
        best = sizes.argmax()
        caps |= side(directions[best], flat[best])
        flat[:, rough[best]] = False
    return caps


def _side_faces(surface: Surface, normal: Array, height: float, radius: float) -> Array:
    """The faces in a plane, and with them its shoulder if the edge is rounded or ragged rather than sharp."""
    depths = np.abs(surface.points @ normal - height)[surface.faces].max(axis=1) / radius
    normals = face_normals(surface.points, surface.faces)
    areas, cosines = lengths(normals), np.abs(unit(normals) @ normal)
    level = depths < _FLAT_DEPTH
    near = depths < _ROUGH_DEPTH
    sharp = areas[near & ~level & (cosines > _ROUGH_COSINE)].sum() < 0.03 * areas[level].sum()
    return level if sharp else near & (cosines > _SHOULDER_COSINE) | (depths < _ROUGH_DEPTH / 2)
