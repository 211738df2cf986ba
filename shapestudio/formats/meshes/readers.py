"""One reader for each mesh format: a library, plus the checks that it leaves out.

Each returns the surface in LPS or raises ``ShapeStudioError``. Call them through ``meshes.read_mesh``.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface, no_faces
from shapestudio.formats.frames import marked_ras, ras_to_lps
from shapestudio.geometry.mesh import fan_triangles, welded, without_unused_points

_CUT_SHORT = "is cut short or damaged"
_STL_HEADER_BYTES, _STL_TRIANGLE_BYTES = 84, 50


def read_ply(path: Path) -> Surface:
    import pyvista_miniply

    content = path.read_bytes()
    if content[:3] != b"ply":
        raise ShapeStudioError("is not a PLY file")
    end = content.find(b"end_header")
    header = content[:end]
    counts = {name: int(count) for name, count in re.findall(rb"(?m)^element\s+(\w+)\s+(\d+)", header)}
    if end < 0 or sum(counts.values()) > len(content):
        raise ShapeStudioError(_CUT_SHORT)
    if counts.get(b"tristrips"):
        raise ShapeStudioError("holds triangle strips; save it with plain faces")
    points, faces, *_ = pyvista_miniply.read(path, read_normals=False, read_uv=False, read_color=False)
    if len(points) != counts.get(b"vertex", 0) or len(faces) < counts.get(b"face", 0):
        raise ShapeStudioError(f"{_CUT_SHORT}: it has fewer points or faces than its header says")
    if re.search(rb"format\s+ascii", header):
        _check_last_number(content, faces)
    return _in_lps(Surface(points, faces), marked_ras(header))


def read_stl(path: Path) -> Surface:
    from vtkmodules.vtkIOGeometry import vtkSTLReader

    content = path.read_bytes()
    promised = int.from_bytes(content[80:_STL_HEADER_BYTES], "little")
    if len(content) >= _STL_HEADER_BYTES + _STL_TRIANGLE_BYTES * promised:
        header = content[:80]
    elif content.lstrip()[:5].lower() == b"solid" and b"endsolid" in content.rstrip().rsplit(b"\n", 1)[-1].lower():
        header, promised = content.lstrip().split(b"\n", 1)[0], content.lower().count(b"endfacet")
    else:
        raise ShapeStudioError("is cut short, or is not an STL file")
    reader = vtkSTLReader()
    reader.MergingOff()  # its merging drops collapsed triangles, which would break the order
    loose = _surface_of(_run(reader, path))
    if len(loose.faces) != promised:
        raise ShapeStudioError(f"{_CUT_SHORT}: it has {len(loose.faces)} triangles where {promised} are announced")
    return _in_lps(welded(loose), marked_ras(header))


def read_obj(path: Path) -> Surface:
    """Read here because VTK renumbers the points of a file with normals or texture, which ends the correspondence."""
    content = path.read_bytes()
    points: list[tuple[float, float, float]] = []
    corners: list[int] = []
    starts = [0]
    ras = False
    for number, line in enumerate(re.sub(r"\\\r?\n", " ", content.decode("utf-8-sig", "replace")).splitlines(), 1):
        statement, _, comment = line.partition("#")
        ras = ras or (bool(comment) and marked_ras(comment.encode()))
        keyword, *fields = statement.split() or [""]
        try:
            if keyword == "v":
                x, y, z = map(float, fields[:3])
                points.append((x, y, z))
            elif keyword == "f":
                first, second, third, *others = (int(field.partition("/")[0]) for field in fields)
                corners += [n - 1 if n >= 0 else len(points) + n for n in (first, second, third, *others)]
                starts.append(len(corners))
        except ValueError:
            raise ShapeStudioError(f"{_CUT_SHORT} at line {number}") from None
    if not corners:
        raise ShapeStudioError("has no faces: it is cut short, or is not an OBJ mesh")
    faces = fan_triangles(np.array(corners), np.array(starts))
    _check_last_number(content, faces)
    return _in_lps(Surface(np.reshape(points, (-1, 3)), faces), ras)


def read_vtk(path: Path) -> Surface:
    from vtkmodules.vtkIOLegacy import vtkPolyDataReader, vtkUnstructuredGridReader

    content = path.read_bytes()
    kind = re.search(rb"(?im)^\s*DATASET\s+(\w+)", content[:2048])
    if not content.lstrip().startswith(b"# vtk") or not kind:
        raise ShapeStudioError("is cut short, or is not a legacy VTK file")
    readers = {b"POLYDATA": vtkPolyDataReader, b"UNSTRUCTURED_GRID": vtkUnstructuredGridReader}
    if kind[1].upper() not in readers:
        raise ShapeStudioError(f"holds {kind[1].decode()}, not a mesh")
    dataset = _run(readers[kind[1].upper()](), path)
    if not dataset.GetNumberOfCells():
        raise ShapeStudioError("has no cells: it is cut short, or is not a mesh")
    surface = _surface_of(dataset)
    header = content[: kind.start()]
    if re.search(rb"(?im)^\s*ASCII", header):
        _check_last_number(content, surface.faces)
    return _in_lps(surface, marked_ras(header) or _field_says_ras(dataset))


def read_vtp(path: Path) -> Surface:
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

    return _read_xml(vtkXMLPolyDataReader(), path)


def read_vtu(path: Path) -> Surface:
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

    return _read_xml(vtkXMLUnstructuredGridReader(), path)


def _read_xml(reader: Any, path: Path) -> Surface:
    if b"</VTKFile>" not in path.read_bytes()[-4096:]:
        raise ShapeStudioError(f"is cut short, or is not a {path.suffix[1:].upper()} file")
    dataset = _run(reader, path)
    return _in_lps(_surface_of(dataset), _field_says_ras(dataset))


def _run(reader: Any, path: Path) -> Any:
    """VTK reports a bad file only in its log, and returns whatever it had read by then."""
    from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow

    log = vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(log)
    reader.SetFileName(str(path))
    reader.Update()
    if reader.GetErrorCode() or re.search(r"(?i)error|premature|mismatch|unexpected", _without(path, log.GetOutput())):
        raise ShapeStudioError(_CUT_SHORT)
    return reader.GetOutput()


def _without(path: Path, log: str | bytes) -> str:
    return str(log).replace(str(path), "")


def _surface_of(dataset: Any) -> Surface:
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter

    def cells(array: Any) -> tuple[Array, Array]:
        array.ConvertToDefaultStorage()
        return vtk_to_numpy(array.GetConnectivityArray()), vtk_to_numpy(array.GetOffsetsArray())

    if not dataset.GetNumberOfPoints():
        return Surface(np.empty((0, 3)))
    points = np.array(vtk_to_numpy(dataset.GetPoints().GetData()), np.float64)
    if dataset.IsA("vtkPolyData"):
        polygons = fan_triangles(*cells(dataset.GetPolys()))
        return Surface(points, np.concatenate([polygons, _strip_triangles(*cells(dataset.GetStrips()))]))
    corners, _ = cells(dataset.GetCells())
    if corners.size and not 0 <= corners.min() <= corners.max() < len(points):
        raise ShapeStudioError("a cell refers to a point that does not exist")
    outside = vtkDataSetSurfaceFilter()
    outside.SetInputData(dataset)
    outside.PassThroughPointIdsOn()
    outside.Update()
    faces = _surface_of(outside.GetOutput()).faces
    if not len(faces):
        return Surface(points)
    numbers = vtk_to_numpy(outside.GetOutput().GetPointData().GetArray("vtkOriginalPointIds"))
    surface = Surface(points, numbers[faces])
    return without_unused_points(surface) if dataset.GetMaxSpatialDimension() == 3 else surface


def _strip_triangles(corners: Array, starts: Array) -> Array:
    triangles = [no_faces()]
    for strip in np.split(corners, starts[1:-1]):
        faces = np.stack([strip[:-2], strip[1:-1], strip[2:]], axis=1)
        faces[1::2] = faces[1::2, ::-1]
        triangles.append(faces)
    return np.concatenate(triangles)


def _field_says_ras(dataset: Any) -> bool:
    space = dataset.GetFieldData().GetAbstractArray("SPACE")
    return bool(space and space.GetNumberOfValues() and str(space.GetValue(0)).upper() == "RAS")


def _check_last_number(content: bytes, faces: Array) -> None:
    """A text file cut inside its last index still parses, and joins the last triangle to a stranger."""
    if content[-1:].isspace() or not len(faces):
        return
    *others, last = faces[-1]
    around_last = faces[:-1][(faces[:-1] == last).any(axis=1)]
    if len(around_last) and not np.isin(others, around_last).any():
        raise ShapeStudioError("is cut short in its last line")


def _in_lps(surface: Surface, ras: bool) -> Surface:
    return surface.with_points(ras_to_lps(surface.points)) if ras else surface
