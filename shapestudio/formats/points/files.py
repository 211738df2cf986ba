"""Read point sets and landmarks in any supported format."""

from dataclasses import replace
from pathlib import Path

from shapestudio.core.ambiguity import BY_EVIDENCE, POINT_FRAMES, AmbiguityError, ReadOptions
from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.file_formats import format_of, suffixes_of
from shapestudio.formats.atomic import write_bytes
from shapestudio.formats.discovery import known_suffix
from shapestudio.formats.points import lists, slicer, tables
from shapestudio.formats.points.specimen import Specimen
from shapestudio.formats.points.stand_ins import without_stand_ins

POINT_SUFFIXES = suffixes_of("points")
# Files with these endings often hold something else, and their readers then refuse them with one of these causes.
_SHARED_SUFFIXES = (".csv", ".tsv", ".json", ".txt", ".xlsx")
_OTHER_DATA = (tables.NOT_POINTS, slicer.NOT_LANDMARKS, lists.NOT_MORPHOLOGIKA)


def read_point_sets(path: str | Path, options: ReadOptions = BY_EVIDENCE) -> list[Specimen]:
    """Read the specimens in a file of points.

    Parameters
    ----------
    path : str or Path
    options : ReadOptions
        ``subject_column``, ``missing`` and ``point_frame`` apply.

    Returns
    -------
    list of Specimen
        With their points in the file's order. A stand-in such as -999 is a missing point.

    Raises
    ------
    FileError
        With the cause, if the file cannot be read.
    AmbiguityError
        If several columns might name the specimens, or a value might be a stand-in.
    """
    path = Path(path)
    if options.point_frame not in ("", *POINT_FRAMES):
        raise ShapeStudioError(f"'{options.point_frame}' is not a frame; choose LPS or RAS")
    specimens = _read(path, options)
    if not all(len(specimen.coordinates) for specimen in specimens):
        raise FileError(path, "holds no points")
    specimens = without_stand_ins(specimens, path, options.missing)
    return [replace(specimen, frame=specimen.frame or options.point_frame) for specimen in specimens]


def holds_other_data(path: Path) -> bool:
    """Whether this is a sound table, text or JSON file about something other than points, such as covariates."""
    try:
        if known_suffix(path, POINT_SUFFIXES) in _SHARED_SUFFIXES:
            _read(path, BY_EVIDENCE)
    except FileError as error:
        return error.cause in _OTHER_DATA
    except AmbiguityError:
        pass
    return False


def write_particles(path: str | Path, points: Array) -> None:
    """Write ``points`` (M, 3) as a ShapeWorks particles file, at full precision."""
    write_bytes(path, "".join(f"{x!r} {y!r} {z!r}\n" for x, y, z in points.tolist()).encode())


def _read(path: Path, options: ReadOptions) -> list[Specimen]:
    if not (file_format := format_of(path, "points")):
        raise FileError(path, "is not a format of points that ShapeStudio knows")
    return file_format.function("reader")(path, options)
