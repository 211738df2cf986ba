"""The landmark files of 3D Slicer (``.fcsv``, ``.mrk.json``) and Scalismo (``.json``)."""

import csv
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.ambiguity import POINT_FRAMES, ReadOptions
from shapestudio.core.errors import FileError
from shapestudio.formats.frames import millimetres_in
from shapestudio.formats.points.specimen import Specimen
from shapestudio.formats.points.tables import coordinates
from shapestudio.formats.tables.delimited import is_number, parse_table, read_text

NOT_LANDMARKS = "is not a list of landmarks from Scalismo or 3D Slicer"
# A spreadsheet may have put a margin or a quote before the #.
_SETTING = re.compile(r'^[\s,;"]{0,8}#\s*([\w ]{1,80}?)\s*=\s*([\w.]*)', re.MULTILINE)
_COMMENT = re.compile(r'^[ \t,;"]{0,8}#.*', re.MULTILINE)
_LABEL_COLUMN = 11
_STATUS_COLUMN = 14
# Slicer's states of a point that has not been placed, by their numbers in .fcsv and their names in .mrk.json.
_NOT_PLACED = {"0": "undefined", "1": "preview", "3": "missing"}
_FRAME_CODES = {"0": "RAS", "1": "LPS"}


def read_fcsv(path: Path, options: ReadOptions) -> list[Specimen]:
    """Read Slicer's fiducials. Without a ``Markups fiducial file version`` they are Slicer 3's: label first, in RAS."""
    text = read_text(path)
    settings = {key.casefold(): value for key, value in _SETTING.findall(text)}
    is_markups = "markups fiducial file version" in settings
    frame = settings.get("coordinatesystem", "LPS" if is_markups else "RAS")
    rows = _COMMENT.sub("", text)
    table = parse_table(rows, path, _separator(rows))
    if table.rows and len(table.rows[-1]) <= 4 < table.width:
        raise table.refusal(-1, "is cut short")
    points = coordinates(table, 1, 2, 3)
    points[[status in _NOT_PLACED for status in table.texts(_STATUS_COLUMN)]] = np.nan
    labels = table.texts(_LABEL_COLUMN if is_markups or table.width > _LABEL_COLUMN else 0)
    return [Specimen(points, tuple(labels), frame=_frame(_FRAME_CODES.get(frame, frame), path))]


def read_json(path: Path, options: ReadOptions) -> list[Specimen]:
    """Read Slicer's markups, or Scalismo's list of landmarks."""
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise FileError(path, f"line {error.lineno}: is cut short, or is not JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise FileError(path, NOT_LANDMARKS) from None
    try:
        if isinstance(content, dict) and "markups" in content:
            return [_markups(content["markups"], path)]
        if isinstance(content, list) and any(isinstance(mark, dict) and "coordinates" in mark for mark in content):
            points = np.array([mark["coordinates"] for mark in content], float).reshape(len(content), 3)
            return [Specimen(points, tuple(str(mark.get("id", "")) for mark in content))]
    except KeyError as error:
        raise FileError(path, f"is damaged: a point lacks its {error}") from None
    except (AttributeError, IndexError, OverflowError, TypeError, ValueError):
        raise FileError(path, "is damaged: a point's position is not three numbers") from None
    raise FileError(path, NOT_LANDMARKS)


def _separator(rows: str) -> str:
    """Slicer's comma if the last row has it between x, y and z, whatever its description holds; else unknown."""
    cells = next(csv.reader([rows.rstrip().rpartition("\n")[2][: csv.field_size_limit()]]), [])
    return "," if len(cells) > 3 and all(is_number(cell.strip()) for cell in cells[1:4]) else ""


def _markups(markups: Any, path: Path) -> Specimen:
    """All the lists of a file as one specimen. Each list has its own unit and frame."""
    parts, labels = [np.empty((0, 3))], []
    for markup in markups:
        marks = markup.get("controlPoints", [])
        unit = markup.get("coordinateUnits") or "mm"
        unit = str(unit[0] if isinstance(unit, list) else unit)
        if not (scale := millimetres_in(unit)):
            raise FileError(path, f"gives its points in '{unit}', which is no known unit of length")
        written = np.full((len(marks), 3), np.nan)
        for row, mark in enumerate(marks):
            if str(mark.get("positionStatus")).strip().lower() not in _NOT_PLACED.values():
                written[row] = np.array(mark["position"], float).reshape(3)
        frame = _frame(markup.get("coordinateSystem") or "LPS", path)
        labels += [str(mark.get("label") or "").strip() for mark in marks]
        if len(markups) == 1:  # the numbers stay as they are written, so that a stand-in can be recognised
            return Specimen(written, tuple(labels), scale=scale, frame=frame)
        parts.append(Specimen(written, scale=scale, frame=frame).points)
    return Specimen(np.concatenate(parts), tuple(labels), frame="LPS")


def _frame(stated: str, path: Path) -> str:
    frame = stated.strip().upper()
    if frame not in POINT_FRAMES:
        raise FileError(path, f"has the coordinate system '{frame}', not LPS or RAS")
    return frame
