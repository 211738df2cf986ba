"""Mirror, rescale, split, include and exclude. Each takes the study's shapes and returns new ones."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal, get_args

import numpy as np

from shapestudio.core.arrays import Array, frozen
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.words import listed
from shapestudio.geometry.pieces import left_and_right
from shapestudio.geometry.repair import transformed
from shapestudio.geometry.topology import area
from shapestudio.study.quality.pieces import Piece, repaired_pieces
from shapestudio.study.shapes import CutPolicy, Decision, QualityIssue, Shape, by_subject

Shapes = tuple[Shape, ...]
Action = Literal[
    "mirror", "rescale", "restore", "split", "keep largest", "keep piece", "include", "exclude", "trim", "do not trim"
]
_FOR_EVERYONE = ("split", "trim", "do not trim")

# Two pieces whose areas differ by this factor can be told apart by size in any pose, and on either side of the body.
_CLEARLY_LARGER = 1.6


@dataclass(frozen=True)
class Fix:
    """``action`` on these ``structures`` of a subject.

    ``factor`` belongs to a rescale, and ``piece``, from the largest down, to "keep piece". Trimming is for everyone.
    """

    action: Action
    subject: str
    structures: tuple[str, ...]
    factor: float = 1.0
    piece: int = 0

    @property
    def label(self) -> str:
        return f"Rescale × {self.factor:g}" if self.action == "rescale" else self.action.capitalize()


def apply_fix(shapes: Sequence[Shape], fix: Fix) -> Shapes:
    """The shapes after one fix."""
    whose = [fix.subject], fix.structures
    match fix.action:
        case "mirror":
            return mirror(shapes, *whose)
        case "rescale":
            return rescale(shapes, fix.factor, *whose)
        case "split":
            return split(shapes, fix.structures[0], fix.subject)
        case "keep largest" | "keep piece":
            return tuple(_one_piece(shape, fix) if _among(shape, *whose) else shape for shape in shapes)
        case "trim" | "do not trim":
            return with_cut_policy(shapes, "common" if fix.action == "trim" else "keep", fix.structures)
        case "restore":  # all of the subject's structures, which were corrected together
            return tuple(_restored(shape) if shape.subject == fix.subject else shape for shape in shapes)
    return decided(shapes, "included" if fix.action == "include" else "excluded", *whose)


def apply_fixes(shapes: Sequence[Shape], fixes: Iterable[Fix]) -> Shapes:
    """The shapes after each distinct fix. Splits, which may rename every subject's shapes, come last."""
    fixes, subjects = list(dict.fromkeys(fixes)), by_subject(shapes)
    # Each sees only its own subject, so that a fix for everyone takes no longer than one pass.
    for fix in (fix for fix in fixes if fix.action not in _FOR_EVERYONE and fix.subject in subjects):
        subjects[fix.subject] = list(apply_fix(subjects[fix.subject], fix))
    fixed = {shape.key: shape for own in subjects.values() for shape in own}
    return reduce(
        apply_fix, (fix for fix in fixes if fix.action in _FOR_EVERYONE), tuple(fixed[each.key] for each in shapes)
    )


def decided(
    shapes: Sequence[Shape],
    decision: Decision,
    subjects: Collection[str] | None = None,
    structures: Collection[str] | None = None,
) -> Shapes:
    """With the user's word on these shapes. None stands for all."""
    return tuple(
        replace(shape, decision=decision)
        if shape.decision != decision and _among(shape, subjects, structures)
        else shape
        for shape in shapes
    )


def with_cut_policy(shapes: Sequence[Shape], policy: CutPolicy, structures: Collection[str] | None = None) -> Shapes:
    """Say whether cut-off shapes are trimmed to the region that all subjects have.

    Parameters
    ----------
    shapes : sequence of Shape
    policy : {"auto", "common", "keep"}
        Trim where most are cut at different levels, trim however few are cut, or never trim.
    structures : collection of str, optional
        By default, all.

    Returns
    -------
    tuple of Shape
    """
    if policy not in get_args(CutPolicy):
        raise ShapeStudioError(f"the choices for cuts are {listed(get_args(CutPolicy))}, not {policy!r}")
    return tuple(
        replace(shape, cut_policy=policy) if shape.cut_policy != policy and _among(shape, None, structures) else shape
        for shape in shapes
    )


def in_pieces(shape: Shape) -> bool:
    return len(_pieces_of(shape)) > 1


def split_fix(shapes: Sequence[Shape], subject: str, structure: str) -> Fix:
    """The fix for a shape in several pieces.

    Pieces are structures if most subjects have as many and they can be told apart. They are subjects if they are
    alike in size and the person has no other structure to be parted from. Otherwise the smaller ones are scraps.
    """
    pieces = {shape.subject: _pieces_of(shape) for shape in shapes if shape.structure == structure}
    own = pieces[subject]
    alone = sum(shape.subject == subject for shape in shapes) == 1
    splittable = _mostly_in_pieces(pieces.values()) or (alone and not _differ_in_size(own[:2]))
    return Fix("split" if splittable else "keep largest", subject, (structure,))


def mirror(
    shapes: Sequence[Shape], subjects: Collection[str] | None = None, structures: Collection[str] | None = None
) -> Shapes:
    """Swap left and right where they lie; a subject's structures share the mirror. None stands for all."""

    def reflection(own: list[Shape]) -> Array:
        across = np.concatenate([shape.surface.points[:, 0] for shape in own])
        matrix = np.diag([-1.0, 1.0, 1.0, 1.0])
        if len(across := across[np.isfinite(across)]):
            matrix[0, 3] = across.min() + across.max()
        return matrix

    return adjusted(shapes, subjects, structures, reflection)


def rescale(
    shapes: Sequence[Shape],
    factor: float,
    subjects: Collection[str] | None = None,
    structures: Collection[str] | None = None,
) -> Shapes:
    """A change of unit, and so about the origin."""
    if not 1e-9 <= factor <= 1e9:
        raise ShapeStudioError(f"a scale factor must lie between 1e-9 and 1e9, not {factor:g}")
    return adjusted(shapes, subjects, structures, lambda _: np.diag([factor, factor, factor, 1.0]))


def split(shapes: Sequence[Shape], structure: str, subject: str | None = None) -> Shapes:
    """Give each sizeable piece a name: ``_left`` and ``_right``, or ``_1``, ``_2`` from the largest down.

    Where most of the cohort is in pieces, they become structures, for every subject at once; a subject whose pieces
    cannot be named like the others' stays behind, marked unusable. Otherwise ``subject``'s pieces become subjects.
    """
    pieces = {shape: _pieces_of(shape) for shape in shapes if shape.structure == structure}
    several = [own for own in pieces.values() if len(own) > 1]
    whole_cohort = _mostly_in_pieces(pieces.values())
    counts = [len(own) for own in several]
    usual_count = max(counts, key=counts.count, default=0)
    by_size = 2 * sum(map(_differ_in_size, several)) > len(several)
    result: list[Shape] = []
    for shape in shapes:
        own = pieces.get(shape, ())
        if shape not in pieces or not (whole_cohort or (len(own) > 1 and subject in (None, shape.subject))):
            result.append(shape)
        elif not whole_cohort:
            names = _side_names(own) or _rank_names(own)
            result += [_part(shape, own[n], subject=f"{shape.subject}_{name}") for n, name in enumerate(names)]
        elif len(own) == usual_count and (names := _rank_names(own) if by_size else _side_names(own)):
            result += [_part(shape, own[n], structure=f"{structure}_{name}") for n, name in enumerate(names)]
        else:
            reason = f"its pieces ({len(own)}) cannot be matched with the other subjects' by size or side"
            result.append(replace(shape, issues=(*shape.issues, QualityIssue("unusable", reason))))
    if len({(shape.subject, shape.structure) for shape in result}) < len(result):
        raise ShapeStudioError(f"the pieces of {structure} would take names that are in use")
    return tuple(result)


def _among(shape: Shape, subjects: Collection[str] | None, structures: Collection[str] | None) -> bool:
    return (subjects is None or shape.subject in subjects) and (structures is None or shape.structure in structures)


def adjusted(
    shapes: Sequence[Shape],
    subjects: Collection[str] | None,
    structures: Collection[str] | None,
    matrix_for: Callable[[list[Shape]], Array],
) -> Shapes:
    chosen: dict[str, list[Shape]] = {}
    for shape in shapes:
        if _among(shape, subjects, structures):
            chosen.setdefault(shape.subject, []).append(shape)
    moved = {}
    for own in chosen.values():
        matrix = matrix_for(own)
        for shape in own:
            adjustment = frozen(matrix @ shape.adjustment)
            moved[shape] = replace(shape, surface=transformed(shape.surface, matrix), adjustment=adjustment)
    return tuple(moved.get(shape, shape) for shape in shapes)


def _restored(shape: Shape) -> Shape:
    """As its file has it, and safe from being corrected again."""
    issues = tuple(issue for issue in shape.issues if issue.kind not in ("mirrored", "rescaled"))
    if issues == shape.issues:
        return shape
    surface = transformed(shape.surface, np.linalg.inv(shape.adjustment))
    return replace(shape, surface=surface, issues=issues, adjustment=frozen(np.eye(4)), decision="included")


def _one_piece(shape: Shape, fix: Fix) -> Shape:
    if len(pieces := _pieces_of(shape)) < 2:
        return shape
    issue = QualityIssue("largest piece", f"only the largest of its {len(pieces)} pieces is kept")
    if fix.action == "keep piece":
        issue = QualityIssue("one piece", f"of its {len(pieces)} pieces, only the one like the other subjects' is kept")
    return _part(replace(shape, issues=(*shape.issues, issue)), pieces[fix.piece])


def _mostly_in_pieces(pieces: Collection[Sequence[Piece]]) -> bool:
    return 2 * sum(len(own) > 1 for own in pieces) > len(pieces)


def _pieces_of(shape: Shape) -> Sequence[Piece]:
    try:
        return repaired_pieces(shape.surface)
    except ShapeStudioError:
        return ()


def _differ_in_size(pieces: Sequence[Piece]) -> bool:
    areas = np.array([area(piece.surface) for piece in pieces])
    return bool((areas[:-1] > _CLEARLY_LARGER * areas[1:]).all())


def _rank_names(pieces: Sequence[Piece]) -> list[str]:
    return [str(rank + 1) for rank in range(len(pieces))]


def _side_names(pieces: Sequence[Piece]) -> list[str]:
    sides = left_and_right(pieces[0].surface, pieces[1].surface) if len(pieces) == 2 else None
    return [("left", "right")[side] for side in sides or ()]


def _part(shape: Shape, piece: Piece, subject: str = "", structure: str = "") -> Shape:
    return replace(
        shape,
        subject=subject or shape.subject,
        structure=structure or shape.structure,
        surface=piece.surface,
        issues=shape.issues + piece.issues,
    )
