"""Landmarks as places in a correspondence, which every subject and every model shape then has."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import listed
from shapestudio.geometry.anatomy.anchors import Anchors, anchor, consensus
from shapestudio.study.anatomy.reading import gaps_to, read_sources, shapes_of
from shapestudio.study.anatomy.renumbering import numbered_like
from shapestudio.study.anatomy.sources import MEAN, Landmarks, LandmarkSources
from shapestudio.study.shapes import Shape, by_subject

# More sources than this no longer move a landmark, and only cost time.
MAX_VOTES = 30
# As a share of a structure's diagonal. The centre of a joint lies nearer, and a point on another bone farther.
_MAX_OFFSET = 0.15


@dataclass(frozen=True, eq=False)
class AnchoredLandmarks:
    """Named places on corresponded structures.

    Attributes
    ----------
    structure_of : mapping of str to str
        Each landmark's structure, in the landmarks' order.
    anchors : mapping
        ``anchors[structure][source]`` is where one source, a subject or the mean, puts its landmarks.
    given : mapping
        ``given[subject][name]`` is a point (3,) that the user placed, mirrored and rescaled as in the cohort.
    paths : tuple of Path
        The files that were read.
    notes : tuple of str
        Sentences for the user, on what was corrected or not used.
    """

    structure_of: Mapping[str, str] = field(default_factory=dict)
    anchors: Mapping[str, Mapping[str, Anchors]] = field(default_factory=dict)
    given: Landmarks = field(default_factory=dict)
    paths: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.structure_of)

    def names_on(self, structure: str) -> tuple[str, ...]:
        """The K landmarks of one structure, in the order of ``at`` and ``on``."""
        return tuple(name for name, own in self.structure_of.items() if own == structure)

    def votes(self, structure: str, points: Array) -> dict[str, Array]:
        """Each source's landmarks (..., K, 3) on whole shapes (..., M, 3); NaN for those that it lacks."""
        names, votes = self.names_on(structure), {}
        for source, anchors in self.anchors.get(structure, {}).items():
            votes[source] = np.full((*points.shape[:-2], len(names), 3), np.nan)
            votes[source][..., [names.index(name) for name in anchors.names], :] = anchors.at(points)
        return votes

    def at(self, structure: str, points: Array) -> Array:
        """The landmarks (..., K, 3) on any whole shapes (..., M, 3) of the structure, such as a model's."""
        votes = list(self.votes(structure, points).values())
        return consensus(np.array(votes)) if votes else np.empty((*points.shape[:-2], 0, 3))

    def point(self, name: str, structure: str, points: Array) -> Array:
        """One landmark (3,) on a whole shape (M, 3) of the structure. ``"a+b"`` is the midpoint of two."""
        own = dict(zip(self.names_on(structure), self.at(structure, points), strict=True))
        parts = [name] if name in own else [part.strip() for part in name.split("+")]
        if unknown := [part for part in parts if part not in own]:
            raise ShapeStudioError(f"{structure} has no landmark named {unknown[0]}; it has {listed(own) or 'none'}")
        return np.mean([own[part] for part in parts], axis=0)

    def on(self, cohort: Cohort) -> Array:
        """Every subject's landmarks (N, K, 3), where its ``cohort.points`` are. One that was given stays as it is."""
        points = self.at(cohort.structure, cohort.unrestricted.points)
        for row, subject in enumerate(cohort.subjects):
            for column, name in enumerate(self.names_on(cohort.structure) if subject in self.given else ()):
                points[row, column] = self.given[subject].get(name, points[row, column])
        return points


def read_anchored(
    paths: str | Path | Iterable[str | Path], cohorts: Mapping[str, Cohort], options: ReadOptions = BY_EVIDENCE
) -> AnchoredLandmarks:
    """Read the landmarks of one or more subjects, or of the mean, and tie them to the cohorts.

    Parameters
    ----------
    paths : path, or iterable of paths
    cohorts : mapping of str to Cohort
        By structure.
    options : ReadOptions

    Returns
    -------
    AnchoredLandmarks
    """
    return anchored(read_sources(paths, cohorts, (), options), cohorts)


def anchored(
    sources: LandmarkSources, cohorts: Mapping[str, Cohort], originals: Sequence[Shape] = ()
) -> AnchoredLandmarks:
    """Tie each landmark to the structure that it lies on.

    Parameters
    ----------
    sources : LandmarkSources
        Those of subjects that are not in the cohorts are not used.
    cohorts : mapping of str to Cohort
    originals : sequence of Shape, optional
        The shapes that the cohorts were made from. They tell neighbouring structures apart more surely.

    Returns
    -------
    AnchoredLandmarks
    """
    cohorts = {name: cohort.unrestricted for name, cohort in cohorts.items()}
    shapes = by_subject(shapes_of(cohorts, originals))
    of_subjects = {subject: marks for subject, marks in sources.of_subjects.items() if subject in shapes and marks}
    voters = _voters(of_subjects)
    structure_of = _structures({subject: of_subjects[subject] for subject in voters}, shapes)
    anchors: dict[str, dict[str, Anchors]] = {}
    for structure, marked in sources.of_means.items():
        if structure in cohorts and marked.landmarks:
            structure_of |= dict.fromkeys(marked.landmarks, structure)
            anchors[structure] = {MEAN: anchor(marked.landmarks, numbered_like(marked.surface, cohorts[structure]))}
    given: dict[str, dict[str, Array]] = {}
    for subject in shapes.keys() & {*of_subjects, *sources.moved}:
        marks = {**of_subjects.get(subject, {}), **sources.moved.get(subject, {})}
        given[subject] = {
            name: shape.placed(np.asarray(point, float))
            for shape in shapes[subject]
            for name, point in marks.items()
            if structure_of.get(name) == shape.structure
        }
    for subject in voters:
        for structure, placed in ((shape.structure, shape.placed) for shape in shapes[subject]):
            own = of_subjects[subject].items()
            if marks := {name: placed(np.asarray(at)) for name, at in own if structure_of.get(name) == structure}:
                anchors.setdefault(structure, {})[subject] = anchor(marks, cohorts[structure].surface(subject))
    notes = list(sources.notes)
    if unused := [subject for subject in sources.of_subjects if subject not in shapes]:
        notes.append(f"The landmarks of {listed(unused)} are not used, since their shapes are left out.")
    if astray := [name for name in sources.names if name not in structure_of]:
        notes.append(f"These landmarks lie on no structure here, and are left out: {listed(astray, most=len(astray))}.")
    if sources.names and not structure_of:
        raise ShapeStudioError(f"no landmark can be used. {' '.join(notes)}")
    ordered = {name: structure_of[name] for name in sources.names if name in structure_of}
    return AnchoredLandmarks(ordered, anchors, given, sources.paths, tuple(notes))


def _voters(landmarks: Landmarks) -> list[str]:
    """Enough of the subjects, spread over them all, to give each landmark ``MAX_VOTES``."""
    subjects, counts, chosen = sorted(landmarks), Counter[str](), []
    step = max(1, len(subjects) // MAX_VOTES)
    for subject in (each for start in range(step) for each in subjects[start::step]):
        if any(counts[name] < MAX_VOTES for name in landmarks[subject]):
            counts.update(list(landmarks[subject]))
            chosen.append(subject)
    return sorted(chosen)


def _structures(landmarks: Landmarks, shapes: Mapping[str, list[Shape]]) -> dict[str, str]:
    """The structure that each landmark usually lies nearest to, unless it lies far from all."""
    gaps: dict[str, dict[str, list[tuple[float, float]]]] = {}
    for subject, marks in landmarks.items():
        for shape in shapes[subject]:
            points = shape.surface.points
            extent = float(lengths(np.nanmax(points, axis=0) - np.nanmin(points, axis=0)))
            for name, gap in zip(
                marks, gaps_to(shape.placed(np.array(list(marks.values()))), shape.surface), strict=True
            ):
                gaps.setdefault(name, {}).setdefault(shape.structure, []).append((gap, gap / extent))
    found = {}
    for name, own in gaps.items():
        (_, share), structure = min((np.median(each, axis=0).tolist(), key) for key, each in own.items())
        if share <= _MAX_OFFSET:
            found[name] = structure
    return found
