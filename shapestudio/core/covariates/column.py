"""One column of a table: its cells as values, and whether they are groups or numbers."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

import numpy as np
from natsort import natsorted, ns

from shapestudio.core.ambiguity import AmbiguityError, Interpretation
from shapestudio.core.arrays import Array, frozen
from shapestudio.core.covariates import cells
from shapestudio.core.covariates.dates import DATE_ORDERS, FIRST_COMPACT_DATE, in_years, iso_text, parse_date
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.words import counted, folded, listed

PREVIEW_ROWS = 6
_USUAL_REFERENCES = {"normal", "control", "controls", "healthy", "no", "none", "before", "pre", "baseline"}


@dataclass(frozen=True, eq=False)
class Column:
    """A covariate's values, one for each of N rows.

    Attributes
    ----------
    name : str
    texts : tuple of str
        Each value as text, empty where it is missing.
    numbers : array (N,) or None
        For a column of numbers or dates. NaN where a value is missing, and where it is in doubt: a stand-in such as
        -999, or a word among the numbers. A value in doubt keeps its text.
    problem : str
        Why a column that looks like numbers or dates cannot be read as such. It can still be used as groups.
    dates : bool
        Whether the values are dates. Their ``numbers`` are calendar years with a fraction, such as 2020.04.
    notes : tuple of str
        Sentences on how the cells were read.
    written : tuple of str
        The cells as they stand in the table, once ``texts`` no longer does.
    doubts : tuple of str
        The texts that are in doubt.
    conflict : str
        Why the column cannot be used at all: the table gives a subject two values for it.
    """

    name: str
    texts: tuple[str, ...]
    numbers: Array | None = None
    problem: str = ""
    dates: bool = False
    notes: tuple[str, ...] = ()
    written: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    conflict: str = ""

    @classmethod
    def of(cls, name: str, values: Iterable[Any]) -> "Column":
        """A column from text, dates or numbers. None and NaN are missing."""
        given = [None if value != value else value for value in values]
        if any(isinstance(value, str | date | np.datetime64) for value in given):
            return cls(name, tuple("" if value is None else str(value) for value in given))
        numbers = np.array(given, float)
        numbers[np.isinf(numbers)] = np.nan
        return cls(name, tuple("" if np.isnan(number) else f"{number:.15g}" for number in numbers), frozen(numbers))

    @property
    def levels(self) -> tuple[str, ...]:
        """The distinct values in natural order, but a name such as control or baseline first."""
        distinct = sorted(set(self.texts) - {""})
        try:
            ordered = sorted(distinct, key=float)
        except ValueError:
            ordered = natsorted(distinct, alg=ns.IGNORECASE)
        return tuple(sorted(ordered, key=lambda level: folded(level) not in _USUAL_REFERENCES))

    @property
    def is_grouping(self) -> bool:
        """Whether the column is plainly groups: text, or a code of two numbers such as 0 and 1."""
        return self.numbers is None or len(self.levels) <= 2

    def level(self, text: str) -> str:
        """The column's own spelling of a value. Letter case counts only where it tells two values apart."""
        levels = self.levels
        found = [level for level in levels if level == text.strip()]
        found = found or [level for level in levels if folded(level) == folded(text)]
        if len(found) != 1:
            raise ShapeStudioError(f"{self.name} has no value '{text}'; it has {listed(levels, most=12) or 'none'}")
        return found[0]

    def number(self, text: str) -> float:
        """A typed number or date, on the scale of ``numbers``."""
        if self.dates and (typed := parse_date(text)):
            return in_years(typed)
        try:
            return float(text)
        except ValueError:
            example = "a date such as 2024-02-01" if self.dates else "a number such as 27.5"
            raise ShapeStudioError(f"'{text.strip()}' is not {example}") from None

    def take(self, rows: Sequence[int]) -> "Column":
        """These rows, in this order. Row -1 gives a missing value."""
        texts, written = (*self.texts, ""), (*(self.written or self.texts), "")
        return replace(
            self,
            texts=tuple(texts[row] for row in rows),
            numbers=None if self.numbers is None else frozen(np.append(self.numbers, np.nan)[list(rows)]),
            written=tuple(written[row] for row in rows),
        )


def interpreted(column: Column, missing: Sequence[str], date_order: str) -> Column:
    """Turn a column's cells into values. Nothing is refused here: what has two readings is marked on the column.

    Parameters
    ----------
    column : Column
        As it was read.
    missing : sequence of str
        What the user has said is missing in this column.
    date_order : {"", "dmy", "mdy"}
        For dates that can be read both ways.

    Returns
    -------
    Column
    """
    column = replace(column, written=column.texts)
    if column.numbers is not None:
        column = replace(column, texts=tuple(map(_number_text, column.texts, column.numbers.tolist())))
    column = _with_dates(_with_gaps(column, missing), date_order)
    if column.numbers is None:
        column = _in_one_spelling(column)
    return _with_doubts(column, cells.NO_STAND_INS not in missing)


def _number_text(text: str, number: float) -> str:
    """One spelling for each number. Whole numbers go by their digits, since a long code does not fit a float."""
    if text.isdecimal():
        return text.lstrip("0") or "0"
    return text if math.isnan(number) else f"{number + 0.0:.15g}"


def _with_gaps(column: Column, missing: Sequence[str]) -> Column:
    """Empty the cells that mark a missing value."""
    distinct = set(column.texts) - {""}
    said = {text for text in distinct if cells.says_missing(text, missing)} if missing else set()
    if column.numbers is None:
        gaps = {text for text in distinct if folded(text) in cells.MISSING_MARKS}
        # A dash is a test's result where there are pluses too.
        gaps |= {"."} if any("+" in text for text in distinct) else {".", "-", "–", "—"}
    else:
        words = {column.texts[row] for row in np.flatnonzero(np.isnan(column.numbers))}
        gaps = {text for text in words if folded(text) in cells.NO_NUMBER_MARKS or not any(map(str.isalnum, text))}
    gaps |= said
    texts = tuple("" if text in gaps else text for text in column.texts)
    numbers = None if column.numbers is None else frozen(np.where(list(map(bool, texts)), column.numbers, np.nan))
    notes = (f"In {column.name}, {listed(sorted(said))} is taken as missing.",) if said else ()
    return replace(column, texts=texts, numbers=numbers, notes=notes)


def _date_readings(texts: Iterable[str]) -> dict[str, dict[str, datetime]]:
    """The dates under each order of day and month that no cell speaks against. Empty unless most texts are dates."""
    distinct = {text for text in texts if any(map(str.isdigit, text))}
    readings: dict[str, dict[str, datetime]] = {order: {} for order in DATE_ORDERS}
    others = 0
    for text in distinct:
        found = {order: parsed for order in DATE_ORDERS if (parsed := parse_date(text, order))}
        others += not found
        if 2 * others >= len(distinct):
            return {}
        for order, parsed in found.items():
            readings[order][text] = parsed
    dates = {text for reading in readings.values() for text in reading}
    return {order: reading for order, reading in readings.items() if reading.keys() == dates} or readings


def _with_dates(column: Column, order: str) -> Column:
    """The column as times, if it holds dates that can be read in one way."""
    if column.numbers is not None and not (column.numbers >= FIRST_COMPACT_DATE).any():
        return column
    readings = _date_readings(column.texts)
    if not any(readings.values()):
        return column
    first, *others = readings.values()
    if short := [text for text, parsed in first.items() if parsed.year < 100]:
        return _unreadable(column, f"has dates such as {min(short)}, whose century is not given")
    if others and first.keys() != others[0].keys():
        examples = min(first.keys() - others[0].keys()), min(others[0].keys() - first.keys())
        return _unreadable(column, f"has dates with the day first and with the month first, {listed(examples)}")
    if others and first != others[0] and not order:
        return replace(column, numbers=None, problem="", dates=True)
    order = order if order in readings else next(iter(readings))
    dates = readings[order]
    how = "" if all(map(parse_date, dates)) else f", {DATE_ORDERS[order]}"
    return replace(
        column,
        texts=tuple(iso_text(dates[text]) if text in dates else text for text in column.texts),
        numbers=frozen(np.array([in_years(dates[text]) if text in dates else np.nan for text in column.texts])),
        problem="",
        dates=True,
        notes=(*column.notes, f"{column.name} holds dates{how}; as numbers, they are time in years."),
    )


def _unreadable(column: Column, cause: str) -> Column:
    return replace(column, numbers=None, problem=f"{column.name} {cause}; save them in the form 2024-02-01")


def _in_one_spelling(column: Column) -> Column:
    usual = cells.usual_spellings(column.texts)
    changed = [f"'{text}' as '{spelling}'" for text, spelling in sorted(usual.items()) if text != spelling]
    notes = (f"In {column.name}, spellings are merged: {listed(changed)}.",) if changed else ()
    return replace(column, texts=tuple(usual[text] for text in column.texts), notes=(*column.notes, *notes))


def _with_doubts(column: Column, find_stand_ins: bool) -> Column:
    """Mark the words among numbers, and the stand-ins, and take their numbers away so that nothing uses them."""
    if column.numbers is None:
        doubts = filter(cells.is_stand_in_text, set(column.texts)) if find_stand_ins else ()
        return replace(column, doubts=tuple(sorted(doubts)))
    numbers = column.numbers
    if find_stand_ins and column.dates:
        numbers = np.where([text in cells.STAND_IN_DATES for text in column.texts], np.nan, numbers)
    elif find_stand_ins:
        numbers = np.where(np.isin(numbers, cells.stand_ins(numbers)), np.nan, numbers)
    unread = {column.texts[row] for row in np.flatnonzero(np.isnan(numbers))} - {""}
    # The longest is asked about first: if even 9999 is real, then so is 99.
    return replace(column, numbers=frozen(numbers), doubts=tuple(sorted(unread, key=lambda text: (-len(text), text))))


def doubt_clause(column: Column, subjects: Sequence[str], text: str) -> str:
    """A clause that names a value in doubt and the subjects that have it."""
    whose = listed((subject for subject, own in zip(subjects, column.texts, strict=True) if own == text), most=3)
    if _is_stand_in(column, text):
        return f"{column.name} is {text} for {whose}, which looks like a stand-in for a missing value"
    return f"{column.name} is '{text}' for {whose}, which is not a {'date' if column.dates else 'number'}"


def _is_stand_in(column: Column, text: str) -> bool:
    """Whether a text in doubt can be read, unlike a word among numbers."""
    if column.dates:
        return text in cells.STAND_IN_DATES
    try:
        return bool(np.isfinite(float(text)))
    except ValueError:
        return False


def as_groups(column: Column, subjects: Sequence[str], *, confirmed: bool) -> Column:
    """The column as groups, or a refusal. ``confirmed`` is whether the user has said that its values are groups."""
    _refuse_doubts(column, subjects, words_allowed=confirmed)
    for variants in cells.case_variants(column.levels):
        if len(variants) > 1 and not confirmed and not cells.has_heterozygote(variants):
            raise AmbiguityError(
                f"{column.name} has {listed(variants)}, which differ only in letter case; if they are one group, "
                "spell them alike in the table",
                [_groups_reading(column)],
            )
    return replace(column, numbers=None)


def as_numbers(column: Column, subjects: Sequence[str], whole: Column) -> Column:
    """The column as numbers, or a refusal. ``whole`` is the column that ``column`` holds some rows of."""
    if column.dates and column.numbers is None:
        raise _date_order_ambiguity(whole)
    if column.numbers is None:
        example = f", but text such as '{column.levels[0]}'" if column.levels else ""
        raise ShapeStudioError(column.problem or f"{column.name} is not numeric{example}")
    _refuse_doubts(column, subjects, words_allowed=False)
    return column


def codes_ambiguity(column: Column) -> AmbiguityError:
    """The question whether a column's whole numbers are groups or a quantity."""
    counts = Counter(column.texts)
    steps = [(level, str(counts[level])) for level in column.levels[:PREVIEW_ROWS]]
    quantity = Interpretation(
        "numeric", column.name, "a quantity, with one slope for all its values", ((column.name, "Shapes"), *steps)
    )
    problem = f"{column.name} holds the whole numbers {listed(column.levels)}, which may be codes or a quantity"
    return AmbiguityError(problem, [_groups_reading(column), quantity])


def _groups_reading(column: Column) -> Interpretation:
    counts = Counter(column.texts)
    groups = [(f"{column.name} {level}", str(counts[level])) for level in column.levels[:PREVIEW_ROWS]]
    description = f"{counted(len(column.levels), 'group')}, one for each value"
    return Interpretation("categorical", column.name, description, (("Group", "Shapes"), *groups))


def _refuse_doubts(column: Column, subjects: Sequence[str], words_allowed: bool) -> None:
    """Ask about the first value in doubt that one of the subjects has."""
    present = set(column.texts)
    text = next(
        (text for text in column.doubts if text in present and (_is_stand_in(column, text) or not words_allowed)), None
    )
    if text is None:
        return
    # The subjects in question come first, and others follow for comparison.
    rows = sorted(zip(subjects, column.texts, strict=True), key=lambda row: row[1] != text)[:PREVIEW_ROWS]
    headings = ("Subject", column.name)
    emptied = [(subject, "missing" if value == text else value) for subject, value in rows]
    missing = Interpretation("missing", f"{column.name}={text}", "a missing value", (headings, *emptied))
    if not _is_stand_in(column, text):
        problem = f"{doubt_clause(column, subjects, text)}; if it is a slip, correct the table"
        raise AmbiguityError(problem, [missing, _groups_reading(column)])
    real = Interpretation("missing", f"{column.name}={cells.NO_STAND_INS}", "a real value", (headings, *rows))
    raise AmbiguityError(doubt_clause(column, subjects, text), [missing, real])


def _date_order_ambiguity(column: Column) -> AmbiguityError:
    readings = {
        order: {text: parsed for text in column.levels if (parsed := parse_date(text, order))} for order in DATE_ORDERS
    }
    shown = sorted(readings["dmy"], key=lambda text: readings["dmy"][text] == readings["mdy"][text])[:PREVIEW_ROWS]
    return AmbiguityError(
        f"the dates of {column.name}, such as {listed(shown[:1])}, can be read with the day or the month first",
        [
            Interpretation(
                "date_order",
                order,
                words,
                ((column.name, "Date"), *((text, iso_text(readings[order][text])) for text in shown)),
            )
            for order, words in DATE_ORDERS.items()
        ],
    )
