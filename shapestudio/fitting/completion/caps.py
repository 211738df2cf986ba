"""The flat caps that close a cut, which are not anatomy."""

import numpy as np
from numpy.typing import ArrayLike

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.sampling import surface_samples
from shapestudio.geometry.topology import face_areas, is_closed
from shapestudio.geometry.vectors import radius_of, unit

# Points on the surface, and how many of their normals are tried as a cap's. The smallest cap holds 45 of the points.
_SAMPLES, _DIRECTIONS = 3000, 500
# Depths below a plane, in radii: of a cap that was cut exactly, and of one that was smoothed or stitched to a rim.
_FLAT_DEPTH, _ROUGH_DEPTH = 2e-3, 0.1
# A rounded edge curves inwards too early, and would make the missing part come out short.
_SHOULDER_DEPTH = 0.14
# How far the normals of those two kinds of cap may tilt.
_FLAT_COSINE, _ROUGH_COSINE = np.cos(np.radians([1, 12]))
# A flat side must have this share of the area, and so many faces, or any large triangle would be one.
_MIN_FLAT_SHARE = 0.015
_MIN_FLAT_FACES = 4
_LONG_SIDE = 2.5  # median sides; a longer one is a stitch
_MAX_SHARP_SHOULDER = 0.03  # of a cap's area; with more nearly level faces around it, its edge is rounded


def cap_faces(surface: Surface, cuts: ArrayLike = ()) -> Array:
    """(F,) true on every flat side, and at the ends that ``cuts`` (C, 3) point to, as deep as they are long.

    A closed fragment must have a cap, so if no cut is known, its flattest side counts however rough it is.
    """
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
    for cut in np.reshape(np.asarray(cuts, float), (-1, 3)):
        levels = surface.points @ unit(cut)
        caps |= levels[surface.faces].mean(axis=1) > levels.max() - max(lengths(cut), _SHOULDER_DEPTH * radius)
    if not np.size(cuts) and is_closed(surface.faces):
        best = (rough.sum(axis=1) + flat.sum(axis=1)).argmax()
        members = flat[best] if 2 * flat[best].sum() > rough[best].sum() else rough[best]
        caps = _stitched_faces(surface, radius)
        if not caps.any():
            caps = side(directions[best], members)
    least = _SAMPLES * max(_MIN_FLAT_SHARE, _MIN_FLAT_FACES / len(surface.faces))
    while (sizes := flat.sum(axis=1)).max() > least:
        best = sizes.argmax()
        caps |= side(directions[best], flat[best])
        flat[:, rough[best]] = False
    return caps


def _stitched_faces(surface: Surface, radius: float) -> Array:
    """A ragged rim is closed by triangles that are far longer than the others and lie about one plane."""
    corners = surface.points[surface.faces]
    spans, areas = lengths(corners - np.roll(corners, 1, axis=1)).max(axis=1), face_areas(surface)
    long = spans > _LONG_SIDE * np.median(spans)
    if areas[long].sum() > _MIN_FLAT_SHARE * areas.sum():
        thickness = np.sqrt(abs(np.linalg.eigvalsh(np.cov(corners[long].reshape(-1, 3).T))[0]))
        if thickness < _ROUGH_DEPTH * radius:
            # Short triangles between the same points belong to the cap too.
            return np.asarray(np.isin(surface.faces, surface.faces[long]).all(axis=1))
    return np.zeros_like(long)


def _side_faces(surface: Surface, normal: Array, height: float, radius: float) -> Array:
    """The faces in a plane, and with them its shoulder if the edge is rounded or ragged rather than sharp."""
    depths = np.abs(surface.points @ normal - height)[surface.faces].max(axis=1) / radius
    normals = face_normals(surface.points, surface.faces)
    areas, cosines = lengths(normals), np.abs(unit(normals) @ normal)
    level = depths < _FLAT_DEPTH
    near = depths < _ROUGH_DEPTH
    sharp = areas[near & ~level & (cosines > _ROUGH_COSINE)].sum() < _MAX_SHARP_SHOULDER * areas[level].sum()
    return level if sharp else depths < _SHOULDER_DEPTH
