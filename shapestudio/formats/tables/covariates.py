"""Covariate tables from delimited text and Excel workbooks."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE, AmbiguityError, ReadOptions
from shapestudio.core.arrays import Array, frozen
from shapestudio.core.covariates import Column, Covariates
from shapestudio.core.covariates.cells import MISSING_MARKS
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.file_formats import suffixes_of
from shapestudio.core.subject import Subject
from shapestudio.core.words import folded
from shapestudio.formats.tables.delimited import TextTable, is_number, read_table, too_many_cells
from shapestudio.formats.tables.workbook import WORKBOOK_SUFFIXES, read_sheets

_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
COVARIATE_SUFFIXES = suffixes_of("table")
MAX_CELLS = 2_000_000

_WITH_UNIT = re.compile(r"([-+−]?[\d.,]+) ?((?:[^\W\d]|[%°])\D{0,8}[23]?)")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}\.\d{3}")
# With no more values than this, "10 mg" and "20 mg" name groups.
_MAX_DOSES = 5


def read_covariates(
    path: str | Path, subjects: Collection[str | Subject] = (), options: ReadOptions = BY_EVIDENCE
) -> Covariates:
    """Read a table with a header, and a row for each shape or person.

    Parameters
    ----------
    path : str or Path
        A CSV, TSV or text file in UTF-8, or an Excel workbook.
    subjects : collection of str or Subject
        Of a workbook's sheets, the first that names the most of these is read.
    options : ReadOptions
        The subject column, the values that mean missing, and the order of dates. They are kept with the table.

    Returns
    -------
    Covariates
    """
    path = Path(path)
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise FileError(path, "is a kind of workbook that cannot be read; save it as .xlsx or .csv")
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return covariates_from(read_table(path, MAX_CELLS)).with_options(options)
    tables, refusals = [], []
    for name, sheet in read_sheets(path).items():
        try:
            tables.append(replace(covariates_from(sheet), source=f"{path.name} (sheet {name})").with_options(options))
        except FileError as error:
            refusals.append(FileError(path, f"sheet {name}: {error.cause}"))
    if not tables:
        raise refusals[0]
    return _best_sheet(tables, subjects)


def covariates_from(table: TextTable) -> Covariates:
    """A table's cells as columns, with the numbers of those that are mostly numbers."""
    if len(table.header) < 2 or not table.rows:
        raise FileError(table.path, "needs a header that names the subject column and a covariate, and rows below it")
    if len(table.rows) * len(table.header) > MAX_CELLS:
        raise too_many_cells(table.path, MAX_CELLS)
    _refuse_shifted_rows(table)
    names = [
        " ".join(heading.split()).removesuffix(" -") or f"column {n + 1}" for n, heading in enumerate(table.header)
    ]
    decimal_commas = any("," in cell and is_number(cell) for row in table.rows for cell in row)
    columns = (_column(name, table, index, decimal_commas) for index, name in enumerate(names))
    return Covariates(tuple(columns), table.path.name)


def _refuse_shifted_rows(table: TextTable) -> None:
    """A remark beside a row is harmless; a split value or a missing heading would put values under the wrong name."""
    wide = [index for index, row in enumerate(table.rows) if len(row) > len(table.header)]
    if wide and (table.separator in ", " or 2 * len(wide) > len(table.rows)):
        cause = f"has {len(table.rows[wide[0]])} values under {len(table.header)} headings"
        raise table.refusal(wide[0], f"{cause}; name every column, and quote any value that holds the separator")


def _column(name: str, table: TextTable, index: int, decimal_commas: bool) -> Column:
    """A column whose numbers cannot be read keeps the reason, which stops only a question that uses it."""
    cells = table.texts(index)
    bare = _without_unit(cells)
    present = [cell for cell in bare if any(map(str.isalnum, cell)) and folded(cell) not in MISSING_MARKS]
    # Counted by cells and by distinct values, so that many an "unknown" does not make text of a column of numbers.
    if not present or all(2 * sum(map(is_number, each)) < len(each) for each in (present, set(present))):
        return Column(name, tuple(cells))
    try:
        numbers = _numbers(replace(table, rows=[[cell if is_number(cell) else ""] for cell in bare]), decimal_commas)
    except FileError as error:
        return Column(name, tuple(cells), problem=f"{table.path.name}, column {name}, {error.cause}")
    return Column(name, tuple(cells), frozen(np.where(np.isinf(numbers), np.nan, numbers)))


def _numbers(single: TextTable, decimal_commas: bool) -> Array:
    """The numbers of a table of one column. ``decimal_commas`` is whether the whole table has any."""
    numbers, cells = single.numbers(0)[:, 0], single.texts(0)
    pointed = [row for row, cell in enumerate(cells) if "." in cell]
    if decimal_commas and pointed and all(_THOUSANDS.fullmatch(cells[row]) for row in pointed):
        cause = f"the point in '{cells[pointed[0]]}' may mark decimals or thousands, as other columns have commas"
        raise single.refusal(pointed[0], f"{cause}; save it without thousands separators")
    return numbers


def _without_unit(cells: list[str]) -> list[str]:
    """The cells less a unit that they share, as in ``49 y``."""
    found = {cell: match for cell in cells if not is_number(cell) and (match := _WITH_UNIT.fullmatch(cell))}
    if len(found) <= _MAX_DOSES or len({folded(match[2]) for match in found.values()}) > 1:
        return cells
    # Names such as 01a and 02a never repeat and have no space.
    if len(found) == len(cells) and all(match[1].isdecimal() and " " not in cell for cell, match in found.items()):
        return cells
    return [found[cell][1] if cell in found else cell for cell in cells]


def _best_sheet(sheets: Sequence[Covariates], subjects: Collection[str | Subject]) -> Covariates:
    """The first sheet that names the most subjects. A column that another sheet contradicts cannot be used."""
    values = {sheet: _values_by_subject(sheet, subjects) for sheet in sheets}
    best = max(sheets, key=lambda sheet: _subjects_named(sheet, subjects))

    def checked(column: Column) -> Column:
        ours = values[best].get(folded(column.name), {})
        for other in sheets:
            theirs = values[other].get(folded(column.name), {})
            if any(ours[subject] != theirs[subject] for subject in ours.keys() & theirs.keys()):
                cause = f"{best.source} and {other.source} differ in {column.name}"
                return replace(column, conflict=f"{cause}; save the sheet that is meant as a file of its own")
        return column

    return replace(best, columns=tuple(map(checked, best.columns)))


def _subjects_named(sheet: Covariates, subjects: Collection[str | Subject]) -> int:
    try:
        return len(subjects) - len(sheet.join(subjects).absent)
    except AmbiguityError as error:
        return max(
            _subjects_named(replace(sheet, subject_column=reading.value), subjects) for reading in error.interpretations
        )
    except ShapeStudioError:
        return 0


def _values_by_subject(sheet: Covariates, subjects: Collection[str | Subject]) -> dict[str, dict[str, str]]:
    """For each of a sheet's columns, the subjects that have a value, with that value."""
    with suppress(ShapeStudioError):
        joined = sheet.join(subjects)
        return {
            folded(column.name): {name: text for name, text in zip(joined.subjects, column.texts, strict=True) if text}
            for column in joined.columns
        }
    return {}
