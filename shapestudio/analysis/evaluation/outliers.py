"""The subjects that are unlike the rest, and those most like a given shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.geometry.procrustes import Alignment, align_shapes, best_pose
from shapestudio.models.folds import deal_folds, held_out_rows, people_of
from shapestudio.models.training import room_to_train, smaller_gram

OUTLIER_SCORE = 3.5  # the usual limit of a robust z-score (Iglewicz and Hoaglin, 1993)
MIN_FOR_OUTLIERS = 5  # people; with fewer, a median and its spread mean little
# The share of a typical subject's squared distance from the median that is treated as noise.
_RIDGE = 0.1
_SD_PER_MAD = 1.4826  # for a normal distribution
# A few subjects can agree closely by chance; a spread of at least this keeps a gap of under 40% from being flagged.
_MIN_SPREAD = 0.1
_ROUNDING = 1e-6  # of the cohort's extent; a smaller distance is none
_ROWS_AT_ONCE = 1024  # bounds the memory


@dataclass(frozen=True, eq=False)
class Outliers:
    """How unusual each subject of a cohort is.

    Attributes
    ----------
    structure : str
    subjects : tuple of N str
    distance : array (N,)
        From the median shape, as the root mean square over the points, in mm.
    residual : array (N,)
        What no mix of the other people's shapes explains, in the same unit.
    scores : array (N,)
        The larger of the two measures' robust z-scores, on a logarithmic scale.
    limits : (float, float)
        The distance and the residual past which a subject is flagged.
    notes : tuple of str
        The cohort's remarks, such as who was left out.
    """

    structure: str
    subjects: tuple[str, ...]
    distance: Array
    residual: Array
    scores: Array
    limits: tuple[float, float]
    notes: tuple[str, ...] = ()

    @property
    def flagged(self) -> tuple[str, ...]:
        """The subjects whose score passes 3.5, the worst first."""
        return tuple(self.subjects[n] for n in np.argsort(-self.scores) if self.scores[n] > OUTLIER_SCORE)


@dataclass(frozen=True)
class Likeness:
    """How near one subject is to a given shape.

    Attributes
    ----------
    subject : str
    distance : float
        The mean over the points, in the mm of the shape that was asked about.
    """

    subject: str
    distance: float


@serial_blas
def find_outliers(
    cohort: Cohort, align: Alignment = "rigid", progress: Progress = SILENT, people: Mapping[str, str] | None = None
) -> Outliers:
    """Flag the subjects that lie far from the median shape, or that the other people's shapes do not explain.

    No shape of a person has a part in that person's residuals: in a model of everyone, an odd shape gets a mode to
    itself, and an odd person's two sides would vouch for each other.

    Parameters
    ----------
    cohort : Cohort
        Of at least five people.
    align : {"rigid", "similarity", "none"}
    progress : Progress
    people : mapping of subject to person, optional
        By default, ``cohort.people``.

    Returns
    -------
    Outliers
    """
    persons = people_of(cohort, people)
    if (count := len(set(persons))) < MIN_FOR_OUTLIERS:
        whom = "subjects" if count == len(cohort) else "people"
        raise ShapeStudioError(f"finding outliers needs at least {MIN_FOR_OUTLIERS} {whom}, not {count}")
    room_to_train(cohort.points, 0, f"finding the outliers of {cohort.structure}")
    progress.update(0.0, f"Looking for unusual shapes of {cohort.structure}")
    rows = align_shapes(cohort.points, align).reshape(len(cohort), -1)
    offsets = (rows - np.median(rows, axis=0)) / np.sqrt(cohort.points.shape[1])
    distance = lengths(offsets)
    ridge = max(_RIDGE * np.median(distance) ** 2, (_ROUNDING * distance.max()) ** 2, np.finfo(float).tiny)
    offsets /= np.sqrt(ridge)
    held_out = held_out_rows(deal_folds(persons, count))
    residual = np.sqrt(ridge) * _held_out_residuals(offsets, held_out, progress.part(0.2, 1.0))
    logs = np.log(np.maximum([distance, residual], max(_ROUNDING * np.ptp(rows), np.finfo(float).tiny)))
    centres = np.median(logs, axis=1, keepdims=True)
    spreads = np.maximum(_SD_PER_MAD * np.median(abs(logs - centres), axis=1, keepdims=True), _MIN_SPREAD)
    limits = np.exp(centres + OUTLIER_SCORE * spreads).ravel().tolist()
    progress.update(1.0)
    scores = ((logs - centres) / spreads).max(axis=0)
    return Outliers(
        cohort.structure, cohort.subjects, distance, residual, scores, (limits[0], limits[1]), cohort.remarks
    )


def _held_out_residuals(rows: Array, folds: Sequence[Array], progress: Progress) -> Array:
    """(N,) what a regression on the other folds, with a ridge of one, leaves of each of ``rows`` X (N, D).

    With K = (X Xᵀ + I)⁻¹, a fold's residuals are its rows of K X, divided by its block of K. Where N > D, Woodbury's
    identity gives both from A = (Xᵀ X + I)⁻¹: K X = X A, and K = I − X A Xᵀ. So the smaller matrix is inverted.
    """
    gram = smaller_gram(rows)
    np.einsum("ii->i", gram)[...] += 1
    inverse, by_subject = np.linalg.inv(gram), len(gram) == len(rows)
    residuals = np.empty(len(rows))
    for start in progress.track(range(0, len(folds), _ROWS_AT_ONCE)):
        batch = folds[start : start + _ROWS_AT_ONCE]
        chosen = np.concatenate(batch)
        products = inverse[chosen] @ rows if by_subject else rows[chosen] @ inverse
        for fold, own in zip(batch, np.split(products, np.cumsum(list(map(len, batch)))[:-1]), strict=True):
            block = inverse[np.ix_(fold, fold)] if by_subject else np.eye(len(fold)) - own @ rows[fold].T
            residuals[fold] = lengths(np.linalg.inv(block) @ own)
    return residuals


@serial_blas
def most_alike(
    cohort: Cohort, shape: Surface, count: int = 5, align: Alignment = "rigid", progress: Progress = SILENT
) -> tuple[Likeness, ...]:
    """Find the subjects nearest to a shape.

    Parameters
    ----------
    cohort : Cohort
    shape : Surface
        In the cohort's correspondence, in any pose.
    count : int
        How many subjects are wanted.
    align : {"rigid", "similarity", "none"}
        How each subject is laid on the shape.
    progress : Progress

    Returns
    -------
    tuple of Likeness
        The nearest first.
    """
    if shape.points.shape != cohort.points.shape[1:] or (
        len(shape.faces) and len(cohort.faces) and not np.array_equal(shape.faces, cohort.faces)
    ):
        raise NotCorrespondedError(f"the shape is not in correspondence with the {cohort.structure} cohort")
    if not np.isfinite(shape.points).all():
        raise ShapeStudioError("the shape has points that are not finite numbers")
    distances = [
        float(lengths(best_pose(points, shape.points, align).apply(points) - shape.points).mean())
        for points in progress.track(cohort.points, "Comparing with each subject")
    ]
    return tuple(Likeness(cohort.subjects[n], distances[n]) for n in np.argsort(distances, kind="stable")[:count])
