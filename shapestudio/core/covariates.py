"""What is known about the subjects besides their shape."""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from natsort import natsorted, ns

from shapestudio.core.arrays import Array, frozen
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.matching import match_names
from shapestudio.core.subject import identify
from shapestudio.core.words import folded, listed

_SUBJECT_HEADER = re.compile(r"(subject|patient|participant|case|specimen|sample|shape|file)?[ _.-]*(id|name)?")
_USUAL_REFERENCES = {"normal", "control", "controls", "healthy", "no", "none", "before", "pre", "baseline"}
_BRACKETED_UNIT = re.compile(r" ?[(\[][^(\[]*[)\]]$")
_CONDITION = re.compile(r"(.+?)(<=|>=|!=|==?|<|>)(.+)", re.DOTALL)
_SIDE = "side"
_ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True, eq=False)
class Column:
    """``texts`` is empty where a value is missing. A numeric column also has ``numbers``, with NaN there.

    ``problem`` says why a column that looks numeric cannot be read as numbers.
    """

    name: str
    texts: tuple[str, ...]
    numbers: Array | None = None
    problem: str = ""

    @classmethod
    def of(cls, name: str, values: Iterable[Any]) -> "Column":
        """From text or from numbers. None and NaN are missing."""
        cells = [None if value != value else value for value in values]
        if any(isinstance(cell, str) for cell in cells):
            return cls(name, tuple("" if cell is None else str(cell) for cell in cells))
        numbers = np.array(cells, float)
        numbers[np.isinf(numbers)] = np.nan
        return cls(name, tuple("" if np.isnan(number) else f"{number:.15g}" for number in numbers), frozen(numbers))

    @property
    def levels(self) -> tuple[str, ...]:
        """The distinct values in natural order, but a name such as control or baseline first."""
        distinct = sorted(set(self.texts) - {""})
        ordered = natsorted(distinct, alg=ns.IGNORECASE) if self.numbers is None else sorted(distinct, key=float)
        return tuple(sorted(ordered, key=lambda level: folded(level) not in _USUAL_REFERENCES))

    @property
    def is_grouping(self) -> bool:
        """Text, or a code of two numbers such as 0 and 1."""
        return self.numbers is None or len(self.levels) <= 2

    def level(self, text: str) -> str:
        """The column's own spelling of a value."""
        for level in self.levels:
            if folded(level) == folded(text):
                return level
        raise ShapeStudioError(f"{self.name} has no value '{text}'; it has {listed(self.levels, most=12) or 'none'}")

    def take(self, rows: Sequence[int]) -> "Column":
        """Row -1 gives a missing value."""
        texts = (*self.texts, "")
        numbers = None if self.numbers is None else frozen(np.append(self.numbers, np.nan)[list(rows)])
        return replace(self, texts=tuple(texts[row] for row in rows), numbers=numbers)


@dataclass(frozen=True, eq=False)
class Joined:
    """``columns`` with a row for each of ``subjects``, matched through the table's column ``key``.

    ``absent`` subjects have no row in the table, and ``unmatched`` rows name no subject.
    """

    subjects: tuple[str, ...]
    columns: tuple[Column, ...]
    key: str
    absent: tuple[str, ...]
    unmatched: tuple[str, ...]

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [f"The table has no row for {listed(self.absent)}."] if self.absent else []
        notes += [f"There is no shape for the table's {listed(self.unmatched)}."] if self.unmatched else []
        return (*notes, *(f"{column.problem}." for column in self.columns if column.problem))

    def column(self, name: str) -> Column:
        """Letter case does not count, and a unit may be left off: ``age`` finds a lone ``Age (years)``."""
        for column in self.columns:
            if folded(column.name) == folded(name):
                return column
        bare = [column for column in self.columns if _BRACKETED_UNIT.sub("", folded(column.name)) == folded(name)]
        if len(bare) == 1:
            return bare[0]
        names = listed((column.name for column in self.columns), most=20) or "nothing else"
        raise ShapeStudioError(f"the table has no covariate named '{name}'; besides {self.key} it has {names}")

    def people(self, name: str) -> dict[str, str]:
        """Each subject's person, by the column of that name."""
        return dict(zip(self.subjects, self.column(name).texts, strict=True))

    def where(self, *conditions: str) -> tuple[str, ...]:
        """The subjects that meet all conditions, such as ``age >= 40`` or ``group = normal|dilated``.

        ``side != tumour_side`` compares two columns. A missing value meets no condition.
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
            if column.numbers is None:
                raise ShapeStudioError(column.problem or f"{column.name} is not numeric, so {sign} does not apply")
            return _ORDERINGS[sign](column.numbers, _number(parts[3]))
        if other := self._other_column(column, parts[3]):
            ours, theirs = (np.array([folded(text) for text in each.texts]) for each in (column, other))
            if not set(ours) & set(theirs) - {""}:
                raise ShapeStudioError(f"{column.name} and {other.name} have no value in common; spell them alike")
            return ((ours == theirs) != (sign == "!=")) & (ours != "") & (theirs != "")
        if column.numbers is None:
            equal = np.isin(column.texts, [column.level(text) for text in wanted])
        else:
            equal = np.isin(column.numbers, [_number(text) for text in wanted])
        return (equal != (sign == "!=")) & np.array([bool(text) for text in column.texts])

    def _other_column(self, column: Column, text: str) -> Column | None:
        """The column that ``text`` names, unless it is one of ``column``'s own values."""
        named = (other for other in self.columns if folded(other.name) == folded(text))
        return None if folded(text) in map(folded, column.levels) else next(named, None)


@dataclass(frozen=True, eq=False)
class Covariates:
    """A table as it was read. Which column names the subjects is settled by ``join``."""

    columns: tuple[Column, ...]
    source: str = ""

    def __post_init__(self) -> None:
        if len({len(column.texts) for column in self.columns}) != 1:
            raise ShapeStudioError("a covariate table needs columns of one length")

    @classmethod
    def of(cls, **columns: Iterable[Any]) -> "Covariates":
        """``Covariates.of(subject=["a", "b"], age=[61, 47])``."""
        return cls(tuple(Column.of(name, values) for name, values in columns.items()))

    def join(self, subjects: Iterable[str]) -> Joined:
        """Match rows to subjects by name, never by position.

        Where no name is exact, letter case, a file extension and the zeros before a bare number do not count.
        ``case1_left`` without a row of its own takes that of ``case1``, and such names add the column ``side``.
        """
        subjects = tuple(subjects)
        key, rows = self._key(subjects)
        if match_names([key.name], subjects).found:
            raise self._refusal(f"starts with the row of {key.name}; it needs a header that names every column")
        others = [column for column in self.columns if column is not key]
        for subject, found in zip(subjects, rows, strict=True):
            if len({tuple(column.texts[row] for column in others) for row in found}) > 1:
                raise self._refusal(f"has {len(found)} rows for {subject}, and they differ")
        used = {row for found in rows for row in found}
        first_rows = [found[0] if found else -1 for found in rows]
        return Joined(
            subjects,
            (*(column.take(first_rows) for column in others), *_side_column(subjects, others)),
            key.name,
            tuple(subject for subject, found in zip(subjects, rows, strict=True) if not found),
            tuple(dict.fromkeys(text for row, text in enumerate(key.texts) if text and row not in used)),
        )

    def _key(self, subjects: Sequence[str]) -> tuple[Column, list[list[int]]]:
        titled = [column for column in self.columns if _SUBJECT_HEADER.fullmatch(folded(column.name))]
        # Ages or row numbers can equal the names of numbered subjects by chance, so numbers need a header to count.
        candidates = [column for column in self.columns if column in titled or column.numbers is None]
        candidates += [] if titled or self.columns[0] in candidates else [self.columns[0]]
        own = {column: match_names(column.texts, subjects).indices for column in candidates}
        sides = next((column.texts for column in self.columns if folded(column.name) == _SIDE), ())
        matches = {
            column: match_names(
                column.texts, subjects, by_person=True, sides=sides if len(set(column.texts)) < len(sides) else ()
            ).indices
            for column in own
        }
        merits = {
            column: (sum(map(bool, matches[column])), sum(map(bool, own[column])), column in titled)
            for column in candidates
        }
        best = [column for column in candidates if merits[column] == max(merits.values())]
        if not merits[best[0]][0]:
            raise self._refusal(
                f"names none of the subjects: they are {listed(subjects, most=2)}, "
                f"but its column {best[0].name} has {listed(best[0].levels, most=2) or 'nothing'}"
            )
        if any(matches[column] != matches[best[0]] for column in best):
            names = listed(column.name for column in best)
            raise self._refusal(f"has columns {names} that each could name the subjects; rename or remove the others")
        return best[0], matches[best[0]]

    def _refusal(self, cause: str) -> ShapeStudioError:
        return ShapeStudioError(f"{self.source or 'the covariate table'} {cause}")


def _side_column(subjects: Sequence[str], columns: Sequence[Column]) -> list[Column]:
    sides = tuple(each.side for each in identify(subjects))
    taken = any(folded(column.name) == _SIDE for column in columns)
    return [Column(f"shape {_SIDE}" if taken else _SIDE, sides)] if any(sides) else []


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ShapeStudioError(f"'{text.strip()}' is not a number such as 27.5") from None
