"""The one entry for everything that a user drops."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from shapestudio.core.errors import FileError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.formats.discovery import find_shape_files
from shapestudio.formats.meshes import MESH_SUFFIXES, read_mesh
from shapestudio.study.shapes import Loaded, Shape

__all__ = ["Loaded", "Shape", "load_shapes"]


def load_shapes(
    paths: Iterable[str | Path], structures: Mapping[str, str] | None = None, progress: Progress = SILENT
) -> Loaded:
    """The shapes in files and folders, by structure and then subject in natural order."""
    files, refused = find_shape_files(paths, MESH_SUFFIXES)
    shapes = []
    for file in progress.track(files, "Reading shapes"):
        try:
            shapes.append(Shape(file.subject, file.structure, read_mesh(file.path), file.path))
        except FileError as error:
            refused.append(error)
    return Loaded(tuple(shapes), tuple(refused))
