"""Covariate tables from delimited text and Excel workbooks."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapestudio.core.arrays import Array, frozen
from shapestudio.core.covariates import Column, Covariates
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.words import folded
from shapestudio.formats.readable import check_readable
from shapestudio.formats.tables.delimited import MAX_TEXT_BYTES, TextTable, is_number, parse_table, read_table

_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
COVARIATE_SUFFIXES = (".csv", ".tsv", ".txt", *_WORKBOOKS)
MAX_CELLS = 2_000_000

# "None" can be the name of a group, so among text it is not a missing value.
_NO_TEXT = {"na", "n/a", "#n/a", "nan", "null", "?"}
_WITH_UNIT = re.compile(r"([-+−]?[\d.,]+) ?((?:[^\W\d]|[%°])\S{0,9})")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}\.\d{3}")
# With no more values than this, "10 mg" and "20 mg" name groups.
_MAX_DOSES = 5


def read_covariates(path: str | Path, subjects: Collection[str] = ()) -> Covariates:
    """Of a workbook's sheets, the one that names the most of ``subjects`` is taken, or else the first with a table."""
    path = Path(path)
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise FileError(path, "is a kind of workbook that cannot be read; save it as .xlsx or .csv")
    if path.suffix.lower() not in _WORKBOOKS:
        return covariates_from(read_table(path))
    tables, refusals = [], []
    for name, text in _sheet_texts(path).items():
        try:
            tables.append(replace(covariates_from(parse_table(text, path)), source=f"{path.name} (sheet {name})"))
        except FileError as error:
            refusals.append(FileError(path, f"sheet {name}: {error.cause}"))
    if not tables:
        raise refusals[0] if refusals else FileError(path, "has no visible sheet")
    return max(tables, key=lambda table: _subjects_named(table, subjects))


def covariates_from(table: TextTable) -> Covariates:
    if len(table.header) < 2 or not table.rows:
        raise FileError(table.path, "needs a header that names the subject column and a covariate, and rows below it")
    if len(table.rows) * table.width > MAX_CELLS:
        raise FileError(table.path, f"has more than the limit of {MAX_CELLS:,} cells")
    _refuse_shifted_rows(table)
    names = [
        " ".join(heading.split()).removesuffix(" -") or f"column {n + 1}" for n, heading in enumerate(table.header)
    ]
    decimal_commas = any("," in cell and is_number(cell) for row in table.rows for cell in row)
    columns: list[Column] = []
    repeats = Counter(map(folded, names))
    for index, name in enumerate(names):
        column = _column(name, replace(table, rows=[[text] for text in table.texts(index)]), decimal_commas)
        if repeats[folded(name)] > 1:
            column = Column(name, column.texts, problem=f"{table.path.name} has several columns named {name}")
        columns.append(column)
    return Covariates(tuple(columns), table.path.name)


def _refuse_shifted_rows(table: TextTable) -> None:
    """A remark beside a row is harmless; a split value or a missing heading would put values under the wrong name."""
    wide = [index for index, row in enumerate(table.rows) if len(row) > len(table.header)]
    if wide and (table.separator in ", " or 2 * len(wide) > len(table.rows)):
        cause = f"has {len(table.rows[wide[0]])} values under {len(table.header)} headings"
        raise table.refusal(wide[0], f"{cause}; name every column, and quote any value that holds the separator")


def _column(name: str, single: TextTable, decimal_commas: bool) -> Column:
    """A column that cannot be read keeps its reason, which stops only a question that uses it."""
    cells = ["" if folded(cell) in _NO_TEXT else cell for cell in single.texts(0)]
    bare = _without_unit(cells)
    present = [cell for cell in bare if any(map(str.isalnum, cell))]
    if not present or 2 * sum(map(is_number, present)) < len(present):
        return Column(name, _in_one_spelling(cells))
    try:
        numbers = _numbers(replace(single, rows=[[cell] for cell in bare]), decimal_commas)
    except FileError as error:
        return Column(name, _in_one_spelling(cells), problem=f"{single.path.name}, column {name}, {error.cause}")
    # Whole numbers go by their digits, since a long identifier does not fit a float.
    texts = (
        (cell.lstrip("0") or "0") if cell.isdecimal() else text
        for cell, text in zip(bare, Column.of(name, numbers).texts, strict=True)
    )
    return Column(name, tuple(texts), frozen(numbers))


def _numbers(single: TextTable, decimal_commas: bool) -> Array:
    numbers, cells = single.numbers(0)[:, 0], single.texts(0)
    if np.isinf(numbers).any():
        raise single.refusal(int(np.isinf(numbers).argmax()), "the value is not finite")
    pointed = [row for row, cell in enumerate(cells) if "." in cell]
    if decimal_commas and pointed and all(_THOUSANDS.fullmatch(cells[row]) for row in pointed):
        cause = f"the point in '{cells[pointed[0]]}' may mark decimals or thousands, as other columns have commas"
        raise single.refusal(pointed[0], f"{cause}; save it without thousands separators")
    return numbers


def _without_unit(cells: list[str]) -> list[str]:
    found = {cell: match for cell in cells if not is_number(cell) and (match := _WITH_UNIT.fullmatch(cell))}
    if len(found) <= _MAX_DOSES or len({folded(match[2]) for match in found.values()}) > 1:
        return cells
    # Names such as 01a and 02a never repeat and have no space; they must stay as they are to be matched.
    if len(found) == len(cells) and all(match[1].isdecimal() and " " not in cell for cell, match in found.items()):
        return cells
    return [found[cell][1] if cell in found else cell for cell in cells]


def _in_one_spelling(cells: list[str]) -> tuple[str, ...]:
    """Male and male are one group, and a dash is a gap unless there are pluses too. Distinct names stay distinct."""
    counts = Counter(cells)
    if len(counts) == len(cells) > 3:
        return tuple(cells)
    usual = {folded(cell).rstrip("."): cell for cell in sorted(counts, key=lambda cell: (counts[cell], cell))}
    usual |= {"": ""} if "+" in usual else {"": "", "-": ""}
    return tuple(usual[folded(cell).rstrip(".")] for cell in cells)


def _subjects_named(table: Covariates, subjects: Collection[str]) -> int:
    try:
        return len(subjects) - len(table.join(subjects).absent)
    except ShapeStudioError:
        return 0


def _sheet_texts(path: Path) -> dict[str, str]:
    """Each visible sheet as tab-separated text, so that titles and gaps are handled as they are in a CSV."""
    import openpyxl

    check_readable(path, MAX_TEXT_BYTES)
    texts, cells = {}, 0
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_TEXT_BYTES:
                raise FileError(path, f"unpacks to more than the limit of {MAX_TEXT_BYTES // 2**20} MB")
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # the stored extent is often wrong
                text = io.StringIO()
                writer = csv.writer(text, delimiter="\t", lineterminator="\n")
                for row in sheet.values:
                    if (cells := cells + max(len(row), 1)) > MAX_CELLS:
                        raise FileError(path, f"has more than the limit of {MAX_CELLS:,} cells")
                    writer.writerow(" ".join(cell.split()) if isinstance(cell, str) else cell for cell in row)
                texts[sheet.title] = text.getvalue()
    except (FileError, MemoryError):
        raise
    except Exception as error:  # the zip, XML and cell readers each raise their own kinds
        raise FileError(path, "is damaged, locked with a password, or not an Excel workbook") from error
    return texts
