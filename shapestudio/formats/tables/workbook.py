"""The sheets of an Excel workbook, as tables."""

import csv
import io
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

from shapestudio.core.errors import FileError
from shapestudio.formats.readable import check_readable
from shapestudio.formats.tables.delimited import MAX_TEXT_BYTES, TextTable, parse_table, too_many_cells

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
# Fewer than in a text file, as a workbook's cells take far longer to read.
MAX_WORKBOOK_CELLS = 2_000_000


def read_sheets(path: Path) -> dict[str, TextTable]:
    """Read a workbook's visible sheets. Titles and gaps are handled as they are in a CSV file.

    Parameters
    ----------
    path : Path
        An ``.xlsx`` or ``.xlsm`` file. A formula gives the value that was saved with it.

    Returns
    -------
    dict of str to TextTable
        By the sheets' names, less the empty ones.
    """
    tables = {}
    for name, text in _sheet_texts(path).items():
        with suppress(FileError):
            tables[name] = parse_table(text, path, separator="\t")
    if not tables:
        raise FileError(path, "has no visible sheet with rows")
    return tables


def _sheet_texts(path: Path) -> dict[str, str]:
    """Each visible sheet as tab-separated text."""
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
                    if (cells := cells + max(len(row), 1)) > MAX_WORKBOOK_CELLS:
                        raise too_many_cells(path, MAX_WORKBOOK_CELLS)
                    writer.writerow(" ".join(cell.split()) if isinstance(cell, str) else cell for cell in row)
                texts[sheet.title] = text.getvalue()
    except (FileError, MemoryError):
        raise
    except Exception as error:  # the zip, XML and cell readers each raise their own kinds
        raise FileError(path, "is damaged, locked with a password, or not an Excel workbook") from error
    return texts
