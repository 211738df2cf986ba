"""Surfaces as pyvista meshes."""

import numpy as np
import pyvista as pv

from shapestudio.core.shapes import Surface


def to_polydata(surface: Surface) -> pv.PolyData:
    """A copy that VTK may change."""
    points = np.array(surface.points, order="C")
    if not len(surface.faces):
        return pv.PolyData(points)
    return pv.PolyData.from_regular_faces(points, surface.faces.astype(np.int64), deep=True)
