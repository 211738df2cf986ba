"""The parallel factor model, by alternating least squares (Chen and Shapiro, equations 8 and 9).

The start, the order of the updates and the stopping rule are tensorly's defaults, so its result is the test. Running
many training sets as one stacked array is what makes leave-one-out fast.
"""

from collections.abc import Sequence

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.progress import Progress
from shapestudio.models.method import Method, Subspace, solve_gram
from shapestudio.models.training import Training

_MOST_SWEEPS = 100
_TOLERANCE = 1e-8


def _subspaces(trainings: Sequence[Training], count: int, progress: Progress) -> list[Subspace]:
    tensors = np.stack([training.condensed for training in trainings])
    starts = np.stack([training.subject_axes(count)[0] for training in trainings])
    cores = _rank_one_terms(tensors, starts, count, progress)
    return [Subspace(core, training.reduced().axes) for core, training in zip(cores, trainings, strict=True)]


def _rank_one_terms(tensors: Array, starts: Array, count: int, progress: Progress) -> Array:
    """For each of ``tensors`` (F, N, 3, P), the products of direction and pattern (F, count, 3, P), heaviest first."""
    folds, shapes, _, size = tensors.shape
    rows = tensors.reshape(folds, shapes, -1)
    energy = np.maximum(np.einsum("fnk,fnk->f", rows, rows), 1e-300)
    # Factors are (F, count, length). The point mode is already in its principal axes.
    patterns = np.tile(np.eye(count, size), (folds, 1, 1))
    weights = starts.mT
    weights = weights / np.maximum(lengths(weights), 1e-300)[..., None]
    pattern_gram, weight_gram = patterns @ patterns.mT, weights @ weights.mT
    result = np.empty((folds, count, 3, size))
    active, error = np.arange(folds), np.full(folds, np.inf)
    for sweep in range(1, _MOST_SWEEPS + 1):
        weighted = (weights @ rows).reshape(-1, count, 3, size)
        directions = solve_gram(pattern_gram * weight_gram, np.matvec(weighted, patterns))
        direction_gram = directions @ directions.mT
        patterns = _inverse(direction_gram * weight_gram) @ np.vecmat(directions, weighted)
        pattern_gram = patterns @ patterns.mT
        terms = directions[..., None] * patterns[:, :, None]
        overlaps = terms.reshape(len(active), count, -1) @ rows.mT
        weights = _inverse(direction_gram * pattern_gram) @ overlaps
        weight_gram = weights @ weights.mT

        previous, error = error, np.sqrt(np.abs(1 - np.einsum("fln,fln->f", weights, overlaps) / energy))
        done = (np.abs(previous - error) < _TOLERANCE) | (sweep == _MOST_SWEEPS)
        if done.any():
            result[active[done]] = terms[done] * lengths(weights[done])[..., None, None]
            active, error, energy, rows, patterns, weights, pattern_gram, weight_gram = (
                array[~done] for array in (active, error, energy, rows, patterns, weights, pattern_gram, weight_gram)
            )
            if not len(active):
                break
        progress.update(sweep / _MOST_SWEEPS)
    order = np.argsort(-lengths(result.reshape(folds, count, -1)), axis=1, kind="stable")
    return np.take_along_axis(result, order[..., None, None], axis=1)


def _inverse(gram: Array) -> Array:
    """With many right-hand sides, multiplying by the inverse is quicker than solving for each."""
    return solve_gram(gram, np.eye(gram.shape[-1]))


PARAFAC = Method(
    name="parafac",
    label="PARAFAC",
    explanation=(
        "Each mode moves the surface along one fixed direction. The modes are neither orthogonal nor uncorrelated: "
        "some partly cancel in real shapes, so one alone can look exaggerated. A mode's variance is what it adds to "
        "those before it, and every mode changes with L."
    ),
    subspaces=_subspaces,
    most_components=lambda shapes, points: min(shapes - 1, points),
    nested=False,
    may_be_uncentred=True,
)
