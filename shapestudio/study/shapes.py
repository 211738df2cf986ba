"""The shapes of a study as they were loaded, with what is doubtful about them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from shapestudio.core.arrays import Array, frozen
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.core.subject import LeftOut

_REFUSALS_SHOWN = 10

# Worst first.
IssueKind = Literal[
    "unusable",
    "several pieces",
    "wrong unit",
    "wrong side",
    "poor fit",
    "missing label",
    "cut off",
    "size outlier",
    "holes",
    "islands",
    "cavities",
    "point order",
    "mended",
]


@dataclass(frozen=True)
class QualityIssue:
    """``message`` follows the subject's name. A larger ``weight`` is worse, among doubts of one kind."""

    kind: IssueKind
    message: str
    weight: float = 0.0


@dataclass(frozen=True, eq=False)
class Shape:
    """One structure of one subject.

    ``adjustment`` (4, 4) takes the file's coordinates to the surface's: the identity, until the shape is mirrored
    or rescaled. ``cut_directions`` (C, 3), in the file's coordinates, lead out where a label map may stop short.
    """

    subject: str
    structure: str
    surface: Surface
    source: Path
    issues: tuple[QualityIssue, ...] = ()
    adjustment: Array = field(default_factory=lambda: frozen(np.eye(4)))
    cut_directions: Array = field(default_factory=lambda: frozen(np.empty((0, 3))))

    @property
    def cut_off(self) -> bool:
        return any(issue.kind == "cut off" for issue in self.issues)

    @property
    def mirrored(self) -> bool:
        return bool(self.adjustment[0, 0] < 0)

    @property
    def scale(self) -> float:
        return float(abs(self.adjustment[0, 0]))


@dataclass(frozen=True)
class Loaded:
    """``colours`` holds red, green and blue from 0 to 1 for the structures whose files name a colour."""

    shapes: tuple[Shape, ...] = ()
    refused: tuple[FileError, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    colours: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def raise_refusals(self) -> None:
        """For work that must not go on with part of its input."""
        if len(self.refused) == 1:
            raise self.refused[0]
        if self.refused:
            shown = "; ".join(map(str, self.refused[:_REFUSALS_SHOWN]))
            raise ShapeStudioError(
                f"{len(self.refused)} files are refused: {shown}{'; ...' * (len(self.refused) > _REFUSALS_SHOWN)}"
            )

    def require_shapes(self) -> None:
        """``raise_refusals``, and a refusal if nothing is left to work on."""
        self.raise_refusals()
        if not self.shapes:
            raise ShapeStudioError("; ".join(map(str, self.left_out)) or "no shapes were given")


def by_structure(shapes: Iterable[Shape]) -> dict[str, list[Shape]]:
    groups: dict[str, list[Shape]] = {}
    for shape in shapes:
        groups.setdefault(shape.structure, []).append(shape)
    return groups
