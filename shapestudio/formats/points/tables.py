"""Points in a table: one a row, or one specimen a row."""

import re
from pathlib import Path

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError
from shapestudio.core.words import counted
from shapestudio.formats.frames import ras_to_lps
from shapestudio.formats.points.specimen import MILLIMETRES, Specimen
from shapestudio.formats.tables.delimited import TextTable, is_number, read_table

NOT_POINTS = "is not a table of points: it needs columns named x, y and z, or two or three numbers a row"
_SUBJECT_HEADINGS = ("subject", "specimen", "case", "patient", "individual")
_LABEL_HEADINGS = ("label", "landmark", "name", "point", "id")


def read_point_table(path: Path) -> list[Specimen]:
    table = read_table(path)
    if not table.rows:
        raise FileError(path, NOT_POINTS)
    groups = _named_axes(table.header)
    if not groups:
        return [_by_position(table)]
    for row, cells in enumerate(table.rows):
        if len(cells) > len(table.header):
            raise table.refusal(row, f"{len(cells)} cells under a header of {len(table.header)}")
    columns = [column for group in groups.values() for column in group]
    if len({len(group) for group in groups.values()}) > 1:
        raise FileError(path, "has a z for some of its points only")
    points = np.hstack([coordinates(table, *group) for group in groups.values()])
    points *= [_unit(table.header[column]) for column in columns]
    if len(groups) > 1:
        others = [column for column in range(len(table.header)) if column not in columns]
        named = table.find(*_SUBJECT_HEADINGS, "id", "name")
        names = table.texts(others[0] if named is None else named) if others else [""] * len(points)
        shapes = points.reshape(len(points), len(groups), -1)
        return [Specimen(shape, tuple(groups), name) for shape, name in zip(shapes, names, strict=True)]
    if (defined := table.find("defined")) is not None:
        points[np.array(table.texts(defined)) == "0"] = np.nan
    return _by_subject(table, ras_to_lps(points) if "ras" in groups else points)


def coordinates(table: TextTable, *columns: int) -> Array:
    """A point is given whole or is missing whole; anything between is a damaged row."""
    numbers = table.numbers(*columns)
    for row, cells in enumerate(table.rows):
        if min(columns) < len(cells) <= max(columns) and not np.isnan(numbers[row]).all():
            raise table.refusal(row, "is cut short: a coordinate is missing")
    return numbers


def _named_axes(header: tuple[str, ...]) -> dict[str, list[int]]:
    """The x, y and perhaps z columns of each point that the header names: ``x``, ``X (mm)``, ``x1``, ``apex_x``."""
    words = [[word for word in _words(heading) if word not in MILLIMETRES] for heading in header]
    for frame in ("lps", "ras"):
        if all([axis] in words for axis in frame):
            return {frame: [words.index([axis]) for axis in frame]}
    groups: dict[str, dict[str, int]] = {}
    for column, parts in enumerate(words):
        axes = [word for word in parts if word in ("x", "y", "z")]
        if len(axes) == 1:
            groups.setdefault(" ".join(word for word in parts if word not in axes), {})[axes[0]] = column
    whole = {name: [axes[a] for a in sorted(axes)] for name, axes in groups.items() if {"x", "y"} <= set(axes)}
    if all(map(str.isdecimal, whole)):
        return {name: whole[name] for name in sorted(whole, key=int)}
    return {"": whole[""]} if "" in whole else whole


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z]{2})(?=[XYZ]$)", " ", heading).lower())


def _unit(heading: str) -> float:
    bracketed = re.search(r"[(\[_ ](\w+?)[)\]]?$", heading.lower())
    return MILLIMETRES.get(bracketed[1], 1.0) if bracketed else 1.0


def _by_subject(table: TextTable, points: Array) -> list[Specimen]:
    subject = table.find(*_SUBJECT_HEADINGS, *(f"{heading}_id" for heading in _SUBJECT_HEADINGS))
    if subject is None and (ids := table.find("id")) is not None and 2 * len(set(table.texts(ids))) <= len(points):
        subject = ids
    label = table.find(*_LABEL_HEADINGS)
    labels = [] if label in (None, subject) else table.texts(label or 0)
    rows: dict[str, list[int]] = {}
    for row, name in enumerate([""] * len(points) if subject is None else table.texts(subject)):
        rows.setdefault(name, []).append(row)
    if len(rows) == len(points) > 1:
        raise FileError(table.path, NOT_POINTS)
    return [Specimen(points[own], tuple(labels[row] for row in own if labels), name) for name, own in rows.items()]


def _by_position(table: TextTable) -> Specimen:
    """Two or three numbers a row, perhaps after a label or a row number. A header may only number the columns."""
    if [cell for cell in table.rows[0] if cell] == ["0", "1", "2"] and "." in "".join(table.rows[-1]):
        table = TextTable(table.path, (), table.rows[1:], table.lines[1:], table.separator)
    numbered = all(re.fullmatch(r"\D*\d", heading) for heading in table.header[-2:])
    if len(table.header) >= table.width and not numbered:
        raise FileError(table.path, NOT_POINTS)
    first = table.texts(0)
    counts = any(first == [str(start + row) for row in range(len(first))] for start in (0, 1))
    labelled = not any(map(is_number, first))
    skipped = int(labelled or (counts and table.width == 4))
    widths = [len(row) for row in table.rows]
    if len(set(widths)) > 1 and (usual := max(set(widths), key=widths.count)) - skipped in (2, 3):
        odd = next(row for row, width in enumerate(widths) if width != usual)
        raise table.refusal(odd, f"{counted(widths[odd], 'cell')} where the other rows have {usual}")
    if table.width - skipped not in (2, 3):
        raise FileError(table.path, NOT_POINTS)
    return Specimen(coordinates(table, *range(skipped, table.width)), tuple(first) if labelled else ())
