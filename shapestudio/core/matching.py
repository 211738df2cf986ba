"""Which of a table's rows each subject's name stands for."""

import re
from collections.abc import Sequence

from shapestudio.core.subject import Subject, identify
from shapestudio.core.words import ESTIMATED, folded

_SHAPE_SUFFIX = re.compile(r"(\.(ply|stl|obj|vt[kpu]|nii|gz|seg|n?hdr|nrrd|mh[ad]|particles|fcsv|mrk|json))+$")


def matching_rows(names: Sequence[str], subjects: Sequence[str]) -> list[list[int]]:
    by_loose_name: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        by_loose_name.setdefault(_loose(name), []).append(row)
    namesakes: dict[str, int] = {}
    for subject in subjects:
        namesakes[_loose(subject)] = namesakes.get(_loose(subject), 0) + 1
    return [
        [row for row in by_loose_name.get(loose, []) if namesakes[loose] == 1 or names[row] == subject]
        for subject, loose in zip(subjects, map(_loose, subjects), strict=True)
    ]


def or_persons_rows(
    own: list[list[int]], names: Sequence[str], sides: Sequence[str], subjects: Sequence[str]
) -> list[list[int]]:
    """A side with no row of its ``own`` takes its person's; of several, the one that ``sides`` gives it."""
    identities = identify(subjects)
    people = list(dict.fromkeys(each.person for each in identities if each.side))
    shared = dict(zip(people, matching_rows(names, people), strict=True)) if people else {}

    def inherited(subject: Subject) -> list[int]:
        rows, side = shared.get(subject.person, []), subject.side
        return [row for row in rows if folded(sides[row]) in (side, side[:1])] if sides and rows[1:] else rows

    return [rows or inherited(subject) for subject, rows in zip(identities, own, strict=True)]


def _loose(name: str) -> str:
    stem = _SHAPE_SUFFIX.sub("", folded(name).removesuffix(ESTIMATED))
    return (stem.lstrip("0") or "0") if stem.isdecimal() else stem
