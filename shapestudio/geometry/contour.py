"""The surface at a level of a field on a grid."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Surface
from shapestudio.geometry.topology import neighbour_mean

_TAUBIN_RATES = (0.6, -0.62) * 4  # each step inward is undone by a slightly larger one outward


def zero_level(field: Array) -> Surface:
    """The closed surface around the positive values of a 3D ``field``, in its index coordinates."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

    # The wall closes the surface whatever the field does at its border.
    walled = np.pad(field, 1, constant_values=-np.abs(field).max())
    grid = vtkImageData()
    grid.SetDimensions(*walled.shape)
    grid.SetOrigin(-1, -1, -1)
    grid.GetPointData().SetScalars(numpy_to_vtk(walled.ravel("F"), deep=True))
    contour = vtkFlyingEdges3D()
    contour.SetInputData(grid)
    contour.SetValue(0, 0.0)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    contour.Update()
    mesh = contour.GetOutput()
    if not mesh.GetNumberOfCells():
        return Surface(np.empty((0, 3)))
    faces = np.array(vtk_to_numpy(mesh.GetPolys().GetConnectivityArray())).reshape(-1, 3)
    return Surface(np.array(vtk_to_numpy(mesh.GetPoints().GetData())), faces)


def taubin_smoothed(surface: Surface) -> Surface:
    """A closed contour rid of its slivers, without shrinking (Taubin, 1995)."""
    neighbours = neighbour_mean(surface.faces, len(surface.points))
    points = surface.points
    for rate in _TAUBIN_RATES:
        points = points + rate * (neighbours @ points - points)
    return surface.with_points(points)
