"""Shapes named ``case1_left`` and ``case1_right`` are two sides of one person, and so not independent."""

import re
from collections.abc import Sequence

from shapestudio.core.words import ESTIMATED, counted

SIDES = ("left", "right")
BY_NAME = "Left and right, by name"
_SIDED = re.compile(r"(.+?)[ _.-](left|right)", re.IGNORECASE | re.DOTALL)


def sided(person: str, side: str) -> str:
    return f"{person.removesuffix(ESTIMATED)}_{side}{ESTIMATED * person.endswith(ESTIMATED)}"


def person_of(subject: str) -> str:
    found = _SIDED.fullmatch(subject.removesuffix(ESTIMATED))
    return found[1] if found else subject


def side_of(subject: str) -> str:
    """Empty if the name gives none."""
    found = _SIDED.fullmatch(subject.removesuffix(ESTIMATED))
    return found[2].lower() if found else ""


def people_by_name(subjects: Sequence[str]) -> tuple[str, ...]:
    """Each subject's person; empty if no two are of one person."""
    people = tuple(map(person_of, subjects))
    return people if len(set(people)) < len(people) else ()


def head_count(subjects: Sequence[str]) -> str:
    people = set(people_by_name(subjects))
    return f"{len(subjects):,} shapes of {len(people):,} people" if people else counted(len(subjects), "subject")
