"""The ``.tps`` files of geometric morphometrics."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError
from shapestudio.formats.points.lists import Line, filled_lines, point_rows
from shapestudio.formats.points.specimen import Specimen
from shapestudio.formats.tables.delimited import TextTable

_KEY = re.compile(r"([a-z]\w*)\s*=\s*(.*)", re.IGNORECASE)
_COUNTS = ("LM", "LM3", "POINTS")
# tpsDig numbers specimens from 0. The numbers still only count after up to this many were deleted for each one kept.
_MAX_DELETED_PER_SPECIMEN = 4


@dataclass
class _Record:
    """One specimen's lines. ``curves`` counts those that are announced and have not begun."""

    line: int
    axes: int
    announced: int = 0
    rows: list[Line] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)
    curves: int = 0


def read_tps(path: Path, options: ReadOptions) -> list[Specimen]:
    """Read each specimen's landmarks, followed by the points of its curves, with its ``SCALE=``.

    Parameters
    ----------
    path : Path
    options : ReadOptions
        A ``subject_column`` of ``ID`` or ``IMAGE`` says which key names the specimens.

    Returns
    -------
    list of Specimen
        Named by ``ID=``, or by ``IMAGE=`` where the IDs only count, repeat or are missing.
    """
    records = _records(path)
    if not records:
        raise FileError(path, "is not a TPS file: it has no LM= line")
    scaled = ["SCALE" in record.keys for record in records]
    if any(scaled) and not all(scaled):
        line = records[scaled.index(False)].line
        raise FileError(path, f"line {line}: this specimen has no SCALE= though others do; add it, as 1 if need be")
    names = {
        "ID": [record.keys.get("ID", "") for record in records],
        "IMAGE": [PureWindowsPath(record.keys.get("IMAGE", "")).stem for record in records],
    }
    key = options.subject_column.upper().rstrip("=")
    if key not in names:
        key = "IMAGE" if _images_name_better(names["ID"], names["IMAGE"]) else "ID"
    notes = (f"{path.name}: the specimens are named by {key}=.",) if len(records) > 1 and any(names[key]) else ()
    return [
        Specimen(_points(record, path), name=name, scale=_scale(record, path), notes=notes)
        for record, name in zip(records, names[key], strict=True)
    ]


def _images_name_better(ids: Sequence[str], images: Sequence[str]) -> bool:
    if not all(images) or len(set(images)) == 1 < len(images):
        return False
    highest = len(ids) * (1 + _MAX_DELETED_PER_SPECIMEN)
    only_count = all(re.fullmatch(r"0|[1-9][0-9]{0,8}", each) and int(each) <= highest for each in ids)
    return only_count or not all(ids) or len(set(ids)) < len(set(images))


def _records(path: Path) -> list[_Record]:
    records: list[_Record] = []
    for number, line in filled_lines(path):
        match = _KEY.fullmatch(line)
        key = match[1].upper() if match else ""
        if key in ("LM", "LM3"):
            records.append(_Record(number, 3 if key == "LM3" else 2))
        if not records or line.startswith("#"):
            continue
        record = records[-1]
        if not match:
            record.rows.append((number, line))
        elif key not in (*_COUNTS, "CURVES"):
            record.keys[key] = match[2]
        elif not re.fullmatch(r"[0-9]{1,9}", match[2]):
            raise FileError(path, f"line {number}: '{match[2][:40]}' is not a count")
        elif key == "CURVES":
            record.curves += int(match[2])
        else:
            record.announced += int(match[2])
            if key == "POINTS":
                record.curves -= 1
    return records


def _points(record: _Record, path: Path) -> Array:
    points = point_rows(record.rows, record.axes, path)
    if len(points) != record.announced or record.curves > 0:
        raise FileError(
            path,
            f"line {record.line}: this specimen is cut short or miscounted, "
            f"with {len(points)} points where {record.announced} are announced",
        )
    return points


def _scale(record: _Record, path: Path) -> float:
    scale = TextTable(path, (), [[record.keys.get("SCALE", "1")]], [record.line]).numbers(0).item()
    if not scale > 0:
        raise FileError(path, f"line {record.line}: this specimen's SCALE= is not a positive number")
    return scale
