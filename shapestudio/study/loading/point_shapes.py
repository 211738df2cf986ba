"""Point sets as shapes, and as landmarks."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.core.words import listed
from shapestudio.formats.discovery import Search, ShapeFile, find_files, stem_of
from shapestudio.formats.points.files import POINT_SUFFIXES, holds_other_data, read_point_sets
from shapestudio.formats.points.specimen import Specimen
from shapestudio.study.shapes import QualityIssue, Shape

Landmarks = Mapping[str, Mapping[str, Array]]

# Slicer numbers points as they are placed, so these labels say nothing of what a point is.
_AUTOMATIC_LABEL = re.compile(r".*-P?\d+")


def point_shapes(files: Mapping[ShapeFile, Sequence[Specimen]]) -> list[Shape]:
    """Points keep the file's order, unless their names show that it differs from the first subject's."""
    shapes = []
    orders: dict[str, tuple[str, ...]] = {}
    for file, specimen in _subjects(files):
        keys, points = specimen.keys, specimen.points
        order = orders.setdefault(file.structure, keys)
        issues = []
        if keys != order and set(keys) == set(order):
            automatic = all(map(_AUTOMATIC_LABEL.fullmatch, keys))
            rows = {key: row for row, key in enumerate(keys)}
            points = points if automatic else points[[rows[key] for key in order]]
            deed = "the file's order is kept" if automatic else "they are matched by name"
            issues.append(
                QualityIssue("point order", f"its points are labelled in another order than the others'; {deed}")
            )
        shapes.append(Shape(file.subject, file.structure, Surface(points), file.path, tuple(issues)))
    return shapes


def load_landmarks(
    paths: Iterable[str | Path], subjects: Collection[str], options: ReadOptions = BY_EVIDENCE
) -> tuple[Landmarks, list[Path]]:
    """Each subject's points by name, less the missing ones; and the files that they came from.

    A file belongs to the subject of its name or its folder, or to the one that its name starts with
    (``s01_landmarks.fcsv``). Points are matched by their labels, or by their order where they have none.
    """
    found = find_files(paths, Search(POINT_SUFFIXES, is_stray=holds_other_data))
    if found.refused:
        raise found.refused[0]
    files = [ShapeFile(path, stem_of(path), path.parent.name) for path in found.paths]
    landmarks: dict[str, dict[str, Array]] = {}
    counts: dict[Path, int] = {}
    for file, specimen in _subjects({file: read_point_sets(file.path) for file in files}):
        if not (subject := _owner(file, subjects)):
            continue
        if subject in landmarks:
            raise FileError(file.path, f"is a second set of landmarks for {subject}")
        named = specimen.keys and not all(map(_AUTOMATIC_LABEL.fullmatch, specimen.keys))
        keys = specimen.keys if named else [str(row + 1) for row in range(len(specimen.points))]
        if not named and counts.setdefault(file.path, len(keys)) != next(iter(counts.values())):
            raise FileError(file.path, f"has another number of unnamed points than {next(iter(counts))}")
        landmarks[subject] = {key: p for key, p in zip(keys, specimen.points, strict=True) if np.isfinite(p).all()}
    if files and not landmarks:
        raise ShapeStudioError(f"no landmark file is named after one of the subjects ({listed(subjects, most=3)})")
    return landmarks, [file.path for file in files]


def _subjects(files: Mapping[ShapeFile, Sequence[Specimen]]) -> list[tuple[ShapeFile, Specimen]]:
    """A file of one specimen is named as a mesh is. The specimens of a larger file have their own names."""
    found = []
    for file, specimens in files.items():
        for number, specimen in enumerate(specimens, 1):
            subject = file.subject if len(specimens) == 1 else specimen.name or str(number)
            structure = file.subject if len(files) == 1 < len(specimens) else file.structure
            found.append((ShapeFile(file.path, subject, structure), specimen, file.subject, number))
    in_file = Counter(file for file, *_ in found)
    in_structure = Counter((file.structure, file.subject) for file in in_file)
    named = []
    for file, specimen, stem, number in found:
        prefix = f"{stem}_" * (in_structure[file.structure, file.subject] > 1)
        named.append((replace(file, subject=prefix + file.subject + f"_{number}" * (in_file[file] > 1)), specimen))
    return named


def _owner(file: ShapeFile, subjects: Collection[str]) -> str:
    if file.subject in subjects:
        return file.subject
    starts = (subject for subject in subjects if re.match(rf"{re.escape(subject)}[-_. ]\D", file.subject))
    return max(starts, key=len, default=file.path.parent.name * (file.path.parent.name in subjects))
