"""CSV output."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from shapestudio.formats.atomic import write_bytes

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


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
