"""Landmark files: whose they are, and whether they lie on their subject."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.matching import match_names
from shapestudio.core.words import counted, listed
from shapestudio.formats.discovery import Search, ShapeFile, as_text, find_files, stem_of
from shapestudio.formats.frames import ras_to_lps
from shapestudio.formats.points.files import POINT_SUFFIXES, holds_other_data, read_point_sets
from shapestudio.study.loading.point_shapes import are_automatic, paired, specimen_shapes
from shapestudio.study.shapes import Shape

# For each subject, its points (3,) by name, in the coordinates of its shape's file.
Landmarks = Mapping[str, Mapping[str, Array]]

# The three distances are shares of the diagonal of the subject's bounding box.
_ON_SURFACE = 0.01  # as near as a hand places a point
_NEAR_SURFACE = 0.15  # as far as the centre of a joint lies from its bone
_REMOTE = 1.0
# The other frame must bring the points this many times nearer, which chance does not.
_CLEARLY_NEARER = 4
_MIN_TOUCHING = 2
_FOLDERS_TRIED = 2  # as in case1/landmarks/F.fcsv


@dataclass(frozen=True)
class LandmarkFiles:
    """What landmark files hold.

    Attributes
    ----------
    landmarks : mapping
        ``landmarks[subject][name]`` is a point (3,) in LPS millimetres. Missing points are not among them.
    paths : list of Path
        The files that were read.
    notes : tuple of str
        Sentences on missing points, on files of no subject, and on how points were paired.
    """

    landmarks: Landmarks
    paths: list[Path]
    notes: tuple[str, ...] = ()


def read_landmarks(
    paths: Iterable[str | Path], subjects: Collection[str], options: ReadOptions = BY_EVIDENCE, otherwise: str = ""
) -> LandmarkFiles:
    """Read landmarks, and give each set to its subject.

    A set belongs to the subject that its name is, or starts with (``s01_landmarks.fcsv``), or else to that of its
    folder. Points are paired across subjects by name, or by their place where they have none.

    Parameters
    ----------
    paths : iterable of str or Path
        Files or folders.
    subjects : collection of str
    options : ReadOptions
    otherwise : str, optional
        The name under which to return a lone set that is named after no subject. By default it is refused.

    Returns
    -------
    LandmarkFiles
    """
    found = find_files(paths, Search(POINT_SUFFIXES, is_stray=holds_other_data))
    if found.refused:
        raise found.refused[0]
    if not found.paths:
        return LandmarkFiles({}, [])
    # Each file is a structure of its own here, so that namesakes in several folders keep their names.
    files = {ShapeFile(path, stem_of(path), str(path)): read_point_sets(path, options) for path in found.paths}
    sets, notes = specimen_shapes(files)
    owners = _owners(sets, subjects) or ({sets[0]: otherwise} if otherwise and len(sets) == 1 else {})
    if not owners:
        raise ShapeStudioError(f"no landmark file is named after one of the subjects ({listed(subjects, most=3)})")
    if strangers := [each.subject for each in sets if each not in owners]:
        notes.append(f"The landmarks named {listed(strangers)} are of no subject, and are not used.")
    owned, pairing_notes = paired([replace(each, subject=owner) for each, owner in owners.items()], keep_rare=True)
    landmarks, lacking = {}, []
    for each in owned:
        count, first = len(each.surface.points), owned[0]
        if count != len(first.surface.points):
            others = f"{first.subject} has {len(first.surface.points)}"
            raise FileError(each.source, f"{each.subject} has {counted(count, 'unnamed point')}, but {others}")
        points = dict(zip(_point_names(each), each.surface.points, strict=True))
        landmarks[each.subject] = {name: point for name, point in points.items() if np.isfinite(point).all()}
        if absent := [name for name in points if name not in landmarks[each.subject]]:
            lacking.append(f"{each.subject} ({listed(absent, most=3)})")
    if lacking:
        pairing_notes.append(f"Landmarks are missing in {listed(lacking)}; their other landmarks are used.")
    return LandmarkFiles(landmarks, found.paths, (*found.notes, *notes, *pairing_notes))


def landmarks_on_surfaces(landmarks: Landmarks, shapes: Sequence[Shape]) -> tuple[Landmarks, list[str]]:
    """Check each subject's landmarks against its surfaces, since many files do not state their frame.

    Parameters
    ----------
    landmarks : mapping
        ``landmarks[subject][name]`` is a point (3,) in the coordinates of the subject's file.
    shapes : sequence of Shape

    Returns
    -------
    landmarks : mapping
        Turned between RAS and LPS where only that puts them on the surface. Those that miss it either way are gone.
    notes : list of str
        Sentences that name the subjects concerned.
    """
    surfaces: dict[str, list[Shape]] = {}
    for shape in shapes:
        if len(shape.surface.faces):
            surfaces.setdefault(shape.subject, []).append(shape)
    checked, turned, astray, strays = {}, [], [], []
    for subject, own in landmarks.items():
        placed = {name: point for name, point in own.items() if np.isfinite(point).all()}
        # A landmark that is not three numbers is for the registration to refuse.
        if subject not in surfaces or not placed or any(np.shape(point) != (3,) for point in placed.values()):
            checked[subject] = own
            continue
        points = np.array(list(placed.values()), float)
        is_turned, usable = _frame_and_usable(points, surfaces[subject])
        if not usable.any():
            astray.append(subject)
            continue
        if is_turned:
            points = ras_to_lps(points)
            turned.append(subject)
        checked[subject] = {name: point for name, point, use in zip(placed, points, usable, strict=True) if use}
        if remote := [str(name) for name in placed if name not in checked[subject]]:
            strays.append(f"{subject} ({listed(remote, most=2)})")
    sentences = {
        "The landmarks of {} lie on the surface only when turned between RAS and LPS, and were turned.": turned,
        "The landmarks of {} miss the surface in both LPS and RAS, and are not used.": astray,
    }
    notes = [text.format(listed(names, most=len(names))) for text, names in sentences.items() if names]
    if strays:
        notes.append(f"Landmarks far from the surface are not used in {listed(strays, most=3)}.")
    return checked, notes


def _owners(sets: Sequence[Shape], subjects: Collection[str]) -> dict[Shape, str]:
    """The subject of each set that has one: by its name, or else by its folders' names."""
    owners: dict[Shape, str] = {}
    in_file = Counter(each.source for each in sets)
    alone = {each for each in sets if in_file[each.source] == 1}
    names = {each: each.subject for each in sets}
    for level in range(_FOLDERS_TRIED + 1):
        candidates = list(names)
        for subject, indices in match_names(names.values(), subjects, by_prefix=True).found.items():
            owners |= {candidates[index]: subject for index in indices}
        rest = (
            each for each in candidates if each in alone and each not in owners and len(each.source.parents) > level
        )
        names = {each: as_text(each.source.parents[level].name) for each in rest}
    firsts: dict[str, Shape] = {}
    for each, subject in owners.items():
        if (first := firsts.setdefault(subject, each)) is not each:
            raise FileError(each.source, f"is a second set of landmarks for {subject}, after {first.source}")
    return owners


def _point_names(shape: Shape) -> list[str]:
    """The labels if they tell the points apart, and otherwise numbers from 1, as points placed by clicking have."""
    labels = shape.point_labels
    are_distinct = all(labels) and len(set(labels)) == len(shape.surface.points)
    if are_distinct and not are_automatic(labels):
        return list(labels)
    return [str(row + 1) for row in range(len(shape.surface.points))]


def _frame_and_usable(points: Array, shapes: Sequence[Shape]) -> tuple[bool, Array]:
    """Whether a subject's points are in the other frame, and which of them (K,) can guide its registration."""
    gaps = _gaps(points, shapes)
    if np.median(gaps) <= _ON_SURFACE:
        return False, gaps < _REMOTE
    turned = _gaps(ras_to_lps(points), shapes)
    if _CLEARLY_NEARER * np.median(turned) < np.median(gaps) and np.median(turned) < _NEAR_SURFACE:
        return True, turned < _REMOTE
    if np.median(gaps) <= _NEAR_SURFACE:
        return False, gaps < _REMOTE
    # Most may lie on bones that were not loaded. Those that touch the surface in just one frame then show which it is.
    for is_turned, own, other in ((False, gaps, turned), (True, turned, gaps)):
        if (own <= _ON_SURFACE).sum() >= _MIN_TOUCHING and not (other <= _ON_SURFACE).any():
            return is_turned, own <= _NEAR_SURFACE
    return False, np.zeros(len(points), bool)


def _gaps(points: Array, shapes: Sequence[Shape]) -> Array:
    """Each point's distance (K,) from the nearest of a subject's surfaces, as a share of their extent."""
    vertices = np.concatenate([shape.surface.points for shape in shapes])
    extent = float(lengths(np.nanmax(vertices, axis=0) - np.nanmin(vertices, axis=0)))
    gaps = np.array([min(shape.distance_to(point) for shape in shapes) for point in points]) / extent
    if np.median(gaps) > _ON_SURFACE and gaps.min() < _REMOTE:  # the vertices of a coarse mesh are far apart
        from shapestudio.geometry.closest import distances_to
        from shapestudio.geometry.mesh import finite_part

        gaps = (
            np.min([distances_to(each.placed(points), finite_part(each.surface)) for each in shapes], axis=0) / extent
        )
    return gaps
