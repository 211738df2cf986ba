"""The one step that matches names, of a table's rows or of files, to subjects."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shapestudio.core.file_formats import without_suffix
from shapestudio.core.file_names import written_forms
from shapestudio.core.subject import SIDES, Subject, identify
from shapestudio.core.words import folded

_MAY_HAVE_SUFFIX = re.compile(r"\.[a-zA-Z]")
_WORD_BREAK = re.compile(r"[ _.-]")


@dataclass(frozen=True)
class Matching:
    """Which names stand for each subject.

    Attributes
    ----------
    names : tuple of str
        What was matched: the cells of a table's column, or the names of files.
    subjects : tuple of str
    indices : tuple of tuple of int
        For each subject, the indices into ``names`` that stand for it. The caller decides what several mean.
    inherited : tuple of str
        The subjects that were matched through their person, having no name of their own among ``names``.
    """

    names: tuple[str, ...]
    subjects: tuple[str, ...]
    indices: tuple[tuple[int, ...], ...]
    inherited: tuple[str, ...] = ()

    @property
    def found(self) -> dict[str, tuple[int, ...]]:
        """The indices of each subject that has any."""
        return {subject: indices for subject, indices in zip(self.subjects, self.indices, strict=True) if indices}

    @property
    def absent(self) -> tuple[str, ...]:
        """The subjects that no name stands for."""
        return tuple(subject for subject, indices in zip(self.subjects, self.indices, strict=True) if not indices)

    @property
    def unmatched(self) -> tuple[str, ...]:
        """The names that stand for no subject, each once."""
        used = {index for indices in self.indices for index in indices}
        return tuple(dict.fromkeys(name for index, name in enumerate(self.names) if name and index not in used))


def match_names(
    names: Iterable[str],
    subjects: Iterable[str | Subject],
    *,
    by_person: bool = False,
    by_prefix: bool = False,
    sides: Sequence[str] = (),
    phases: Sequence[str] = (),
) -> Matching:
    """Match names to subjects, never by position.

    Letter case, a file extension and the zeros before a bare number do not count, unless they tell two subjects
    apart. A side may be spelled another way: ``case1_L`` stands for the subject ``case1_left``.

    Parameters
    ----------
    names : iterable of str
    subjects : iterable of str or Subject
    by_person : bool
        Let a side or a visit that has no name of its own take its person's. This is right for a table's row or a
        scan, and wrong for landmarks, which lie on one shape.
    by_prefix : bool
        Let a name that is no subject's stand for the longest one that it starts with, in whole words:
        ``s01_landmarks`` for ``s01``.
    sides, phases : sequence of str
        Each name's side and phase, where a table has them in columns of their own.

    Returns
    -------
    Matching
    """
    names, identities = tuple(names), identify(subjects)
    ids = tuple(subject.id for subject in identities)
    stems = _stems(names, ids) if by_prefix else names
    own = _by_spelling(stems, ids)
    own |= _by_file_name(stems, own)
    related = [subject for subject in identities if not own[subject.id] and _has_person(subject)]
    shared = _through_people(stems, related, by_person, sides, phases) if related else {}
    indices = tuple(own[subject] or shared.get(subject, ()) for subject in ids)
    return Matching(names, ids, indices, tuple(subject for subject, found in shared.items() if found))


def comparable(name: str) -> str:
    """A name without what does not count in matching: letter case, a file extension, a bare number's leading zeros."""
    stem = _without_suffix(folded(name))
    return (stem.lstrip("0") or "0") if stem.isdecimal() else stem


def _without_suffix(name: str) -> str:
    """Every cell of a table comes here, so most are spared the search through the formats."""
    return without_suffix(name) if _MAY_HAVE_SUFFIX.search(name) else name


def _has_person(subject: Subject) -> bool:
    return bool(subject.side or subject.phase) or subject.person != subject.id


def _by_spelling(names: Sequence[str], wanted: Iterable[str]) -> dict[str, tuple[int, ...]]:
    """The indices of the names that spell each wanted one. Wanted names that compare equal need an exact spelling."""
    indices: dict[str, list[int]] = {}
    spellings = {name: comparable(name) for name in set(names)}
    for index, name in enumerate(names):
        indices.setdefault(spellings[name], []).append(index)
    keys = {name: comparable(name) for name in wanted}
    namesakes = Counter(keys.values())
    return {
        name: tuple(index for index in indices[key] if namesakes[key] == 1 or _without_suffix(names[index]) == name)
        if key in indices
        else ()
        for name, key in keys.items()
    }


def _by_file_name(names: Sequence[str], own: dict[str, tuple[int, ...]]) -> dict[str, tuple[int, ...]]:
    """For subjects named after files that we wrote, the names that could not be file names: ``a:b`` for ``a_b``."""
    altered = {subject for subject, indices in own.items() if not indices and ("_" in subject or "~" in subject)}
    found: dict[str, tuple[int, ...]] = {}
    taken = {index for indices in own.values() for index in indices}
    forms = {name: written_forms(name) for name in set(names) if name and altered}
    for index, name in enumerate(names):
        if name in forms and index not in taken:
            for subject in altered & forms[name]:
                found[subject] = (*found.get(subject, ()), index)
    return found


def _stems(names: Sequence[str], subjects: Sequence[str]) -> tuple[str, ...]:
    """Each name cut back to the longest run of its first words that is a subject's name, if there is one."""
    known = set(map(comparable, subjects))

    def stem(name: str) -> str:
        starts = [name, *(name[: gap.start()] for gap in reversed(list(_WORD_BREAK.finditer(name))))]
        return next((start for start in starts if comparable(start) in known), name)

    return tuple(map(stem, names))


def _through_people(
    names: Sequence[str], subjects: Sequence[Subject], by_person: bool, sides: Sequence[str], phases: Sequence[str]
) -> dict[str, tuple[int, ...]]:
    """For each subject, the names of its person that say the most about it and do not contradict it."""
    read = identify(names)
    people = {subject.person for subject in subjects}
    whole, shortened = _by_spelling(names, people), _by_spelling([each.person for each in read], people)

    def closest(subject: Subject) -> tuple[int, ...]:
        said = {index: (read[index].side, read[index].phase) for index in shortened[subject.person]}
        said |= dict.fromkeys(whole[subject.person], ("", ""))
        details = {}
        for index, (side, phase) in sorted(said.items()):
            side, phase = side or (sides[index] if sides else ""), phase or (phases[index] if phases else "")
            if _fits(side, subject.side, by_person) and _fits(phase, subject.phase, by_person):
                details[index] = bool(side) + bool(phase)
        most = max(details.values(), default=0)
        return tuple(index for index, count in details.items() if count == most)

    return {subject.id: closest(subject) for subject in subjects}


def _fits(said: str, actual: str, may_be_unsaid: bool) -> bool:
    """Whether a name's side or phase is the subject's: ``L`` fits ``left``, and ``2`` fits ``visit_2``."""
    said, actual = (_WORD_BREAK.sub("", folded(text)) for text in (said, actual))
    if not said:
        return may_be_unsaid or not actual
    if said.isdecimal():
        return [comparable(number) for number in re.findall(r"\d+", actual)] == [comparable(said)]
    return said == actual or (actual in SIDES and said == actual[0])
