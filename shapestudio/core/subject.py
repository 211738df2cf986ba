"""Who a shape is of. Names are read here and nowhere else; everything after that uses the ``Subject`` value."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shapestudio.core.words import counted, listed

SIDES = ("left", "right")
BY_NAME = "Sides and visits, by name"


def _word(pattern: str) -> re.Pattern[str]:
    """A whole word of a name: set off by separators, by digits before it, or by a capital as in ``case1Left``."""
    return re.compile(
        rf"(?:(?<![^\W\d_])|(?<=[a-z])(?=[A-Z][a-z]))(?i:{pattern})(?:(?![^\W_])|(?<=[a-z]{{3}})(?=[A-Z\d]))"
    )


_SIDE_WORD = _word("(left|links|gauche|sinister)|(right|rechts|droite?|dexter)")
_SIDE_ABBREVIATION = _word("(l|lt|lh|li|sin)|(r|rt|rh|re|dex|dx)")
_PHASE_WORD = _word(
    r"ed|es|pre|post|pre-?op|post-?op|before|after|baseline|follow[-_ ]?up\d*|fu\d*|[tv]\d+"
    r"|(?:visit|ses|session|scan|frame|phase|time|timepoint|tp|day|week|month|year|rep)[-_ ]?\d+"
)
_SEPARATORS = " _.-"
_MAX_GROUPS = 3  # so few distinct names before a number, as in healthy_scan1, are more likely groups than people


@dataclass(frozen=True)
class Subject:
    """One observation of one person.

    Attributes
    ----------
    id : str
        The name in files and tables, unique within a cohort.
    person : str
        Shared by the sides and visits of one individual, which are not independent. By default, ``id``.
    side : {"", "left", "right"}
    phase : str
        The visit or the phase of a cycle, if known.
    estimated : bool
        Whether part of the shape is a model's estimate.
    """

    id: str
    person: str = ""
    side: str = ""
    phase: str = ""
    estimated: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "person", self.person or self.id)


@dataclass(frozen=True)
class LeftOut:
    """A subject's structure that no result uses. ``reason`` is a clause, such as "it lacks that label"."""

    subject: str
    structure: str
    reason: str

    def __str__(self) -> str:
        return f"{self.subject} ({self.structure}) is left out: {self.reason}"


def identify(subjects: Iterable[str | Subject]) -> tuple[Subject, ...]:
    """Read side, phase and person from a cohort's names. A ``Subject`` among them is kept as it is.

    ``left`` and ``right`` always count. An abbreviation such as ``_L`` might be an initial, so it counts only where
    most names have a side. A word such as ``_pre`` counts only where it alone tells two names apart.
    """
    given = list(subjects)
    names = [each for each in given if isinstance(each, str)]
    sides = [_last(_SIDE_WORD, name) for name in names]
    abbreviated = [side or _last(_SIDE_ABBREVIATION, name) for side, name in zip(sides, names, strict=True)]
    if 2 * sum(map(bool, abbreviated)) > len(names):
        sides = abbreviated
    people = _without(names, sides)
    phases = [_last(_PHASE_WORD, person) for person in people]
    shorter = _without(people, phases)
    words = [phase[0].casefold() for phase in phases if phase]
    # The phases of real people recur. scan1, scan2 and scan3 are three people, also under a group's name.
    recur = len(set(words)) < len(words) and len(set(shorter)) >= min(max(len(set(words)), 2), _MAX_GROUPS + 1)
    if not recur or len(set(shorter)) == len(set(people)):
        shorter, phases = people, [None] * len(names)
    # Letter case does not make another person.
    spellings: dict[str, str] = {}
    read = (
        Subject(
            name,
            spellings.setdefault(person.casefold(), person) if side or phase else person,
            SIDES[side.lastindex - 1] if side and side.lastindex else "",
            phase[0] if phase else "",
        )
        for name, person, side, phase in zip(names, shorter, sides, phases, strict=True)
    )
    return tuple(next(read) if isinstance(each, str) else each for each in given)


def repeated_people(subjects: Iterable[str | Subject]) -> tuple[str, ...]:
    """Each subject's person; empty if no two subjects are of one person."""
    people = tuple(subject.person for subject in identify(subjects))
    return people if len(set(people)) < len(people) else ()


def head_count(subjects: Sequence[str | Subject]) -> str:
    """A phrase such as "20 subjects" or "40 shapes of 20 people"."""
    people = set(repeated_people(subjects))
    return f"{len(subjects):,} shapes of {len(people):,} people" if people else counted(len(subjects), "subject")


def left_out_sentences(left_out: Iterable[LeftOut]) -> list[str]:
    """One sentence for each structure and reason, naming every subject."""
    groups: dict[tuple[str, str], list[str]] = {}
    for item in left_out:
        groups.setdefault((item.structure, item.reason), []).append(item.subject)
    return [
        f"Left out of {structure}: {listed(subjects, most=len(subjects))} ({reason})."
        for (structure, reason), subjects in groups.items()
    ]


def _last(word: re.Pattern[str], name: str) -> re.Match[str] | None:
    """The word's last occurrence, unless it is the whole name."""
    found = [match for match in word.finditer(name) if match[0] != name]
    return found[-1] if found else None


def _without(names: Sequence[str], words: Sequence[re.Match[str] | None]) -> list[str]:
    """Each name less its word. What follows the word goes too if all share it, as in ``case1_left_femur``."""
    endings = {name[word.end() :].casefold() for name, word in zip(names, words, strict=True) if word}

    def rest(name: str, word: re.Match[str]) -> str:
        before, after = name[: word.start()].rstrip(_SEPARATORS), name[word.end() :].lstrip(_SEPARATORS)
        return before if before and len(endings) == 1 else "_".join(filter(None, (before, after))) or name

    return [rest(name, word) if word else name for name, word in zip(names, words, strict=True)]
