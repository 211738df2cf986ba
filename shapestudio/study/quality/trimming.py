"""Cut-off shapes in the check: which are doubtful, and where the others are trimmed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from shapestudio.core.executor import parallel_map
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.common_region import SLIGHT_CUT, common_region
from shapestudio.correspondence.cuts import find_cuts
from shapestudio.correspondence.partial_match import CutShape
from shapestudio.geometry.clipping import clipped
from shapestudio.geometry.vectors import unit
from shapestudio.study.shapes import QualityIssue, Shape

_CUT_MUCH_DEEPER = 0.5  # than is usual in a cohort that is cropped alike, as a share of the widest section
_TRIMS = {"auto": None, "common": True, "keep": False}


@dataclass(frozen=True)
class Trim:
    """Where a shape is trimmed. Each plane is six numbers in its file's coordinates: a point on it, and one beyond."""

    planes: tuple[tuple[float, ...], ...]
    capped: bool = True


@dataclass(frozen=True, eq=False)
class CutReport:
    """One structure's ``issues`` and ``trims`` by shape, and ``clauses`` on what most of its shapes share."""

    issues: dict[Shape, QualityIssue] = field(default_factory=dict)
    trims: dict[Shape, Trim] = field(default_factory=dict)
    clauses: tuple[str, ...] = ()


# The registration must get the very surfaces that the check has posed, or it would pose them again.
_TRIMMED: WeakKeyDictionary[Surface, tuple[Trim, Surface]] = WeakKeyDictionary()


def trimmed(shape: Shape, surface: Surface, trim: Trim | None) -> Surface:
    """The ``surface``, which is the shape's mended one, less what the ``trim`` takes off."""
    if trim is None:
        return surface
    known, rest = _TRIMMED.get(surface, (None, surface))
    if known != trim:
        rest = surface.with_points(surface.points)
        for on, beyond in shape.placed(np.reshape(trim.planes, (-1, 2, 3))):
            rest = clipped(rest, on, beyond - on, trim.capped)
        _TRIMMED[surface] = trim, rest
    return rest


def judge_cuts(surfaces: Mapping[Shape, Surface], factors: Mapping[Shape, float], progress: Progress) -> CutReport:
    """Judge the cuts of one structure's shapes together.

    Parameters
    ----------
    surfaces : mapping of Shape to Surface
        Each shape's mended surface.
    factors : mapping of Shape to float
        For the shapes that seem to be in another unit, what brings them to the others'.
    progress : Progress

    Returns
    -------
    CutReport
        Its issues replace the shapes' own of the kind "cut off".
    """

    def with_cuts(shape: Shape) -> CutShape:
        surface, factor = surfaces[shape], factors.get(shape, 1.0)
        surface = surface if factor == 1 else surface.with_points(factor * surface.points)
        known = () if shape.estimated else factor * shape.cut_directions @ shape.adjustment[:3, :3].T
        return CutShape(surface, find_cuts(surface, known, shape.cut_off))

    found = dict(
        zip(surfaces, parallel_map(with_cuts, surfaces, progress.part(0, 0.3), "Looking for cuts"), strict=True)
    )
    policy = next((shape.cut_policy for shape in surfaces if shape.cut_policy != "auto"), "auto")
    region = common_region({shape.subject: own for shape, own in found.items()}, _TRIMS[policy], progress.part(0.3, 1))
    own_issues = {shape: issue for shape, own in found.items() if (issue := _cut_issue(shape, own))}
    shared = 2 * len(own_issues) > len(surfaces) > 2
    limit = np.median([issue.weight for issue in own_issues.values()]) + _CUT_MUCH_DEEPER if shared else 0.0

    report = CutReport()
    for shape, surface in surfaces.items():
        issue = own_issues.get(shape)
        if missing := region.cut_off.get(shape.subject):
            report.issues[shape] = QualityIssue("cut off", f"ends about {missing:.0%} short of the others", 1 + missing)
        elif shape.subject in region.planes:
            planes = region.planes[shape.subject] / factors.get(shape, 1.0)
            report.trims[shape] = Trim(
                tuple(map(tuple, shape.as_in_file(planes).reshape(-1, 6).tolist())), region.capped
            )
            lost = max(max(((surface.points - on) @ unit(beyond - on)).max() for on, beyond in planes), 0)
            message = f"loses {lost * factors.get(shape, 1.0):.3g} mm that not all subjects have"
            report.issues[shape] = QualityIssue("trimmed", message, lost)
        elif issue and issue.weight > limit and not region.alike:
            report.issues[shape] = replace(issue, kind="cropped") if issue.weight < SLIGHT_CUT else issue
    if report.trims:
        clause = f"is cut off, so {len(report.trims)} of {len(surfaces)} are trimmed to the region that they share"
        return replace(report, clauses=(clause,))
    if at_edge := sum(shape.cut_off for shape in surfaces) if shared or region.alike else 0:
        clause = f"ends at the image's edge, and is modelled as it is ({at_edge} of {len(surfaces)})"
        return replace(report, clauses=(clause,))
    return report


def _cut_issue(shape: Shape, found: CutShape) -> QualityIssue | None:
    """Its worst cut: one that was seen in its label map, or one that its form shows."""
    issues = [issue for issue in shape.issues if issue.kind == "cut off"]
    for cut in found.cuts:
        how = {"edge": "is capped at the image's edge", "open": "is open", "flat": "ends in a flat cap"}.get(cut.kind)
        if how and cut.share >= SLIGHT_CUT:
            issues.append(
                QualityIssue("cut off", f"{how}, with {cut.share:.0%} of the widest section near there", cut.share)
            )
    return max(
        issues, key=lambda issue: (issue.weight >= SLIGHT_CUT, issue in shape.issues, issue.weight), default=None
    )
