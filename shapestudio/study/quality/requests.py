"""Remedies asked for by name, as the command line and scripts do."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.subject import LeftOut, identify
from shapestudio.core.words import listed
from shapestudio.study.quality import fixes
from shapestudio.study.quality.checks import QualityCheck, by_subject, check_shapes
from shapestudio.study.quality.fixes import Fix
from shapestudio.study.shapes import Loaded, Shape, by_structure

ODD, ALL = "odd", "all"


@dataclass(frozen=True)
class Requests:
    """Each name is a subject's, a structure's or ``all``; or ``odd``, for those that the check flags."""

    mirror: Collection[str] = ()
    rescale: Mapping[str, float] = field(default_factory=dict)
    exclude: Collection[str] = ()
    split: bool = False


def prepare(loaded: Loaded, requests: Requests, progress: Progress = SILENT) -> tuple[tuple[Shape, ...], QualityCheck]:
    """The shapes after the remedies, and their check. A shape that is named twice is mirrored once."""
    shapes = loaded.shapes
    for structure in by_structure(shapes) if requests.split else ():
        shapes = fixes.split(shapes, structure)
    left_out = [item for item in loaded.left_out if not names_of(item) & set(requests.exclude)]
    named: list[Shape | LeftOut] = [*shapes, *loaded.left_out]
    known = {name for item in named for name in names_of(item)}
    if unknown := sorted(({*requests.mirror, *requests.rescale} - {ODD} | set(requests.exclude)) - known):
        raise ShapeStudioError(f"there is no subject or structure named {listed(unknown, 'or')}")

    dropped = _named(shapes, requests.exclude)
    shapes = tuple(shape for shape in shapes if shape.structure not in dropped.get(shape.subject, ()))
    for who, factor in requests.rescale.items():
        named_now = _named(shapes, [who]).items()
        shapes = _applied(shapes, [Fix("rescale", subject, tuple(own), factor) for subject, own in named_now])
    named_now = _named(shapes, requests.mirror).items()
    shapes = _applied(shapes, [Fix("mirror", subject, tuple(own)) for subject, own in named_now])

    wanted = [action for action, names in (("rescale", requests.rescale), ("mirror", requests.mirror)) if ODD in names]
    for action, part in progress.part(0, 0.6).split(wanted):
        shapes = _with_offered(action, shapes, left_out, part)
    return shapes, check_shapes(shapes, left_out, progress.part(0.6 * bool(wanted), 1))


def names_of(item: Shape | LeftOut) -> set[str]:
    """All the names by which a request can mean it."""
    return {ALL, item.subject, identify([item.subject])[0].person, item.structure}


def _named(shapes: Sequence[Shape], names: Collection[str]) -> dict[str, list[str]]:
    chosen: dict[str, list[str]] = {}
    wanted = set(names)
    for shape in shapes:
        if names_of(shape) & wanted:
            chosen.setdefault(shape.subject, []).append(shape.structure)
    return chosen


def _with_offered(
    action: str, shapes: tuple[Shape, ...], left_out: Sequence[LeftOut], progress: Progress
) -> tuple[Shape, ...]:
    offered = dict.fromkeys(finding.fix for finding in check_shapes(shapes, left_out, progress).findings)
    return _applied(shapes, [fix for fix in offered if fix and fix.action == action])


def _applied(shapes: Sequence[Shape], adjustments: Sequence[Fix]) -> tuple[Shape, ...]:
    """Each sees only its own subject, so that one for every subject takes no longer than one for all."""
    subjects = by_subject(shapes)
    for fix in adjustments:
        subjects[fix.subject] = list(fixes.apply_fix(subjects[fix.subject], fix))
    queues = {subject: iter(own) for subject, own in subjects.items()}
    return tuple(next(queues[shape.subject]) for shape in shapes)
