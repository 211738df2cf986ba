"""Principal component analysis of shapes as 3M-vectors (Chen and Shapiro, equations 1 to 3)."""

from collections.abc import Sequence

import numpy as np

from shapestudio.core.progress import Progress
from shapestudio.models.method import Method, Subspace
from shapestudio.models.training import Training, principal_axes


def _subspaces(trainings: Sequence[Training], count: int, progress: Progress) -> list[Subspace]:
    found = []
    for training in progress.track(trainings):
        _, axes = principal_axes(training.rows, count, np.linalg.eigh(training.gram))
        found.append(Subspace(axes.reshape(count, 3, -1)))
    return found


PCA = Method(
    name="pca",
    label="PCA",
    explanation="The modes are orthogonal and uncorrelated, and come in order of variance.",
    subspaces=_subspaces,
    most_components=lambda shapes, points: min(shapes - 1, 3 * points),
)
