"""Read point sets and landmarks in any supported format, and write ShapeWorks particles."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError
from shapestudio.formats.atomic import write_bytes
from shapestudio.formats.discovery import known_suffix
from shapestudio.formats.frames import ras_to_lps
from shapestudio.formats.points.specimen import MILLIMETRES, Specimen
from shapestudio.formats.points.tables import NOT_POINTS, coordinates, read_point_table
from shapestudio.formats.points.tps import read_tps
from shapestudio.formats.tables.delimited import parse_table, read_text

_NOT_LANDMARKS = "is not a list of landmarks from Scalismo or 3D Slicer"
_FCSV_LABEL_COLUMN = 11


def read_point_sets(path: str | Path) -> list[Specimen]:
    """The file's specimens in LPS, with their points in the file's order. Raises ``FileError`` with the cause."""
    path = Path(path)
    if not (suffix := known_suffix(path, _READERS)):
        raise FileError(path, "is not a format of points that ShapeStudio knows")
    specimens = _READERS[suffix](path)
    if not all(len(specimen.points) for specimen in specimens):
        raise FileError(path, "holds no points")
    return specimens


def holds_other_data(path: Path) -> bool:
    """Whether this is a sound table or JSON file about something else, such as covariates."""
    try:
        if known_suffix(path, _READERS) in (".csv", ".tsv", ".json"):
            read_point_sets(path)
    except FileError as error:
        return error.cause in (NOT_POINTS, _NOT_LANDMARKS)
    return False


def write_particles(path: str | Path, points: Array) -> None:
    write_bytes(path, "".join(f"{x!r} {y!r} {z!r}\n" for x, y, z in points.tolist()).encode())


def _read_particles(path: Path) -> list[Specimen]:
    text = read_text(path)
    table = parse_table(text, path)
    if not table.rows:
        raise FileError(path, "is not a particles file: it has no rows of x, y and z")
    for row, cells in enumerate(table.rows):
        if len(cells) != 3:
            raise table.refusal(row, f"is cut short or damaged: {len(cells)} values where a particle has 3")
    if not text[-1].isspace():
        *others, last = (len(cell.lstrip("-")) for cells in table.rows for cell in cells)
        if last < min(others):
            raise table.refusal(-1, "seems cut short: the last number is brief, and no newline follows it")
    return [Specimen(table.numbers(0, 1, 2))]


def _read_fcsv(path: Path) -> list[Specimen]:
    text = read_text(path)
    settings = {key.lower(): value for key, value in re.findall(r"(?m)^[^#\n]{0,8}#.{0,80}?(\w+)\s*=\s*([\w.]*)", text)}
    # Slicer 3 wrote no version, a label first, and always RAS.
    old = "version" not in settings
    frame = settings.get("coordinatesystem", "RAS" if old else "LPS")
    table = parse_table(text, path)
    labels = table.texts(0 if old else _FCSV_LABEL_COLUMN)
    if table.rows and len(table.rows[-1]) <= 4 < table.width:
        raise table.refusal(-1, "is cut short")
    points = coordinates(table, 1, 2, 3)
    return [Specimen(_in_lps(points, {"0": "RAS", "1": "LPS"}.get(frame, frame), path), tuple(labels))]


def _read_json(path: Path) -> list[Specimen]:
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise FileError(path, f"line {error.lineno}: is cut short, or is not JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise FileError(path, _NOT_LANDMARKS) from None
    try:
        if isinstance(content, dict) and "markups" in content:
            return [_slicer_markups(content["markups"], path)]
        if isinstance(content, list) and any(isinstance(mark, dict) and "coordinates" in mark for mark in content):
            points = np.array([mark["coordinates"] for mark in content], float).reshape(len(content), 3)
            return [Specimen(points, tuple(str(mark.get("id", "")) for mark in content))]
    except KeyError as error:
        raise FileError(path, f"is damaged: a point lacks its {error}") from None
    except (AttributeError, IndexError, OverflowError, TypeError, ValueError):
        raise FileError(path, "is damaged: a point's position is not three numbers") from None
    raise FileError(path, _NOT_LANDMARKS)


def _slicer_markups(markups: Any, path: Path) -> Specimen:
    parts, labels = [np.empty((0, 3))], []
    for markup in markups:
        marks = markup.get("controlPoints", [])
        unit = markup.get("coordinateUnits") or "mm"
        unit = str(unit[0] if isinstance(unit, list) else unit).strip().lower()
        if unit not in MILLIMETRES:
            raise FileError(path, f"gives its points in '{unit}', not in one of {', '.join(MILLIMETRES)}")
        points = np.full((len(marks), 3), np.nan)
        for row, mark in enumerate(marks):
            if str(mark.get("positionStatus")).strip().lower() not in ("undefined", "missing"):
                points[row] = np.array(mark["position"], float).reshape(3)
        parts.append(_in_lps(points * MILLIMETRES[unit], markup.get("coordinateSystem") or "LPS", path))
        labels += [str(mark.get("label") or "") for mark in marks]
    return Specimen(np.concatenate(parts), tuple(labels))


def _in_lps(points: Array, frame: str, path: Path) -> Array:
    frame = frame.strip().upper()
    if frame not in ("LPS", "RAS"):
        raise FileError(path, f"has the coordinate system '{frame}', not LPS or RAS")
    return ras_to_lps(points) if frame == "RAS" else points


_READERS: dict[str, Callable[[Path], list[Specimen]]] = {
    ".particles": _read_particles,
    "_local.particles": _read_particles,
    "_world.particles": _read_particles,
    ".mrk.json": _read_json,
    ".json": _read_json,
    ".fcsv": _read_fcsv,
    ".tps": read_tps,
    ".csv": read_point_table,
    ".tsv": read_point_table,
}
POINT_SUFFIXES = tuple(_READERS)
