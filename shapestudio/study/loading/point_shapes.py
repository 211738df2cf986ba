"""Point sets as shapes: whose they are, which points are the same, and what to do where one is missing."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from shapestudio.analysis.morphometrics.missing_points import can_estimate, estimate_missing
from shapestudio.core.ambiguity import (
    DROP_POINTS,
    DROP_SPECIMENS,
    ESTIMATE,
    MISSING_POINTS,
    AmbiguityError,
    Interpretation,
)
from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.core.subject import LeftOut
from shapestudio.core.words import counted, folded, listed
from shapestudio.formats.discovery import ShapeFile
from shapestudio.formats.points.specimen import Specimen
from shapestudio.study.shapes import Loaded, QualityIssue, Shape, by_structure

_SLICER_PREFIX = re.compile(r".*-p?")
_NUMBERED = re.compile(r"(.*?)(\d{1,9})")
# Enough points to tell two orders apart by the distances between them.
_MAX_POINTS_COMPARED = 200
_GAPS_NAMED = 5
_PREVIEW_ROWS = 20

# A label without its spelling, and how often the same one came before it in the file.
_Key = tuple[str, int]
Landmarks = Mapping[str, Mapping[str, Array]]


def point_shapes(files: Mapping[ShapeFile, Sequence[Specimen]], missing_points: str = "") -> Loaded:
    """Turn the specimens in files into shapes whose points have one order within each structure.

    Parameters
    ----------
    files : mapping of ShapeFile to sequence of Specimen
    missing_points : {"", "drop-points", "drop-specimens", "estimate"}
        What to do where a specimen lacks a point. By default the point stays, as NaN.

    Returns
    -------
    Loaded
    """
    if missing_points not in ("", *MISSING_POINTS):
        raise ShapeStudioError(f"for missing points choose {listed(MISSING_POINTS, 'or')}, not '{missing_points}'")
    shapes, notes = specimen_shapes(files)
    kept, left_out = [], []
    for structure, group in by_structure(shapes).items():
        group, pairing_notes = paired(group)
        notes += pairing_notes
        gaps = _gaps(group)
        if gaps.any() and missing_points in (DROP_SPECIMENS, ESTIMATE):
            if missing_points == ESTIMATE and gaps.any(axis=1).all():
                raise ShapeStudioError(f"no specimen of {structure} has every point, so none can be estimated")
            stay = can_estimate(gaps) if missing_points == ESTIMATE else np.asarray(~gaps.any(axis=1))
            why = ", too many to estimate" if missing_points == ESTIMATE else ""
            left_out += [
                LeftOut(group[row].subject, structure, f"it lacks {_points(group[row], gaps[row])}{why}")
                for row in np.flatnonzero(~stay)
            ]
            group, gaps = list(compress(group, stay)), gaps[stay]
            if gaps.any():
                notes.append(f"Estimated from the other points of {structure}: {_who_lacks(group, gaps)}.")
                group = _estimated(group, gaps)
        elif gaps.any() and missing_points == DROP_POINTS:
            if gaps.any(axis=0).all():
                raise ShapeStudioError(f"no point of {structure} is there in every specimen")
            notes.append(f"Left out of {structure}: {_points(group[0], gaps.max(axis=0))} ({_who_lacks(group, gaps)}).")
            group = [_with_rows(shape, np.flatnonzero(~gaps.any(axis=0))) for shape in group]
        kept += group
    return Loaded(tuple(kept), left_out=tuple(left_out), notes=tuple(notes))


def specimen_shapes(files: Mapping[ShapeFile, Sequence[Specimen]]) -> tuple[list[Shape], list[str]]:
    """Each specimen as a shape with its points in the file's order, and notes on how they were read and named.

    A file of one specimen is named as a mesh is. The specimens of a larger file have their own names.
    """
    entries, notes = [], []
    for file, specimens in files.items():
        structure = file.subject if len(files) == 1 < len(specimens) else file.structure
        names = [file.subject] if len(specimens) == 1 else [each.name or str(n) for n, each in enumerate(specimens, 1)]
        counts = Counter(names)
        notes += [note for specimen in specimens for note in specimen.notes]
        if len(specimens) > 1 and not all(specimen.name for specimen in specimens):
            notes.append(f"{file.path.name}: specimens without a name are numbered by their place, from 1.")
        if repeated := [name for name, count in counts.items() if count > 1]:
            notes.append(f"{file.path.name}: several specimens are named {listed(repeated)}, so their place is added.")
        for place, (name, specimen) in enumerate(zip(names, specimens, strict=True), 1):
            entries.append((file, f"{name}_{place}" if counts[name] > 1 else name, structure, specimen))
    claims = Counter((name, structure) for _, name, structure, _ in entries)
    shapes = []
    for file, name, structure, specimen in entries:
        subject = f"{file.subject}_{name}" if claims[name, structure] > 1 else name
        labels = specimen.labels if len(set(specimen.labels)) > 1 or len(specimen.labels) == 1 else ()
        shapes.append(Shape(subject, structure, Surface(specimen.points), file.path, point_labels=labels))
    return shapes, list(dict.fromkeys(notes))


def paired(shapes: Sequence[Shape], keep_rare: bool = False) -> tuple[list[Shape], list[str]]:
    """Put the points of one structure's specimens in one order.

    Named points are paired by name, whatever the letter case and the separators, and a point that a specimen does not
    list is NaN. Points without names, or with Slicer's automatic ones, are paired by their place.

    Parameters
    ----------
    shapes : sequence of Shape
    keep_rare : bool
        Whether to keep a named point that fewer than half of the specimens list.

    Returns
    -------
    shapes : list of Shape
    notes : list of str
        What differed between the specimens.
    """
    prefixes = [_numbering_prefix(shape.point_labels) for shape in shapes]
    # s01_1 and s02_1 are numbers too, though Slicer did not make them.
    differ = len(set(prefixes) - {None}) > 1
    are_named = [
        bool(shape.point_labels) and (prefix is None or not (differ or are_automatic(shape.point_labels)))
        for shape, prefix in zip(shapes, prefixes, strict=True)
    ]
    named = [shape for shape, is_named in zip(shapes, are_named, strict=True) if is_named]
    if not named:
        return _by_place(shapes)
    keys = {shape: _keys(shape.point_labels) for shape in named}
    orders, listings = Counter(keys.values()), Counter(key for own in keys.values() for key in own)
    usual = orders.most_common(1)[0][0]
    written = Counter(pair for shape in named for pair in zip(keys[shape], shape.point_labels, strict=True))
    spellings = dict(pair for pair, _ in reversed(written.most_common()))  # the commonest comes last, and stays
    wanted = [key for key in dict.fromkeys((*usual, *listings)) if keep_rare or 2 * listings[key] >= len(named)]
    if not wanted:
        raise _unpaired(named[-1], named[0].point_labels, named[0].subject)
    unnamed = [shape for shape in shapes if shape not in keys]
    for shape in unnamed:
        if len(orders) > 1 or len(shape.surface.points) != len(usual):
            cause = f"the points of {shape.subject} have no names, and cannot be paired by place with the named ones"
            raise FileError(shape.source, f"{cause} of {named[0].subject}")
    labels = tuple(spellings[key] for key in wanted)
    result = [_in_order(shape, keys.get(shape, usual), wanted, labels) for shape in shapes]

    notes = []
    if unnamed:
        notes.append(f"The points of {_subjects(unnamed)} have no names, and are paired by their place.")
    ranks = {key: rank for rank, key in enumerate(wanted)}
    places = {shape: [ranks[key] for key in own if key in ranks] for shape, own in keys.items()}
    if moved := [shape for shape, own in places.items() if own != sorted(own)]:
        notes.append(f"The points of {_subjects(moved)} are in another order, and are paired by name.")
    for key in (key for key in listings if key not in ranks):
        holders = _subjects([shape for shape in named if key in keys[shape]])
        notes.append(f"The point {spellings[key]} is not used: it is listed only for {holders}.")
    return result, notes


def in_order_of(shape: Shape, labels: Sequence[str]) -> Shape:
    """Put a point set's points in the order of another's.

    Parameters
    ----------
    shape : Shape
    labels : sequence of str
        The other's ``point_labels``. If either has none, or only Slicer's automatic ones, nothing changes.

    Returns
    -------
    Shape

    Raises
    ------
    FileError
        If the two do not name the same points.
    """
    if not (labels and shape.point_labels) or tuple(labels) == shape.point_labels:
        return shape
    prefixes = {_numbering_prefix(each) for each in (labels, shape.point_labels)}
    if len(prefixes - {None}) > 1 or are_automatic(labels) or are_automatic(shape.point_labels):
        return shape
    own, wanted = _keys(shape.point_labels), _keys(labels)
    if set(own) != set(wanted):
        raise _unpaired(shape, labels, "the others")
    return _in_order(shape, own, wanted, tuple(labels))


def check_complete(shapes: Sequence[Shape]) -> None:
    """Refuse point sets in which a specimen lacks a point, naming both. Meshes pass.

    Parameters
    ----------
    shapes : sequence of Shape
        Of any structures.

    Raises
    ------
    AmbiguityError
        With the choice between dropping the points, dropping the specimens, and estimating the points.
    """
    for structure, group in by_structure(shape for shape in shapes if not len(shape.surface.faces)).items():
        gaps = _gaps(group)
        if not gaps.any():
            continue
        lacking = [(shape, own) for shape, own in zip(group, gaps, strict=True) if own.any()]
        rows = [(shape.subject, _points(shape, own)) for shape, own in lacking[:_PREVIEW_ROWS]]
        columns = np.flatnonzero(gaps.any(axis=0))
        holes = [
            (_label(group[0], column), _subjects([group[row] for row in np.flatnonzero(gaps[:, column])]))
            for column in columns[:_PREVIEW_ROWS]
        ]
        specimens, points = gaps.shape
        choices = []
        if len(columns) < points:
            left = f"{counted(specimens, 'specimen')} of {counted(points - len(columns), 'point')}"
            preview = (("point left out", "missing in"), *holes)
            choices.append(Interpretation("missing_points", DROP_POINTS, f"the points go, leaving {left}", preview))
        if len(lacking) < specimens:
            left = f"{counted(specimens - len(lacking), 'specimen')} of {counted(points, 'point')}"
            preview = (("specimen left out", "lacks"), *rows)
            choices.append(
                Interpretation("missing_points", DROP_SPECIMENS, f"the specimens go, leaving {left}", preview)
            )
        if gaps[stay := can_estimate(gaps)].any():
            left = f"{counted(int(stay.sum()), 'specimen')} of {counted(points, 'point')}"
            estimated = np.flatnonzero(stay & gaps.any(axis=1))[:_PREVIEW_ROWS]
            preview = (("specimen", "estimated"), *((group[n].subject, _points(group[n], gaps[n])) for n in estimated))
            choices.append(Interpretation("missing_points", ESTIMATE, f"the points are estimated, for {left}", preview))
        sources = {shape.source for shape, _ in lacking}
        problem = f"{sources.pop() if len(sources) == 1 else structure}: {_who_lacks(group, gaps)}"
        raise AmbiguityError(problem, choices) if choices else ShapeStudioError(problem)


def load_landmarks(paths: Any, subjects: Any, options: Any) -> tuple[Any, Any]:
    """Superseded by ``landmarks.read_landmarks``."""
    from shapestudio.study.loading.landmarks import read_landmarks

    found = read_landmarks(paths, subjects, options)
    return found.landmarks, found.paths


def are_automatic(labels: Sequence[str]) -> bool:
    """Whether these are the labels that Slicer gives points as they are placed, such as ``F-1`` and ``F-2``."""
    return _SLICER_PREFIX.fullmatch(_numbering_prefix(labels) or "") is not None


def _keys(labels: Sequence[str]) -> tuple[_Key, ...]:
    """Letter case counts only where it tells two of a file's points apart, as ``N`` and ``n`` do in cephalometry."""
    loose = [re.sub(r"[ _-]+", " ", folded(label)) for label in labels]
    spellings = Counter(key for key, _ in set(zip(loose, labels, strict=True)))
    seen: Counter[str] = Counter()
    keys = []
    for key, label in zip(loose, labels, strict=True):
        name = label if spellings[key] > 1 else key
        keys.append((name, seen[name]))
        seen[name] += 1
    return tuple(keys)


def _numbering_prefix(labels: Sequence[str]) -> str | None:
    """What comes before the number, if the labels differ in nothing else."""
    prefixes = {match[1].casefold() if (match := _NUMBERED.fullmatch(label)) else None for label in labels}
    return prefixes.pop() if len(prefixes) == 1 else None


def _by_place(shapes: Sequence[Shape]) -> tuple[list[Shape], list[str]]:
    """Where automatic numbers run in an unusual order, the shape shows whether the numbers or the rows hold."""
    numbers = {shape: tuple(int(re.findall(r"\d+", label)[-1]) for label in shape.point_labels) for shape in shapes}
    usual = Counter(numbers.values()).most_common(1)[0][0]
    reference = next(shape for shape in shapes if numbers[shape] == usual)
    result, renumbered = [], []
    for shape in shapes:
        own = numbers[shape]
        if own != usual and sorted(own) == sorted(usual) and len(set(own)) == len(own):
            rows = {number: row for row, number in enumerate(own)}
            by_number = _with_rows(shape, np.array([rows[number] for number in usual]))
            if _unlikeness(by_number, reference) < _unlikeness(shape, reference):
                shape = by_number
                renumbered.append(shape)
        result.append(shape)
    if len({shape.point_labels for shape in result}) > 1:
        result = [replace(shape, point_labels=()) for shape in result]
    note = f"The points of {_subjects(renumbered)} are in another order, and are paired by their numbers."
    return result, [note] if renumbered else []


def _unlikeness(shape: Shape, other: Shape) -> float:
    """How much the distances between the points differ, whatever the pose and the size."""
    pair = np.stack([shape.surface.points, other.surface.points])
    pair = pair[:, np.isfinite(pair).all(axis=(0, 2))]
    pair = pair[:, :: pair.shape[1] // _MAX_POINTS_COMPARED + 1]
    first, second = np.linalg.norm(pair[:, :, None] - pair[:, None], axis=-1)
    return float(np.abs(first * second.sum() - second * first.sum()).sum())


def _in_order(shape: Shape, own: Sequence[_Key], wanted: Sequence[_Key], labels: tuple[str, ...]) -> Shape:
    """The shape with the wanted points, NaN for those it does not list. Its other points go into its log."""
    rows = {key: row for row, key in enumerate(own)}
    padded = np.vstack([shape.surface.points, np.full(3, np.nan)])
    taken = [rows.pop(key, -1) for key in wanted]
    estimated = tuple(place for place, row in enumerate(taken) if row in shape.estimated_points)
    unused = listed(_label(shape, row) for row in rows.values())
    issues = (QualityIssue("point order", f"it lists {unused}, which most others do not"),) if rows else ()
    return replace(
        shape,
        surface=Surface(padded[taken]),
        point_labels=labels,
        issues=shape.issues + issues,
        estimated_points=estimated,
    )


def _with_rows(shape: Shape, rows: Array) -> Shape:
    """These of the shape's points. Points without names keep their former numbers as labels."""
    labels = tuple(_label(shape, row) for row in rows)
    return replace(shape, surface=Surface(shape.surface.points[rows]), point_labels=labels)


def _estimated(shapes: Sequence[Shape], gaps: Array) -> list[Shape]:
    """The shapes with their missing points filled in, and marked as estimated."""
    filled = estimate_missing(np.array([shape.surface.points for shape in shapes]))
    return [
        replace(shape, surface=Surface(points), estimated_points=tuple(np.flatnonzero(own).tolist()))
        for shape, points, own in zip(shapes, filled, gaps, strict=True)
    ]


def _gaps(shapes: Sequence[Shape]) -> Array:
    """(N, M), true where a specimen lacks a point. Empty if they have different numbers of points."""
    if len({len(shape.surface.points) for shape in shapes}) > 1:
        return np.zeros((0, 0), bool)
    return np.array([np.isnan(shape.surface.points).any(axis=1) for shape in shapes])


def _who_lacks(shapes: Sequence[Shape], gaps: Array) -> str:
    """Such as "s2 lacks point nasion", with any names that only s2 lists: one may be a slip for it."""
    clauses = []
    for row in np.flatnonzero(gaps.any(axis=1)).tolist():
        remarks = "".join(f" ({issue.message})" for issue in shapes[row].issues if issue.kind == "point order")
        clauses.append(f"{shapes[row].subject} lacks {_points(shapes[row], gaps[row])}{remarks}")
    more = [f"{len(clauses) - _GAPS_NAMED} more specimens lack points"] if len(clauses) > _GAPS_NAMED + 1 else []
    return "; ".join([*clauses[:_GAPS_NAMED], *more] if more else clauses)


def _unpaired(shape: Shape, labels: Sequence[str], others: str) -> FileError:
    own, theirs = (dict(zip(_keys(each), each, strict=True)) for each in (shape.point_labels, labels))
    extra, absent = ([label for key, label in a.items() if key not in b] for a, b in ((own, theirs), (theirs, own)))
    differences = [f"{verb} {listed(names)}" for verb, names in (("lacks", absent), ("has", extra)) if names]
    return FileError(shape.source, f"unlike {others}, {shape.subject} {', and '.join(differences)}")


def _label(shape: Shape, row: int) -> str:
    return (shape.point_labels[row] if shape.point_labels else "") or str(row + 1)


def _points(shape: Shape, chosen: Array) -> str:
    labels = [_label(shape, row) for row in np.flatnonzero(chosen).tolist()]
    return f"{'point' if len(labels) == 1 else 'points'} {listed(labels)}"


def _subjects(shapes: Sequence[Shape]) -> str:
    return listed(shape.subject for shape in shapes)
