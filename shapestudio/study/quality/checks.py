"""The check before the wait: which subjects are doubtful, why, and what would help."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median, median_low

import numpy as np

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import parallel_map
from shapestudio.core.limits import room_for
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.subject import LeftOut
from shapestudio.core.words import counted
from shapestudio.correspondence.orientation import side_verdicts
from shapestudio.correspondence.quality import FitQuality
from shapestudio.geometry.topology import boundary_loop_count, genus, surface_radius
from shapestudio.study.quality.fixes import Fix, apply_fixes, split_fix
from shapestudio.study.quality.pieces import repaired_pieces, usable_surface
from shapestudio.study.quality.screening import reason
from shapestudio.study.quality.sizes import OddSize, odd_sizes
from shapestudio.study.shapes import ISSUE_KINDS, QualityIssue, Shape, by_structure, by_subject

# Cuts are measured as the share of the shape's widest section that they span.
_SLIGHT_CUT = 0.35  # takes off about 2% of a ball
_CUT_MUCH_DEEPER = 0.5  # than is usual in a cohort that is cut alike
# A shape in another unit has as many triangles as the rest. One with far fewer is a scrap of a label.
_MIN_SHARE_OF_TRIANGLES = 0.1


@dataclass(frozen=True)
class Finding:
    """An issue of one shape, and the fix on offer. A ``certain`` fix is applied without asking."""

    subject: str
    structure: str
    issue: QualityIssue
    fix: Fix | None = None
    certain: bool = False

    def __str__(self) -> str:
        return f"{self.subject} ({self.structure}), {self.issue}"

    @property
    def key(self) -> tuple[str, str]:
        return self.subject, self.structure


@dataclass(frozen=True)
class QualityCheck:
    """``findings`` come worst first. ``notes`` concern the whole cohort."""

    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()

    def with_findings(self, more: Iterable[Finding]) -> "QualityCheck":
        def rank(finding: Finding) -> tuple[int, float]:
            return ISSUE_KINDS.index(finding.issue.kind), -finding.issue.weight

        return QualityCheck(tuple(sorted(dict.fromkeys([*self.findings, *more]), key=rank)), self.notes)

    @property
    def unusable(self) -> list[LeftOut]:
        """The shapes that cannot be registered."""
        return [LeftOut(*each.key, each.issue.message) for each in self.findings if each.issue.bars]

    def doubtful(self, shapes: Iterable[Shape]) -> list[LeftOut]:
        """Those of ``shapes`` that stay out of models and tests, since the user has not let them in."""
        undecided = {shape.key for shape in shapes if shape.decision != "included"}
        undecided -= {each.key for each in self.findings if each.issue.bars}
        doubts: dict[tuple[str, str], list[QualityIssue]] = {}
        for each in self.findings:
            if each.issue.is_doubt and each.key in undecided:
                doubts.setdefault(each.key, []).append(each.issue)
        return [LeftOut(*key, reason(issues)) for key, issues in doubts.items()]


@dataclass(frozen=True, eq=False)
class _Examined:
    """``surface`` is repaired, and None if the shape cannot be used as it is."""

    shape: Shape
    issues: tuple[QualityIssue, ...]
    surface: Surface | None = None
    radius: float = 0.0
    handles: int = 0
    openings: int = 0

    def finding(self, issue: QualityIssue) -> Finding:
        subject, structure = self.shape.key
        if issue.kind in ("mirrored", "rescaled"):
            return Finding(subject, structure, issue, Fix("restore", subject, (structure,)))
        excludable = issue.bars or issue.kind in ("size outlier", "cropped")
        return Finding(subject, structure, issue, Fix("exclude", subject, (structure,)) if excludable else None)


def check_shapes(
    shapes: Sequence[Shape], left_out: Iterable[LeftOut] = (), progress: Progress = SILENT
) -> QualityCheck:
    """Look for whatever would spoil a correspondence or a model. Nothing is changed.

    Parameters
    ----------
    shapes : sequence of Shape
        From ``read_shapes``: any number of structures and subjects.
    left_out : iterable of LeftOut
        Subjects that gave no shape, to be listed with the rest.
    progress : Progress

    Returns
    -------
    QualityCheck
        Each finding has a subject, a structure, an issue and perhaps a fix.
    """
    repaired_copies = sum(shape.surface.points.nbytes + shape.surface.faces.nbytes for shape in shapes)
    room_for(repaired_copies, f"checking {counted(len(shapes), 'shape')}", "use fewer subjects or coarser meshes")
    looked = parallel_map(lambda shape: _examine(shape, progress), shapes, progress.part(0, 0.4), "Checking shapes")
    examined = dict(zip(shapes, looked, strict=True))
    findings = [Finding(item.subject, item.structure, QualityIssue("unusable", item.reason)) for item in left_out]
    notes: list[str] = []
    sizes: dict[_Examined, OddSize] = {}
    for structure, group in by_structure(shapes).items():
        members = [examined[shape] for shape in group]
        own, shared = _own_findings(members)
        findings += own
        notes += [f"most subjects' {structure} {what}" for what in shared]
        if usable := [member for member in members if member.surface]:
            findings += _odd_topology(usable)
            sizes |= _odd_sizes(usable)
    usable = [member for member in examined.values() if member.surface]
    findings += [*_size_findings(sizes, usable), *_side_findings(usable, progress.part(0.4, 1))]
    splits = {each: split_fix(shapes, *each.key) for each in findings if each.issue.kind == "several pieces"}
    return QualityCheck(notes=tuple(notes)).with_findings(
        replace(each, fix=splits.get(each, each.fix)) for each in findings
    )


def corrected(shapes: Sequence[Shape], check: QualityCheck) -> tuple[tuple[Shape, ...], QualityCheck]:
    """The shapes, in the same order, after every certain fix; and their check, which logs these fixes."""
    certain = [each for each in check.findings if each.certain and each.fix]
    fixed = {shape.key: shape for shape in apply_fixes(shapes, [each.fix for each in certain if each.fix])}
    logged = []
    for finding in certain:
        rescaled = finding.issue.kind == "wrong unit"
        deed = f"rescaled by {finding.fix.factor:g}" if rescaled and finding.fix else "mirrored"
        issue = QualityIssue("rescaled" if rescaled else "mirrored", f"{finding.issue.message}, and was {deed}")
        shape = fixed[finding.key] = replace(fixed[finding.key], issues=(*fixed[finding.key].issues, issue))
        logged.append(_Examined(shape, ()).finding(issue))
    rest = tuple(each for each in check.findings if not each.certain)
    return tuple(fixed.values()), replace(check, findings=rest).with_findings(logged)


def fit_findings(
    quality: Mapping[tuple[str, str], FitQuality], failures: Mapping[tuple[str, str], str]
) -> list[Finding]:
    """What only the registration can tell; for ``QualityCheck.with_findings``."""
    findings = [
        Finding(*key, QualityIssue("unusable", why), Fix("exclude", key[0], key[1:])) for key, why in failures.items()
    ]
    for key, fit in quality.items():
        if fit.pose_doubt:
            findings.append(Finding(*key, QualityIssue("poor fit", fit.pose_doubt)))
        elif fit.poor:
            message = (
                f"the fit lies {fit.surface_mean:.2g} mm from the original on average and up to "
                f"{fit.surface_max:.3g} mm, with {fit.folded_pct:.2g}% of its edges folded"
            )
            weight = fit.surface_p95 / max(fit.area, 1e-300) ** 0.5
            findings.append(Finding(*key, QualityIssue("poor fit", message, weight)))
    return findings


def _examine(shape: Shape, progress: Progress) -> _Examined:
    surface, issues = shape.surface, shape.issues
    if not len(surface.faces):
        if missing := int((~np.isfinite(surface.points)).any(axis=1).sum()):
            return _Examined(shape, (*issues, QualityIssue("unusable", f"it lacks {counted(missing, 'point')}")))
        return _Examined(shape, issues, surface, surface_radius(surface))
    pieces = 0
    try:
        repaired = repaired_pieces(surface, progress)
        pieces, issues = len(repaired), issues + repaired[0].issues
        surface = usable_surface(shape)
    except ShapeStudioError as error:
        splittable = pieces > 1 and all(issue.kind != "unusable" for issue in issues)
        return _Examined(shape, (*issues, QualityIssue("several pieces" if splittable else "unusable", str(error))))
    return _Examined(
        shape, issues, surface, surface_radius(surface), genus(surface.faces), boundary_loop_count(surface.faces)
    )


def _own_findings(members: Sequence[_Examined]) -> tuple[list[Finding], list[str]]:
    """Each shape's own issues, less those that most of the cohort shares; and a clause for each of those."""

    def shared(kind: str) -> list[float]:
        weights = [max(own) for each in members if (own := [i.weight for i in each.issues if i.kind == kind])]
        return weights if 2 * len(weights) > len(members) > 2 else []

    cuts, lacking = shared("cut off"), shared("missing label")
    usual_cut = median(cuts) + _CUT_MUCH_DEEPER if cuts else 0.0
    findings = []
    for member in members:
        for issue in member.issues:
            if (issue.kind == "cut off" and issue.weight <= usual_cut) or (issue.kind == "missing label" and lacking):
                continue
            slight = issue.kind == "cut off" and issue.weight < _SLIGHT_CUT
            findings.append(member.finding(replace(issue, kind="cropped") if slight else issue))
    clauses = {"touches the image's edge, and is capped there": cuts, "lacks part of its labels": lacking}
    return findings, [f"{clause} ({len(own)} of {len(members)})" for clause, own in clauses.items() if own]


def _odd_sizes(members: Sequence[_Examined]) -> dict[_Examined, OddSize]:
    found = odd_sizes({member.shape.subject: member.radius for member in members})
    enough = _MIN_SHARE_OF_TRIANGLES * median(len(member.shape.surface.faces) for member in members)
    return {
        member: odd if len(member.shape.surface.faces) >= enough else replace(odd, certain=False)
        for member in members
        if (odd := found.get(member.shape.subject))
    }


def _size_findings(sizes: Mapping[_Examined, OddSize], members: Sequence[_Examined]) -> Iterator[Finding]:
    """A file has one unit, so a rescale is certain only if all the structures in the file call for it."""
    factors: dict[tuple[str, Path], set[float]] = {}
    for member in members:
        factor = sizes[member].factor if member in sizes else 1.0
        factors.setdefault((member.shape.subject, member.shape.source), set()).add(factor)
    for member, odd in sizes.items():
        shape = member.shape
        if odd.factor == 1:
            yield member.finding(odd.issue)
        else:
            untouched = shape.scale == 1 and not shape.decision
            certain = odd.certain and untouched and len(factors[shape.subject, shape.source]) == 1
            yield Finding(*shape.key, odd.issue, Fix("rescale", shape.subject, (shape.structure,), odd.factor), certain)


def _odd_topology(members: Sequence[_Examined]) -> Iterator[Finding]:
    counts = {"opening": [m.openings for m in members], "tunnel": [m.handles for m in members]}
    for noun, own in counts.items():
        usual = median_low(own)
        for member, count in zip(members, own, strict=True):
            if count > usual:
                message = f"has {counted(count, noun)}, where {usual or 'none'} is usual"
                yield member.finding(QualityIssue("holes", message, count - usual))


def _side_findings(members: Sequence[_Examined], progress: Progress) -> Iterator[Finding]:
    """A scan is mirrored as a whole, so a subject's structures vote together."""
    surfaces: dict[str, dict[str, Surface]] = {}
    for member in members:
        if member.surface and len(member.surface.faces):
            surfaces.setdefault(member.shape.subject, {})[member.shape.structure] = member.surface
    progress.update(0, "Comparing sides")
    sides = side_verdicts(surfaces, progress)
    for subject, own in by_subject(member.shape for member in members).items():
        odd = [shape for shape in own if shape.key in sides]
        fix = Fix("mirror", subject, tuple(shape.structure for shape in odd))
        untouched = not any(shape.mirrored or shape.decision for shape in own)
        for shape in odd:
            mirrored = sides[shape.key] == "mirrored"
            issue = QualityIssue("wrong side", f"{'looks like' if mirrored else 'may be'} a mirror image of the others")
            yield Finding(*shape.key, issue, fix, mirrored and untouched)
