"""ShapeWorks projects: which file is which subject's structure."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import FileError
from shapestudio.core.file_formats import SHAPE_CONTENTS, format_of, without_suffix
from shapestudio.core.words import listed
from shapestudio.formats.discovery import ShapeFile
from shapestudio.formats.tables.covariates import covariates_from
from shapestudio.formats.tables.delimited import TextTable, read_text
from shapestudio.formats.tables.workbook import read_sheets

_SHAPES = ("shape_", "segmentation_", "mesh_")
# Local particles lie on the subject; world particles are already aligned to the cohort.
_LOCAL, _WORLD = "local_particles_", "world_particles_"
_PARTICLES = (_LOCAL, _WORLD)
_GROUP = "group_"
_UNNAMED_DOMAINS = ("1", "file")


@dataclass(frozen=True, eq=False)
class ShapeWorksProject:
    """What a ShapeWorks project lists. The files need not exist.

    Attributes
    ----------
    shapes : tuple of ShapeFile
        The original meshes, segmentations or distance transforms.
    particles : tuple of ShapeFile
        The corresponded points, if the project was optimised: all local ones, or all world ones.
    covariates : Covariates or None
        Its group columns.
    excluded : tuple of str
        The subjects that it marks as excluded. They are in none of the other attributes.
    reflected : frozenset of tuple
        The subject and structure of each shape that its alignment mirrors.
    to_world : mapping
        If ``particles`` are world ones: for each subject and structure, the (4, 4) matrix that took them there.
    """

    shapes: tuple[ShapeFile, ...]
    particles: tuple[ShapeFile, ...]
    covariates: Covariates | None
    excluded: tuple[str, ...]
    reflected: frozenset[tuple[str, str]] = frozenset()
    to_world: Mapping[tuple[str, str], Array] = field(default_factory=dict)


def is_shapeworks_project(path: Path) -> bool:
    """Whether a file is a ``.swproj``, or a workbook whose ``shape_`` or particle columns list files."""
    if not format_of(path, "shapeworks"):
        return False
    try:
        return not _is_workbook(path) or any(
            key.startswith((*_SHAPES, *_PARTICLES)) and format_of(_as_path(value), *SHAPE_CONTENTS)
            for row in _rows(path)
            for key, value in row.items()
        )
    except FileError:
        return False


def read_shapeworks_project(path: str | Path) -> ShapeWorksProject:
    """Read which file is which subject's structure.

    Parameters
    ----------
    path : str or Path
        A ``.swproj`` file, or a project in an ``.xlsx`` workbook.

    Returns
    -------
    ShapeWorksProject
        Its paths are absolute. ``load_cohort`` reads the shapes themselves.
    """
    path = Path(path)
    rows = _rows(path)
    names = [_subject(row, number, path) for number, row in enumerate(rows, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise FileError(path, f"has several subjects named {listed(repeated)}")
    kept = {
        name: row for name, row in zip(names, rows, strict=True) if row.get("excluded", "").lower() not in ("1", "true")
    }
    # One kind of particle for everyone: a cohort must not mix the two frames.
    local, world = (_files(kept, (prefix,), path) for prefix in _PARTICLES)
    particles = max(local, world, key=len)
    shapes = _files(kept, _SHAPES, path)
    if not shapes and not particles:
        raise FileError(path, "lists no shapes or particles")
    reflected, to_world = set(), {}
    for file, domain in (particles or shapes).items():
        row, key = kept[file.subject], (file.subject, file.structure)
        alignment = _matrix(row.get(f"alignment_{domain}") or row.get("alignment_global", ""), file.subject, path)
        if np.linalg.det(alignment) < 0:
            reflected.add(key)
        if len(world) > len(local):
            to_world[key] = _matrix(row.get(f"procrustes_{domain}", ""), file.subject, path) @ alignment
    excluded = tuple(name for name in names if name not in kept)
    return ShapeWorksProject(
        tuple(shapes), tuple(particles), _groups(kept, path), excluded, frozenset(reflected), to_world
    )


def _is_workbook(path: Path) -> bool:
    return format_of(path, "table") is not None


def _rows(path: Path) -> list[dict[str, str]]:
    try:
        data: Any = _sheet_rows(path) if _is_workbook(path) else json.loads(read_text(path))["data"]
        rows = [{key: str(value).strip() for key, value in row.items() if value not in (None, "")} for row in data]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise FileError(path, "is damaged, or is not a ShapeWorks project") from None
    # The oldest projects have one domain, which their particles' columns do not name.
    return [{f"{key}_file" if f"{key}_" in _PARTICLES else key: value for key, value in row.items()} for row in rows]


def _sheet_rows(path: Path) -> list[dict[str, str]]:
    sheets = read_sheets(path)
    table = sheets.get("data") or next(iter(sheets.values()))
    return [dict(zip(table.header, row, strict=False)) for row in table.rows]


def _matrix(text: str, subject: str, path: Path) -> Array:
    """From 16 numbers by rows or, in old projects, a 3 × 3 matrix and then a shift. No numbers give the identity."""
    matrix = np.eye(4)
    try:
        numbers = np.array(text.replace(",", " ").strip("[]").split(), float)
        if len(numbers) == 12:
            matrix[:3, :3], matrix[:3, 3] = numbers[:9].reshape(3, 3), numbers[9:]
        elif len(numbers):
            matrix = numbers.reshape(4, 4)
    except ValueError:
        matrix = np.zeros((4, 4))
    if not np.isfinite(matrix).all() or not np.linalg.det(matrix):
        raise FileError(path, f"has a damaged transform for {subject}")
    return matrix


def _as_path(text: str) -> PurePosixPath:
    """A project saved on Windows may have backslashes."""
    return PurePosixPath(text.replace("\\", "/"))


def _subject(row: dict[str, str], number: int, path: Path) -> str:
    files = (value for prefixes in (_SHAPES, _PARTICLES) for key, value in row.items() if key.startswith(prefixes))
    if name := row.get("name") or without_suffix(_as_path(next(files, "")).name):
        return name
    raise FileError(path, f"subject {number} has neither a name nor a file")


def _files(rows: dict[str, dict[str, str]], prefixes: tuple[str, ...], path: Path) -> dict[ShapeFile, str]:
    """The files in the columns with these prefixes, each with its domain."""
    found = {
        (key.removeprefix(prefix), subject): path.absolute().parent / _as_path(value)
        for prefix in reversed(prefixes)
        for subject, row in rows.items()
        for key, value in row.items()
        if key.startswith(prefix)
    }
    domains = list(dict.fromkeys(domain for domain, _ in found))
    unnamed = len(domains) == 1 and domains[0] in _UNNAMED_DOMAINS
    return {
        ShapeFile(found[domain, subject], subject, path.stem if unnamed else domain): domain
        for domain in domains
        for subject in rows
        if (domain, subject) in found
    }


def _groups(rows: dict[str, dict[str, str]], path: Path) -> Covariates | None:
    keys = list(dict.fromkeys(key for row in rows.values() for key in row if key.startswith(_GROUP)))
    if not keys:
        return None
    header = ("subject", *(key.removeprefix(_GROUP) for key in keys))
    cells = [[subject, *(row.get(key, "") for key in keys)] for subject, row in rows.items()]
    return covariates_from(TextTable(path, header, cells, range(1, len(cells) + 1)))
