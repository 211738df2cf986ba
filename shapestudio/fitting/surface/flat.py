"""Flat shapes, such as cross-sections, and their outlines."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Surface
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.topology import boundary_edges

_FLATNESS = 1e-4  # thickness over width; it allows for 32-bit coordinates
_RIBBON_HEIGHT = 1e-3  # of the width; just enough to give the outline normals


def plane_normal(surface: Surface) -> Array | None:
    """The unit normal of a flat surface, on the side that its triangles face; None if it is not flat."""
    centred = surface.points - surface.points.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    if variances[0] > _FLATNESS**2 * variances[2]:
        return None
    return axes[:, 0] if face_normals(surface.points, surface.faces).sum(axis=0) @ axes[:, 0] >= 0 else -axes[:, 0]


def ribbon(surface: Surface, normal: Array) -> Surface:
    """A low wall along a flat surface's outline, facing outward, so that an outline can be fitted as a surface is.

    Its points are the surface's own, twice over.
    """
    starts, ends = boundary_edges(surface.faces).T
    lift, count = normal * _RIBBON_HEIGHT * np.ptp(surface.points, axis=0).max(), len(surface.points)
    faces = np.hstack([[starts, ends, ends + count], [starts, ends + count, starts + count]]).T
    return Surface(np.vstack([surface.points - lift, surface.points + lift]), faces)
