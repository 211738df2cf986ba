"""The parallel factor model, by alternating least squares (Chen and Shapiro, equations 8 and 9).

This solver has tensorly's start, updates and stopping rule, and is kept because it fits the folds and counts of a
cross-validation as one batch, many times faster (docs/performance.md); a single model is a batch of one. A pattern over
the points is always a blend of the data's rows, so a sweep needs just one large product: the blends times the rows'
Gram matrix. All the counts of a training set share that product.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.progress import Progress
from shapestudio.models.method import Method, Subspace, solve_gram
from shapestudio.models.methods.decompositions import MAX_SWEEPS, PARAFAC_TOLERANCE
from shapestudio.models.training import Training

# With more rows than this many times their length, two products with the rows cost less than one with the Gram matrix.
_MAX_GRAM_ROWS = 1.5
# From this many rows on, that product is most of the work. After the first sweeps, which take the large steps, only its
# change is computed, in single precision: twice as fast, and right to about 1e-7.
_MANY_ROWS, _EXACT_SWEEPS = 300, 10
_TINY = np.finfo(float).tiny  # an empty component stays zero


def _subspaces(trainings: Sequence[Training], count: int, progress: Progress) -> list[Subspace]:
    return _batched_subspaces(trainings, [count], progress)[0]


def _batched_subspaces(
    trainings: Sequence[Training], counts: Sequence[int], progress: Progress
) -> list[list[Subspace]]:
    rows = np.stack([np.concatenate(training.condensed.swapaxes(0, 1)) for training in trainings])
    times_gram = _GramProduct(rows)
    energy = np.maximum(np.einsum("frp,frp->f", rows, rows), _TINY)
    runs = [_Batch(rows, np.stack([each.subject_axes(count)[0].T for each in trainings]), energy) for count in counts]
    # A finished run keeps its rows, or its neighbours' rounding would depend on when the other sets converge.
    blends, ends = np.empty((len(rows), sum(counts), rows.shape[1])), np.cumsum(counts)
    places = [np.s_[:, end - count : end] for count, end in zip(counts, ends, strict=True)]
    for _ in progress.track(range(MAX_SWEEPS)):
        if not (active := [(run, place) for run, place in zip(runs, places, strict=True) if run.active.any()]):
            break
        for run, place in active:
            blends[place] = run.next_blends()
        overlaps = times_gram(blends)
        for run, place in active:
            run.finish_sweep(blends[place], overlaps[place])
    axes = [training.reduced().axes for training in trainings]
    return [list(map(Subspace, run.terms(rows), axes)) for run in runs]


class _GramProduct:
    """Multiplies each sweep's blends (F, K, 3N) by the Gram matrix of ``rows`` (F, 3N, P)."""

    def __init__(self, rows: Array) -> None:
        self._factors = [rows @ rows.mT] if rows.shape[1] <= _MAX_GRAM_ROWS * rows.shape[2] else [rows, rows.mT]
        self._exact_left = _EXACT_SWEEPS if rows.shape[1] >= _MANY_ROWS else MAX_SWEEPS

    def __call__(self, blends: Array) -> Array:
        if self._exact_left:
            self._product = reduce(np.matmul, self._factors, blends)
            self._exact_left -= 1
            if not self._exact_left:
                self._factors, self._blends = [each.astype(np.float32) for each in self._factors], blends.copy()
        else:
            change = np.subtract(blends, self._blends, out=np.empty(blends.shape, np.float32))
            self._product += reduce(np.matmul, self._factors, change)
            self._blends[...] = blends
        return self._product


class _Batch:
    """L components for each of F training sets, whose ``rows`` (F, 3N, P) are the x, then the y, then the z."""

    def __init__(self, rows: Array, weights: Array, energy: Array) -> None:
        folds, count, shapes = weights.shape
        self.active, self._error, self._energy = np.ones(folds, bool), np.full(folds, np.inf), energy
        self._weights = weights / np.maximum(lengths(weights), _TINY)[..., None]
        self._weight_gram = self._weights @ self._weights.mT
        # The point mode is already in its principal axes.
        patterns = np.eye(count, rows.shape[2])
        self._overlaps = (patterns @ rows.mT).reshape(folds, count, 3, shapes)
        self._pattern_gram = patterns @ patterns.T
        self._kept_directions, self._kept_blends = np.empty((folds, count, 3)), np.empty((folds, count, 3 * shapes))

    def next_blends(self) -> Array:
        """(F, L, 3N): the directions are updated, and then the patterns, which are these times the rows."""
        gram = self._pattern_gram * self._weight_gram
        self._directions = solve_gram(gram, np.matvec(self._overlaps, self._weights))
        self._direction_gram = self._directions @ self._directions.mT
        mixing = _inverse(self._direction_gram * self._weight_gram)[:, :, None] * self._directions.mT[:, None]
        return (mixing.reshape(len(gram), -1, gram.shape[-1]) @ self._weights).reshape(self._kept_blends.shape)

    def finish_sweep(self, blends: Array, overlaps: Array) -> None:
        """``overlaps`` (F, L, 3N) are those of the patterns with the rows. A set that has converged keeps its terms."""
        self._pattern_gram, self._overlaps = overlaps @ blends.mT, overlaps.reshape(self._overlaps.shape)
        by_subject = np.vecmat(self._directions, self._overlaps)
        self._weights = _inverse(self._direction_gram * self._pattern_gram) @ by_subject
        self._weight_gram = self._weights @ self._weights.mT

        np.copyto(self._kept_blends, blends, where=self.active[:, None, None])
        scaled = self._directions * lengths(self._weights)[..., None]
        np.copyto(self._kept_directions, scaled, where=self.active[:, None, None])
        error = np.sqrt(np.abs(1 - np.einsum("fln,fln->f", self._weights, by_subject) / self._energy))
        self.active &= np.abs(self._error - error) >= PARAFAC_TOLERANCE
        self._error = error

    def terms(self, rows: Array) -> Array:
        """(F, L, 3, P) the products of direction and pattern, heaviest first."""
        terms = self._kept_directions[..., None] * (self._kept_blends @ rows)[:, :, None]
        order = np.argsort(-lengths(terms.reshape(*terms.shape[:2], -1)), axis=1, kind="stable")
        return np.take_along_axis(terms, order[..., None, None], axis=1)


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
    batched=_batched_subspaces,
    may_be_uncentred=True,
)
