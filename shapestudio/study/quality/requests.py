"""Fixes asked for by name, as the command line and scripts do."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.subject import LeftOut
from shapestudio.study.quality.checks import QualityCheck, check_shapes, corrected
from shapestudio.study.quality.fixes import Action, Fix, apply_fixes, in_pieces, split_fix, with_cut_policy
from shapestudio.study.shapes import EXCLUDED, CutPolicy, Loaded, Shape, by_subject, let_in, named

ODD = "odd"


@dataclass(frozen=True)
class Requests:
    """Each name is a subject's, a person's, a structure's or ``all``; or ``odd``, for those that the check flags.

    Doubtful shapes named in ``include`` are let in. Those in ``as_is`` are let in and not corrected either.
    """

    mirror: Collection[str] = ()
    rescale: Mapping[str, float] = field(default_factory=dict)
    exclude: Collection[str] = ()
    split: bool = False
    include: Collection[str] = ()
    as_is: Collection[str] = ()
    cuts: CutPolicy = "auto"


def prepare(loaded: Loaded, requests: Requests, progress: Progress = SILENT) -> tuple[tuple[Shape, ...], QualityCheck]:
    """The shapes after the requested and the certain fixes, and their check. A shape named twice is mirrored once."""
    shapes = loaded.shapes if requests.cuts == "auto" else with_cut_policy(loaded.shapes, requests.cuts)
    if requests.split:
        shapes = apply_fixes(shapes, [split_fix(shapes, *shape.key) for shape in shapes if in_pieces(shape)])
    everyone: list[Shape | LeftOut] = [*shapes, *loaded.left_out]
    named(everyone, {*requests.mirror, *requests.rescale} - {ODD} | {*requests.include, *requests.as_is})
    dropped = named(everyone, requests.exclude)
    left_out = [item for item in loaded.left_out if (item.subject, item.structure) not in dropped]
    left_out += [LeftOut(*shape.key, EXCLUDED) for shape in shapes if shape.key in dropped]

    def asked(action: Action, names: Collection[str], factor: float = 1.0) -> list[Fix]:
        keys = named(everyone, set(names) - {ODD})
        chosen = by_subject(shape for shape in shapes if shape.key in keys)
        return [Fix(action, subject, tuple(each.structure for each in own), factor) for subject, own in chosen.items()]

    shapes = tuple(shape for shape in shapes if shape.key not in dropped)
    rescales = [fix for who, factor in requests.rescale.items() for fix in asked("rescale", [who], factor)]
    shapes = apply_fixes(shapes, [*rescales, *asked("mirror", requests.mirror), *asked("include", requests.as_is)])
    check = check_shapes(shapes, left_out, progress)
    trusted = [action for action, names in (("rescale", requests.rescale), ("mirror", requests.mirror)) if ODD in names]
    findings = (
        replace(each, certain=True) if each.fix and each.fix.action in trusted else each for each in check.findings
    )
    shapes, check = corrected(shapes, replace(check, findings=tuple(findings)))
    return let_in(shapes, {name for name in requests.include if named(everyone, [name]) - dropped}), check
