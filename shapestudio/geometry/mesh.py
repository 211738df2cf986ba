"""Elementary quantities of a triangle mesh."""

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface


def face_normals(points: Array, faces: Array) -> Array:
    """(F, 3) normals whose length is twice the triangle's area."""
    first, second, third = points.take(faces.T, axis=0)
    # By hand, because np.cross takes several times as long.
    (ax, ay, az), (bx, by, bz) = (second - first).T, (third - first).T
    return np.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], axis=1)


def vertex_normals(points: Array, faces: Array) -> Array:
    """(M, 3) area-weighted unit normals; zero at a point that no triangle uses."""
    corners = faces.ravel()
    sums = [np.bincount(corners, axis.repeat(3), len(points)) for axis in face_normals(points, faces).T]
    normals = np.stack(sums, axis=1)
    return normals / np.maximum(lengths(normals), 1e-300)[:, None]


def welded(surface: Surface) -> Surface:
    """Coincident points merged, and numbered in the order in which they first appear."""
    _, first, merged = np.unique(surface.points + 0.0, axis=0, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return Surface(surface.points[first[order]], np.argsort(order)[merged.ravel()][surface.faces])


def without_unused_points(surface: Surface) -> Surface:
    used, faces = np.unique(surface.faces, return_inverse=True)
    return Surface(surface.points[used], faces.reshape(-1, 3))


def finite_part(surface: Surface) -> Surface:
    """The surface less its non-finite points and their triangles."""
    finite: Array = np.asarray(np.isfinite(surface.points).all(axis=1))
    if finite.all():
        return surface
    kept = surface.faces[finite[surface.faces].all(axis=1)]
    return Surface(surface.points[finite], (np.cumsum(finite) - 1)[kept])


def fan_triangles(corners: Array, starts: Array) -> Array:
    """Split the polygons ``corners[starts[i]:starts[i + 1]]``.

    The split ignores the coordinates, so corresponded quads stay corresponded.
    """
    counts = np.maximum(np.diff(starts) - 2, 0)
    hubs = np.repeat(starts[:-1], counts)
    steps = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return corners[np.stack([hubs, hubs + steps + 1, hubs + steps + 2], axis=1)]
