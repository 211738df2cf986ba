"""The shape of a mesh's triangles, and the creases between them."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.topology import edge_keys, half_edges
from shapestudio.geometry.vectors import dots, unit


def interior_edges(faces: Array) -> Array:
    """(H, 2) the two half edges of each edge that exactly two faces share. A half edge's face is its index // 3."""
    keys = edge_keys(half_edges(faces))
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
    paired = starts[:-1][np.diff(starts) == 2]
    return np.stack([order[paired], order[paired + 1]], axis=1)


def crease_cosines(points: Array, faces: Array, hinged: Array) -> Array:
    """(H,) the cosine between the normals at each hinge: 1 where flat, -1 where doubled back or without area."""
    normals = unit(face_normals(points, faces))
    left, right = normals[hinged[:, 0] // 3], normals[hinged[:, 1] // 3]
    return np.where(dots(left, left) * dots(right, right) > 0, dots(left, right), -1.0)


def corner_cosines(points: Array, faces: Array) -> Array:
    """(F, 3) the cosine of the angle at each corner."""
    corners = points.take(faces, axis=0)
    sides = unit(corners.take([1, 2, 0], axis=1) - corners)
    return -dots(sides, sides.take([2, 0, 1], axis=1))
