"""Read and write meshes in any supported format."""

import importlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError
from shapestudio.core.file_formats import FileFormat, format_of, formats_of, suffixes_of
from shapestudio.core.shapes import Surface
from shapestudio.formats.atomic import write_bytes
from shapestudio.formats.isolation import read_isolated
from shapestudio.formats.readable import check_readable, refusing_by_name

MAX_MESH_BYTES = 2**30
MESH_SUFFIXES = suffixes_of("mesh")
# The formats that can be written, as ``--format`` names them.
MESH_FORMATS = tuple(each.suffixes[0][1:] for each in formats_of("mesh") if each.writer)


def read_mesh(path: str | Path, options: ReadOptions = BY_EVIDENCE) -> Surface:
    """Read a mesh file.

    Parameters
    ----------
    path : str or Path
        Its suffix names the format.
    options : ReadOptions, optional
        ``mesh_unit`` settles the unit of a glTF file that cannot be in metres.

    Returns
    -------
    Surface
        In LPS millimetres, with its points in the file's order and its polygons split into triangles.

    Raises
    ------
    FileError
        If the file cannot be read. The message gives the cause.
    AmbiguityError
        If its unit is in doubt.
    """
    path = Path(path)
    check_readable(path, MAX_MESH_BYTES)
    if not (found := format_of(path, "mesh")):
        raise FileError(path, f"is not a mesh format that ShapeStudio knows ({', '.join(MESH_SUFFIXES)})")
    return read_isolated(partial(_read_here, found, options), path)


def start_reader() -> None:
    """Start the helper process ahead of the first file, for which that is most of the time."""
    read_isolated(_load_libraries, Path())


def write_mesh(
    path: str | Path, surface: Surface, point_arrays: Mapping[str, Array] = {}, numbers: Mapping[str, float] = {}
) -> None:
    """Write a mesh file, marked as LPS so that it lands on its scan in 3D Slicer.

    Parameters
    ----------
    path : str or Path
        Its suffix names the format: PLY, STL, OBJ, VTK, VTP or VTU. A failure leaves the previous file whole.
    surface : Surface
        In LPS millimetres.
    point_arrays : mapping of str to array (M,), optional
        Values at the points, under names without spaces.
    numbers : mapping of str to float, optional
        Of the whole mesh: field data in VTK's formats, and comments in PLY. STL and OBJ hold neither.
    """
    found = format_of(Path(path), "mesh")
    if not found or not found.writer:
        raise FileError(path, f"is not a mesh format that ShapeStudio writes (.{', .'.join(MESH_FORMATS)})")
    write_bytes(path, found.function("writer")(surface, point_arrays, numbers))


def _load_libraries(_: Path) -> None:
    for module in ("pyvista_miniply", "shapestudio.formats.meshes.readers"):
        importlib.import_module(module)


def _read_here(file_format: FileFormat, options: ReadOptions, path: Path) -> Surface:
    with refusing_by_name(path):
        surface = file_format.function("reader")(path, options)
    if not len(surface.points):
        raise FileError(path, "holds no points")
    return surface
