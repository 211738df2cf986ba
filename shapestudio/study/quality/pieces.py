"""A shape's pieces, mended, and what that leaves in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.words import counted
from shapestudio.geometry.pieces import left_and_right
from shapestudio.geometry.repair import repair_mesh
from shapestudio.study.shapes import QualityIssue, Shape


@dataclass(frozen=True, eq=False)
class Piece:
    surface: Surface
    issues: tuple[QualityIssue, ...] = ()


# The check and the registration both need a shape mended, and the check is repeated after every remedy.
_REPAIRED: WeakKeyDictionary[Surface, tuple[Piece, ...]] = WeakKeyDictionary()


def repaired_pieces(surface: Surface, progress: Progress = SILENT) -> tuple[Piece, ...]:
    """The sizeable pieces, largest first. Raises ``ShapeStudioError`` if there is none."""
    if not len(surface.faces):
        raise ShapeStudioError("it has points but no faces")
    if surface not in _REPAIRED:
        repaired = repair_mesh(surface, progress)
        issues = removal_issues(repaired.pieces.islands, repaired.pieces.cavities)
        issues += (QualityIssue("mended", "; ".join(repaired.repairs)),) if repaired.repairs else ()
        # A new Surface, because an entry that refers to its own key is never freed.
        _REPAIRED[surface] = tuple(Piece(part.with_points(part.points), issues) for part in repaired.pieces.sizeable)
    return _REPAIRED[surface]


def usable_surface(shape: Shape, progress: Progress = SILENT) -> Surface:
    """The one mended piece that can be registered. Raises ``ShapeStudioError`` with the reason if there is none."""
    for issue in shape.issues:
        if issue.kind == "unusable":
            raise ShapeStudioError(issue.message)
    return chosen_piece(repaired_pieces(shape.surface, progress)).surface


def removal_issues(islands: Sequence[float], cavities: Sequence[float]) -> tuple[QualityIssue, ...]:
    """Both are given as shares of the volume that is kept."""
    issues = []
    if share := sum(islands):
        issues.append(QualityIssue("islands", f"{counted(len(islands), 'island')} removed, {_percent(share)}", share))
    if share := sum(cavities):
        issues.append(QualityIssue("cavities", f"cavities filled, {_percent(share)}", share))
    return tuple(issues)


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
