"""Which columns of a table of points name the specimens, and which names the points."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from shapestudio.core.ambiguity import AmbiguityError, Interpretation
from shapestudio.core.errors import FileError
from shapestudio.core.words import counted, folded, listed
from shapestudio.formats.tables.delimited import is_number

# The cells under each heading.
Columns = Mapping[str, Sequence[str]]

ONE_SPECIMEN = "none"
_SPECIMEN_WORDS = ("subject", "specimen", "case", "patient", "individual", "sample", "animal", "participant")
_POINT_WORDS = ("landmark", "lm", "label", "point")
# These may head either.
_NAME_WORDS = ("name", "id")
_FILLER_WORDS = (*_NAME_WORDS, "no", "nr", "num", "number", "code")
_PREVIEW_SPECIMENS = 20


def is_counter(cells: Sequence[str]) -> bool:
    """Whether the cells only number the rows, from 0 or from 1."""
    return any(list(cells) == [str(start + row) for row in range(len(cells))] for start in (0, 1))


def specimen_columns(columns: Columns, stated: str, path: Path) -> list[str]:
    """Find what names the specimens, in a table with one specimen a row.

    Parameters
    ----------
    columns : mapping of str to sequence of str
        The columns that are not coordinates.
    stated : str
        The user's choice, which counts if the table has it.
    path : Path

    Returns
    -------
    list of str
        One heading; several that name the specimens only together, such as individual and side; or none.
    """
    if chosen := _stated(columns, stated):
        return chosen
    headed = _headed(columns, (*_SPECIMEN_WORDS, *_NAME_WORDS))
    distinct = [heading for heading, cells in columns.items() if len(set(cells)) == len(cells)]
    worded = [heading for heading in distinct if not all(map(is_number, columns[heading]))]
    named = [heading for heading in headed if heading in distinct]
    candidates = [heading for heading in named if not is_counter(columns[heading])]
    if not candidates and not named and headed and (together := _distinct_together(columns, headed[0], ())):
        return together
    whole_numbers = [heading for heading in distinct if all(map(str.isdecimal, columns[heading]))]
    candidates = candidates or list(dict.fromkeys([*named, *worded])) or headed[:1] or whole_numbers
    if len({tuple(columns[heading]) for heading in candidates}) > 1:
        raise _ambiguity(columns, candidates, path)
    return candidates[:1]


def point_columns(columns: Columns, stated: str, path: Path) -> tuple[list[str], str]:
    """Find what names the specimens and the points, in a table with one point a row.

    Parameters
    ----------
    columns, stated, path
        As for ``specimen_columns``. ``stated`` may be ``none``, for a table of one specimen.

    Returns
    -------
    specimens : list of str
        The headings that name the specimens together; none if the table is of one.
    points : str
        The heading of the points' labels, or an empty string.
    """
    chosen = _stated(columns, stated)
    headed = _headed(columns, _SPECIMEN_WORDS)
    labels = [heading for heading in _headed(columns, (*_POINT_WORDS, *_NAME_WORDS)) if heading not in chosen]
    # A column headed "name" or "id" whose cells come in runs names specimens.
    label = next((each for each in labels if _headed([each], _POINT_WORDS) or not _has_runs(columns[each])), "")
    if not chosen and folded(stated) != ONE_SPECIMEN:
        chosen = _grouping(columns, headed, label, path)
    if chosen and not label:
        label = next((each for each in columns if each not in chosen and _labels_points(columns, chosen, each)), "")
    return chosen, label


def _grouping(columns: Columns, headed: Sequence[str], label: str, path: Path) -> list[str]:
    """The headings that divide a long table into specimens."""
    if label and not headed and len(set(columns[label])) == len(columns[label]):
        return []
    if label:
        fitting = [each for each in columns if each != label and _labels_points(columns, [each], label)]
    else:
        fitting = [each for each in columns if _has_equal_groups(columns[each])]
    candidates = [each for each in headed if each in fitting]
    if headed and not candidates:
        return (_distinct_together(columns, headed[0], [label]) if label else []) or list(headed[:1])
    candidates = candidates or [each for each in _headed(columns, _NAME_WORDS) if each in fitting]
    if not candidates and not label and fitting:  # such a column might as well hold the kinds of points
        raise _ambiguity(columns, fitting, path, or_one=True)
    candidates = candidates or fitting
    if len({tuple(columns[heading]) for heading in candidates}) > 1:
        raise _ambiguity(columns, candidates, path)
    if label and not candidates and _has_equal_groups(columns[label]) and not _has_runs(columns[label]):
        rest = [each for each in columns if each != label and _has_runs(columns[each])]
        if rest and (together := _distinct_together(columns, rest[0], [label])):
            return together
        raise FileError(
            path, f"repeats every name under {label}; add a column 'subject' that tells the specimens apart"
        )
    return candidates[:1]


def _stated(columns: Columns, stated: str) -> list[str]:
    return [heading for heading in columns if folded(heading) == folded(stated)][:1]


def _headed(headings: Collection[str], words: Sequence[str]) -> list[str]:
    """The headings that are one of these words, as ``Subject ID`` is ``subject``; in the order of ``words``."""
    filler = "|".join(_FILLER_WORDS)
    return [
        heading
        for word in words
        for heading in headings
        if re.fullmatch(rf"{word}s?({filler})?", re.sub(r"[\W_]", "", heading.casefold()))
    ]


def _has_runs(cells: Sequence[str]) -> bool:
    """Whether equal cells stand together, in runs of two or more."""
    counts = Counter(cells)
    changes = sum(cell != before for before, cell in pairwise(cells))
    return changes == len(counts) - 1 and min(counts.values()) > 1


def _has_equal_groups(cells: Sequence[str]) -> bool:
    """Whether the cells divide the rows into several groups of one size."""
    sizes = Counter(cells).values()
    return len(sizes) > 1 and len(set(sizes)) == 1 and min(sizes) > 1 and all(cells)


def _labels_points(columns: Columns, specimens: Sequence[str], label: str) -> bool:
    """Whether, with these specimens, each has several points, no label twice, and labels that are names."""
    cells = columns[label]
    owners = list(zip(*(columns[heading] for heading in specimens), strict=True))
    is_measured = any(is_number(cell) and not cell.isdecimal() for cell in (*cells, *columns[specimens[0]]))
    is_shared = len(set(cells)) < len(cells) or len(set(owners)) == 1
    is_distinct = len(set(zip(owners, cells, strict=True))) == len(cells)
    return is_distinct and is_shared and 2 * len(set(owners)) <= len(owners) and not is_measured


def _distinct_together(columns: Columns, first: str, labels: Sequence[str]) -> list[str]:
    """``first`` and the further columns that, with ``labels``, tell all rows apart; nothing if none do."""

    def count(headings: Sequence[str]) -> int:
        return len(set(zip(*(columns[heading] for heading in headings), strict=True)))

    chosen, rows = [first], len(columns[first])
    for heading in columns:
        # A measurement or a row number would tell rows apart by chance.
        is_code = 2 * len(set(columns[heading])) <= rows and heading not in labels
        if is_code and count([*chosen, heading, *labels]) > count([*chosen, *labels]):
            chosen.append(heading)
    return chosen if count([*chosen, *labels]) == rows else []


def _ambiguity(columns: Columns, candidates: Sequence[str], path: Path, or_one: bool = False) -> AmbiguityError:
    interpretations = []
    for heading in candidates:
        counts = Counter(columns[heading])
        rows = [(name, str(count)) for name, count in counts.items()][:_PREVIEW_SPECIMENS]
        description = f"the column {heading} names {counted(len(counts), 'specimen')} ({listed(counts, most=2)})"
        interpretations.append(Interpretation("subject_column", heading, description, (("specimen", "rows"), *rows)))
    if or_one:
        interpretations.append(Interpretation("subject_column", ONE_SPECIMEN, "all the rows are of one specimen"))
    return AmbiguityError(f"{path}: the headings do not show which column names the specimens", interpretations)
