"""Points in a table: one point a row, or one specimen a row."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError
from shapestudio.core.words import counted, listed
from shapestudio.formats.frames import millimetres_in
from shapestudio.formats.points.naming_columns import Columns, is_counter, point_columns, specimen_columns
from shapestudio.formats.points.specimen import Specimen
from shapestudio.formats.tables.delimited import TextTable, is_number, read_table
from shapestudio.formats.tables.workbook import read_sheets

NOT_POINTS = "is not a table of points: it needs columns named x, y and z, or two or three numbers a row"
# Words of a heading that are no part of a point's name.
_UNIT_WORDS = ("mm", "cm", "m", "um", "µm", "μm", "px")


def read_point_table(path: Path, options: ReadOptions) -> list[Specimen]:
    """Read the specimens in a text table.

    Parameters
    ----------
    path : Path
        With columns such as ``x, y, z`` for a point a row, ``x1, y1, x2, ...`` for a specimen a row, or no header.
    options : ReadOptions
        ``subject_column`` applies, if the table has that column.

    Returns
    -------
    list of Specimen
    """
    table = read_table(path)
    if not table.rows:
        raise FileError(path, NOT_POINTS)
    return _under_header(table, options) if _named_axes(table.header) else [_by_position(table)]


def read_point_workbook(path: Path, options: ReadOptions) -> list[Specimen]:
    """Read the sheets of a workbook that have columns of coordinates. A sheet of one specimen gives it its name."""
    sheets = {}
    for name, table in read_sheets(path).items():
        if table.rows and _named_axes(table.header):
            with suppress(_NotPointsError):
                sheets[name] = _under_header(table, options)
    if not sheets:
        raise FileError(path, NOT_POINTS)
    if len(sheets) > 1 and any(len(specimens) > 1 for specimens in sheets.values()):
        raise FileError(path, f"has points on the sheets {listed(sheets)}; hide or delete all but one")
    return [
        replace(each, name=each.name or name) if len(sheets) > 1 else each for name in sheets for each in sheets[name]
    ]


def coordinates(table: TextTable, *columns: int) -> Array:
    """The columns' numbers (rows, columns). A row that ends within them is refused as damaged."""
    numbers = table.numbers(*columns)
    for row, cells in enumerate(table.rows):
        if min(columns) < len(cells) <= max(columns) and not np.isnan(numbers[row]).all():
            raise table.refusal(row, "is cut short: a coordinate is missing")
    return numbers


class _NotPointsError(FileError):
    """Columns named x and y, in a table about something else."""


def _under_header(table: TextTable, options: ReadOptions) -> list[Specimen]:
    axes = _named_axes(table.header)
    for row, cells in enumerate(table.rows):
        if len(cells) > len(table.header):
            raise table.refusal(row, f"{len(cells)} cells under a header of {len(table.header)}")
    if len({len(columns) for columns in axes.values()}) > 1:
        raise FileError(table.path, "has a z for some of its points only")
    points = np.stack([coordinates(table, *columns) for columns in axes.values()], axis=1)
    scales = np.array([[_unit(table.header[column]) for column in columns] for columns in axes.values()])
    used = {column for columns in axes.values() for column in columns}
    others = _other_columns(table, used)
    if len(axes) > 1:
        chosen = specimen_columns(others, options.subject_column, table.path)
        names, notes = _names(table, others, chosen)
        return [Specimen(own, tuple(axes), name, scales, notes=notes) for own, name in zip(points, names, strict=True)]

    if (defined := table.find("defined")) is not None:  # in Slicer's tables
        points[np.array(table.texts(defined)) == "0"] = np.nan
    chosen, label = point_columns(others, options.subject_column, table.path)
    names, notes = _names(table, others, chosen)
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        rows.setdefault(name, []).append(row)
    if len(rows) == len(points) > 1:
        raise _NotPointsError(table.path, NOT_POINTS)
    frame = next((name.upper() for name in axes if name in ("lps", "ras")), "")
    return [
        Specimen(points[own, 0], tuple(others[label][row] for row in own if label), name, scales, frame, notes)
        for name, own in rows.items()
    ]


def _other_columns(table: TextTable, used: set[int]) -> dict[str, list[str]]:
    """The columns that are not coordinates, by heading. An empty or repeated heading gives way to a number."""
    others: dict[str, list[str]] = {}
    for column, heading in enumerate(table.header):
        if column not in used:
            others[heading if heading and heading not in others else f"column {column + 1}"] = table.texts(column)
    return others


def _names(table: TextTable, others: Columns, chosen: Sequence[str]) -> tuple[list[str], tuple[str, ...]]:
    """Each row's specimen, and the note that says where that was found."""
    if not chosen:
        return [""] * len(table.rows), ()
    first = others[chosen[0]]
    if "" in first:
        raise table.refusal(first.index(""), f"the cell under {chosen[0]} is empty; each row must name its specimen")
    names = ["_".join(filter(None, cells)) for cells in zip(*(others[heading] for heading in chosen), strict=True)]
    is_obvious = len(set(names)) == 1 or (len(chosen) == 1 and chosen[0].casefold() == "subject")
    return names, () if is_obvious else (f"{table.path.name}: the specimens are named by {listed(chosen)}.",)


def _named_axes(header: tuple[str, ...]) -> Mapping[str, list[int]]:
    """The x, y and perhaps z columns of each point that the header names: ``x``, ``X (mm)``, ``x1``, ``apex_x``."""
    words = [[word for word in _words(heading) if word not in _UNIT_WORDS] for heading in header]
    for frame in ("lps", "ras"):
        if all([axis] in words for axis in frame):
            return {frame: [words.index([axis]) for axis in frame]}
    points: dict[str, dict[str, int]] = {}
    for column, heading in enumerate(header):
        axes = [word for word in words[column] if word in ("x", "y", "z")]
        if len(axes) == 1:
            points.setdefault(_point_name(heading, axes[0]), {})[axes[0]] = column
    whole = {name: [axes[a] for a in sorted(axes)] for name, axes in points.items() if {"x", "y"} <= set(axes)}
    if all(map(str.isdecimal, whole)):
        return {name: whole[name] for name in sorted(whole, key=int)}
    return {"": whole[""]} if "" in whole else whole


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", _spaced(heading).lower())


def _spaced(heading: str) -> str:
    """``apexX`` as ``apex X``."""
    return re.sub(r"(?<=[a-z]{2})(?=[XYZ]$)", " ", heading)


def _point_name(heading: str, axis: str) -> str:
    """The heading less its axis and its unit: ``P1_x (mm)`` is ``p1``."""
    name = re.sub(rf"(?<=.)[(\[_ ]({'|'.join(_UNIT_WORDS)})[)\]]?$", "", _spaced(heading).lower())
    return re.sub(rf"(?<![^\W\d_]){axis}(?![^\W\d_])", "", name).strip(" _.-()[]")


def _unit(heading: str) -> float:
    bracketed = re.search(r"[(\[_ ](\w+?)[)\]]?$", heading.lower())
    return (millimetres_in(bracketed[1]) if bracketed and bracketed[1] in _UNIT_WORDS else None) or 1.0


def _by_position(table: TextTable) -> Specimen:
    """Two or three numbers a row, perhaps after a label or a row number. A header may only number the columns."""
    if [cell for cell in table.rows[0] if cell] == ["0", "1", "2"] and "." in "".join(table.rows[-1]):  # from pandas
        table = TextTable(table.path, (), table.rows[1:], table.lines[1:], table.separator)
    numbered = all(re.fullmatch(r"\D*\d", heading) for heading in table.header[-2:])
    if len(table.header) >= table.width and not numbered:
        raise FileError(table.path, NOT_POINTS)
    first = table.texts(0)
    labelled = not any(map(is_number, first))
    skipped = 1 if labelled or (table.width == 4 and is_counter(first)) else 0
    widths = [len(row) for row in table.rows]
    if len(set(widths)) > 1 and (usual := max(set(widths), key=widths.count)) - skipped in (2, 3):
        odd = next(row for row, width in enumerate(widths) if width != usual)
        raise table.refusal(odd, f"{counted(widths[odd], 'cell')} where the other rows have {usual}")
    if table.width - skipped not in (2, 3):
        raise FileError(table.path, NOT_POINTS)
    return Specimen(coordinates(table, *range(skipped, table.width)), tuple(first) if labelled else ())
