"""The values that a mesh file holds at its points."""

import io
from functools import partial
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface
from shapestudio.formats.isolation import read_isolated
from shapestudio.formats.meshes.files import read_mesh
from shapestudio.formats.meshes.vtk_files import vtk_point_arrays
from shapestudio.formats.readable import refusing_by_name

# What says where a point is or how it is drawn, in lower case.
_NOT_VALUES = {"x", "y", "z", "nx", "ny", "nz", "red", "green", "blue", "alpha", "normals", "vtkoriginalpointids"}


def read_point_arrays(path: str | Path, options: ReadOptions = BY_EVIDENCE) -> tuple[Surface, dict[str, Array]]:
    """Read a mesh, and the named values at its points.

    Parameters
    ----------
    path : str or Path
        VTK, VTP, VTU, PLY and GIFTI files can hold values.
    options : ReadOptions

    Returns
    -------
    surface : Surface
        As ``read_mesh`` gives it.
    arrays : dict of str to array (M,)
        A vector gives its length, as ``NAME length``.
    """
    surface, path = read_mesh(path, options), Path(path)
    reader = _READERS.get(path.suffix.lower())
    found = read_isolated(partial(_read_here, path.suffix.lower()), path) if reader else {}
    arrays = {}
    for name, values in found.items():
        if name.lower() in _NOT_VALUES or values.dtype.kind not in "fiub" or len(values) != len(surface.points):
            continue
        if values.size == len(values):
            arrays[name] = values.ravel()
        elif values.shape[1:] == (3,) and values.dtype.kind == "f":
            arrays[f"{name} length"] = lengths(values)
    return surface, arrays


def _read_here(suffix: str, path: Path) -> dict[str, Array]:
    with refusing_by_name(path):
        return _READERS[suffix](path)


def _ply_arrays(path: Path) -> dict[str, Array]:
    from trimesh.exchange.ply import load_ply

    mesh = load_ply(io.BytesIO(path.read_bytes()), fix_texture=False, skip_materials=True)
    vertices = mesh["metadata"]["_ply_raw"]["vertex"]
    return {name: np.array(vertices["data"][name]) for name in vertices["properties"]}


def _gifti_arrays(path: Path) -> dict[str, Array]:
    from nibabel.gifti import GiftiImage

    image = GiftiImage.from_bytes(path.read_bytes())
    geometry = [each for intent in ("pointset", "triangle") for each in image.get_arrays_from_intent(intent)]
    others = (each for each in image.darrays if each not in geometry)
    return {each.meta.get("Name") or f"array {number}": np.array(each.data) for number, each in enumerate(others, 1)}


_READERS = {
    ".vtk": vtk_point_arrays,
    ".vtp": vtk_point_arrays,
    ".vtu": vtk_point_arrays,
    ".ply": _ply_arrays,
    ".gii": _gifti_arrays,
}
