"""The check before the wait: which subjects are doubtful, why, and what would help."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median, median_high, median_low
from typing import get_args

import numpy as np

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import parallel_map
from shapestudio.core.limits import room_for
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.subject import LeftOut
from shapestudio.core.words import counted, listed
from shapestudio.correspondence.quality import FitQuality
from shapestudio.correspondence.sides import odd_sided
from shapestudio.geometry.topology import boundary_loop_count, genus, surface_radius
from shapestudio.study.quality.fixes import Fix
from shapestudio.study.quality.pieces import repaired_pieces, usable_surface
from shapestudio.study.shapes import IssueKind, QualityIssue, Shape, by_structure

_KINDS = get_args(IssueKind)
# What a subject would be in, if the others are in millimetres. Inches come last: they are the rarest.
_UNIT_FACTORS = {
    1000.0: "metres",
    10.0: "centimetres",
    0.001: "micrometres",
    100.0: "",
    0.1: "",
    0.01: "",
    25.4: "inches",
}
_UNIT_TOLERANCE = 1.6
_OUTLIER_DEVIATIONS = 3.5
_MIN_OUTLIER_RATIO = 1.25
_MIN_FOR_OUTLIERS = 4
_CUT_MUCH_DEEPER = 0.5


@dataclass(frozen=True)
class Finding:
    """A row of the table."""

    subject: str
    structure: str
    issue: QualityIssue
    fix: Fix | None = None

    def __str__(self) -> str:
        return f"{self.subject} ({self.structure}), {self.issue.kind}: {self.issue.message}"


@dataclass(frozen=True)
class QualityCheck:
    """``findings`` come worst first. ``notes`` concern the whole cohort."""

    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()

    def with_findings(self, more: Iterable[Finding]) -> "QualityCheck":
        def rank(finding: Finding) -> tuple[int, float]:
            return _KINDS.index(finding.issue.kind), -finding.issue.weight

        return QualityCheck(tuple(sorted(dict.fromkeys([*self.findings, *more]), key=rank)), self.notes)


@dataclass(frozen=True, eq=False)
class _Examined:
    """``surface`` is mended, and None if the shape cannot be used as it is."""

    shape: Shape
    issues: tuple[QualityIssue, ...]
    surface: Surface | None = None
    size: float = 0.0
    handles: int = 0
    openings: int = 0

    def finding(self, issue: QualityIssue, fix: Fix | None = None) -> Finding:
        shape = self.shape
        if issue.kind in ("unusable", "several pieces", "missing label", "cut off", "size outlier"):
            fix = Fix("split" if issue.kind == "several pieces" else "exclude", shape.subject, (shape.structure,))
        return Finding(shape.subject, shape.structure, issue, fix)


def check_shapes(
    shapes: Sequence[Shape], left_out: Iterable[LeftOut] = (), progress: Progress = SILENT
) -> QualityCheck:
    """Changes nothing. A finding's remedy goes to ``fixes.apply_fix``."""
    repaired_copies = sum(shape.surface.points.nbytes + shape.surface.faces.nbytes for shape in shapes)
    room_for(repaired_copies, f"checking {counted(len(shapes), 'shape')}", "use fewer subjects or coarser meshes")
    looked = parallel_map(lambda shape: _examine(shape, progress), shapes, progress.part(0, 0.4), "Checking shapes")
    examined = dict(zip(shapes, looked, strict=True))
    findings = [Finding(item.subject, item.structure, QualityIssue("unusable", item.reason)) for item in left_out]
    odd: list[_Examined] = []
    cut_alike = []
    for (structure, group), part in progress.part(0.4, 1).split(by_structure(shapes).items()):
        members = [examined[shape] for shape in group]
        usable = [member for member in members if member.surface]
        cuts = [issue.weight for member in members for issue in member.issues if issue.kind == "cut off"]
        usual_cut = median(cuts) + _CUT_MUCH_DEEPER if 2 * len(cuts) > len(members) > 2 else 0
        if usual_cut:
            cut_alike.append(f"{structure} ({min(len(cuts), len(members))} of {len(members)})")
        for member in members:
            findings += [member.finding(d) for d in member.issues if d.kind != "cut off" or d.weight > usual_cut]
        if usable:
            findings += [*_odd_sizes(usable), *_odd_topology(usable)]
            odd += _odd_sides(usable, part)
    findings += _side_findings(odd, shapes)
    notes = [f"most subjects touch the image's edge and are capped there: {listed(cut_alike)}"] if cut_alike else []
    return QualityCheck(notes=tuple(notes)).with_findings(findings)


def by_subject(shapes: Iterable[Shape]) -> dict[str, list[Shape]]:
    groups: dict[str, list[Shape]] = defaultdict(list)
    for shape in shapes:
        groups[shape.subject].append(shape)
    return dict(groups)


def fit_findings(
    quality: Mapping[tuple[str, str], FitQuality], failures: Mapping[tuple[str, str], str]
) -> list[Finding]:
    """What only the registration can tell; for ``QualityCheck.with_findings``."""
    issues = {key: QualityIssue("unusable", reason) for key, reason in failures.items()}
    for key, fit in quality.items():
        if fit.poor:
            message = (
                f"the fit lies {fit.surface_mean:.2g} mm from the original on average and up to "
                f"{fit.surface_max:.3g} mm, with {fit.folded_pct:.2g}% of its edges folded"
            )
            issues[key] = QualityIssue("poor fit", message, fit.surface_p95 / max(fit.area, 1e-300) ** 0.5)
    return [Finding(*key, issue, Fix("exclude", key[0], key[1:])) for key, issue in issues.items()]


def _examine(shape: Shape, progress: Progress) -> _Examined:
    surface, issues = shape.surface, shape.issues
    if not len(surface.faces):
        if missing := int((~np.isfinite(surface.points)).any(axis=1).sum()):
            return _Examined(shape, (*issues, QualityIssue("unusable", f"it lacks {counted(missing, 'point')}")))
        return _Examined(shape, issues, surface, _size(surface))
    pieces = 0
    try:
        repaired = repaired_pieces(surface, progress)
        pieces, issues = len(repaired), issues + repaired[0].issues
        surface = usable_surface(shape)
    except ShapeStudioError as error:
        splittable = pieces > 1 and all(issue.kind != "unusable" for issue in issues)
        return _Examined(shape, (*issues, QualityIssue("several pieces" if splittable else "unusable", str(error))))
    return _Examined(shape, issues, surface, _size(surface), genus(surface.faces), boundary_loop_count(surface.faces))


def _size(surface: Surface) -> float:
    return max(surface_radius(surface), 1e-300)


def _odd_sizes(members: Sequence[_Examined]) -> Iterator[Finding]:
    # Of two middle sizes the larger, since the usual wrong units are coarser than millimetres.
    usual = median_high(member.size for member in members)
    ratios = np.log([member.size / usual for member in members])
    spread = 1.4826 * np.median(np.abs(ratios))
    for member, ratio in zip(members, ratios.tolist(), strict=True):
        told = f"is {member.size / usual:.3g} times the usual size"
        factor = min(_UNIT_FACTORS, key=lambda factor: abs(ratio + np.log(factor)))
        if abs(ratio + np.log(factor)) < np.log(_UNIT_TOLERANCE):
            unit = f", as if in {_UNIT_FACTORS[factor]}" if _UNIT_FACTORS[factor] else ""
            fix = Fix("rescale", member.shape.subject, (member.shape.structure,), factor)
            yield member.finding(QualityIssue("wrong unit", told + unit, abs(ratio)), fix)
        elif abs(ratio) > (
            max(_OUTLIER_DEVIATIONS * spread, np.log(_MIN_OUTLIER_RATIO)) if len(members) >= _MIN_FOR_OUTLIERS else 1
        ):
            yield member.finding(QualityIssue("size outlier", told, abs(ratio)))


def _odd_topology(members: Sequence[_Examined]) -> Iterator[Finding]:
    counts = {"opening": [m.openings for m in members], "tunnel": [m.handles for m in members]}
    for noun, own in counts.items():
        usual = median_low(own)
        for member, count in zip(members, own, strict=True):
            if count > usual:
                message = f"has {counted(count, noun)}, where {usual or 'none'} is usual"
                yield member.finding(QualityIssue("holes", message, count - usual))


def _odd_sides(members: Sequence[_Examined], progress: Progress) -> list[_Examined]:
    surfaces = {m.shape.subject: m.surface for m in members if m.surface and len(m.surface.faces)}
    progress.update(0, "Comparing sides")
    odd = set(odd_sided(surfaces, progress) if len(surfaces) > 1 else ())
    return [member for member in members if member.shape.subject in odd]


def _side_findings(odd: Sequence[_Examined], shapes: Sequence[Shape]) -> Iterator[Finding]:
    """Where most of a subject's structures are mirror images the whole scan is, its symmetric structures too."""
    votes = Counter(member.shape.subject for member in odd)
    subjects = by_subject(shapes)
    for member in odd:
        subject = member.shape.subject
        own = tuple(shape.structure for shape in subjects[subject])
        fix = Fix("mirror", subject, own if 2 * votes[subject] > len(own) else (member.shape.structure,))
        yield member.finding(QualityIssue("wrong side", "looks like a mirror image of the others"), fix)
