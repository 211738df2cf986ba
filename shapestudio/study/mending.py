"""A shape's pieces, mended, and what that leaves in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.words import counted
from shapestudio.geometry.mend import mend
from shapestudio.geometry.pieces import left_and_right
from shapestudio.study.shapes import Doubt, Shape


@dataclass(frozen=True, eq=False)
class Piece:
    surface: Surface
    doubts: tuple[Doubt, ...] = ()


# The check and the registration both need a shape mended, and the check is repeated after every remedy.
_MENDED: WeakKeyDictionary[Surface, tuple[Piece, ...]] = WeakKeyDictionary()


def mended_pieces(surface: Surface, progress: Progress = SILENT) -> tuple[Piece, ...]:
    """The sizeable pieces, largest first. Raises ``ShapeStudioError`` if there is none."""
    if not len(surface.faces):
        raise ShapeStudioError("it has points but no faces")
    if surface not in _MENDED:
        mended = mend(surface, progress)
        doubts = removal_doubts(mended.pieces.islands, mended.pieces.cavities)
        doubts += (Doubt("mended", "; ".join(mended.repairs)),) if mended.repairs else ()
        # A new Surface, because an entry that refers to its own key is never freed.
        _MENDED[surface] = tuple(Piece(part.with_points(part.points), doubts) for part in mended.pieces.sizeable)
    return _MENDED[surface]


def usable_surface(shape: Shape, progress: Progress = SILENT) -> Surface:
    """The one mended piece that can be registered. Raises ``ShapeStudioError`` with the reason if there is none."""
    for doubt in shape.doubts:
        if doubt.kind == "unusable":
            raise ShapeStudioError(doubt.message)
    return chosen_piece(mended_pieces(shape.surface, progress)).surface


def removal_doubts(islands: Sequence[float], cavities: Sequence[float]) -> tuple[Doubt, ...]:
    """Both are given as shares of the volume that is kept."""
    doubts = []
    if share := sum(islands):
        doubts.append(Doubt("islands", f"{counted(len(islands), 'island')} removed, {_percent(share)}", share))
    if share := sum(cavities):
        doubts.append(Doubt("cavities", f"cavities filled, {_percent(share)}", share))
    return tuple(doubts)


def chosen_piece(pieces: Sequence[Piece], which: str = "") -> Piece:
    """The left, the right or the largest of ``pieces``; or else the only one. Raises with the reason."""
    if which == "largest" or (not which and len(pieces) == 1):
        return pieces[0]
    if not which:
        raise ShapeStudioError(
            f"it has {len(pieces)} sizeable pieces; split it, or choose one with :left, :right or :largest"
        )
    if len(pieces) != 2:
        raise ShapeStudioError(f"it has {counted(len(pieces), 'sizeable piece')}, where a left and a right are needed")
    sides = left_and_right(pieces[0].surface, pieces[1].surface)
    if not sides:
        raise ShapeStudioError("its two pieces do not lie side by side, so neither is the left or the right one")
    return pieces[sides[which == "right"]]


def _percent(share: float) -> str:
    return f"{share:.1%} of its volume" if share >= 0.001 else "under 0.1% of its volume"
