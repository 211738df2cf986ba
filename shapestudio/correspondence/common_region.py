"""Which of one structure's shapes are cut off, and the region that they all have.

A flat end alone proves nothing: every ventricle ends at its valves, and every crown at its neck. So shapes are trimmed
unasked only where they end at different levels of a shaft. Among whole shapes, one with a blunt end is cut off if it
fits them clearly better as a part than stretched to their length.
"""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field

import numpy as np
from scipy.stats import median_abs_deviation

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.executor import parallel_map, serial_blas
from shapestudio.core.pose import Pose
from shapestudio.core.progress import SILENT, Progress
from shapestudio.correspondence.cuts import Cut, widest_section
from shapestudio.correspondence.partial_match import CutShape, match_part
from shapestudio.correspondence.survey import samples_of
from shapestudio.geometry.vectors import radius_of, unit

SLIGHT_CUT = 0.35  # a cut with a smaller share takes off about 2% of a ball

_WIDE_BLUNT_END = 0.6  # its share; rounded anatomy has less
_MOST_END_FLAT = 0.75  # where blunt ends are needed to make a majority, it must be this large
_MIN_SUBJECTS = 3
_MAX_FLAT_FACES = 3  # a shape with more is a manufactured one
_PRISM_SHARE, _PRISM_SINE = 0.9, 0.02  # so is one with this share of its wall so nearly parallel to its axis
# A shaft keeps its section behind the cut, and is either longer, in diameters, than any ventricle, or leads to an end
# that is much wider.
_SHAFT_SHARE, _SHAFT_LENGTH, _FLARE = 0.5, 3.5, 1.7
# A part must lack this share of the other's length, and cost this share of what it does when stretched.
_CLEARLY_SHORTER, _CLEARLY_BETTER = 0.15, 0.6
_WHOLES_COMPARED = 3
_SMALL_AREA = 0.85  # of the median; only such a shape is tried for a cut at a blunt end
_REFERENCE_QUANTILE = 0.3  # of area: short enough to lie on most others, and not a badly cut one
_SAME_END = np.cos(np.radians(50))
# The spread of the levels, as a share of the length, under which shapes count as cut at one level. The match itself
# errs by nearly as much, so shapes that someone has cut with care stay as they are. A scan's edge is never such a cut.
_LEVEL_SPREAD = 0.05
_OFF_LEVEL = 0.2  # among shapes that are cut at one level, one that is off by this share is not
# A badly cut shape has under this share of the median length; or under the second, and the third of the next longer.
_FAR_TOO_SHORT, _TOO_SHORT, _GAP = 0.45, 0.65, 0.8
_ODD_DEVIATIONS = 3.5
_CLEARANCE = 0.005  # of the length, so that the shortest shape gets a new end like the others'


@dataclass(frozen=True, eq=False)
class CommonRegion:
    """What to do about one structure's cuts.

    Attributes
    ----------
    alike : bool
        Whether most shapes end flat, so that a flat end is no reason for doubt.
    cut_off : dict of str to float
        By subject, the shapes that the cohort shows to lack a part, with the share of the usual length that is missing.
    planes : dict of str to ndarray of shape (P, 2, 3)
        By subject, where to trim: a point of each plane, and a point straight beyond it.
    capped : bool
        Whether the new ends should be closed, as most of the old ones are.
    """

    alike: bool = False
    cut_off: dict[str, float] = field(default_factory=dict)
    planes: dict[str, Array] = field(default_factory=dict)
    capped: bool = True


@serial_blas
def common_region(
    shapes: Mapping[str, CutShape], trim: bool | None = None, progress: Progress = SILENT
) -> CommonRegion:
    """Judge one structure's flat ends against each other.

    Parameters
    ----------
    shapes : mapping of str to CutShape
        By subject, in one unit, in any pose and of either side.
    trim : bool, optional
        True trims to the common region if any shape is cut, and False never. By default shapes are trimmed where most
        are cut, and at different levels.
    progress : Progress, optional

    Returns
    -------
    CommonRegion
    """
    flat = {name: shapes[name] for name in sorted(shapes) if _ends_flat(shapes[name])}
    certain = {name: shape for name, shape in flat.items() if any(map(_is_clear, shape.cuts))}
    alike = 2 * len(certain) > len(shapes) or len(flat) >= _MOST_END_FLAT * len(shapes)
    if trim and flat and len(shapes) > 1:
        return _levelled(shapes, certain or flat, True, progress)
    if not flat or len(shapes) < _MIN_SUBJECTS:
        return CommonRegion(alike=len(flat) == len(shapes) > 1)
    if not alike:
        return CommonRegion(cut_off=_cut_at_blunt_ends(shapes, flat.keys() - certain.keys(), progress))
    may_trim = trim is None and not _most(map(_is_manufactured, flat.values()))
    if may_trim and _most(map(_is_shaft, flat.values())):
        at_edge = _most(shape.main_cut.kind == "edge" for shape in flat.values())
        return _levelled(shapes, certain if 2 * len(certain) > len(flat) else flat, at_edge, progress)
    return CommonRegion(True, _far_shorter(flat))


def _most(answers: Iterable[bool]) -> bool:
    return bool(np.mean(list(answers)) > 0.5)


def _is_clear(cut: Cut) -> bool:
    return cut.certain and cut.share >= SLIGHT_CUT


def _ends_flat(shape: CutShape) -> bool:
    return any(_is_clear(cut) or cut.share >= _WIDE_BLUNT_END for cut in shape.cuts)


def _is_manufactured(shape: CutShape) -> bool:
    """Boxes and cylinders of different lengths are a common test of a shape model, and are whole."""
    slopes = np.abs(samples_of(shape.surface).normals[shape.intact] @ shape.main_cut.normal)
    return len(shape.cuts) > _MAX_FLAT_FACES or bool(np.mean(slopes < _PRISM_SINE) > _PRISM_SHARE)


def _is_shaft(shape: CutShape) -> bool:
    cut = shape.main_cut
    flares = widest_section(shape.surface, cut) > _FLARE * cut.area / cut.share
    return cut.share > _SHAFT_SHARE and (flares or shape.length > _SHAFT_LENGTH * 2 * cut.radius)


def _width(shape: CutShape, normal: Array) -> float:
    return radius_of(np.cross(samples_of(shape.surface).points, normal))


def _slenderness(shape: CutShape) -> float:
    return shape.length / _width(shape, shape.main_cut.normal)


def _missing_share(part: CutShape, whole: CutShape) -> float:
    """How much of the whole's length the part lacks; zero unless that is clearly the best account of them."""
    match, cut = match_part(part, whole, cuts_face_alike=True), part.main_cut
    there = cut.moved(match.pose)
    heights = there.heights(samples_of(whole.surface).points)
    missing = float(heights.max() / np.ptp(heights))
    if missing < _CLEARLY_SHORTER:
        return 0.0
    along, across = np.ptp(heights) / part.length, _width(whole, there.normal) / _width(part, cut.normal)
    points = part.surface.points - cut.centre
    points = across * points + (along - across) * np.outer(points @ cut.normal, cut.normal)
    stretched = CutShape(part.surface.with_points(cut.centre + points), (cut,))
    return missing if match.cost < _CLEARLY_BETTER * match_part(stretched, whole, cuts_face_alike=True).cost else 0.0


def _cut_at_blunt_ends(shapes: Mapping[str, CutShape], blunt: Set[str], progress: Progress) -> dict[str, float]:
    """Smoothing rounds a cap, so that only a comparison with whole shapes can tell it from anatomy."""
    median = np.median([shape.area for shape in shapes.values()])
    wholes = (shapes[name] for name in sorted(shapes) if not _ends_flat(shapes[name]))
    typical = sorted(wholes, key=lambda shape: abs(shape.area - median))[:_WHOLES_COMPARED]

    def missing(name: str) -> float:
        return float(np.median([_missing_share(shapes[name], CutShape(whole.surface)) for whole in typical]))

    suspects = [name for name in sorted(blunt) if typical and shapes[name].area < _SMALL_AREA * median]
    return {
        name: share for name, share in zip(suspects, parallel_map(missing, suspects, progress), strict=True) if share
    }


def _far_shorter(shapes: Mapping[str, CutShape]) -> dict[str, float]:
    """Among shapes that all end flat, those that are far too short, both as such and for their width."""
    logs = np.log([[shape.length, _slenderness(shape)] for shape in shapes.values()])
    gaps = logs - np.median(logs, axis=0)
    odd = gaps < np.minimum(np.log(_TOO_SHORT), -_ODD_DEVIATIONS * median_abs_deviation(logs, scale="normal"))
    return {name: float(1 - np.exp(gap[0])) for name, gap, own in zip(shapes, gaps, odd, strict=True) if own.all()}


def _levelled(
    shapes: Mapping[str, CutShape], cut: Mapping[str, CutShape], always: bool, progress: Progress
) -> CommonRegion:
    """Lay every shape on one of the ``cut`` ones, and trim each end to the level that all but the worst reach."""
    ranked = sorted(cut, key=lambda name: cut[name].area)
    reference = cut[ranked[round(_REFERENCE_QUANTILE * (len(ranked) - 1))]]
    found = parallel_map(lambda shape: _onto(shape, reference), shapes.values(), progress, "Matching the cut shapes")
    poses = dict(zip(shapes, found, strict=True))
    ends = [
        _End.of(end, reference, shapes, poses) for end in reference.cuts if end is reference.main_cut or _is_clear(end)
    ]
    ends = ends[:1] + [end for end in ends[1:] if _most(map(np.isfinite, end.lengths.values()))]
    cut_off = {name: share for end in ends for name, share in end.badly_cut(always).items()}
    planes: dict[str, list[Array]] = {}
    for end in ends:
        kept = {name: length for name, length in end.lengths.items() if name not in cut_off}
        if always or end.is_uneven:
            level = min(kept.values()) * (1 - _CLEARANCE)
        else:
            level = end.usual
            kept = {name: length for name, length in kept.items() if length > (1 + _OFF_LEVEL) * level}
        for name in kept:
            planes.setdefault(name, []).append(poses[name].inverse().apply(end.plane(level)))
    capped = not _most(shape.main_cut.kind == "open" for shape in cut.values())
    return CommonRegion(True, cut_off, {name: np.array(own) for name, own in planes.items()}, capped)


def _onto(shape: CutShape, reference: CutShape) -> Pose:
    """The pose that lays a shape on the reference. The one with less of the anatomy is matched as the part."""
    if shape is reference:
        return Pose()
    both_cut = _ends_flat(shape)
    if both_cut and shape.area < reference.area:
        return match_part(shape, reference, both_cut).pose
    return match_part(reference, shape, both_cut).pose.inverse()


@dataclass(frozen=True, eq=False)
class _End:
    """One cut end of the reference. ``lengths`` are how far each subject is intact, from ``start`` along ``normal``."""

    start: Array
    normal: Array
    lengths: dict[str, float]

    @classmethod
    def of(cls, end: Cut, reference: CutShape, shapes: Mapping[str, CutShape], poses: Mapping[str, Pose]) -> "_End":
        cuts: dict[str, Cut] = {}
        for name, shape in shapes.items():
            moved = (cut.moved(poses[name]) for cut in shape.cuts if cut.certain or not end.certain or _is_shaft(shape))
            if facing := [cut for cut in moved if cut.normal @ end.normal > _SAME_END]:
                cuts[name] = facing[0]
        normal = unit(np.sum([cut.normal for cut in cuts.values()], axis=0))
        start = end.centre + ((samples_of(reference.surface).points - end.centre) @ normal).min() * normal
        reached = dict.fromkeys(shapes, np.inf)
        for name, cut in cuts.items():
            reached[name] = float((cut.centre - start) @ normal - cut.radius * lengths(np.cross(cut.normal, normal)))
        return cls(start, normal, reached)

    @property
    def usual(self) -> float:
        return float(np.median([length for length in self.lengths.values() if np.isfinite(length)]))

    @property
    def is_uneven(self) -> bool:
        gaps = np.abs(np.array(list(self.lengths.values())) - self.usual)
        return bool(np.quantile(gaps, 2 / 3, method="nearest") > _LEVEL_SPREAD * self.usual)

    def badly_cut(self, always: bool) -> dict[str, float]:
        """The subjects that would cost everyone too much, with the share of the usual length that each lacks."""
        shares = np.sort(list(self.lengths.values())) / self.usual
        apart = (shares[:-1] < _TOO_SHORT) & (shares[:-1] < _GAP * shares[1:])
        limit = shares[:-1][apart].max(initial=_FAR_TOO_SHORT if always or self.is_uneven else 1 - _OFF_LEVEL)
        return {name: 1 - own / self.usual for name, own in self.lengths.items() if own / self.usual <= limit}

    def plane(self, level: float) -> Array:
        return self.start + np.outer([level, 2 * level], self.normal)
