"""Every subject's landmarks, with how far they can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shapestudio.core.arrays import Array, frozen
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.words import counted, listed
from shapestudio.study.anatomy.sources import Landmarks

SUMMARY_COLUMNS = ("landmark", "structure", "sources", "disagreement", "leave_one_out_error", "largest_error")


@dataclass(frozen=True, eq=False)
class TransferredLandmarks:
    """K landmarks of N subjects. ``points`` are the result.

    Attributes
    ----------
    subjects, names : tuple of str
    structures : tuple of str
        Each landmark's.
    uncorrected : array (N, K, 3)
        ``points`` before any was ``moved``.
    given : bool array (N, K)
        Whether a point is the subject's own, and was not transferred.
    disagreement : array (N, K)
        The root mean square distance, in mm, of the other sources' proposals from their consensus. NaN with under two.
    errors : array (N, K)
        The leave-one-out error, in mm: from a given point to where the other sources put it. NaN elsewhere.
    on_mean : tuple of str
        The landmarks that were placed on a mean shape.
    refined : bool
        Whether patches of the sources' original surfaces were fitted to the subjects'.
    doubts : mapping of str to str
        Why a subject's correspondence is doubtful. Its landmarks are then only there to be inspected.
    moved : mapping
        ``moved[subject][name]`` is a point (3,) that the user has corrected.
    notes : tuple of str
        Sentences on what was corrected, and who was left out.
    """

    subjects: tuple[str, ...]
    names: tuple[str, ...]
    structures: tuple[str, ...]
    uncorrected: Array
    given: Array
    disagreement: Array
    errors: Array
    on_mean: tuple[str, ...] = ()
    refined: bool = False
    doubts: Mapping[str, str] = field(default_factory=dict)
    moved: Landmarks = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @cached_property
    def points(self) -> Array:
        """(N, K, 3) in LPS, in the frame, side and size of each subject's file. NaN where it lacks the structure."""
        points = np.array(self.uncorrected)
        for row, subject in enumerate(self.subjects):
            for column, name in enumerate(self.names if subject in self.moved else ()):
                points[row, column] = self.moved[subject].get(name, points[row, column])
        return frozen(points)

    @property
    def sources(self) -> tuple[str, ...]:
        """The subjects that have landmarks of their own."""
        return tuple(subject for subject, own in zip(self.subjects, self.given, strict=True) if own.any())

    @property
    def source_phrase(self) -> str:
        """Such as "3 subjects and the mean shape"."""
        subjects = [counted(len(self.sources), "subject")] if self.sources else []
        return listed([*subjects, "the mean shape"] if self.on_mean else subjects)

    def of(self, subject: str) -> dict[str, Array]:
        """One subject's points (3,) by name, less those that it lacks."""
        if subject not in self.subjects:
            raise ShapeStudioError(f"there are no landmarks of {subject}")
        points = zip(self.names, self.points[self.subjects.index(subject)], strict=True)
        return {name: point for name, point in points if np.isfinite(point).all()}

    def origin(self, row: int, column: int) -> str:
        """How a subject came by a landmark: "moved", "given", "transferred" or "missing"."""
        if self.names[column] in self.moved.get(self.subjects[row], {}):
            return "moved"
        if self.given[row, column]:
            return "given"
        return "transferred" if np.isfinite(self.uncorrected[row, column]).all() else "missing"

    def summary(self) -> list[tuple[str, str, int, float, float, float]]:
        """A row of ``SUMMARY_COLUMNS`` for each landmark: means over the subjects that are not doubtful, in mm."""
        sure = [subject not in self.doubts for subject in self.subjects]
        return [
            (
                name,
                self.structures[column],
                int(self.given[:, column].sum()) + (name in self.on_mean),
                mean_of(self.disagreement[sure, column]),
                mean_of(self.errors[:, column]),
                float(np.fmax.reduce(self.errors[:, column])),
            )
            for column, name in enumerate(self.names)
        ]

    def verdict(self) -> str:
        """What was transferred from where, and how well, in a sentence or two."""
        text = f"{counted(len(self.names), 'landmark')} on {counted(len(self.subjects), 'subject')}"
        text += f", from {self.source_phrase}."
        if not np.isfinite(self.errors).any():
            return f"{text} Their error can be estimated only from two or more sources."
        worst = max(self.summary(), key=lambda row: np.nan_to_num(row[4]))
        error = f"{mean_of(self.errors):.3g} mm on average, and largest for {worst[0]} ({worst[4]:.3g} mm)"
        return f"{text} The leave-one-out error is {error}."


def mean_of(values: Array) -> float:
    """The mean of those that are not NaN; NaN if all are."""
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else np.nan
