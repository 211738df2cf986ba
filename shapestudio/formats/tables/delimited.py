"""Delimited text, read as people save it and written one way."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from statistics import median_high

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError
from shapestudio.formats.atomic import write_bytes
from shapestudio.formats.readable import check_readable

MAX_TEXT_BYTES = 2**27
_ROWS_SAMPLED = 60
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
# A lone # heads a column of row numbers, and #N/A or #DIV/0! is a spreadsheet's cell.
_COMMENT = re.compile(r'\s*(```|"?#(?![,;\t"]|N/A|[A-Z/0]+[!?]))')
_UNIT = re.compile(r"[(\[].*[)\]]|[cmkµu]?[mgl]|%|years?|-|", re.IGNORECASE)
_SUMMARIES = {"total", "sum", "mean", "average"}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class TextTable:
    """``header`` is empty if the file has none. ``lines`` has each row's line number, for messages."""

    path: Path
    header: tuple[str, ...]
    rows: Sequence[Sequence[str]]
    lines: Sequence[int]
    separator: str = ","

    @property
    def width(self) -> int:
        return max(map(len, self.rows), default=0)

    def find(self, *names: str) -> int | None:
        """The column with the first of these lower-case names that the header has."""
        headings = [heading.casefold() for heading in self.header]
        return next((headings.index(name) for name in names if name in headings), None)

    def texts(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows]

    def numbers(self, *columns: int) -> Array:
        """(rows, columns), NaN where missing. The columns share one decimal mark, a point or a comma."""
        cells = [cell for row in zip(*map(self.texts, columns), strict=True) for cell in row]
        try:
            values = list(map(float, cells))
        except ValueError:
            self._check_decimal_commas(cells, len(columns))
            values = [self._number(cell, index // len(columns)) for index, cell in enumerate(cells)]
        return np.reshape(values, (-1, len(columns)))

    def refusal(self, row: int, cause: str) -> FileError:
        return FileError(self.path, f"line {self.lines[row]}: {cause}")

    def _number(self, cell: str, row: int) -> float:
        try:
            return math.nan if cell.casefold() in _MISSING else float(cell.replace(",", ".").replace("−", "-"))
        except ValueError:
            hint = "; save it without thousands separators" * is_number(cell)
            raise self.refusal(row, f"'{cell[:40]}' is not a number{hint}") from None

    def _check_decimal_commas(self, cells: list[str], width: int) -> None:
        commas = [cell for cell in cells if "," in cell and is_number(cell)]
        may_group = self.separator != ";" and all(map(_GROUPED.fullmatch, commas)) and any(map(str.isdigit, cells))
        if commas and (may_group or any("." in cell and is_number(cell) for cell in cells)):
            raise self.refusal(
                cells.index(commas[0]) // width,
                f"the comma in '{commas[0]}' may mark decimals or thousands; save it with decimal points only",
            )


def read_text(path: Path) -> str:
    check_readable(path, MAX_TEXT_BYTES)
    text = path.read_text("utf-8-sig", "replace")
    if "\0" in text:
        raise FileError(path, "is not UTF-8 text; save it as that")
    return text


def read_table(path: str | Path) -> TextTable:
    """Tabs, semicolons, bars, commas or spaces; less empty rows, comments, titles and closing totals."""
    return parse_table(read_text(Path(path)), Path(path))


def parse_table(text: str, path: Path) -> TextTable:
    lines = ["" if _COMMENT.match(line) else line for line in text.split("\n")]
    separator = _separator([line for line in lines if line.strip()][:_ROWS_SAMPLED])
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows, numbers = [], []
    try:
        for cells in reader:
            row = [cell.strip() for cell in cells]
            while row and not row[-1]:
                row.pop()
            if row:
                rows.append(row)
                numbers.append(reader.line_num)
    except csv.Error as error:
        raise FileError(path, f"line {reader.line_num}: {error}") from None
    if not rows:
        raise FileError(path, "holds no rows")
    if margin := min(next(column for column, cell in enumerate(row) if cell) for row in rows):
        rows = [row[margin:] for row in rows]
    header, start = _header(rows[:_ROWS_SAMPLED])
    if header and start < len(rows) and all(map(_UNIT.fullmatch, rows[start])):
        header = tuple(f"{name} {unit}".strip() for name, unit in zip_longest(header, rows[start], fillvalue=""))
        start += 1
    stop = len(rows)
    while stop > start and rows[stop - 1][0].casefold().rstrip(":") in _SUMMARIES:
        stop -= 1
    return TextTable(path, header, rows[start:stop], numbers[start:stop], separator)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _separator(lines: list[str]) -> str:
    """The first that most lines have. The later lines decide, since a title may hold anything."""
    lines = lines[len(lines) // 2 :]

    def usual(found: Iterable[bool]) -> bool:
        return 2 * sum(found) > len(lines)

    if usual(len(cells := line.split()) > 1 and all(is_number(c) and c[-1] != "," for c in cells) for line in lines):
        return "\t" if usual("\t" in line and " " not in line.strip() for line in lines) else " "
    bare = [re.sub(r'"[^"]*"', "", line) for line in lines]
    return next((mark for mark in "\t;|," if usual(mark in line for line in bare)), " ")


def _header(rows: list[list[str]]) -> tuple[tuple[str, ...], int]:
    """The fullest row above the first row of data, and where the data start."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = median_high(filled[len(filled) // 2 :])

    def is_data(index: int) -> bool:
        numbers = sum(is_number(cell) or cell.casefold() in ("na", "nan") for cell in rows[index])
        return 2 * numbers > filled[index] > 1 or (numbers > 0 and filled[index] == usual)

    first = next(filter(is_data, range(len(rows))), len(rows))
    fullest = max(range(first), key=lambda index: min(filled[index], usual), default=None)
    if fullest is None or filled[fullest] < min(usual, 2):
        return (), first
    return tuple(rows[fullest]), fullest + 1


def write_csv(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """UTF-8 with commas and decimal points in every locale, and numbers at full precision."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_cell, header))
    writer.writerows(map(_as_cell, row) for row in rows)
    write_bytes(path, text.getvalue().encode())


def _as_cell(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
