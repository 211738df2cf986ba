"""Landmark files as sources: whether each set is of a subject or of the mean, and in which frame."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.words import listed
from shapestudio.formats.discovery import known_suffix, stem_of
from shapestudio.formats.exports import own_files
from shapestudio.formats.frames import ras_to_lps
from shapestudio.formats.meshes.files import MESH_SUFFIXES, read_mesh
from shapestudio.geometry.anatomy.anchors import onto_surface
from shapestudio.geometry.anatomy.frames import mean_shape
from shapestudio.geometry.procrustes import align_shapes
from shapestudio.study.anatomy.sources import MEAN, LandmarkSources, MarkedShape
from shapestudio.study.loading.landmarks import LandmarkFiles, landmarks_on_surfaces, read_landmarks
from shapestudio.study.shapes import DOUBTFUL, Shape, by_subject

_NAMELESS = "\0"  # no subject's name
# As a share of the bounding box's diagonal: the median gap of points that were placed on a surface.
_ON_SURFACE = 0.01
# A set that is not named after its shape must lie this many times nearer to it than to any other.
_CLEARLY_NEARER = 2.0


def read_sources(
    paths: str | Path | Iterable[str | Path],
    cohorts: Mapping[str, Cohort],
    originals: Sequence[Shape] = (),
    options: ReadOptions = BY_EVIDENCE,
) -> LandmarkSources:
    """Read the landmarks of some subjects, or of the mean, and check that they lie on their shapes.

    A set is its subject's by name, and the mean's if its name starts with ``mean``. A lone set with another name is
    given to the one shape that it lies on.

    Parameters
    ----------
    paths : path, or iterable of paths
        Files or folders.
    cohorts : mapping of str to Cohort
        By structure.
    originals : sequence of Shape, optional
        The shapes that the cohorts were made from.
    options : ReadOptions

    Returns
    -------
    LandmarkSources
    """
    paths = [Path(each) for each in ([paths] if isinstance(paths, str | Path) else paths)]
    cohorts = {name: cohort.unrestricted for name, cohort in cohorts.items()}
    shapes = by_subject(shapes_of(cohorts, originals))
    absent = {each.subject: each.reason for cohort in cohorts.values() for each in cohort.left_out}
    found = find_sources(paths, [*shapes, *absent], options)
    own, notes = dict(found.landmarks), list(found.notes)
    of_means: dict[str, MarkedShape] = {}
    if loose := own.pop(_NAMELESS, None):
        owner = _owner(loose, cohorts, shapes, found.paths)
        own[owner] = loose
        notes.append(
            f"{found.paths[0].name} is named after no subject. Its points lie on {owner}, and are taken as its."
        )
    if MEAN not in shapes and (marks := own.pop(MEAN, None)):
        of_means = _on_means(marks, cohorts, found.paths, notes)
    for subject in [subject for subject in own if subject not in shapes]:
        notes.append(f"The landmarks of {subject} are not used, since it is left out ({absent.get(subject)}).")
        del own[subject]
    own = {subject: _in_file_frame(marks, shapes[subject]) for subject, marks in own.items() if marks}
    checked, remarks = landmarks_on_surfaces(own, [shape for subject in own for shape in shapes[subject]])
    if not (checked or of_means):
        if any(absent.get(subject, "").startswith(DOUBTFUL) for subject in found.landmarks):
            notes.append("A doubtful subject can be let in, with --include or in the Correspond step.")
        raise ShapeStudioError(f"{listed(map(str, paths))}: no landmarks can be used. {' '.join([*notes, *remarks])}")
    return LandmarkSources(checked, of_means, {}, tuple(found.paths), (*notes, *remarks))


def find_sources(paths: Sequence[Path], subjects: Iterable[str], options: ReadOptions) -> LandmarkFiles:
    """The sets in these files, by their subjects' names. This needs no correspondence."""
    found = read_landmarks([*paths, *_own_markups(paths)], dict.fromkeys([*subjects, MEAN]), options, _NAMELESS)
    if not any(found.landmarks.values()):
        raise ShapeStudioError(f"{listed(map(str, paths))}: holds no landmarks")
    return found


def shapes_of(cohorts: Mapping[str, Cohort], originals: Iterable[Shape] = ()) -> list[Shape]:
    """Each subject's structures, as in the cohorts: the original where it is at hand, else the cohort's mesh."""
    given = {shape.key: shape for shape in originals}
    shapes = []
    for structure, cohort in cohorts.items():
        for subject in cohort.subjects:
            adjustment, original = cohort.adjustments.get(subject, np.eye(4)), given.get((subject, structure))
            if original is None or not np.allclose(original.adjustment, adjustment):
                original = Shape(subject, structure, cohort.surface(subject), Path(), adjustment=adjustment)
            shapes.append(original)
    return shapes


def gaps_to(points: Array, surface: Surface) -> Array:
    """(K,) distances in mm from ``points`` to a surface, or to the nearest points of a point set."""
    if len(surface.faces):
        return lengths(onto_surface(points, surface) - points)
    return np.array([lengths(surface.points - point).min() for point in points])


def _own_markups(paths: Sequence[Path]) -> list[Path]:
    """In a folder that we wrote and the user has corrected, a search would find the corrected files alone."""
    found = []
    for folder in filter(Path.is_dir, paths):
        markups = sorted(folder.resolve().glob("[!.]*.mrk.json"))
        ours = own_files(markups)
        found += [folder / each.name for each in ours] if len(ours) < len(markups) else []
    return found


def _median_gap(points: Array, surfaces: Sequence[Surface]) -> float:
    """From the nearest of the surfaces, as a share of their extent. Infinite if most lie well outside their box."""
    corners = np.concatenate([each.points for each in surfaces])
    low, high = np.nanmin(corners, axis=0), np.nanmax(corners, axis=0)
    extent = float(lengths(high - low))
    if np.median(lengths(points - points.clip(low, high))) > 10 * _ON_SURFACE * extent:
        return np.inf
    return float(np.median(np.min([gaps_to(points, each) for each in surfaces], axis=0))) / extent


def _in_file_frame(marks: Mapping[str, Array], shapes: Sequence[Shape]) -> Mapping[str, Array]:
    """A mirrored or rescaled subject's points may have been placed on its original file, or on the cohort's mesh."""
    shape, points = shapes[0], np.array(list(marks.values()))
    if np.array_equal(shape.adjustment, np.eye(4)):
        return marks
    surfaces = [each.surface for each in shapes]
    as_adjusted = _median_gap(points, surfaces)
    if as_adjusted < _ON_SURFACE and _CLEARLY_NEARER * as_adjusted < _median_gap(shape.placed(points), surfaces):
        return dict(zip(marks, shape.as_in_file(points), strict=True))
    return marks


def _means(cohorts: Mapping[str, Cohort], paths: Sequence[Path]) -> Iterator[dict[str, Surface]]:
    """The mean shapes that landmarks may have been placed on, by structure."""
    beside = (each for folder in {path.parent for path in paths} for each in sorted(folder.glob("[Mm]ean.*")))
    for path in (each for each in beside if known_suffix(each, MESH_SUFFIXES) and stem_of(each).lower() == MEAN):
        mesh = read_mesh(path)
        same = [name for name, each in cohorts.items() if np.array_equal(each.faces, mesh.faces)]
        if len(same) == 1 or len(cohorts) == 1:
            yield {(same or list(cohorts))[0]: mesh}
    for alignment in ("rigid", "similarity", "none"):
        yield {name: mean_shape(cohort, alignment) for name, cohort in cohorts.items()}
    yield {name: Surface(align_shapes(each.points).mean(axis=0), each.faces) for name, each in cohorts.items()}


def _best_mean(points: Array, cohorts: Mapping[str, Cohort], paths: Sequence[Path]) -> tuple[float, dict[str, Surface]]:
    options = ((_median_gap(points, list(means.values())), means) for means in _means(cohorts, paths))
    return min(options, key=lambda option: option[0])


def _owner(
    marks: Mapping[str, Array], cohorts: Mapping[str, Cohort], shapes: Mapping[str, list[Shape]], paths: Sequence[Path]
) -> str:
    points = np.array(list(marks.values()))
    gaps = {name: _median_gap(own[0].placed(points), [each.surface for each in own]) for name, own in shapes.items()}
    gaps.setdefault(MEAN, _best_mean(points, cohorts, paths)[0])
    best, *others = sorted(gaps, key=gaps.__getitem__)
    if gaps[best] > _ON_SURFACE or (others and gaps[others[0]] <= _CLEARLY_NEARER * gaps[best]):
        cause = f"is named after none of the subjects ({listed(shapes, most=3)}), and does not clearly lie on one"
        raise FileError(paths[0], f"{cause}; name it after its subject, or '{MEAN}' if it is of the mean shape")
    return best


def _on_means(
    marks: Mapping[str, Array], cohorts: Mapping[str, Cohort], paths: Sequence[Path], notes: list[str]
) -> dict[str, MarkedShape]:
    points = np.array(list(marks.values()))
    gap, means = _best_mean(points, cohorts, paths)
    if gap > _ON_SURFACE:
        points = ras_to_lps(points)
        gap, means = _best_mean(points, cohorts, paths)
        notes.append("The mean's landmarks lie on it only when turned between RAS and LPS, and were turned.")
    if gap > _ON_SURFACE:
        advice = f"put the mesh that they were placed on beside them, as {MEAN}.ply"
        raise FileError(paths[0].parent, f"the landmarks of the mean do not lie on this cohort's mean shape; {advice}")
    owners = np.argmin([gaps_to(points, surface) for surface in means.values()], axis=0)
    return {
        structure: MarkedShape(
            surface, {name: at for name, at, own in zip(marks, points, owners, strict=True) if own == n}
        )
        for n, (structure, surface) in enumerate(means.items())
        if n in owners
    }
