"""Which column of a table names the subjects."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapestudio.core.ambiguity import AmbiguityError, Interpretation
from shapestudio.core.covariates.cells import names_a_quantity
from shapestudio.core.covariates.column import PREVIEW_ROWS, Column
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.matching import Matching, comparable, match_names
from shapestudio.core.subject import Subject
from shapestudio.core.words import folded, listed

_SUBJECT_HEADING = re.compile(
    r"(subject|subj|patient|pat|participant|individual|animal|case|specimen|sample|shape|file|scan|study|record)"
    r"[ _.-]*(id|name|number|no|nr|code|#)?\.?|id|name"
)
# What R, pandas and spreadsheets put above row numbers; "column 1" is our own name for no heading.
_ROW_HEADING = re.compile(r"(column \d+|unnamed: \d+|row[ _.]?(number|no|names?)?|index|line|x|#|\.\.\.1)")
_SIDE_HEADINGS = ("side", "laterality")
_PHASE_HEADINGS = ("phase", "visit", "session", "timepoint", "time point", "time_point", "time")
# A column of names may have a few slips: a repeated row, or a subject that is left out.
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class _Candidate:
    """A column, with the rows that it would give to the subjects."""

    column: Column
    matching: Matching

    @property
    def count(self) -> int:
        return len(self.matching.found)

    @property
    def is_headed(self) -> bool:
        return _SUBJECT_HEADING.fullmatch(folded(self.column.name)) is not None

    @property
    def counts_rows(self) -> bool:
        """Whether the cells are 1, 2, 3, ... or 0, 1, 2, ..., so that to join on them is to join by position."""
        texts = self.column.texts
        return any(all(text == str(number) for number, text in enumerate(texts, start)) for start in (0, 1))

    @property
    def is_row_index(self) -> bool:
        return self.counts_rows and _ROW_HEADING.fullmatch(folded(self.column.name)) is not None

    @property
    def may_match_by_chance(self) -> bool:
        """Scores and row numbers can equal the names of numbered subjects."""
        return self.column.numbers is not None and not self.is_headed

    @property
    def is_distinct(self) -> bool:
        names = [text for text in self.column.texts if text]
        return len(set(names)) >= _NEARLY_ALL * len(names)


def find_subject_column(columns: Sequence[Column], subjects: Sequence[Subject], source: str) -> tuple[Column, Matching]:
    """The column that names the subjects, where the evidence allows only one.

    Parameters
    ----------
    columns : sequence of Column
        The table, as it was read.
    subjects : sequence of Subject
    source : str
        The table's name, for messages.

    Returns
    -------
    column : Column
    matching : Matching
        The rows that it gives to each subject.

    Raises
    ------
    AmbiguityError
        If two columns could name the subjects and would give them different rows, or if the only one that does may
        be row numbers.
    """
    # Measurements with decimals are most of a large table, and name nobody unless a subject's name has a point too.
    dotted = any("." in subject.id for subject in subjects)
    nameable = [column for column in columns if dotted or not _has_fractions(column)] or columns
    candidates = [_Candidate(column, match_rows(column, columns, subjects)) for column in nameable]
    plausible = [each for each in candidates if _is_plausible(each)]
    if headed := max((each.count for each in plausible if each.is_headed), default=0):
        plausible = [each for each in plausible if each.is_headed or not each.counts_rows or each.count > 2 * headed]
    if not plausible:
        likeliest = max(candidates, key=lambda each: (each.is_headed, each.column.numbers is None and each.is_distinct))
        raise no_subject_named(likeliest.column, subjects, source)
    best = max(
        plausible, key=lambda each: (each.count, -len(each.matching.inherited), each.is_headed, not each.is_row_index)
    )
    if rivals := [each for each in plausible if _is_rival(each, best)]:
        names = listed(each.column.name for each in (best, *rivals))
        problem = f"{source} has columns {names} that each could name the subjects, and they give them different rows"
        raise AmbiguityError(problem, [_reading(each, columns) for each in (best, *rivals)])
    if all(each.may_match_by_chance for each in plausible):
        _refuse_chance_match(best, candidates, columns, source)
    return best.column, best.matching


def match_rows(key: Column, columns: Sequence[Column], subjects: Sequence[Subject]) -> Matching:
    """Match a column's cells to the subjects. A column such as ``side`` tells one person's rows apart."""
    repeated: dict[str, list[int]] = {}
    if any(subject.side or subject.phase for subject in subjects):
        for row, name in enumerate(key.texts):
            repeated.setdefault(comparable(name), []).append(row)

    def telling_apart(headings: Sequence[str]) -> Sequence[str]:
        # A side that is the same in all of a person's rows is about something else, such as a tumour.
        for column in (column for column in columns if folded(column.name) in headings):
            if any(len({column.texts[row] for row in rows}) > 1 for name, rows in repeated.items() if name):
                return column.texts
        return ()

    sides = telling_apart(_SIDE_HEADINGS) if any(subject.side for subject in subjects) else ()
    phases = telling_apart(_PHASE_HEADINGS) if any(subject.phase for subject in subjects) else ()
    return match_names(key.texts, subjects, by_person=True, sides=sides, phases=phases)


def no_subject_named(column: Column, subjects: Sequence[Subject], source: str) -> ShapeStudioError:
    """The refusal of a table whose likeliest column has other names than the subjects'."""
    return ShapeStudioError(
        f"{source} names none of the subjects: they are {listed((each.id for each in subjects), most=2)}, "
        f"but its column {column.name} has {listed(column.levels, most=2) or 'nothing'}"
    )


def _has_fractions(column: Column) -> bool:
    return column.numbers is not None and 2 * int(np.sum(column.numbers % 1 > 0)) > len(column.texts)


def _is_plausible(candidate: _Candidate) -> bool:
    if not candidate.may_match_by_chance:
        return candidate.count > 0
    possible = min(len(candidate.matching.subjects), len(candidate.column.texts))
    needed = possible / 2 if candidate.is_distinct else _NEARLY_ALL * possible
    return candidate.count >= max(needed, 1) and not names_a_quantity(candidate.column.name)


def _is_rival(other: _Candidate, best: _Candidate) -> bool:
    """Whether a column that names no more subjects than the best one could still be the right one, and differs."""
    ours, theirs = best.matching.found, other.matching.found
    shared = ours.keys() & theirs.keys()
    if shared and all(set(ours[subject]) & set(theirs[subject]) for subject in shared):
        return False
    if best.is_headed and not best.counts_rows and not other.is_headed:
        return False
    if other.is_distinct:
        return 2 * other.count >= best.count or (other.is_headed and (best.counts_rows or not best.is_headed))
    return other.count >= _NEARLY_ALL * best.count or (other.is_headed and not best.is_headed)


def _refuse_chance_match(
    best: _Candidate, candidates: Sequence[_Candidate], columns: Sequence[Column], source: str
) -> None:
    """Numbers under an unknown heading name the subjects only as the first column, with no better claim beside it."""
    numbered = {comparable(subject) for subject in best.matching.subjects}

    def has_their_numbers(column: Column) -> bool:
        numbers = {comparable(re.sub(r"\D", "", text)) for text in column.texts}
        return column.numbers is None and 2 * len(numbers & numbered) > best.count

    claims = [each.column for each in candidates if each.is_headed or has_their_numbers(each.column)]
    first = next((each for each in candidates if not each.is_row_index), None)
    if claims or best is not first:
        kind = "row numbers" if best.counts_rows else "other numbers"
        problem = f"in {source}, only {best.column.name} has the subjects' names, and it may hold {kind}"
        if claims:
            problem += f"; if {claims[0].name} ({listed(claims[0].levels, most=2)}) is meant, write the names there"
        raise AmbiguityError(problem, [_reading(best, columns)])


def _reading(candidate: _Candidate, columns: Sequence[Column]) -> Interpretation:
    """The choice of a column, with the first subjects' rows as its preview."""
    shown = [candidate.column, *(column for column in columns if column is not candidate.column)][:PREVIEW_ROWS]
    found = list(candidate.matching.found.items())[:PREVIEW_ROWS]
    preview = [(subject, *(column.texts[rows[0]] for column in shown)) for subject, rows in found]
    return Interpretation(
        "subject_column",
        candidate.column.name,
        f"{candidate.column.name}, which names {candidate.count} of the {len(candidate.matching.subjects)} subjects",
        (("Shape", *(column.name for column in shown)), *preview),
    )
