"""The evidence in a column's cells and heading: which values are missing, which are one value, which may be codes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.words import folded

# Said of a column, or of all, in ``ReadOptions.missing``: what looks like a stand-in is a real value.
NO_STAND_INS = "none"
# "None" is not among these, as it can be the name of a group.
MISSING_MARKS = frozenset({"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "?"})
NO_NUMBER_MARKS = MISSING_MARKS | {"", "none", "-"}
# What databases and spreadsheets show for an empty date.
STAND_IN_DATES = frozenset({"1899-12-30", "1899-12-31", "1900-01-01", "9999-12-31", "9999-09-09"})

_STAND_IN = re.compile(r"-?(9+(\.9+)?|9+[78]|88+|77+)|-[178]|0")
_LONG_NINES = re.compile(r"-?999+(\.9+)?")
# With more different values than this, whole numbers are a quantity unless their heading or numbering says otherwise.
MAX_CODES = 12
_QUANTITY_HEADING = re.compile(
    r"(age|weight|height|bmi)([ _.](at[ _.].*|in[ _.].*|y|yrs?|kg|c?m))?"
    r"|(.*[ _.(\[])?(years?|months?|weeks?|days?|hours?|[mk]g|[cm]m|ml|mmhg|%)[)\]]?"
)
_CODE_HEADING = re.compile(r"(.*[ _.])?(site|cent(er|re)|hospital|scanner|batch|group|family|litter|code|id)")
_LETTERS = re.compile(r"([^\W\d_]+)(\d?)")
# Answers too short to be known as words by their length.
_SHORT_WORDS = frozenset({"m", "f", "y", "n", "no", "l", "r"})
_MIN_WORD_LETTERS = 3


def stand_ins(numbers: Array) -> tuple[float, ...]:
    """The values of a column that look like codes for "missing".

    A value counts if it is a customary code (-999, 99, -1 and the like) and lies apart from the column's other
    values. So 99 is an age among ages from 40 to 90, and a stand-in among grades from 1 to 4.

    Parameters
    ----------
    numbers : array (N,)
        NaN is passed over.

    Returns
    -------
    tuple of float
    """
    distinct = np.unique(numbers[np.isfinite(numbers)])
    customary = np.array([_STAND_IN.fullmatch(f"{value:.15g}") is not None for value in distinct.tolist()], bool)
    return tuple(
        float(value)
        for value in distinct[customary]
        if _lies_apart(value, distinct[~customary | (np.abs(distinct) < abs(value))])
    )


def _lies_apart(value: float, others: Array) -> bool:
    """Whether a customary code is far enough from the sorted other values not to be one of them."""
    if not len(others):
        return False
    gap, spread = max(others[0] - value, value - others[-1]), others[-1] - others[0]
    if _LONG_NINES.fullmatch(f"{value:.15g}"):
        return gap > 1
    if value == 0:  # mostly a real value, so it takes a continuous quantity that never comes near it
        return len(others) > MAX_CODES and gap > spread
    only_negative = value < 0 and others[0] >= 0 and gap > 1
    return len(others) > 1 and (only_negative or gap > spread)


def is_stand_in_text(text: str) -> bool:
    """Whether a cell among the names of groups is a code for "missing", such as -999 among male and female."""
    return _LONG_NINES.fullmatch(text) is not None or text in ("-9", "-99")


def says_missing(text: str, missing: Iterable[str]) -> bool:
    """Whether a cell is one of the values that the user has said are missing. ``-999.0`` is ``-999``."""
    return any(value != NO_STAND_INS and _plain(value) == _plain(text) for value in missing)


def _plain(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return folded(text)


def names_a_quantity(heading: str) -> bool:
    """Whether a heading is that of a measurement: age, weight, height, BMI, or anything with a unit."""
    return _QUANTITY_HEADING.fullmatch(folded(heading)) is not None


def may_be_codes(heading: str, numbers: Array) -> bool:
    """Whether a column's numbers could as well name groups as measure something.

    That takes whole numbers that repeat, and one more sign: they count up from 0 or 1, or their heading is one such
    as ``site``, or they are few and their heading is not that of a measurement.
    """
    known = numbers[~np.isnan(numbers)]
    distinct = np.unique(known)
    if len(distinct) == len(known) or (distinct % 1).any():
        return False
    counts_up = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    few = len(distinct) <= MAX_CODES
    if names_a_quantity(heading):
        return counts_up and few
    return counts_up or bool(_CODE_HEADING.fullmatch(folded(heading))) or (few and len(known) >= 2 * len(distinct))


def usual_spellings(texts: Sequence[str]) -> dict[str, str]:
    """Each text's commonest spelling, where texts differ only in spacing, a final full stop, or a word's letter case.

    ``Male`` and ``male`` are one. ``Aa`` and ``aa`` are not words, and each keeps its spelling.
    """
    counts = Counter(texts)
    usual = {}
    for variants in case_variants(counts):
        one_word = len(variants) > 1 and _differ_in_a_word(variants)
        commonest: dict[str, str] = {}
        for text in sorted(variants, key=lambda text: (-counts[text], len(text), text)):
            usual[text] = commonest.setdefault("" if one_word else _tidy(text), text)
    return usual


def case_variants(texts: Iterable[str]) -> list[list[str]]:
    """The texts, gathered where they are the same but for letter case, spacing and a final full stop."""
    variants: dict[str, list[str]] = {}
    for text in texts:
        variants.setdefault(_tidy(text).casefold(), []).append(text)
    return list(variants.values())


def has_heterozygote(variants: Iterable[str]) -> bool:
    """Whether a genotype such as ``Aa``, ``A/a`` or ``AaBB`` is among the texts, so that letter case has a meaning."""
    for text in variants:
        for letters, _ in _LETTERS.findall(text.replace("/", "")):
            first, second = letters[::2], letters[1::2]
            if first != second and first.lower() == second.lower() != "i":  # Ii is stage II, mistyped
                return True
    return False


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split()).rstrip(".")


def _differ_in_a_word(variants: Sequence[str]) -> bool:
    """Whether the variants differ in the case of an ordinary word, which shows that their case is an accident."""
    if has_heterozygote(variants):
        return False
    if _tidy(variants[0]).casefold() in _SHORT_WORDS:
        return True
    for spellings in zip(*(_LETTERS.findall(_tidy(text)) for text in variants), strict=False):
        words = {letters for letters, _ in spellings}
        letters, digit = spellings[0]
        # Three letters and a number are a gene, whose case tells the alleles apart: Pax6 and pax6.
        is_long = len(letters) > _MIN_WORD_LETTERS or (len(letters) == _MIN_WORD_LETTERS and not digit)
        if is_long and len(words) > 1 and all(word.islower() or word.isupper() or word.istitle() for word in words):
            return True
    return False
