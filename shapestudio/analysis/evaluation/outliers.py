"""The subjects that are unlike the rest, and those most like a given shape."""

from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.geometry.procrustes import Alignment, align_shapes, best_pose

OUTLIER_SCORE = 3.5
MIN_FOR_OUTLIERS = 5
# The share of a typical subject's squared distance from the median that is treated as noise.
_RIDGE = 0.1
_SD_PER_MAD = 1.4826
# A few subjects can agree closely by chance; a spread of at least this keeps a gap of under 40% from being flagged.
_MIN_SPREAD = 0.1


@dataclass(frozen=True, eq=False)
class Outliers:
    """Root mean square mm (N,): each subject's ``distance`` from the median shape, and the ``residual`` that no mix
    of the other subjects explains. ``scores`` (N,) is the larger of their robust z-scores, and ``limits`` the
    distance and the residual past which a subject is flagged.
    """

    structure: str
    subjects: tuple[str, ...]
    distance: Array
    residual: Array
    scores: Array
    limits: tuple[float, float]

    @property
    def flagged(self) -> tuple[str, ...]:
        """Worst first."""
        return tuple(self.subjects[n] for n in np.argsort(-self.scores) if self.scores[n] > OUTLIER_SCORE)


@dataclass(frozen=True)
class Likeness:
    """``distance`` is the mean over the points, in the mm of the shape that was asked about."""

    subject: str
    distance: float


@serial_blas
def find_outliers(cohort: Cohort, align: Alignment = "rigid", progress: Progress = SILENT) -> Outliers:
    """A subject has no part in its own residual: in a model of everyone, an odd shape gets a mode to itself."""
    if len(cohort) < MIN_FOR_OUTLIERS:
        raise ShapeStudioError(f"finding outliers needs at least {MIN_FOR_OUTLIERS} subjects, not {len(cohort)}")
    progress.update(0.0, f"Looking for unusual shapes of {cohort.structure}")
    rows = align_shapes(cohort.points, align).reshape(len(cohort), -1)
    offsets = (rows - np.median(rows, axis=0)) / np.sqrt(cohort.points.shape[1])
    distance = lengths(offsets)
    # Leave-one-out residuals of ridge regression, in closed form.
    ridge = max(_RIDGE * np.median(distance) ** 2, 1e-12 * distance.max() ** 2, 1e-300)
    inverse = np.linalg.inv(offsets @ offsets.T / ridge + np.eye(len(cohort)))
    residual = lengths(inverse @ offsets) / np.diag(inverse)
    logs = np.log(np.maximum([distance, residual], 1e-6 * max(np.ptp(rows), 1e-290)))
    centres = np.median(logs, axis=1, keepdims=True)
    spreads = np.maximum(_SD_PER_MAD * np.median(abs(logs - centres), axis=1, keepdims=True), _MIN_SPREAD)
    limits = np.exp(centres + OUTLIER_SCORE * spreads).ravel().tolist()
    progress.update(1.0)
    scores = ((logs - centres) / spreads).max(axis=0)
    return Outliers(cohort.structure, cohort.subjects, distance, residual, scores, (limits[0], limits[1]))


@serial_blas
def most_alike(
    cohort: Cohort, shape: Surface, count: int = 5, align: Alignment = "rigid", progress: Progress = SILENT
) -> tuple[Likeness, ...]:
    """The subjects nearest to a corresponded shape in any pose, the nearest first."""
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
