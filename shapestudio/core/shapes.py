"""Surfaces, regions of them, and cohorts, in LPS millimetres."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from shapestudio.core.anatomical_frame import AnatomicalFrame
from shapestudio.core.arrays import Array, frozen
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.subject import LeftOut, Subject, identify, left_out_sentences
from shapestudio.core.words import Displayed, listed

# Of a corresponded surface, unless the user asks for another number.
DEFAULT_POINTS = 2562


def no_faces() -> Array:
    return np.empty((0, 3), np.int32)


@dataclass(frozen=True, eq=False)
class Surface:
    """``points`` (M, 3) and triangles ``faces`` (F, 3). With no faces it is a point set."""

    points: Array
    faces: Array = field(default_factory=no_faces)

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", frozen(self.points))
        object.__setattr__(self, "faces", checked_faces(self.faces, len(self.points)))
        if self.points.ndim != 2 or self.points.shape[1] != 3:
            raise ShapeStudioError(f"points must have the shape (M, 3), not {self.points.shape}")

    def with_points(self, points: Array) -> "Surface":
        return Surface(points, self.faces)


@dataclass(frozen=True, eq=False)
class Region:
    """The same part of every corresponded shape: a mesh of R points, each in one triangle of the whole shape.

    Attributes
    ----------
    whole : Surface
        The whole mean shape, of M points. A raw shape is registered to it before its region is taken.
    corners : int array (R, 3)
        The whole shape's points that each of the region's points is a blend of.
    weights : array (R, 3)
        Their shares: (1, 0, 0), except on a cut edge.
    faces : int array (F, 3)
        The region's triangles; none for a set of landmarks.
    """

    whole: Surface
    corners: Array
    weights: Array
    faces: Array

    def __post_init__(self) -> None:
        object.__setattr__(self, "corners", checked_faces(self.corners, len(self.whole.points)))
        object.__setattr__(self, "weights", frozen(self.weights))
        object.__setattr__(self, "faces", checked_faces(self.faces, len(self.corners)))
        if self.weights.shape != self.corners.shape or not np.isfinite(self.weights).all():
            raise ShapeStudioError("a region needs three finite weights for each of its points")

    def points_of(self, points: Array) -> Array:
        """The region's points (..., R, 3) of whole shapes (..., M, 3). Other values than 3 coordinates work too."""
        if points.shape[-2] != len(self.whole.points):
            raise ShapeStudioError(f"the region is of {len(self.whole.points):,} points, not {points.shape[-2]:,}")
        first, second, third = (self.weights[:, [k]] * points.take(self.corners[:, k], axis=-2) for k in range(3))
        return first + second + third

    def of(self, shape: Surface) -> Surface:
        """The region of a whole shape that is numbered like ``whole``, where that shape lies."""
        return Surface(self.points_of(shape.points), self.faces)


@dataclass(frozen=True, eq=False)
class Cohort(Displayed):
    """One structure of N subjects in correspondence: ``points[n, m]`` is the same place on every subject.

    Attributes
    ----------
    subjects : tuple of str
        The N subjects' names.
    points : array (N, M, 3)
        In LPS millimetres, each subject in its own frame.
    faces : array (F, 3)
        The triangles that all subjects share; none for landmarks.
    structure : str
    identities : tuple of Subject
        Each subject's person, side and phase. By default they are read from the names.
    left_out : tuple of LeftOut
        The subjects that were given but are not here, each with the reason.
    notes : tuple of str
        Sentences on how the files were read, and what was corrected.
    point_labels : tuple of str
        The M points' names, where they are landmarks that have them.
    adjustments : mapping of str to array (4, 4)
        For each subject that was mirrored or rescaled, the map from its original file's coordinates to ``points``.
    oriented : bool
        Whether the subjects' files state the patient's axes.
    frame : AnatomicalFrame, optional
        How the mean shape should stand, if the user has said.
    region : Region, optional
        Set if these shapes are a region of larger ones.
    whole : Cohort, optional
        Those larger ones. It may have more subjects.
    labels : tuple of int
        The label values that the structure was made of, if it came from label maps.
    colour : tuple of float
        Red, green and blue from 0 to 1, if its files name a colour.
    realigned : tuple of str
        The subjects whose slices were shifted, so that their shapes no longer lie on their images.
    links : int array (L, 2), optional
        The landmarks that are joined by lines in pictures.
    """

    subjects: tuple[str, ...]
    points: Array
    faces: Array = field(default_factory=no_faces)
    structure: str = "shape"
    identities: tuple[Subject, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    notes: tuple[str, ...] = ()
    point_labels: tuple[str, ...] = ()
    adjustments: Mapping[str, Array] = field(default_factory=dict)
    oriented: bool = False
    frame: AnatomicalFrame | None = None
    region: Region | None = None
    whole: "Cohort | None" = None
    labels: tuple[int, ...] = ()
    colour: tuple[float, ...] = ()
    realigned: tuple[str, ...] = ()
    links: Array | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "subjects", tuple(self.subjects))
        if tuple(each.id for each in self.identities) != self.subjects:
            object.__setattr__(self, "identities", identify(self.subjects))
        object.__setattr__(self, "points", frozen(self.points))
        if self.points.ndim != 3 or self.points.shape[::2] != (len(self.subjects), 3):
            raise ShapeStudioError(f"points must have the shape ({len(self.subjects)}, M, 3), not {self.points.shape}")
        object.__setattr__(self, "faces", checked_faces(self.faces, self.points.shape[1]))
        if len(set(self.subjects)) < len(self.subjects):
            raise ShapeStudioError("two subjects have the same name")
        for subject, points in zip(self.subjects, self.points, strict=True):
            if not np.isfinite(points).all():
                raise ShapeStudioError(f"{subject} has points that are not finite numbers")

    def __len__(self) -> int:
        return len(self.subjects)

    @property
    def people(self) -> tuple[str, ...]:
        """Each subject's person."""
        return tuple(each.person for each in self.identities)

    @property
    def remarks(self) -> tuple[str, ...]:
        """What every result made from this cohort must say: the notes, and who was left out."""
        estimated = [each.id for each in self.identities if each.estimated]
        partly = [f"Partly estimated, and used: {listed(estimated, most=len(estimated))}."] if estimated else []
        return *self.notes, *partly, *left_out_sentences(self.left_out)

    @property
    def mirrored(self) -> tuple[str, ...]:
        """The subjects that are mirror images of their original files."""
        adjusted = (subject for subject in self.subjects if subject in self.adjustments)
        return tuple(subject for subject in adjusted if np.linalg.det(self.adjustments[subject]) < 0)

    @property
    def unrestricted(self) -> "Cohort":
        """The same subjects' whole shapes, if these are a region; otherwise the cohort itself."""
        return self if self.whole is None else self.whole.select(self.subjects)

    def surface(self, subject: str) -> Surface:
        return Surface(self.points[self._index(subject)], self.faces)

    def select(self, subjects: Iterable[str]) -> "Cohort":
        """These subjects, in this order."""
        chosen = tuple(subjects)
        if chosen == self.subjects:
            return self
        rows = [self._index(name) for name in chosen]
        identities = tuple(self.identities[row] for row in rows)
        return replace(self, subjects=chosen, points=self.points[rows], identities=identities)

    def without(self, *subjects: str) -> "Cohort":
        dropped = {self._index(name) for name in subjects}
        return self.select(name for index, name in enumerate(self.subjects) if index not in dropped)

    def without_person(self, subject: str) -> "Cohort":
        """Less the subject, and the same person's other sides and visits."""
        person = self.identities[self._index(subject)].person
        return self.select(each.id for each in self.identities if each.person != person)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {subject: row for row, subject in enumerate(self.subjects)}

    def _index(self, subject: str) -> int:
        if subject not in self._rows:
            raise ShapeStudioError(f"{self.structure} has no subject named {subject}")
        return self._rows[subject]


def checked_faces(faces: Array, point_count: int) -> Array:
    """Read-only triangles. An index out of range would crash VTK, so none gets past here."""
    faces = np.asarray(faces)
    if faces.size and (faces.ndim != 2 or faces.shape[1] != 3):
        raise ShapeStudioError(f"faces must have the shape (F, 3), not {faces.shape}")
    if faces.size and not (faces.min() >= 0 and faces.max() < point_count):
        raise ShapeStudioError("a face refers to a point that does not exist")
    return frozen(faces.reshape(-1, 3), np.int32)
