"""Mirror, rescale, split and exclude. Each takes the study's shapes and returns new ones."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from shapestudio.core.arrays import Array, frozen
from shapestudio.core.errors import ShapeStudioError
from shapestudio.geometry.pieces import left_and_right
from shapestudio.geometry.repair import transformed
from shapestudio.geometry.topology import area
from shapestudio.study.quality.pieces import Piece, repaired_pieces
from shapestudio.study.shapes import QualityIssue, Shape

Shapes = tuple[Shape, ...]

# Two pieces whose areas differ by this factor can be told apart by size in any pose, and on either side of the body.
_CLEARLY_LARGER = 1.6


@dataclass(frozen=True)
class Fix:
    """``action`` on these ``structures`` of a subject. ``factor`` belongs to a rescale."""

    action: Literal["mirror", "rescale", "split", "exclude"]
    subject: str
    structures: tuple[str, ...]
    factor: float = 1.0

    @property
    def label(self) -> str:
        return self.action.capitalize() + f" × {self.factor:g}" * (self.action == "rescale")


def apply_fix(shapes: Sequence[Shape], fix: Fix) -> Shapes:
    if fix.action == "mirror":
        return mirror(shapes, [fix.subject], fix.structures)
    if fix.action == "rescale":
        return rescale(shapes, fix.factor, [fix.subject], fix.structures)
    if fix.action == "split":
        return split(shapes, fix.structures[0], fix.subject)
    return exclude(shapes, [fix.subject], fix.structures)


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


def exclude(shapes: Sequence[Shape], subjects: Collection[str], structures: Collection[str] | None = None) -> Shapes:
    return tuple(shape for shape in shapes if not _among(shape, subjects, structures))


def split(shapes: Sequence[Shape], structure: str, subject: str | None = None) -> Shapes:
    """Give each sizeable piece a name: ``_left`` and ``_right``, or ``_1``, ``_2`` from the largest down.

    Where most of the cohort is in pieces, they become structures, for every subject at once; a subject whose pieces
    cannot be named like the others' stays behind, marked unusable. Otherwise ``subject``'s pieces become subjects.
    """
    pieces = {shape: _pieces_of(shape) for shape in shapes if shape.structure == structure}
    several = [own for own in pieces.values() if len(own) > 1]
    whole_cohort = 2 * len(several) > len(pieces)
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
