"""Delimited text, read as people save it and written one way."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from statistics import median_high

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.covariates.cells import NO_NUMBER_MARKS
from shapestudio.core.errors import FileError
from shapestudio.formats.atomic import write_bytes
from shapestudio.formats.readable import check_readable

MAX_TEXT_BYTES = 2**27
# A cell takes about 100 bytes once it is read, so this many take a gigabyte.
MAX_TABLE_CELLS = 10_000_000
_MAX_LINE_LENGTH = 2**22
# Enough to get past any title and find the separator and the header.
_ROWS_SAMPLED = 60
_SEPARATORS = "\t;|,"
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_LINE = re.compile(r".*\n|.+")
# A lone # heads a column of row numbers, and #N/A or #DIV/0! is a spreadsheet's cell.
_COMMENT = re.compile(r'\s*(```|"?#(?![,;\t"]|N/A|[A-Z/0]+[!?]))')
_NAME_WITH_HASH = re.compile(r'\s*"?#( ?\d|\w)')
_UNIT = re.compile(r"[(\[].*[)\]]|[cmkµu]?[mgl]|%|years?|-|", re.IGNORECASE)
_SUMMARIES = {"total", "sum", "mean", "average"}
# Text that a spreadsheet would run as a formula, or that we would take for a comment, after any apostrophes.
_NEEDS_GUARD = re.compile(r"'*([-=+@\t\r]|#(?!\w))")


@dataclass(frozen=True)
class TextTable:
    """The cells of a table, as text.

    Attributes
    ----------
    path : Path
    header : tuple of str
        Empty if the file has none.
    rows : sequence of sequence of str
        A row ends at its last cell that is not empty.
    lines : sequence of int
        Each row's line number, for messages.
    separator : str
    """

    path: Path
    header: tuple[str, ...]
    rows: Sequence[Sequence[str]]
    lines: Sequence[int]
    separator: str = ","

    @property
    def width(self) -> int:
        """The number of cells in the longest row."""
        return max(map(len, self.rows), default=0)

    def find(self, *names: str) -> int | None:
        """The column with the first of these lower-case names that the header has."""
        headings = [heading.casefold() for heading in self.header]
        return next((headings.index(name) for name in names if name in headings), None)

    def texts(self, column: int) -> list[str]:
        """A column's cells, empty where a row ends before it."""
        return [row[column] if column < len(row) else "" for row in self.rows]

    def numbers(self, *columns: int) -> Array:
        """The columns as an array (rows, columns), NaN where missing. They share one decimal mark, point or comma."""
        cells = [cell for row in zip(*map(self.texts, columns), strict=True) for cell in row]
        try:
            values = list(map(float, cells))
        except ValueError:
            self._check_decimal_commas(cells, len(columns))
            values = [self._number(cell, index // len(columns)) for index, cell in enumerate(cells)]
        return np.reshape(values, (-1, len(columns)))

    def refusal(self, row: int, cause: str) -> FileError:
        """An error that names the file and the row's line."""
        return FileError(self.path, f"line {self.lines[row]}: {cause}")

    def _number(self, cell: str, row: int) -> float:
        try:
            return math.nan if cell.casefold() in NO_NUMBER_MARKS else float(cell.replace(",", ".").replace("−", "-"))
        except ValueError:
            hint = "; save it without thousands separators" if is_number(cell) else ""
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
    """A text file's content. It must be UTF-8: in any other encoding, different names could come out alike."""
    check_readable(path, MAX_TEXT_BYTES)
    advice = 'save it as UTF-8 (in Excel, as "CSV UTF-8")'
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(path, f"is not UTF-8 text (line {line}); {advice}") from None
    if "\0" in text:
        raise FileError(path, f"is not UTF-8 text; {advice}")
    return text


def read_table(path: str | Path, max_cells: int = MAX_TABLE_CELLS) -> TextTable:
    """Read a text file as a table; see ``parse_table``."""
    return parse_table(read_text(Path(path)), Path(path), max_cells=max_cells)


def parse_table(text: str, path: Path, separator: str = "", max_cells: int = MAX_TABLE_CELLS) -> TextTable:
    """Split text into cells, less empty rows, comments, titles and closing totals.

    Parameters
    ----------
    text : str
    path : Path
        Where the text is from, for messages.
    separator : str
        By default a tab, semicolon, bar, comma or spaces, whichever most lines have.
    max_cells : int
        A larger table is refused before it fills the memory.

    Returns
    -------
    TextTable
    """
    if max(map(text.count, "\n" + _SEPARATORS)) > MAX_TABLE_CELLS:
        raise too_many_cells(path, max_cells)
    sample = _sample(text, path)
    separator = separator or _separator(sample)
    reader = csv.reader(
        _without_comments(_lines(text, path), separator, sample), delimiter=separator, skipinitialspace=True
    )
    rows, numbers, count = [], [], 0
    try:
        for cells in reader:
            row = [unguarded(cell.strip()) for cell in cells]
            while row and not row[-1]:
                row.pop()
            if row:
                rows.append(row)
                numbers.append(reader.line_num)
            if (count := count + len(row)) > max_cells:
                raise too_many_cells(path, max_cells)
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


def too_many_cells(path: Path, limit: int) -> FileError:
    """The refusal of a table that is too large."""
    return FileError(path, f"has more than the limit of {limit:,} cells")


def is_number(cell: str) -> bool:
    """Whether a cell is written as a number, with points or commas in any place."""
    return _NUMBER.fullmatch(cell) is not None


def _lines(text: str, path: Path) -> Iterator[str]:
    """One line at a time, so that a large file is never held twice."""
    for line in _LINE.finditer(text):
        if line.end() - line.start() > _MAX_LINE_LENGTH:
            raise FileError(path, f"has a line longer than the limit of {_MAX_LINE_LENGTH:,} characters")
        yield line[0].removesuffix("\n")


def _sample(text: str, path: Path) -> list[str]:
    """The first lines that are not comments."""
    lines = (line for line in _lines(text, path) if line.strip() and not _COMMENT.match(line))
    numbered = (line for line in _lines(text, path) if _NAME_WITH_HASH.match(line))
    return list(islice(lines, _ROWS_SAMPLED)) or list(islice(numbered, _ROWS_SAMPLED))


def _without_comments(lines: Iterable[str], separator: str, sample: Sequence[str]) -> Iterator[str]:
    """The lines, with comments emptied. A line such as ``#2,1.5,3`` is a row if it has as many cells as the others."""

    def tidy(line: str) -> str:
        return " ".join(line.split()) if separator == " " else line

    def width(line: str) -> int:
        return _unquoted(tidy(line)).count(separator)

    usual = median_high([width(line) for line in sample[len(sample) // 2 :]] or [0])
    below_first_row = False
    for line in lines:
        # Spaces part the words of any comment, so they are no sign of a header.
        may_be_row = _NAME_WITH_HASH.match(line) and (below_first_row or separator != " ")
        if _COMMENT.match(line) and not (may_be_row and width(line) == usual > 0):
            line = ""
        below_first_row = below_first_row or bool(line.strip())
        yield f"{tidy(line)}\n"


def _unquoted(line: str) -> str:
    return re.sub(r'"[^"]*"', "", line)


def _separator(lines: list[str]) -> str:
    """The first that all lines have, or else most of the later ones, since a title may hold anything."""
    in_all = [mark for mark in _SEPARATORS if all(mark in _unquoted(line) for line in lines)]
    lines = lines[len(lines) // 2 :]

    def usual(found: Iterable[bool]) -> bool:
        return 2 * sum(found) > len(lines)

    if usual(len(cells := line.split()) > 1 and all(is_number(c) and c[-1] != "," for c in cells) for line in lines):
        return "\t" if usual("\t" in line and " " not in line.strip() for line in lines) else " "
    bare = list(map(_unquoted, lines))
    return next((mark for mark in (*in_all, *_SEPARATORS) if usual(mark in line for line in bare)), " ")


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
    """Write a table in UTF-8, with commas and decimal points in every locale, and numbers at full precision.

    Parameters
    ----------
    path : str or Path
    header : sequence of str
    rows : iterable of sequence
        Text that a spreadsheet would run as a formula gets a leading apostrophe, which reading takes off again.
    """
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_guarded, header))
    writer.writerows(map(_guarded, row) for row in rows)
    write_bytes(path, text.getvalue().encode())


def unguarded(cell: str) -> str:
    """A cell less the apostrophe that ``write_csv`` puts before text such as ``-5`` or ``@e``."""
    return cell[1:] if cell.startswith("'") and _NEEDS_GUARD.match(cell) else cell


def _guarded(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _NEEDS_GUARD.match(value) else value
