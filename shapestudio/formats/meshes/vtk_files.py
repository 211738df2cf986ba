"""VTK's legacy and XML meshes, through VTK. The readers' signature is that of ``meshes.readers``."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface, no_faces
from shapestudio.formats.frames import as_declared
from shapestudio.formats.isolation import ascii_name
from shapestudio.formats.meshes.polygons import check_last_index, triangulated
from shapestudio.formats.readable import CUT_SHORT
from shapestudio.geometry.mesh import without_unused_points

# The header of a legacy file, and the closing tag of an XML one, lie within this many bytes of an end.
_END_BYTES = 4096
# As a share of the mesh's size.
_SAME_POINT = 1e-6
_POINT_NUMBERS = "point numbers"


def read_vtk(path: Path, _: ReadOptions) -> Surface:
    """A legacy VTK mesh or point cloud."""
    from vtkmodules.vtkIOLegacy import vtkPolyDataReader, vtkUnstructuredGridReader

    content = path.read_bytes()
    kind = re.search(rb"(?im)^\s*DATASET\s+(\w+)\s*$", content[:_END_BYTES])
    if not content.lstrip().startswith(b"# vtk") or not kind:
        raise ShapeStudioError("is cut short, or is not a legacy VTK file")
    readers = {b"POLYDATA": vtkPolyDataReader, b"UNSTRUCTURED_GRID": vtkUnstructuredGridReader}
    if kind[1].upper() not in readers:
        raise ShapeStudioError(f"holds {kind[1].decode()}, not a mesh")
    dataset = _run(readers[kind[1].upper()](), path)
    # A point cloud is valid. A file that was cut in its points, or in the heading of its cells, is not.
    if not dataset.GetNumberOfCells() and not _is_whole_point_cloud(content[kind.end() :]):
        raise ShapeStudioError("has no cells: it is cut short, or is not a mesh")
    header = content[: kind.start()]
    surface = _declared(dataset, header.decode(errors="replace"))
    if re.search(rb"(?im)^\s*ASCII", header):
        check_last_index(content, surface.faces)
    return surface


def read_vtp(path: Path, _: ReadOptions) -> Surface:
    """VTK XML polydata."""
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

    return _read_xml(vtkXMLPolyDataReader(), path)


def read_vtu(path: Path, _: ReadOptions) -> Surface:
    """A VTK XML unstructured grid. Solid cells give their outer surface."""
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

    return _read_xml(vtkXMLUnstructuredGridReader(), path)


def vtk_point_arrays(path: Path) -> dict[str, Array]:
    """The numeric point data of a legacy or XML file, at the points that its reader above gives."""
    from scipy.spatial import KDTree
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkIOLegacy import vtkDataSetReader
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLUnstructuredGridReader

    xml_readers = {".vtp": vtkXMLPolyDataReader, ".vtu": vtkXMLUnstructuredGridReader}
    reader: Any = xml_readers.get(path.suffix.lower(), vtkDataSetReader)()
    if path.suffix.lower() not in xml_readers:  # or only the first of each kind is read
        reader.ReadAllScalarsOn()
        reader.ReadAllVectorsOn()
    dataset = _run(reader, path)
    fields = dataset.GetPointData()
    found = filter(None, map(fields.GetArray, range(fields.GetNumberOfArrays())))
    arrays = {each.GetName(): np.array(vtk_to_numpy(each)) for each in found if each.GetName()}
    in_file, outside = vtk_to_numpy(dataset.GetPoints().GetData()), _surface_of(dataset).points
    if np.array_equal(in_file, outside, equal_nan=True):
        return arrays
    rows = KDTree(in_file).query(outside)[1]
    return {name: values[rows] for name, values in arrays.items()}


def _is_whole_point_cloud(body: bytes) -> bool:
    announces_cells = re.search(rb"(?im)^(POLYGONS|TRIANGLE_STRIPS|CELLS)\s+(?!0\s|1 0\s)", body)
    return not announces_cells and (body[-1:].isspace() or b"POINT_DATA" in body)


def _read_xml(reader: Any, path: Path) -> Surface:
    if b"</VTKFile>" not in path.read_bytes()[-_END_BYTES:]:
        raise ShapeStudioError(f"is cut short, or is not a {path.suffix[1:].upper()} file")
    return _declared(_run(reader, path), "")


def _run(reader: Any, path: Path) -> Any:
    """VTK reports a bad file only in its log, and returns whatever it had read by then."""
    from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow

    log = vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(log)
    with ascii_name(path) as name:
        reader.SetFileName(name)
        reader.Update()
    complaints = str(log.GetOutput()).replace(name, "")
    if reader.GetErrorCode() or re.search(r"(?i)error|premature|mismatch|unexpected", complaints):
        raise ShapeStudioError(CUT_SHORT)
    return reader.GetOutput()


def _declared(dataset: Any, header: str) -> Surface:
    """The surface in LPS millimetres, by the header and by text fields such as ``SPACE``."""
    fields = dataset.GetFieldData()
    arrays = (fields.GetAbstractArray(n) for n in range(fields.GetNumberOfArrays()))
    texts = [f"{a.GetName()}={a.GetValue(0)}" for a in arrays if a.IsA("vtkStringArray") and a.GetNumberOfValues()]
    surface = _surface_of(dataset)
    return surface.with_points(as_declared(surface.points, "\n".join([header, *texts])))


def _surface_of(dataset: Any) -> Surface:
    from vtkmodules.util.numpy_support import vtk_to_numpy

    if not dataset.GetNumberOfPoints():
        return Surface(np.empty((0, 3)))
    points = np.array(vtk_to_numpy(dataset.GetPoints().GetData()), np.float64)
    if not dataset.IsA("vtkPolyData"):
        return _grid_surface(dataset, points) if dataset.GetNumberOfCells() else Surface(points)
    polygons = triangulated(points, *_corners_and_starts(dataset.GetPolys())).faces
    return Surface(points, np.concatenate([polygons, _strip_triangles(*_corners_and_starts(dataset.GetStrips()))]))


def _grid_surface(grid: Any, points: Array) -> Surface:
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkCellTypeUtilities
    from vtkmodules.vtkFiltersCore import vtkCleanPolyData, vtkExtractCells
    from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter

    corners, starts = _corners_and_starts(grid.GetCells())
    if corners.size and not 0 <= corners.min() <= corners.max() < len(points):
        raise ShapeStudioError("a cell refers to a point that does not exist")
    types, type_of_cell = np.unique(vtk_to_numpy(grid.GetCellTypes()), return_inverse=True)
    solid = np.array([vtkCellTypeUtilities.GetDimension(each) == 3 for each in types.tolist()])[type_of_cell]
    numbers = numpy_to_vtk(np.arange(len(points), dtype=float), deep=True)
    numbers.SetName(_POINT_NUMBERS)
    grid.GetPointData().AddArray(numbers)
    # Mesh generators list a solid's boundary as cells of its own, which would give the surface twice.
    owners = np.repeat(np.arange(len(solid)), np.diff(starts))
    leaves_the_solid = np.bincount(owners, ~np.isin(corners, corners[solid[owners]]), len(solid)) > 0
    wanted = np.flatnonzero(solid | leaves_the_solid)
    cells = vtkExtractCells()
    cells.SetInputData(grid)
    cells.SetCellIds(wanted.tolist(), len(wanted))
    boundary = vtkDataSetSurfaceFilter()
    boundary.SetInputConnection(cells.GetOutputPort())
    boundary.Update()
    outside = _surface_of(boundary.GetOutput())
    if not len(outside.faces):
        return Surface(points)
    if not all(map(vtkCellTypeUtilities.IsLinear, types.tolist())):
        # Curved cells are subdivided at points that the file need not hold, and each cell computes its own.
        merged = vtkCleanPolyData()
        merged.SetInputConnection(boundary.GetOutputPort())
        merged.SetTolerance(_SAME_POINT)
        merged.Update()
        return _surface_of(merged.GetOutput())
    in_file = vtk_to_numpy(boundary.GetOutput().GetPointData().GetArray(_POINT_NUMBERS)).astype(int)
    surface = Surface(points, in_file[outside.faces])
    return without_unused_points(surface) if solid.any() else surface


def _corners_and_starts(cells: Any) -> tuple[Array, Array]:
    from vtkmodules.util.numpy_support import vtk_to_numpy

    cells.ConvertToDefaultStorage()
    return vtk_to_numpy(cells.GetConnectivityArray()), vtk_to_numpy(cells.GetOffsetsArray())


def _strip_triangles(corners: Array, starts: Array) -> Array:
    triangles = [no_faces()]
    for strip in np.split(corners, starts[1:-1]):
        faces = np.stack([strip[:-2], strip[1:-1], strip[2:]], axis=1)
        faces[1::2] = faces[1::2, ::-1]
        triangles.append(faces)
    return np.concatenate(triangles)
