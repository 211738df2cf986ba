"""Two-dimensional PCA of shapes as 3 × M matrices (Chen and Shapiro, equations 4 to 7)."""

from collections.abc import Sequence

import numpy as np

from shapestudio.core.progress import Progress
from shapestudio.models.method import Method, Subspace
from shapestudio.models.training import Training


def _subspaces(trainings: Sequence[Training], count: int, progress: Progress) -> list[Subspace]:
    # Field 3l + i moves every point along axis i, by its weight in component l.
    core = np.eye(3 * count).reshape(3 * count, count, 3).transpose(0, 2, 1).copy()
    return [Subspace(core, training.reduced().axes[:count]) for training in progress.track(trainings)]


TWO_D_PCA = Method(
    name="2dpca",
    label="2DPCA",
    explanation=(
        "Each component is one pattern over the surface with three coefficients, which move it along x (left), "
        "y (posterior) and z (superior). The coefficients can be correlated."
    ),
    subspaces=_subspaces,
    most_components=lambda shapes, points: min(3 * (shapes - 1), points),
    coefficient_names=("x", "y", "z"),
)
