"""The Tucker decomposition with ranks (3, Q, L), by orthogonal iteration (Chen and Shapiro, equations 10 to 12).

The start and the stopping rule are tensorly's defaults, so its result is the test. The x, y, z mode is at full rank
and needs no factor.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.progress import Progress
from shapestudio.models.method import MIXING_COEFFICIENTS, Method, Subspace
from shapestudio.models.training import Training, principal_axes

_MIN_SWEEPS, _MAX_SWEEPS = 3, 100
_TOLERANCE = 1e-4


def tucker_method(point_rank: int | None = None) -> Method:
    """Tucker with Q = ``point_rank``, or with Q = L by default."""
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
        may_be_uncentred=True,
    )


def _subspaces(trainings: Sequence[Training], count: int, progress: Progress, point_rank: int | None) -> list[Subspace]:
    tensors = np.stack([training.condensed for training in trainings])
    starts = np.stack([training.subject_axes(count, transposed=True)[1] for training in trainings])
    cores = _mode_three_basis(tensors, starts, min(point_rank or count, 3 * count, tensors.shape[3]), count, progress)
    return [Subspace(core, training.reduced().axes) for core, training in zip(cores, trainings, strict=True)]


def _mode_three_basis(tensors: Array, subjects: Array, point_rank: int, count: int, progress: Progress) -> Array:
    """For each of ``tensors`` (F, N, 3, P), the core times the point factor (F, count, 3, P)."""
    folds, shapes, _, size = tensors.shape
    rows = tensors.reshape(folds, shapes, -1)
    energy = np.maximum(np.einsum("fnk,fnk->f", rows, rows), 1e-300)
    result = np.empty((folds, count, 3, size))
    active, error = np.arange(folds), np.full(folds, np.inf)
    for sweep in range(1, _MAX_SWEEPS + 1):
        progress.check()
        patterns = principal_axes((subjects @ rows).reshape(-1, 3 * count, size), point_rank)[1]
        by_pattern = (rows.reshape(-1, 3 * shapes, size) @ patterns.mT).reshape(-1, shapes, 3 * point_rank)
        core, subjects = principal_axes(by_pattern.mT, count)

        previous, error = error, np.sqrt(np.abs(1 - np.einsum("fkl,fkl->f", core, core) / energy))
        done = ((np.abs(previous - error) < _TOLERANCE) & (sweep >= _MIN_SWEEPS)) | (sweep == _MAX_SWEEPS)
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
