"""The check before the wait: which subjects are doubtful, why, and what would help."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
from shapestudio.study.quality.fixes import Fix, apply_fix, apply_fixes, split_fix
from shapestudio.study.quality.piece_choice import Likeness
from shapestudio.study.quality.pieces import repaired_pieces, usable_surface
from shapestudio.study.quality.screening import reason
from shapestudio.study.quality.sizes import OddSize, odd_sizes
from shapestudio.study.quality.trimming import Trim, judge_cuts, trimmed
from shapestudio.study.shapes import ISSUE_KINDS, QualityIssue, Shape, by_structure, by_subject

# A shape in another unit has as many triangles as the rest. One with far fewer is a scrap of a label.
_MIN_SHARE_OF_TRIANGLES = 0.1
_MIN_SHARE_IN_ONE_PIECE = 0.3  # where fewer subjects are, the other pieces may be structures that these few lack
_SHARE_WORTH_TRIMMING = 0.25  # where so many subjects are cut off, trimming everyone is on offer


@dataclass(frozen=True)
class Finding:
    """An issue of one shape, and the fix on offer. A ``certain`` fix is applied without asking.

    With the issue "trimmed", ``trim`` says where.
    """

    subject: str
    structure: str
    issue: QualityIssue
    fix: Fix | None = None
    certain: bool = False
    trim: Trim | None = None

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

    @cached_property
    def trims(self) -> dict[tuple[str, str], Trim]:
        """By (subject, structure), where shapes are trimmed to their common region."""
        return {each.key: each.trim for each in self.findings if each.trim}

    def surface_of(self, shape: Shape, progress: Progress = SILENT) -> Surface:
        """What is registered of a shape: its one mended piece, trimmed if this check calls for that."""
        return trimmed(shape, usable_surface(shape, progress), self.trims.get(shape.key))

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
    looked = parallel_map(lambda shape: _examine(shape, progress), shapes, progress.part(0, 0.3), "Checking shapes")
    examined = dict(zip(shapes, looked, strict=True))
    findings = [Finding(item.subject, item.structure, QualityIssue("unusable", item.reason)) for item in left_out]
    notes: list[str] = []
    sizes: dict[_Examined, OddSize] = {}
    usable: list[_Examined] = []
    for (structure, group), part in progress.part(0.3, 0.4).split(list(by_structure(shapes).items())):
        members, chosen = _with_pieces_chosen([examined[shape] for shape in group], progress)
        members, cuts, clauses = _with_cuts_judged(members, part)
        own, shared = _own_findings(members)
        findings += [*(each for each in own if each.issue.kind != "one piece" or each.key not in chosen), *cuts]
        findings += chosen.values()
        notes += [f"most subjects' {structure} {what}" for what in (*clauses, *shared)]
        if members := [member for member in members if member.surface]:
            findings += _odd_topology(members)
            sizes |= _odd_sizes(members)
            usable += members
    cut_off = {each.key for each in findings if each.issue.kind == "cut off"}
    # What is left of a cut shape says nothing of its size or its side, though its unit still shows.
    judged = [*_size_findings(sizes, usable), *_side_findings(usable, cut_off, progress.part(0.4, 1))]
    findings += [each for each in judged if each.key not in cut_off or each.issue.kind in ("wrong unit", "wrong side")]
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
        if finding.issue.kind == "one piece":
            logged.append(Finding(*finding.key, finding.issue))
            continue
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
    return _measured(shape, issues, surface)


def _measured(shape: Shape, issues: tuple[QualityIssue, ...], surface: Surface) -> _Examined:
    return _Examined(
        shape, issues, surface, surface_radius(surface), genus(surface.faces), boundary_loop_count(surface.faces)
    )


def _with_pieces_chosen(
    members: Sequence[_Examined], progress: Progress
) -> tuple[list[_Examined], dict[tuple[str, str], Finding]]:
    """With the one piece that is like the other subjects' in place of several, and a certain fix for each."""
    whole = [member.surface for member in members if member.surface and len(member.surface.faces)]
    broken = [each for each in members if any(issue.kind == "several pieces" for issue in each.issues)]
    if not broken or len(whole) < max(2, _MIN_SHARE_IN_ONE_PIECE * len(members)):
        return list(members), {}
    likeness, mended, findings = Likeness(whole), {}, {}
    for member in broken:
        shape = member.shape
        index = likeness.structure_among([piece.surface for piece in repaired_pieces(shape.surface)])
        if index is not None:
            fix = Fix("keep piece", shape.subject, (shape.structure,), piece=index)
            mended[member] = _examine(apply_fix([shape], fix)[0], progress)
            issue = next(issue for issue in mended[member].issues if issue.kind == "one piece")
            findings[shape.key] = Finding(*shape.key, issue, fix, certain=True)
    return [mended.get(member, member) for member in members], findings


def _with_cuts_judged(
    members: Sequence[_Examined], progress: Progress
) -> tuple[list[_Examined], list[Finding], tuple[str, ...]]:
    """The members as they will be registered, the findings on their cuts, and clauses on what most share."""
    meshes = {each.shape: each for each in members if each.surface and len(each.surface.faces)}
    if not meshes:
        return list(members), [], ()
    factors = {each.shape: odd.factor for each, odd in _odd_sizes(list(meshes.values())).items()}
    report = judge_cuts({shape: each.surface for shape, each in meshes.items() if each.surface}, factors, progress)
    many = sum(issue.kind == "cut off" for issue in report.issues.values()) >= _SHARE_WORTH_TRIMMING * len(meshes)
    findings = []
    for shape, issue in report.issues.items():
        finding = meshes[shape].finding(issue)
        if issue.kind == "trimmed":
            finding = replace(finding, fix=Fix("do not trim", "", (shape.structure,)), trim=report.trims[shape])
        elif issue.kind == "cut off" and many and not report.trims:
            finding = replace(finding, fix=Fix("trim", "", (shape.structure,)))
        findings.append(finding)

    def judged(member: _Examined) -> _Examined:
        member = replace(member, issues=tuple(issue for issue in member.issues if issue.kind != "cut off"))
        if not member.surface or member.shape not in report.trims:
            return member
        return _measured(member.shape, member.issues, trimmed(member.shape, member.surface, report.trims[member.shape]))

    return list(parallel_map(judged, members)), findings, report.clauses


def _own_findings(members: Sequence[_Examined]) -> tuple[list[Finding], list[str]]:
    """Each shape's own issues, less a lack of labels that most of the cohort shares; and a clause for that."""
    lacking = sum(any(issue.kind == "missing label" for issue in member.issues) for member in members)
    shared = 2 * lacking > len(members) > 2
    findings = [
        member.finding(issue)
        for member in members
        for issue in member.issues
        if not (shared and issue.kind == "missing label")
    ]
    return findings, [f"lacks part of its labels ({lacking} of {len(members)})"] if shared else []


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


def _side_findings(
    members: Sequence[_Examined], cut_off: Collection[tuple[str, str]], progress: Progress
) -> Iterator[Finding]:
    """A scan is mirrored as a whole, so a subject's structures vote together."""
    surfaces: dict[str, dict[str, Surface]] = {}
    for member in members:
        if member.surface and len(member.surface.faces):
            surfaces.setdefault(member.shape.subject, {})[member.shape.structure] = member.surface
    progress.update(0, "Comparing sides")
    sides = side_verdicts(surfaces, progress)
    for subject, own in by_subject(member.shape for member in members).items():
        odd = [shape for shape in own if shape.key in sides]
        if all(shape.key in cut_off for shape in odd):
            continue
        fix = Fix("mirror", subject, tuple(shape.structure for shape in odd))
        untouched = not any(shape.mirrored or shape.decision for shape in own)
        for shape in odd:
            mirrored = sides[shape.key] == "mirrored"
            issue = QualityIssue("wrong side", f"{'looks like' if mirrored else 'may be'} a mirror image of the others")
            yield Finding(*shape.key, issue, fix, mirrored and untouched)
