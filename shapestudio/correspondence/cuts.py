"""The places where one surface may have been cut off, told by its form alone.

A cut is a plane with nothing beyond it, at which the surface is open or ends abruptly. Anatomy can end like that too,
as a ventricle does at its valves, so only the cohort can tell whether anything is missing (see ``common_region``).
"""

from dataclasses import dataclass, replace
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.pose import Pose
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.survey import samples_of
from shapestudio.correspondence.target import Samples
from shapestudio.geometry.topology import boundary_edges, linked_groups
from shapestudio.geometry.vectors import unit

CutKind = Literal["edge", "open", "flat", "blunt"]

_DIRECTIONS = 400  # normals of evenly spread samples; a cap of 1% of the area holds four of them
_MIN_SAMPLES = 24  # on a cap, or 0.6% of the area; fewer are a facet of a coarse mesh
_MIN_FACES = 4  # in a cap's area, at the mesh's mean face size, for the same reason
_EXTREME_DEPTH = 0.06  # in radii; a sample that lies deeper along its own normal is on no cap
_FACING = np.cos(np.radians(25))
_SAME_DIRECTION = np.cos(np.radians(40))
# Depths at which the sections of an end are compared, in radii of the whole shape.
_DEPTHS = np.geomspace(0.002, 0.06, 11)
_SECTIONS = 12
_MAX_CAP_DEPTH = 0.35  # in radii of the cap; a smoothed cap between thick slices is about this deep
_SHARP_DEPTH = 0.04  # the same, for a cap that a plane has made
# At twice the depth, a rounded end has nearly twice the section, and a cut one nearly the same.
_MAX_GROWTH, _SHARP_GROWTH = 1.3, 1.1
_WIDE_END_SLICE = 0.7  # of the widest section; even between thick slices, a rounded end has less
_MIN_BLUNT_SHARE = 0.12  # of the widest section; a smaller blunt end is a tubercle
_MAX_RAGGEDNESS = 0.6  # in its own radii, how far an opening may lie below the end of the shape


@dataclass(frozen=True, eq=False)
class Cut:
    """A flat end of a surface.

    Attributes
    ----------
    normal : ndarray of shape (3,)
        Points out of the shape.
    centre : ndarray of shape (3,)
        The middle of the section, at the depth from which the surface is intact all round.
    area : float
        Of the section.
    share : float
        The same, as a share of the widest parallel section within one diameter of it. It is near one across a shaft,
        and small where only a tip is missing.
    kind : {"edge", "open", "flat", "blunt"}
        At the image's edge, an opening, exactly flat, or only blunt.
    """

    normal: Array
    centre: Array
    area: float
    share: float
    kind: CutKind

    @property
    def certain(self) -> bool:
        """Whether it is more than blunt, which anatomy often is."""
        return self.kind != "blunt"

    @property
    def radius(self) -> float:
        """Of a disc with the section's area."""
        return float(np.sqrt(self.area / np.pi))

    def heights(self, points: Array) -> Array:
        """(...,) how far ``points`` (..., 3) lie beyond it."""
        return (points - self.centre) @ self.normal

    def moved(self, pose: Pose) -> "Cut":
        """The cut of the surface after ``pose``, which may hold a reflection."""
        normal, area = pose.rotation @ self.normal, self.area * pose.scale**2
        return replace(self, normal=normal, centre=pose.apply(self.centre), area=area)


_FOUND: WeakKeyDictionary[Surface, tuple[Cut, ...]] = WeakKeyDictionary()


def find_cuts(surface: Surface, known: ArrayLike = (), at_edge: bool = True) -> tuple[Cut, ...]:
    """Find the ends at which a surface may be cut off.

    Parameters
    ----------
    surface : Surface
        One piece, wound outwards.
    known : array of shape (C, 3)
        Vectors that point out through the end slices of its label map, each one slice long.
    at_edge : bool
        Whether those slices are the image's last. Otherwise they count only where they are wide, and as blunt ends.

    Returns
    -------
    tuple of Cut
        The certain ones, and a blunt end if it is the largest of all. The largest comes first.
    """
    samples = samples_of(surface)
    if surface not in _FOUND:
        _FOUND[surface] = (*_openings(surface, samples), *_caps(samples, _MIN_FACES / len(surface.faces)))
    ends = [
        _end_slice(surface, samples, vector, "edge" if at_edge else "blunt") for vector in np.reshape(known, (-1, 3))
    ]
    cuts = [cut for cut in ends if cut.share > (0 if at_edge else _WIDE_END_SLICE)] + list(_FOUND[surface])
    cuts = _distinct(sorted(cuts, key=lambda cut: not cut.certain))
    return tuple(cut for rank, cut in enumerate(sorted(cuts, key=lambda cut: -cut.area)) if cut.certain or not rank)


def _distinct(cuts: list[Cut]) -> list[Cut]:
    kept: list[Cut] = []
    for cut in cuts:
        if all(cut.normal @ other.normal < _SAME_DIRECTION for other in kept):
            kept.append(cut)
    return kept


def _sections(samples: Samples, normal: Array, heights: Array) -> Array:
    """The areas of the sections at these ``heights``, less any opening: the projections of all beyond each."""
    levels = samples.points @ normal
    order = np.argsort(-levels)
    areas = np.append(0, np.cumsum(samples.normals[order] @ normal)) * samples.area / len(levels)
    return areas[np.searchsorted(-levels[order], -heights)]


def widest_section(surface: Surface, cut: Cut) -> float:
    """The area of the largest section parallel to a cut."""
    samples = samples_of(surface)
    sections = _sections(samples, cut.normal, samples.points[:_DIRECTIONS] @ cut.normal)
    return float(sections.max() + (cut.area if cut.kind == "open" else 0))


def _share(samples: Samples, normal: Array, height: float, area: float, opening: float = 0.0) -> float:
    depths = np.linspace(0, 2 * np.sqrt(max(area, 0) / np.pi), _SECTIONS)
    return float(area / max(opening + _sections(samples, normal, height - depths).max(), area, 1e-300))


def _cut_at(samples: Samples, normal: Array, height: float, kind: CutKind) -> Cut:
    area = max(float(_sections(samples, normal, np.array(height))), 0.0)
    levels = samples.points @ normal
    middle = samples.points[levels >= min(height, levels.max())].mean(axis=0)
    centre = middle + (height - middle @ normal) * normal
    return Cut(normal, centre, area, _share(samples, normal, height, area), kind)


def _end_slice(surface: Surface, samples: Samples, vector: Array, kind: CutKind) -> Cut:
    return _cut_at(samples, unit(vector), (surface.points @ unit(vector)).max() - float(lengths(vector)), kind)


def _caps(samples: Samples, min_share: float) -> list[Cut]:
    """The ends whose section hardly grows with depth, the best supported first."""
    points, normals = (samples.points - samples.centre).astype(np.float32), samples.normals.astype(np.float32)
    heights = normals[:_DIRECTIONS] @ points.T
    floors = heights.max(axis=1) - _EXTREME_DEPTH * samples.radius
    extreme = np.flatnonzero(heights.diagonal() > floors)
    cosines = normals[extreme] @ normals.T
    members = (heights[extreme] > floors[extreme, None]) & (cosines > _FACING)
    # The power favours samples that face exactly one way, as those of a plane do.
    support = np.bincount(np.nonzero(members)[0], cosines[members] ** 64, len(extreme))
    min_area = samples.area * max(_MIN_SAMPLES / len(points), min_share)
    caps, depths = [], _DEPTHS * samples.radius
    while len(support) and support.max() > _MIN_SAMPLES / 2:
        best = support.argmax()
        normal = unit(np.median(samples.normals[members[best]], axis=0))
        support[normals[extreme] @ normals[extreme[best]] > _SAME_DIRECTION] = 0
        top = (samples.points @ normal).max()
        near, far = _sections(samples, normal, top - np.outer([1, 2], depths))
        radii, growths = np.sqrt(np.maximum(near, min_area) / np.pi), far / np.maximum(near, min_area)
        blunt = (near > min_area) & (depths < _MAX_CAP_DEPTH * radii) & (growths < _MAX_GROWTH)
        sharp = blunt & (depths < _SHARP_DEPTH * radii) & (growths < _SHARP_GROWTH)
        if blunt.any():
            depth = depths[sharp.argmax()] if sharp.any() else 2 * depths[blunt.argmax()]
            caps.append(_cut_at(samples, normal, top - depth, "flat" if sharp.any() else "blunt"))
    return [cap for cap in caps if cap.certain or cap.share > _MIN_BLUNT_SHARE]


def _openings(surface: Surface, samples: Samples) -> list[Cut]:
    """The openings that lie flat at an end of the shape, the largest first."""
    if not len(samples.boundary):
        return []
    sides = boundary_edges(surface.faces)
    loops = linked_groups(sides, len(surface.points))[sides[:, 0]]
    cuts = []
    for loop in np.unique(loops):
        starts, ends = (surface.points - samples.centre)[sides[loops == loop].T]
        outward = np.cross(ends, starts).sum(axis=0) / 2
        area, normal = float(lengths(outward)), unit(outward)
        if area < samples.area * _MIN_SAMPLES / len(samples.points):
            continue
        height, top = (starts @ normal).min(), ((samples.points - samples.centre) @ normal).max()
        if top - height < _MAX_RAGGEDNESS * np.sqrt(area / np.pi):
            middle = starts.mean(axis=0)
            centre = samples.centre + middle + (height - middle @ normal) * normal
            cuts.append(Cut(normal, centre, area, _share(samples, normal, centre @ normal, area, area), "open"))
    return sorted(cuts, key=lambda cut: -cut.area)
