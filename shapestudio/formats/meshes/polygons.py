"""The polygons of a mesh file, as triangles."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.geometry.mesh import face_normals, fan_triangles
from shapestudio.geometry.vectors import dots

# Quadrilaterals are always split the same way, so that corresponded ones stay corresponded.
_MAX_CORNERS_ALWAYS_FANNED = 4


def triangulated(points: Array, corners: Array, starts: Array) -> Surface:
    """Split polygons into fans of triangles, or by ear cutting where a fan would fold over a concave polygon.

    Parameters
    ----------
    points : array (M, 3)
    corners, starts : array of int
        Polygon ``i`` has the points ``corners[starts[i]:starts[i + 1]]``.

    Returns
    -------
    Surface
    """
    surface = Surface(points, fan_triangles(corners, starts))
    sizes = np.diff(starts)
    if not (sizes > _MAX_CORNERS_ALWAYS_FANNED).any():
        return surface
    owners = np.repeat(np.arange(len(sizes)), np.maximum(sizes - 2, 0))
    normals = face_normals(surface.points, surface.faces)
    polygon_normals = np.zeros((len(sizes), 3))
    np.add.at(polygon_normals, owners, normals)
    folded = np.unique(owners[dots(normals, polygon_normals[owners]) < 0])
    faces = surface.faces.copy()
    for polygon in folded[sizes[folded] > _MAX_CORNERS_ALWAYS_FANNED]:
        ring = corners[starts[polygon] : starts[polygon + 1]]
        ears, first = _ears(points[ring]), np.searchsorted(owners, polygon)
        if len(ears) == len(ring) - 2:
            faces[first : first + len(ears)] = ring[ears]
    return Surface(points, faces)


def check_last_index(content: bytes, faces: Array) -> None:
    """Refuse a text file that is cut inside its last index: it parses, and joins a triangle to an unrelated point.

    Parameters
    ----------
    content : bytes
        The whole file.
    faces : array (F, 3)
        Its triangles, in the file's order.
    """
    if content[-1:].isspace() or not len(faces):
        return
    *others, last = faces[-1]
    around_last = faces[:-1][(faces[:-1] == last).any(axis=1)]
    if len(around_last) and not np.isin(others, around_last).any():
        raise ShapeStudioError("is cut short in its last line")


def _ears(ring: Array) -> Array:
    """Triangles (n - 2, 3) over a polygon's points (n, 3); fewer if the polygon crosses itself."""
    from vtkmodules.vtkCommonCore import vtkIdList
    from vtkmodules.vtkCommonDataModel import vtkPolygon

    polygon, found = vtkPolygon(), vtkIdList()
    for number, point in enumerate(ring):
        polygon.GetPointIds().InsertNextId(number)
        polygon.GetPoints().InsertNextPoint(point)
    polygon.TriangulateLocalIds(0, found)
    return np.array([found.GetId(n) for n in range(found.GetNumberOfIds())], int).reshape(-1, 3)
