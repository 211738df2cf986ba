"""What a whole cohort needs to know of each surface, and which subjects are typical."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import parallel_map
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.target import Samples, sampled
from shapestudio.geometry.topology import boundary_loop_count, genus

Subjects = Mapping[str, Mapping[str, Surface]]
Failures = dict[tuple[str, str], str]

_MAX_SAMPLES_KEPT = 256  # each takes 200 kB
# The template gets no more handles than this quantile of the subjects: it can bridge a subject's extra handle, but
# one of its own that the subject lacks is crushed.
_HANDLES_QUANTILE = 0.25


@dataclass(frozen=True, eq=False)
class _Traits:
    """None of them depends on the pose, the side or the unit."""

    handles: int
    openings: int
    proportions: Array


# The side check and every pass ask for both.
_SAMPLES: WeakKeyDictionary[Surface, Samples] = WeakKeyDictionary()
_TRAITS: WeakKeyDictionary[Surface, _Traits] = WeakKeyDictionary()


def samples_of(surface: Surface) -> Samples:
    """As ``sampled``, but remembered."""
    samples = _SAMPLES.get(surface) or sampled(surface)
    if len(_SAMPLES) < _MAX_SAMPLES_KEPT:
        _SAMPLES[surface] = samples
    return samples


def survey(subjects: Subjects, progress: Progress) -> tuple[dict[str, dict[str, Surface]], Failures]:
    """Sort out the surfaces that cannot be registered.

    Parameters
    ----------
    subjects : mapping
        ``subjects[subject][structure]`` is a surface.
    progress : Progress

    Returns
    -------
    usable : dict
        The same, less those surfaces and any subject that has no other.
    failures : dict
        The reason for each (subject, structure) that is missing.
    """

    def fault(key: tuple[str, str]) -> str:
        try:
            _traits(subjects[key[0]][key[1]])
        except ShapeStudioError as error:
            return str(error)
        return ""

    keys = [(subject, name) for subject, surfaces in subjects.items() for name in surfaces]
    usable: dict[str, dict[str, Surface]] = {}
    failures = {}
    for (subject, name), reason in zip(keys, parallel_map(fault, keys, progress, "Sampling the surfaces"), strict=True):
        if reason:
            failures[subject, name] = reason
        else:
            usable.setdefault(subject, {})[name] = subjects[subject][name]
    return usable, failures


def structure_names(subjects: Subjects) -> list[str]:
    """The structures that any subject has, sorted."""
    return sorted({name for surfaces in subjects.values() for name in surfaces})


def surfaces_of(subjects: Subjects, structure: str) -> dict[str, Surface]:
    """One structure's surfaces, by subject."""
    return {subject: surfaces[structure] for subject, surfaces in subjects.items() if structure in surfaces}


def without(subjects: Subjects, doubtful: Collection[tuple[str, str]]) -> Subjects:
    """Less the ``doubtful`` (subject, structure) pairs, except in a structure that has no other shapes."""
    sound = {name for subject, surfaces in subjects.items() for name in surfaces if (subject, name) not in doubtful}
    kept = {
        subject: {name: each for name, each in surfaces.items() if (subject, name) not in doubtful or name not in sound}
        for subject, surfaces in subjects.items()
    }
    return {subject: surfaces for subject, surfaces in kept.items() if surfaces}


def with_usual_topology(surfaces: Mapping[str, Surface]) -> set[str]:
    """The subjects whose openings are the commonest and whose handles suit a template."""
    traits = {subject: _traits(surface) for subject, surface in surfaces.items()}
    counts = Counter(own.openings for own in traits.values())
    openings = max(counts, key=lambda count: (counts[count], -count))
    handles = {subject: own.handles for subject, own in traits.items() if own.openings == openings}
    usual = np.quantile(list(handles.values()), _HANDLES_QUANTILE, method="nearest")
    return {subject for subject, count in handles.items() if count == usual}


def by_typicality(subjects: Subjects) -> list[str]:
    """The subjects, those with most structures and then the most usual proportions first, in whatever order given."""
    oddness = dict.fromkeys(subjects, 0.0)
    for name in structure_names(subjects):
        surfaces = surfaces_of(subjects, name)
        rows = np.array([_traits(surface).proportions for surface in surfaces.values()])
        for subject, gap in zip(surfaces, np.abs(rows - np.median(rows, axis=0)).sum(axis=1), strict=True):
            oddness[subject] += gap
    return sorted(subjects, key=lambda subject: (-len(subjects[subject]), round(oddness[subject], 6), subject))


def panel_of(brings: Mapping[str, list[str]], count: int) -> list[str]:
    """Subjects from all over a cohort, sorted, until all that they ``brings[subject]`` is there ``count`` times."""
    names = sorted(brings)
    seen: Counter[str] = Counter()
    chosen = []
    for index in np.random.default_rng(0).permutation(len(names)):
        if any(seen[each] < count for each in brings[names[index]]):
            seen.update(brings[names[index]])
            chosen.append(names[index])
    return sorted(chosen)


def _traits(surface: Surface) -> _Traits:
    if surface not in _TRAITS:
        samples = samples_of(surface)
        moments = np.append(np.linalg.eigvalsh(np.cov(samples.points.T)), samples.area)
        proportions = np.log(moments / samples.radius**2 + 1e-6)
        _TRAITS[surface] = _Traits(genus(surface.faces), boundary_loop_count(surface.faces), proportions)
    return _TRAITS[surface]
