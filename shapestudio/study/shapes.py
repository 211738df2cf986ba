"""The shapes of a study as they were loaded, with what is doubtful about them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import mode
from typing import Literal, get_args

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.arrays import Array, frozen, lengths
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.subject import LeftOut, Subject, identify
from shapestudio.core.words import listed

EXCLUDED = "it was excluded"  # the reason, where the user left a shape out
DOUBTFUL = "doubtful"  # starts the reason, where a doubt did
_REFUSALS_SHOWN = 10

# A shape that cannot be registered at all.
BarringKind = Literal["unusable", "several pieces"]
# A problem that would change a result, so that the shape stays out of models and tests until the user lets it in.
DoubtKind = Literal["wrong unit", "wrong side", "wrong size", "poor fit", "missing label", "cut off", "estimated"]
# A log of what was corrected, repaired or noticed. It makes nobody doubtful.
LogKind = Literal[
    "rescaled",
    "mirrored",
    "trimmed",
    "size outlier",
    "cropped",
    "largest piece",
    "one piece",
    "holes",
    "islands",
    "cavities",
    "point order",
    "mended",
    "realigned",
    "slipped",
    "slipped",
]
CutPolicy = Literal["auto", "common", "keep"]
Decision = Literal["", "included", "excluded"]
IssueKind = Literal[BarringKind, DoubtKind, LogKind]
ISSUE_KINDS: tuple[IssueKind, ...] = get_args(IssueKind)  # worst first


@dataclass(frozen=True)
class QualityIssue:
    """``message`` follows the subject's name. A larger ``weight`` is worse, among issues of one kind."""

    kind: IssueKind
    message: str
    weight: float = 0.0

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"

    @property
    def bars(self) -> bool:
        return self.kind in get_args(BarringKind)

    @property
    def is_doubt(self) -> bool:
        return self.kind in get_args(DoubtKind)


@dataclass(frozen=True, eq=False)
class Shape:
    """One structure of one subject.

    Attributes
    ----------
    subject, structure : str
    surface : Surface
        In LPS millimetres.
    source : Path
    issues : tuple of QualityIssue
        What was found while reading it, and what has been corrected since.
    adjustment : array (4, 4)
        From the file's coordinates to the surface's: the identity, until the shape is mirrored or rescaled.
    cut_directions : array (C, 3)
        In the file's coordinates, the ways out where a label map may stop short.
    decision : {"", "included", "excluded"}
        The user's word. An included shape is used as it is, whatever the doubts.
    identity : Subject, optional
        Given where more is known than the subject's name tells.
    point_labels : tuple of str
        The names of a landmark set's points, if its file gives them.
    read_options : ReadOptions
        The answers with which its file was read, so that reading it again asks nothing.
    oriented : bool
        Whether its file states the patient's axes.
    labels : tuple of int
        The label values that it was made of.
    colour : tuple of float
        Red, green and blue from 0 to 1, if its file names a colour.
    cut_policy : {"auto", "common", "keep"}
        Whether its structure's shapes are trimmed to the region that all have: where most are cut at different
        levels, always, or never.
    estimated_points : tuple of int
        The rows of a landmark set that its file lacks, and that were estimated.
    label_choice : str
        How it was chosen from its label map, such as ``2+3`` or ``1:left``.
    voxel : array (3, 3), optional
        In the file's coordinates, the edges of a voxel as rows, if it came from a label map.
    """

    subject: str
    structure: str
    surface: Surface
    source: Path
    issues: tuple[QualityIssue, ...] = ()
    adjustment: Array = field(default_factory=lambda: frozen(np.eye(4)))
    cut_directions: Array = field(default_factory=lambda: frozen(np.empty((0, 3))))
    decision: Decision = ""
    identity: Subject | None = None
    point_labels: tuple[str, ...] = ()
    read_options: ReadOptions = BY_EVIDENCE
    oriented: bool = False
    labels: tuple[int, ...] = ()
    colour: tuple[float, ...] = ()
    cut_policy: CutPolicy = "auto"
    estimated_points: tuple[int, ...] = ()
    label_choice: str = ""
    voxel: Array | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.subject, self.structure

    @property
    def doubts(self) -> tuple[QualityIssue, ...]:
        """Those of its issues that are more than a log."""
        return tuple(issue for issue in self.issues if issue.bars or issue.is_doubt)

    @property
    def estimated(self) -> bool:
        return bool(self.estimated_points) or any(issue.kind == "estimated" for issue in self.issues)

    def placed(self, points: Array) -> Array:
        """``points`` (..., 3) in its file's coordinates, mirrored and rescaled as the shape has been."""
        return points @ self.adjustment[:3, :3].T + self.adjustment[:3, 3]

    def as_in_file(self, points: Array) -> Array:
        """The inverse of ``placed``."""
        return (points - self.adjustment[:3, 3]) @ np.linalg.inv(self.adjustment[:3, :3]).T

    def distance_to(self, point: Array) -> float:
        """From its nearest vertex to a point in its file's coordinates."""
        return float(np.nanmin(lengths(self.surface.points - self.placed(point))))

    @property
    def cut_off(self) -> bool:
        return any(issue.kind == "cut off" for issue in self.issues)

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.adjustment) < 0)

    @property
    def scale(self) -> float:
        return float(np.linalg.norm(self.adjustment[:3, 0]))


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


def by_subject(shapes: Iterable[Shape]) -> dict[str, list[Shape]]:
    groups: dict[str, list[Shape]] = {}
    for shape in shapes:
        groups.setdefault(shape.subject, []).append(shape)
    return groups


def with_origins(cohort: Cohort, shapes: Iterable[Shape]) -> Cohort:
    """The cohort with a record of what its subjects' ``shapes`` were in their files, and how they were adjusted."""
    present = set(cohort.subjects)
    own = [shape for shape in shapes if shape.subject in present]
    adjustments = {each.subject: each.adjustment for each in own if not np.array_equal(each.adjustment, np.eye(4))}
    return replace(
        cohort,
        adjustments=adjustments,
        oriented=all(shape.oriented for shape in own),
        labels=mode([shape.labels for shape in own if shape.labels] or [()]),
        colour=mode([shape.colour for shape in own if shape.colour] or [()]),
        realigned=tuple(shape.subject for shape in own if any(issue.kind == "realigned" for issue in shape.issues)),
    )


def identities_of(shapes: Iterable[Shape]) -> dict[str, Subject]:
    """Who each subject is. It counts as estimated if any of its shapes here is."""
    groups = by_subject(shapes)
    known = (
        own[0].identity if own[0].identity and own[0].identity.id == name else name for name, own in groups.items()
    )
    return {
        each.id: replace(each, estimated=any(shape.estimated for shape in groups[each.id])) for each in identify(known)
    }


def named(items: Collection[Shape | LeftOut], names: Collection[str]) -> set[tuple[str, str]]:
    """The subject and structure of each item that one of ``names`` means. A name that means none is refused."""
    people = {each.id: each.person for each in identify(dict.fromkeys(item.subject for item in items))}
    aliases = {
        (item.subject, item.structure): {"all", item.subject, people[item.subject], item.structure} for item in items
    }
    if unknown := sorted(set(names).difference(*aliases.values())):
        raise ShapeStudioError(f"there is no subject or structure named {listed(unknown, 'or')}")
    return {key for key, own in aliases.items() if not own.isdisjoint(names)}


def let_in(shapes: Sequence[Shape], names: Collection[str]) -> tuple[Shape, ...]:
    """With the shapes that ``names`` mean included, whatever the doubts."""
    keys = named(shapes, [names] if isinstance(names, str) else names) if names else set()
    return tuple(replace(shape, decision="included") if shape.key in keys else shape for shape in shapes)
