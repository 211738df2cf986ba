"""Read and write meshes in any supported format."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.formats.atomic import write_bytes
from shapestudio.formats.isolation import read_isolated
from shapestudio.formats.meshes import readers, writers
from shapestudio.formats.readable import check_readable

MAX_MESH_BYTES = 2**30


class MeshFormat(NamedTuple):
    read: Callable[[Path], Surface]
    encode: Callable[[Surface], bytes]


MESH_FORMATS = {
    "ply": MeshFormat(readers.read_ply, writers.ply_bytes),
    "stl": MeshFormat(readers.read_stl, writers.stl_bytes),
    "obj": MeshFormat(readers.read_obj, writers.obj_bytes),
    "vtk": MeshFormat(readers.read_vtk, writers.vtk_bytes),
    "vtp": MeshFormat(readers.read_vtp, writers.vtp_bytes),
    "vtu": MeshFormat(readers.read_vtu, writers.vtu_bytes),
}
MESH_SUFFIXES = tuple(f".{name}" for name in MESH_FORMATS)


def read_mesh(path: str | Path) -> Surface:
    """The file's surface in LPS, with its points in the file's order. Raises ``FileError`` with the cause."""
    path = Path(path)
    check_readable(path, MAX_MESH_BYTES)
    _format_of(path)
    return read_isolated(_read_here, path)


def start_reader() -> None:
    """Start the helper process ahead of the first file, for which that is most of the time."""
    read_isolated(_load_libraries, Path())


def write_mesh(path: str | Path, surface: Surface) -> None:
    """Write atomically, in the format that the extension names, with Slicer's LPS marker."""
    write_bytes(path, _format_of(Path(path)).encode(surface))


def _format_of(path: Path) -> MeshFormat:
    name = path.suffix[1:].lower()
    if name not in MESH_FORMATS:
        raise FileError(path, f"is not a mesh format that ShapeStudio knows ({', '.join(MESH_SUFFIXES)})")
    return MESH_FORMATS[name]


def _load_libraries(_: Path) -> None:
    importlib.import_module("pyvista_miniply")


def _read_here(path: Path) -> Surface:
    try:
        surface = _format_of(path).read(path)
    except ShapeStudioError as error:
        raise FileError(path, str(error)) from None
    except Exception:  # the libraries raise anything on a damaged file
        raise FileError(path, "is cut short or damaged") from None
    if not len(surface.points):
        raise FileError(path, "holds no points")
    return surface
