"""Landmarks carried through a correspondence, from the subjects that have them to everyone."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import mode

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.survey import Subjects
from shapestudio.geometry.closest import SurfaceLocator, distances_to
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.topology import surface_radius

Landmarks = Mapping[str, Array]

_OFF_SURFACE = (
    0.03  # in radii; a landmark that was placed farther from the surface, such as a joint's centre, stays off it
)
_MEDIAN_STEPS = 20


@dataclass(frozen=True, eq=False)
class CarriedLandmarks:
    """Every subject's landmarks. Each field is ``field[subject][name]``, in that subject's frame and unit.

    Attributes
    ----------
    points : dict of dict of ndarray of shape (3,)
        A source keeps the points that it was given.
    disagreement : dict of dict of float
        The root mean square distance of the other sources' votes from their median, where there are at least two.
    errors : dict of dict of float
        For the sources only: the distance from each given point to where the other sources alone would put it.
    """

    points: dict[str, dict[str, Array]]
    disagreement: dict[str, dict[str, float]]
    errors: dict[str, dict[str, float]]


@dataclass(frozen=True, eq=False)
class _Anchor:
    """A landmark as a place on a template: a triangle's ``corners``, their ``weights``, and an ``offset``.

    The offset is in the template's frame and size. ``on_surface`` is whether the landmark belongs on the surface.
    """

    structure: str
    corners: Array
    weights: Array
    offset: Array
    on_surface: bool


def carry_landmarks(
    sources: Mapping[str, Landmarks],
    fits: Subjects,
    originals: Subjects | None = None,
    progress: Progress = SILENT,
) -> CarriedLandmarks:
    """Carry landmarks from one or more subjects to all.

    Each source ties a landmark to the closest place on its corresponded mesh, and votes for the same place on every
    other subject. The votes' geometric median is then put on that subject's original surface.

    Parameters
    ----------
    sources : mapping
        ``sources[subject][name]`` is a point (3,) in that subject's frame. A source may lack some names. For landmarks
        on the mean, add the mean to ``fits`` as one more subject.
    fits : mapping
        ``fits[subject][structure]`` is a corresponded mesh.
    originals : mapping, optional
        ``originals[subject][structure]`` is the surface that the mesh stands for, in the same frame. Where there is
        none, the points are put on the mesh.
    progress : Progress, optional

    Returns
    -------
    CarriedLandmarks
        A subject lacks the landmarks of structures that it lacks.

    Raises
    ------
    ShapeStudioError
        If a source is not among the fits.
    """
    originals = originals or {}
    if missing := sorted(sources.keys() - fits.keys()):
        raise ShapeStudioError(f"there is no corresponded shape for the landmarks of {', '.join(missing)}")
    templates = {name: mesh for subject in sorted(fits) for name, mesh in fits[subject].items()}
    anchors = {
        each: _anchors(sources[each], fits[each], templates, originals.get(each, {})) for each in sorted(sources)
    }
    found = CarriedLandmarks({}, {}, {})
    for subject in progress.track(fits, "Carrying the landmarks"):
        others = [own for source, own in anchors.items() if source != subject]
        points, spreads = _voted(others, templates, fits[subject], {**fits[subject], **originals.get(subject, {})})
        given = {name: np.asarray(sources[subject][name], float) for name in anchors.get(subject, ())}
        found.points[subject], found.disagreement[subject] = points | given, spreads
        if subject in sources:
            found.errors[subject] = {
                name: float(lengths(points[name] - given[name])) for name in given if name in points
            }
    return found


def transferred(landmarks: Landmarks, fit: Mapping[str, Surface], other: Mapping[str, Surface]) -> dict[str, Array]:
    """Move landmarks from one set of corresponded meshes to another. Each keeps its offset from the closest one.

    Parameters
    ----------
    landmarks : mapping of str to ndarray of shape (3,)
    fit, other : mapping of str to Surface
        By structure. ``other`` has all that ``fit`` has.

    Returns
    -------
    dict of str to ndarray of shape (3,)
    """
    anchors = _anchors(landmarks, fit, other, {})
    return {name: _foot(anchor, other) + anchor.offset for name, anchor in anchors.items()}


def _anchors(
    landmarks: Landmarks, fit: Mapping[str, Surface], templates: Mapping[str, Surface], originals: Mapping[str, Surface]
) -> dict[str, _Anchor]:
    """Each finite landmark, tied to the closest structure."""
    names = [name for name, point in landmarks.items() if np.isfinite(point).all()]
    if not names:
        return {}
    points = np.array([landmarks[name] for name in names], float)
    options, distances = [], []
    for structure, mesh in fit.items():
        found, pose = (
            SurfaceLocator(mesh).closest(points),
            best_pose(mesh.points, templates[structure].points, "similarity"),
        )
        gaps = distances_to(points, originals[structure]) if structure in originals else found.distances
        offsets, near = pose.apply(points) - pose.apply(found.points), gaps < _OFF_SURFACE * surface_radius(mesh)
        rows = zip(mesh.faces[found.faces], found.weights, offsets, near, strict=True)
        options.append([_Anchor(structure, *row) for row in rows])
        distances.append(gaps)
    owners = np.argmin(distances, axis=0)
    return {name: options[owner][row] for row, (name, owner) in enumerate(zip(names, owners, strict=True))}


def _foot(anchor: _Anchor, fit: Mapping[str, Surface]) -> Array:
    return anchor.weights @ fit[anchor.structure].points[anchor.corners]


def _voted(
    sources: list[dict[str, _Anchor]],
    templates: Mapping[str, Surface],
    fit: Mapping[str, Surface],
    surfaces: Mapping[str, Surface],
) -> tuple[dict[str, Array], dict[str, float]]:
    """One subject's landmarks by the sources' votes, and the spread of the votes."""
    poses = {name: best_pose(templates[name].points, mesh.points, "similarity") for name, mesh in fit.items()}
    voters = defaultdict(list)
    for anchors in sources:
        for name, anchor in anchors.items():
            if anchor.structure in fit:
                voters[name].append(anchor)
    points, spreads, on_surface = {}, {}, defaultdict(list)
    for name, own in voters.items():
        votes = np.array(
            [
                _foot(each, fit) + poses[each.structure].scale * poses[each.structure].rotation @ each.offset
                for each in own
            ]
        )
        points[name] = _geometric_median(votes)
        if len(own) > 1:
            spreads[name] = float(np.sqrt(np.mean(lengths(votes - points[name]) ** 2)))
        if np.mean([each.on_surface for each in own]) >= 0.5:
            on_surface[mode(each.structure for each in own)].append(name)
    for structure, names in on_surface.items():
        feet = SurfaceLocator(surfaces[structure]).closest(np.array([points[name] for name in names])).points
        points.update(zip(names, feet, strict=True))
    return points, spreads


def _geometric_median(votes: Array) -> Array:
    """Weiszfeld's iteration, softened so that votes which agree are simply averaged."""
    median = votes.mean(axis=0)
    for _ in range(_MEDIAN_STEPS):
        gaps = lengths(votes - median)
        if not np.median(gaps):
            break
        median = np.average(votes, axis=0, weights=1 / np.maximum(gaps, np.median(gaps)))
    return median
