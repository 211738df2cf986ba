"""A surface cut by a plane."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.geometry.mesh import face_normals, without_unused_points
from shapestudio.geometry.topology import boundary_edges, face_areas, piece_labels
from shapestudio.geometry.vectors import unit

_CLEARANCE = 1e-4  # of the surface's height; vertices are kept this far from the plane, so that no new face is flat


def clipped(surface: Surface, origin: Array, normal: Array, capped: bool = True) -> Surface:
    """Cut off all that lies beyond a plane.

    Parameters
    ----------
    surface : Surface
        Wound outwards.
    origin, normal : ndarray of shape (3,)
        A point of the plane, and a vector that points to the side that is removed.
    capped : bool
        Whether the new opening is closed by a flat cap.

    Returns
    -------
    Surface
        The largest piece that remains: an arch that returns through the plane loses its far end too.

    Raises
    ------
    ShapeStudioError
        If nothing remains.
    """
    normal = unit(normal)
    heights = (surface.points - origin) @ normal
    beyond = heights > 0
    if not beyond.any():
        return surface
    if beyond[surface.faces].all():
        raise ShapeStudioError("the cutting plane leaves nothing of it")
    heights = np.where(beyond, 1, -1) * np.maximum(np.abs(heights), _CLEARANCE * np.ptp(heights))
    counts = beyond[surface.faces].sum(axis=1)
    crossing = (counts == 1) | (counts == 2)
    faces, tip_is_beyond = surface.faces[crossing], counts[crossing] == 1
    # Each crossing face starts at its tip, the corner that is alone on its side.
    first = (beyond[faces] == tip_is_beyond[:, None]).argmax(axis=1)
    tip, left, right = np.take_along_axis(faces, (first[:, None] + np.arange(3)) % 3, axis=1).T
    sides, index = np.unique(np.sort(np.c_[np.r_[tip, tip], np.r_[left, right]]), axis=0, return_inverse=True)
    on_left, on_right = len(heights) + index.reshape(2, -1)
    shares = (heights[sides[:, 0]] / (heights[sides[:, 0]] - heights[sides[:, 1]]))[:, None]
    points = np.vstack(
        [surface.points, (1 - shares) * surface.points[sides[:, 0]] + shares * surface.points[sides[:, 1]]]
    )
    kept = [
        surface.faces[counts == 0],
        np.c_[tip, on_left, on_right][~tip_is_beyond],
        np.c_[on_left, left, right][tip_is_beyond],
        np.c_[on_left, right, on_right][tip_is_beyond],
    ]
    faces = np.vstack(kept)
    labels = piece_labels(faces)
    faces = faces[labels == np.bincount(labels, face_areas(Surface(points, faces))).argmax()]
    if capped:
        outline = boundary_edges(faces)
        faces = np.vstack([faces, _cap(points, outline[(outline >= len(heights)).all(axis=1)], origin, normal)])
    return without_unused_points(Surface(points, faces))


def _cap(points: Array, outline: Array, origin: Array, normal: Array) -> Array:
    """(F, 3) triangles that fill a flat, closed ``outline`` (E, 2), around any holes, and face along ``normal``."""
    import pyvista as pv

    if not len(outline):
        return np.empty((0, 3), int)
    used, lines = np.unique(outline[:, ::-1], return_inverse=True)
    flat = points[used] - origin
    flat -= np.outer(flat @ normal, normal)
    contours = pv.PolyData(flat, lines=pv.CellArray.from_regular_cells(lines.reshape(-1, 2)))
    filled = contours.triangulate_contours()
    faces = used[filled.regular_faces] if filled.n_cells else np.empty((0, 3), int)
    return faces if face_normals(points, faces).sum(axis=0) @ normal > 0 else faces[:, ::-1]
