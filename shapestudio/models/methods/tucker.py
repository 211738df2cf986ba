"""The Tucker decomposition with ranks (3, Q, L), by orthogonal iteration (Chen and Shapiro, equations 10 to 12).

tensorly fits a single model. The solver here has the same start and stopping rule, and fits the folds of a
cross-validation as one batch (docs/performance.md). The x, y, z mode is at full rank and needs no factor.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.models.method import MIXING_COEFFICIENTS, Method, Subspace
from shapestudio.models.methods.decompositions import MAX_SWEEPS, TUCKER_TOLERANCE, tucker_fields
from shapestudio.models.training import Training, principal_axes

_MIN_SWEEPS = 3  # as in tensorly


def tucker_method(point_rank: int | None = None) -> Method:
    """The Tucker method with another rank for the points.

    Parameters
    ----------
    point_rank : int, optional
        The number Q of patterns over the surface; by default that of the components, L. With Q ≥ 3L, Tucker is PCA.

    Returns
    -------
    Method
        For ``fit``, ``evaluate`` and ``model_quality``.

    References
    ----------
    De Lathauwer, De Moor and Vandewalle, "On the best rank-1 and rank-(R1, R2, ..., RN) approximation of higher-order
    tensors", SIAM Journal on Matrix Analysis and Applications, 2000.
    """
    if point_rank is not None and point_rank < 1:
        raise ShapeStudioError(f"the rank of the points must be 1 or more, not {point_rank}")
    return Method(
        name="tucker",
        label="Tucker" if point_rank is None else f"Tucker (Q = {point_rank})",
        explanation=(
            "The modes are orthogonal, and are built from a few shared patterns over the surface. "
            "Every mode changes with L."
        ),
        subspaces=partial(_subspaces, point_rank=point_rank),
        most_components=lambda shapes, points: min(shapes - 1, points, 3 * (point_rank or points)),
        nested=False,
        batched=partial(_batched_subspaces, point_rank=point_rank),
        may_be_uncentred=True,
    )


def _subspaces(trainings: Sequence[Training], count: int, progress: Progress, point_rank: int | None) -> list[Subspace]:
    return [
        Subspace(tucker_fields(each.condensed, count, _point_rank(each, count, point_rank)), each.reduced().axes)
        for each in progress.track(trainings)
    ]


def _batched_subspaces(
    trainings: Sequence[Training], counts: Sequence[int], progress: Progress, point_rank: int | None
) -> list[list[Subspace]]:
    tensors, axes = np.stack([each.condensed for each in trainings]), [each.reduced().axes for each in trainings]
    by_count = []
    for count in progress.track(counts):
        starts = np.stack([each.subject_axes(count, transposed=True)[1] for each in trainings])
        cores = _batched_fields(tensors, starts, _point_rank(trainings[0], count, point_rank), count, progress)
        by_count.append(list(map(Subspace, cores, axes)))
    return by_count


def _point_rank(training: Training, count: int, wanted: int | None) -> int:
    """L subject vectors of three coordinates each span at most 3L patterns."""
    return min(wanted or count, 3 * count, training.condensed.shape[2])


def _batched_fields(tensors: Array, subjects: Array, point_rank: int, count: int, progress: Progress) -> Array:
    """For each of ``tensors`` (F, N, 3, P), the core times the point factor (F, count, 3, P)."""
    folds, shapes, _, size = tensors.shape
    rows = tensors.reshape(folds, shapes, -1)
    energy = np.maximum(np.einsum("fnk,fnk->f", rows, rows), np.finfo(float).tiny)
    result = np.empty((folds, count, 3, size))
    active, error = np.arange(folds), np.full(folds, np.inf)
    for sweep in range(1, MAX_SWEEPS + 1):
        progress.check()
        patterns = principal_axes((subjects @ rows).reshape(-1, 3 * count, size), point_rank)[1]
        by_pattern = (rows.reshape(-1, 3 * shapes, size) @ patterns.mT).reshape(-1, shapes, 3 * point_rank)
        core, subjects = principal_axes(by_pattern.mT, count)

        previous, error = error, np.sqrt(np.abs(1 - np.einsum("fkl,fkl->f", core, core) / energy))
        done = ((np.abs(previous - error) < TUCKER_TOLERANCE) & (sweep >= _MIN_SWEEPS)) | (sweep == MAX_SWEEPS)
        result[active[done]] = core[done].mT.reshape(-1, count, 3, point_rank) @ patterns[done, None]
        if done.all():
            break
        if done.any():
            active, error, energy, rows, subjects = (array[~done] for array in (active, error, energy, rows, subjects))
    return result


TUCKER = tucker_method()
MULTILINEAR_TUCKER = replace(
    TUCKER,
    name="tucker-multilinear",
    label="Multilinear Tucker",
    explanation=(
        f"{TUCKER.explanation} A reconstruction also infers the shape's own mixing of x, y and z, which costs "
        f"{MIXING_COEFFICIENTS} more coefficients."
    ),
    multilinear=True,
)
