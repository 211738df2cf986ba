"""The localised model: the leading eigenvectors of the cohort's covariance, damped with distance."""

from collections.abc import Sequence

import numpy as np

from shapestudio.core.arrays import lengths
from shapestudio.core.executor import parallel_map
from shapestudio.core.progress import Progress
from shapestudio.models.method import Method, Subspace
from shapestudio.models.methods.localised_covariance import localised_fields
from shapestudio.models.training import Training


def _subspaces(trainings: Sequence[Training], count: int, progress: Progress) -> list[Subspace]:
    return list(parallel_map(lambda training: _subspace(training, count), trainings, progress))


def _subspace(training: Training, count: int) -> Subspace:
    factors = np.ascontiguousarray(training.offsets.mT) / np.sqrt(len(training.offsets) - 1)
    fields = localised_fields(training.mean, factors, training.leave_one_out_residual(), count, training.alignment)
    rows = fields.mT.reshape(len(fields), -1)
    variances = lengths(rows) ** 2
    # Between the anchors the fields are only nearly orthogonal. Orthogonalising them in order keeps the models nested.
    rows = rows / np.sqrt(np.where(variances > 0, variances, 1.0))[:, None]
    triangle = np.linalg.cholesky(rows @ rows.T + np.diag(variances == 0))
    return Subspace((np.linalg.inv(triangle) @ rows).reshape(len(rows), 3, -1), variances=variances)


LOCALISED = Method(
    name="localised",
    label="Localised",
    explanation=(
        "Distant parts of the surface may vary apart, so the cohort's size does not limit the number of modes. The "
        "first modes resemble PCA's and later ones are more local. They are orthogonal, and their standard "
        "deviations are those expected of new subjects."
    ),
    subspaces=_subspaces,
    # An alignment removes up to seven degrees of freedom.
    most_components=lambda shapes, points: max(3 * points - 7, 1),
    usual_components=60,  # it is not limited by the cohort's size, and its error keeps falling
)
