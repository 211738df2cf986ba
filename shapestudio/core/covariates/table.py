"""A table of covariates, and its rows joined to a cohort's subjects."""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.core.arrays import Array
from shapestudio.core.covariates.cells import may_be_codes
from shapestudio.core.covariates.column import (
    Column,
    as_groups,
    as_numbers,
    codes_ambiguity,
    doubt_clause,
    interpreted,
)
from shapestudio.core.covariates.dates import DATE_ORDERS
from shapestudio.core.covariates.subject_column import find_subject_column, match_rows, no_subject_named
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.matching import Matching, comparable, match_names
from shapestudio.core.subject import Subject, identify
from shapestudio.core.words import folded, listed

_BRACKETED_UNIT = re.compile(r" ?[(\[][^(\[]*[)\]]$")
_CONDITION = re.compile(r"(.+?)(<=|>=|!=|==?|<|>)(.+)", re.DOTALL)
_ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True, eq=False)
class Joined:
    """A table with one row for each subject of a cohort, as ``Covariates.join`` makes it.

    Attributes
    ----------
    subjects : tuple of str
    columns : tuple of Column
        The covariates, each in the order of ``subjects``.
    key : str
        The name of the table's column that names the subjects.
    absent : tuple of str
        The subjects that have no row in the table.
    unmatched : tuple of str
        The table's names that are no subject's.
    source : str
        The table's file.
    """

    subjects: tuple[str, ...]
    columns: tuple[Column, ...]
    key: str
    absent: tuple[str, ...]
    unmatched: tuple[str, ...]
    source: str = ""

    @property
    def statement(self) -> str:
        """The sentence, for every result, that says which column was joined on."""
        return f"The rows of {self.source or 'the table'} are matched to the subjects by the column '{self.key}'."

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what did not match, and on the values that cannot be used as they are."""
        notes = [f"The table has no row for {listed(self.absent)}"] if self.absent else []
        notes += [f"There is no shape for the table's {listed(self.unmatched)}"] if self.unmatched else []
        for column in self.columns:
            doubt = next((text for text in column.doubts if text in column.texts), "")
            notes.append(column.conflict or column.problem or (doubt and doubt_clause(column, self.subjects, doubt)))
        return tuple(f"{note}." for note in dict.fromkeys(notes) if note)

    def column(self, name: str) -> Column:
        """The column of that name. Letter case does not count, and ``age`` finds a lone ``Age (years)``."""
        column = _named(self.columns, name)
        if column is None:
            names = listed((column.name for column in self.columns), most=20) or "nothing else"
            raise ShapeStudioError(f"the table has no covariate named '{name}'; besides {self.key} it has {names}")
        if column.conflict:
            raise ShapeStudioError(column.conflict)
        return column

    def resolve(
        self,
        name: str,
        subjects: Iterable[str] | None = None,
        *,
        categorical: Iterable[str] = (),
        numeric: Iterable[str] = (),
    ) -> Column:
        """A column as either groups or numbers, fit for a statistical model.

        Text and two distinct numbers are groups. Dates and other numbers are a quantity.

        Parameters
        ----------
        name : str
        subjects : iterable of str, optional
            The subjects that the model uses; by default, all. The values of others cause no refusal.
        categorical, numeric : iterable of str
            The names of the columns that the user has said are groups, and a quantity.

        Returns
        -------
        Column
            In the order of ``subjects``. It has ``numbers`` if it is a quantity, and none if it is groups.

        Raises
        ------
        AmbiguityError
            For a few whole numbers, a stand-in such as -999, a word among numbers, names that differ only in letter
            case, or dates whose day and month could be swapped.
        """
        whole = self.column(name)
        rows = {subject: row for row, subject in enumerate(self.subjects)}
        used = self.subjects if subjects is None else tuple(subjects)
        column = whole.take([rows[subject] for subject in used])
        said_groups, said_numbers = (whole in [self.column(each) for each in said] for said in (categorical, numeric))
        if said_groups and said_numbers:
            raise ShapeStudioError(f"{whole.name} cannot be both categorical and numeric")
        if said_groups or not (said_numbers or whole.numbers is not None or whole.dates or whole.problem):
            return as_groups(column, used, confirmed=said_groups)
        column = as_numbers(column, used, whole)
        if said_numbers or whole.numbers is None:
            return column
        codes = not whole.dates and may_be_codes(whole.name, whole.numbers)
        if len(set(whole.levels) - set(whole.doubts)) <= 2 or (codes and column.is_grouping):
            return replace(column, numbers=None)
        if codes:
            raise codes_ambiguity(column)
        return column

    def people(self, name: str) -> dict[str, str]:
        """Each subject's person, by the column of that name; empty where it has none. Names compare as in matching."""
        column = as_groups(self.column(name), self.subjects, confirmed=True)
        spellings: dict[str, str] = {}
        return {
            subject: spellings.setdefault(comparable(written), written) if text else ""
            for subject, text, written in zip(self.subjects, column.texts, column.written or column.texts, strict=True)
        }

    def where(self, *conditions: str) -> tuple[str, ...]:
        """The subjects that meet all conditions.

        Parameters
        ----------
        *conditions : str
            Such as ``age >= 40``, ``date < 2024-02-01`` or ``group = normal|dilated``; ``side != tumour_side``
            compares two columns. A missing value meets no condition.

        Returns
        -------
        tuple of str
        """
        kept = np.ones(len(self.subjects), bool)
        for condition in conditions:
            kept &= self._meets(condition)
        return tuple(subject for subject, keep in zip(self.subjects, kept, strict=True) if keep)

    def _meets(self, condition: str) -> Array:
        parts = _CONDITION.fullmatch(condition)
        if not parts:
            raise ShapeStudioError(f"'{condition}' is not a condition such as age>=40 or sex=female")
        column, sign, wanted = self.column(parts[1]), parts[2], parts[3].split("|")
        if sign in _ORDERINGS:
            return _ORDERINGS[sign](as_numbers(column, self.subjects, column).numbers, column.number(parts[3]))
        other = _named(self.columns, parts[3])
        if other and folded(parts[3]) not in map(folded, column.levels):
            ours, theirs = (np.array([folded(text) for text in each.texts]) for each in (column, other))
            if not set(ours) & set(theirs) - {""}:
                raise ShapeStudioError(f"{column.name} and {other.name} have no value in common; spell them alike")
            return ((ours == theirs) != (sign == "!=")) & (ours != "") & (theirs != "")
        equal = np.zeros(len(self.subjects), bool)
        for text in wanted:
            if column.numbers is None or text.strip() in column.doubts:
                equal |= np.array(column.texts) == column.level(text)
            else:
                equal |= column.numbers == column.number(text)
        if sign != "!=":
            return equal
        kept = np.flatnonzero(~equal & (np.array(column.texts) != "")).tolist()
        # A stand-in differs from every value, and would pass.
        as_groups(column.take(kept), [self.subjects[row] for row in kept], confirmed=True)
        return np.isin(np.arange(len(equal)), kept)


@dataclass(frozen=True, eq=False)
class Covariates:
    """A table as it was read, with what the user has said about reading it.

    Attributes
    ----------
    columns : tuple of Column
        All the table's columns, with their cells as written. ``join`` turns them into the subjects' values.
    source : str
        The table's file, for messages.
    subject_column : str
        The column that names the subjects. If empty, the evidence decides.
    missing : tuple of str
        Values that stand for a missing one: ``-999`` in every column, or ``age=99`` in one. ``none`` or ``age=none``
        says that values which look like stand-ins are real.
    date_order : {"", "dmy", "mdy"}
        How to read dates that can be read both ways.
    """

    columns: tuple[Column, ...]
    source: str = ""
    subject_column: str = ""
    missing: tuple[str, ...] = ()
    date_order: str = ""

    def __post_init__(self) -> None:
        if len({len(column.texts) for column in self.columns}) != 1:
            raise ShapeStudioError("a covariate table needs columns of one length")
        if self.date_order not in ("", *DATE_ORDERS):
            raise ShapeStudioError(f"the order of dates is {listed(DATE_ORDERS, 'or')}, not '{self.date_order}'")

    @classmethod
    def of(cls, **columns: Iterable[Any]) -> "Covariates":
        """A table from its columns, as in ``Covariates.of(subject=["a", "b"], age=[61, 47])``."""
        return cls(tuple(Column.of(name, values) for name, values in columns.items()))

    def with_options(self, options: ReadOptions) -> "Covariates":
        """This table with further answers on how to read it.

        Parameters
        ----------
        options : ReadOptions
            Its ``subject_column`` and ``date_order``, where set, replace the table's; its ``missing`` are added.

        Returns
        -------
        Covariates
        """
        return replace(
            self,
            subject_column=options.subject_column or self.subject_column,
            missing=tuple(dict.fromkeys((*self.missing, *options.missing))),
            date_order=options.date_order or self.date_order,
        )

    def join(self, subjects: Iterable[str | Subject]) -> Joined:
        """Give each subject its row, by name and never by position.

        A side or a visit without a row of its own takes its person's. Subjects that have sides or phases add the
        columns ``side`` and ``phase``; where the table has its own, they are ``shape side`` and ``shape phase``.

        Parameters
        ----------
        subjects : iterable of str or Subject
            Such as ``cohort.identities``.

        Returns
        -------
        Joined

        Raises
        ------
        AmbiguityError
            If the column that names the subjects is in doubt. A fault in any other column stops only its own use.
        """
        identities = identify(subjects)
        key, matching = self._key(identities)
        if match_names([key.name], identities).found:
            raise ShapeStudioError(
                f"{self._name} starts with the row of {key.name}; it needs a header that names every column"
            )
        others = [values for column, values in zip(self.columns, self._values, strict=True) if column is not key]
        columns = [self._for_subjects(column, matching) for column in others]
        columns += _identity_columns(identities, taken={folded(column.name) for column in others})
        return Joined(matching.subjects, tuple(columns), key.name, matching.absent, matching.unmatched, self.source)

    @property
    def _name(self) -> str:
        return self.source or "the covariate table"

    @cached_property
    def _values(self) -> tuple[Column, ...]:
        """The columns with their cells turned into values."""
        missing: dict[Column, list[str]] = {column: [] for column in self.columns}
        for entry in self.missing:
            columns, value = self._scope(entry)
            for column in columns:
                missing[column].append(value.strip())
        versions: dict[str, set[tuple[str, ...]]] = {}
        for column in self.columns:
            versions.setdefault(folded(column.name), set()).add(column.texts)
        values = (interpreted(column, missing[column], self.date_order) for column in self.columns)
        return tuple(
            replace(column, conflict=f"{self._name} has several columns named {column.name}")
            if len(versions[folded(column.name)]) > 1
            else column
            for column in values
        )

    def _scope(self, entry: str) -> tuple[Sequence[Column], str]:
        """The columns that an entry of ``missing`` is about, and its value. Either may have an = of its own."""
        splits = [(entry[:at], entry[at + 1 :]) for at, mark in enumerate(entry) if mark == "="]
        if not splits:
            return self.columns, entry
        name, value = next((split for split in splits if _named(self.columns, split[0])), splits[0])
        return [self._column(name)], value

    def _column(self, name: str) -> Column:
        column = _named(self.columns, name)
        if column is None:
            names = listed((column.name for column in self.columns), most=20)
            raise ShapeStudioError(f"{self._name} has no column named '{name}'; it has {names}")
        return column

    def _key(self, subjects: Sequence[Subject]) -> tuple[Column, Matching]:
        if not self.subject_column:
            return find_subject_column(self.columns, subjects, self._name)
        key = self._column(self.subject_column)
        if any(other.name == key.name and other.texts != key.texts for other in self.columns):
            raise ShapeStudioError(f"{self._name} has several columns named {key.name}")
        matching = match_rows(key, self.columns, subjects)
        if not matching.found:
            raise no_subject_named(key, subjects, self._name)
        return key, matching

    def _for_subjects(self, column: Column, matching: Matching) -> Column:
        """A column in the subjects' order. Where a subject's rows disagree, it has no value and a conflict."""
        disputed = {
            subject: rows
            for subject, rows in zip(matching.subjects, matching.indices, strict=True)
            if rows[1:] and len({column.texts[row] for row in rows}) > 1
        }
        taken = column.take(
            [
                rows[0] if rows and subject not in disputed else -1
                for subject, rows in zip(matching.subjects, matching.indices, strict=True)
            ]
        )
        if not disputed:
            return taken
        subject, rows = next(iter(disputed.items()))
        return replace(
            taken, conflict=f"{self._name} has {len(rows)} rows for {subject}, and they differ in {column.name}"
        )


def _named(columns: Sequence[Column], name: str) -> Column | None:
    """The column with exactly that name; else the only one that has it but for letter case, or but for a unit."""
    if exact := [column for column in columns if column.name == name.strip()]:
        return exact[0]
    alike = [column for column in columns if folded(column.name) == folded(name)]
    alike = alike or [column for column in columns if _BRACKETED_UNIT.sub("", folded(column.name)) == folded(name)]
    return alike[0] if len(alike) == 1 else None


def _identity_columns(subjects: Sequence[Subject], taken: set[str]) -> list[Column]:
    """The subjects' sides and phases as columns, if they have any."""
    values = {"side": [each.side for each in subjects], "phase": [each.phase for each in subjects]}
    return [
        interpreted(Column(f"shape {name}" if name in taken else name, tuple(texts)), (), "")
        for name, texts in values.items()
        if any(texts)
    ]
