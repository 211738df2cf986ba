"""Meshes as bytes, marked as LPS.

Nothing here touches the disk: VTK's own file writers truncate silently, or crash, when it is full.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.formats.frames import LPS_MARKER
from shapestudio.formats.meshes.readers import STL_TITLE_BYTES, STL_TRIANGLE
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.vectors import unit

_TITLE = f"ShapeStudio output. {LPS_MARKER}"


def ply_bytes(surface: Surface, point_arrays: Mapping[str, Array] = {}, numbers: Mapping[str, float] = {}) -> bytes:
    """Binary PLY, with 32-bit coordinates and values."""
    comments = "".join(f"comment {name} {value:.9g}\n" for name, value in numbers.items())
    properties = "".join(f"property float {name}\n" for name in ("x", "y", "z", *point_arrays))
    header = (
        f"ply\nformat binary_little_endian 1.0\ncomment {LPS_MARKER}\n{comments}"
        f"element vertex {len(surface.points)}\n{properties}"
        f"element face {len(surface.faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    vertices = np.column_stack([surface.points, *point_arrays.values()])
    faces = np.empty(len(surface.faces), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, surface.faces
    return header.encode() + vertices.astype("<f4").tobytes() + faces.tobytes()


def stl_bytes(surface: Surface, *_: object) -> bytes:
    """Binary STL. The surface must have faces."""
    _need_faces(surface, "STL")
    normals = face_normals(surface.points, surface.faces)
    triangles = np.zeros(len(normals), STL_TRIANGLE)
    triangles["normal"] = unit(normals)
    triangles["corners"] = surface.points[surface.faces]
    return _TITLE.encode().ljust(STL_TITLE_BYTES) + len(triangles).to_bytes(4, "little") + triangles.tobytes()


def obj_bytes(surface: Surface, *_: object) -> bytes:
    """Wavefront OBJ. The surface must have faces."""
    _need_faces(surface, "OBJ")
    points = "".join(f"v {x:.9g} {y:.9g} {z:.9g}\n" for x, y, z in surface.points.tolist())
    faces = "".join(f"f {a} {b} {c}\n" for a, b, c in (surface.faces + 1).tolist())
    return f"# {_TITLE}\n{points}{faces}".encode()


def vtk_bytes(surface: Surface, point_arrays: Mapping[str, Array] = {}, numbers: Mapping[str, float] = {}) -> bytes:
    """Binary legacy VTK polydata."""
    from vtkmodules.vtkIOLegacy import vtkPolyDataWriter

    writer = vtkPolyDataWriter()
    writer.SetHeader(_TITLE)
    writer.SetFileVersion(42)  # ITK and older tools cannot read 5.1
    writer.SetFileTypeToBinary()
    _write_to_string(writer, _polydata(surface, point_arrays, numbers))
    return _as_bytes(writer.GetOutputStdString())


def vtp_bytes(surface: Surface, point_arrays: Mapping[str, Array] = {}, numbers: Mapping[str, float] = {}) -> bytes:
    """VTK XML polydata, with ``point_arrays`` of shape (M,) or (M, 3) under their names."""
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    return _xml_bytes(vtkXMLPolyDataWriter(), _polydata(surface, point_arrays, numbers))


def vtu_bytes(surface: Surface, point_arrays: Mapping[str, Array] = {}, numbers: Mapping[str, float] = {}) -> bytes:
    """A VTK XML unstructured grid."""
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

    grid = _polydata(surface, point_arrays, numbers).cast_to_unstructured_grid()
    return _xml_bytes(vtkXMLUnstructuredGridWriter(), grid)


def tetrahedra_bytes(points: Array, tetrahedra: Array) -> bytes:
    """A VTK XML unstructured grid of ``points`` (P, 3) and ``tetrahedra`` (T, 4)."""
    import pyvista as pv
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

    grid = pv.UnstructuredGrid({pv.CellType.TETRA: np.array(tetrahedra, np.int64)}, np.array(points))
    return _xml_bytes(vtkXMLUnstructuredGridWriter(), grid)


def _xml_bytes(writer: Any, dataset: Any) -> bytes:
    dataset.field_data["SPACE"] = ["LPS"]
    writer.SetDataModeToBinary()
    _write_to_string(writer, dataset)
    return _as_bytes(writer.GetOutputString())


def _write_to_string(writer: Any, dataset: Any) -> None:
    writer.SetInputData(dataset)
    writer.WriteToOutputStringOn()
    writer.Write()


def _as_bytes(output: str | bytes) -> bytes:
    """VTK hands back text whenever the bytes happen to be valid UTF-8."""
    return output.encode() if isinstance(output, str) else output


def _polydata(surface: Surface, point_arrays: Mapping[str, Array], numbers: Mapping[str, float]) -> Any:
    from shapestudio.geometry.polydata import to_polydata

    mesh = to_polydata(surface)
    for name, values in point_arrays.items():
        mesh.point_data[name] = values.copy()
    for name, value in numbers.items():
        mesh.field_data[name] = [value]
    return mesh


def _need_faces(surface: Surface, name: str) -> None:
    if not len(surface.faces):
        raise ShapeStudioError(f"{name} cannot hold points without faces; choose PLY or VTK")
