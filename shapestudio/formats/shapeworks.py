"""ShapeWorks projects: which file is which subject's structure."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import FileError
from shapestudio.core.words import listed
from shapestudio.formats.discovery import ShapeFile
from shapestudio.formats.tables.covariates import covariates_from
from shapestudio.formats.tables.delimited import TextTable, read_text

SHAPEWORKS_SUFFIX = ".swproj"
_SHAPES = ("shape_", "segmentation_", "mesh_")
# Local particles lie on the subject; world particles are already aligned to the cohort.
_PARTICLES = ("local_particles_", "world_particles_")
_GROUP = "group_"
_UNNAMED_DOMAINS = ("1", "file")


@dataclass(frozen=True, eq=False)
class ShapeWorksProject:
    """The original ``shapes``, their corresponded ``particles`` if it was optimised, and its group columns.

    Subjects that the project marks as ``excluded`` are in none of them. The files need not exist.
    """

    shapes: tuple[ShapeFile, ...]
    particles: tuple[ShapeFile, ...]
    covariates: Covariates | None
    excluded: tuple[str, ...]


def read_shapeworks_project(path: str | Path) -> ShapeWorksProject:
    path = Path(path)
    rows = _rows(path)
    names = [_subject(row, number, path) for number, row in enumerate(rows, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise FileError(path, f"has several subjects named {listed(repeated)}")
    kept = {
        name: row for name, row in zip(names, rows, strict=True) if row.get("excluded", "").lower() not in ("1", "true")
    }
    # One kind of particle for everyone: a cohort must not mix the two frames.
    particles = max((_files(kept, (prefix,), path) for prefix in _PARTICLES), key=len)
    shapes = _files(kept, _SHAPES, path)
    if not shapes and not particles:
        raise FileError(path, "lists no shapes or particles")
    return ShapeWorksProject(shapes, particles, _groups(kept, path), tuple(name for name in names if name not in kept))


def _rows(path: Path) -> list[dict[str, str]]:
    try:
        data: Any = json.loads(read_text(path))["data"]
        return [{key: str(value).strip() for key, value in row.items() if value not in (None, "")} for row in data]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise FileError(path, "is damaged, or is not a ShapeWorks project") from None


def _as_path(text: str) -> PurePosixPath:
    """A project saved on Windows may have backslashes."""
    return PurePosixPath(text.replace("\\", "/"))


def _subject(row: dict[str, str], number: int, path: Path) -> str:
    files = (value for prefixes in (_SHAPES, _PARTICLES) for key, value in row.items() if key.startswith(prefixes))
    if name := row.get("name") or PurePosixPath(_as_path(next(files, "")).name.removesuffix(".gz")).stem:
        return name
    raise FileError(path, f"subject {number} has neither a name nor a file")


def _files(rows: dict[str, dict[str, str]], prefixes: tuple[str, ...], path: Path) -> tuple[ShapeFile, ...]:
    found = {
        (key.removeprefix(prefix), subject): path.absolute().parent / _as_path(value)
        for prefix in reversed(prefixes)
        for subject, row in rows.items()
        for key, value in row.items()
        if key.startswith(prefix)
    }
    domains = list(dict.fromkeys(domain for domain, _ in found))
    unnamed = len(domains) == 1 and domains[0] in _UNNAMED_DOMAINS
    return tuple(
        ShapeFile(found[domain, subject], subject, path.stem if unnamed else domain)
        for domain in domains
        for subject in rows
        if (domain, subject) in found
    )


def _groups(rows: dict[str, dict[str, str]], path: Path) -> Covariates | None:
    keys = list(dict.fromkeys(key for row in rows.values() for key in row if key.startswith(_GROUP)))
    if not keys:
        return None
    header = ("subject", *(key.removeprefix(_GROUP) for key in keys))
    cells = [[subject, *(row.get(key, "") for key in keys)] for subject, row in rows.items()]
    return covariates_from(TextTable(path, header, cells, range(1, len(cells) + 1)))
