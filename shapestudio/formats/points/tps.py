"""The ``.tps`` files of geometric morphometrics."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError
from shapestudio.formats.points.specimen import Specimen
from shapestudio.formats.tables.delimited import TextTable, read_text

_KEY = re.compile(r"([a-z]\w*)\s*=\s*(.*)", re.IGNORECASE)
_COUNTS = ("LM", "LM3", "POINTS")


@dataclass
class _Record:
    line: int
    axes: int
    promised: int = 0
    rows: list[list[str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)
    curves: int = 0


def read_tps(path: Path) -> list[Specimen]:
    """Each specimen's landmarks, then the points of its curves, times its scale."""
    records = _records(path)
    if not records:
        raise FileError(path, "is not a TPS file: it has no LM= line")
    scaled = ["SCALE" in record.keys for record in records]
    if any(scaled) and not all(scaled):
        line = records[scaled.index(False)].line
        raise FileError(path, f"line {line}: this specimen has no SCALE= though others do; add it, as 1 if need be")
    shapes = [_points(record, path) for record in records]
    # Digitisers count pixels from zero, and mark a missing landmark with -1.
    if all(((shape >= 0) | (shape == -1).all(axis=1, keepdims=True)).all() for shape in shapes):
        shapes = [np.where(shape == -1, np.nan, shape) for shape in shapes]
    ids = [record.keys.get("ID", "") for record in records]
    images = [PureWindowsPath(record.keys.get("IMAGE", "")).stem for record in records]
    names = next((names for names in (ids, images) if all(names) and len(set(names)) == len(names)), ids)
    return [
        Specimen(shape * _scale(record, path), name=name)
        for record, shape, name in zip(records, shapes, names, strict=True)
    ]


def _records(path: Path) -> list[_Record]:
    records: list[_Record] = []
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        match = _KEY.fullmatch(line)
        key = match[1].upper() if match else ""
        if key in ("LM", "LM3"):
            records.append(_Record(number, 3 if key == "LM3" else 2))
        if not records or not line or line.startswith("#"):
            continue
        record = records[-1]
        if not match:
            record.rows.append(re.split(r"[,;]?\s+|;", line))
            record.lines.append(number)
        elif key not in (*_COUNTS, "CURVES"):
            record.keys[key] = match[2]
        elif not re.fullmatch(r"[0-9]{1,9}", match[2]):
            raise FileError(path, f"line {number}: '{match[2][:40]}' is not a count")
        elif key == "CURVES":
            record.curves += int(match[2])
        else:
            record.promised += int(match[2])
            record.curves -= key == "POINTS"
    return records


def _points(record: _Record, path: Path) -> Array:
    table = TextTable(path, (), record.rows, record.lines, " ")
    for row, cells in enumerate(record.rows):
        if len(cells) != record.axes:
            raise table.refusal(row, f"{len(cells)} values where a point has {record.axes}")
    if len(record.rows) != record.promised or record.curves > 0:
        raise FileError(
            path,
            f"line {record.line}: this specimen is cut short or miscounted, "
            f"with {len(record.rows)} points where {record.promised} are announced",
        )
    return table.numbers(*range(record.axes))


def _scale(record: _Record, path: Path) -> float:
    scale = TextTable(path, (), [[record.keys.get("SCALE", "1")]], [record.line]).numbers(0).item()
    if not scale > 0:
        raise FileError(path, f"line {record.line}: this specimen's SCALE= is not a positive number")
    return scale
