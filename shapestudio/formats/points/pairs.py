"""A table of pairs of landmarks: mirror partners, or the ends of links."""

from collections.abc import Callable
from pathlib import Path

from shapestudio.core.errors import FileError
from shapestudio.formats.points.naming_columns import is_counter
from shapestudio.formats.tables.delimited import read_table


def read_point_pairs(path: Path, is_point: Callable[[str], bool]) -> list[tuple[str, str]]:
    """The two names in each row, after any column of row numbers. A first row that names no point is the heading."""
    table = read_table(path)
    rows = dict(zip(table.lines, table.rows, strict=True))
    if any(map(is_point, table.header)):
        rows = {min(rows, default=2) - 1: table.header, **rows}
    if not any(is_point(cell) for row in rows.values() for cell in row):
        raise FileError(path, "names none of the points; it needs two columns of their names or numbers")
    is_numbered = all(len(row) == 3 for row in rows.values()) and is_counter([row[0] for row in rows.values()])
    for line, row in rows.items():
        if len(row) != 2 and not is_numbered:
            raise FileError(path, f"line {line}: a pair needs two points, not {len(row)}")
        if unknown := [cell for cell in row[-2:] if not is_point(cell)]:
            raise FileError(path, f"line {line}: there is no point named '{unknown[0]}'")
    return [(row[-2], row[-1]) for row in rows.values()]
