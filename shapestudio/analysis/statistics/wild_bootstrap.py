"""P-values that hold when subjects differ in spread, also in small groups.

Each row is first divided by its estimated standard deviation. A draw then gives each person a random sign, as in a
wild bootstrap. The signs are put on the few tested columns rather than on the many of the response. The signed columns
are made orthogonal to the nuisance again and given their old lengths, so that every draw has the variance of the
observed statistic. The weights settle most of the unequal spread, and the signs, which leave each person's own
errors, the rest. The observed statistic stays the unweighted sum of squares: a weighted one would be ruled by
whichever small group happened to vary least.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shapestudio.analysis.evaluation.significance import SIGNIFICANCE
from shapestudio.analysis.statistics.design import Design, independent_columns
from shapestudio.core.arrays import Array
from shapestudio.core.executor import parallel_map
from shapestudio.core.progress import Progress

# Given the rows (C, R, M), the tested columns, each point's statistic, a function that gives those of other rows, and
# the threshold of significance, it returns the statistics to judge. They may only be lower than the rows' own.
Confirmation = Callable[[Array, Array, Array, Callable[[Array], Array], float], Array]

# A draw that changes every sign gives the observed statistic but for rounding, and must count as a tie.
_TIE = 1 - 1e-9
# The points are compared in single precision, which halves the time.
_POINT_TIE = 1 - 1e-5
# Points and draws are taken in tiles that fit the processor's cache.
_TILE_POINTS, _TILE_DRAWS = 128, 250
# Each row counts as having this much of an observation at the pooled variance, so that no weight is infinite.
_PRIOR_DF = 0.01
_MAX_SCORING_STEPS, _SCORING_TOLERANCE = 50, 1e-10


@dataclass(frozen=True, eq=False)
class PointTests:
    """The test of a hypothesis at each point.

    Attributes
    ----------
    pillai : array (M,)
        Pillai's trace of the unweighted fit. For one value at each point, that is the partial R².
    p_uncorrected, p_corrected : array (M,)
        For the point alone, and corrected over all points by their maximum (Westfall and Young, 1993).
    """

    pillai: Array
    p_uncorrected: Array
    p_corrected: Array

    @property
    def significant(self) -> Array:
        """(M,) the points that differ, with a 5% chance of any false one."""
        return self.p_corrected <= SIGNIFICANCE


class WildBootstrap:
    """The null distribution of one hypothesis.

    Parameters
    ----------
    design : Design
    weights : array (R,)
        One over each row's standard deviation, from ``inverse_deviations``.
    persons : array (R,)
        Counted from 0. Rows of one person share a sign.
    draws, seed : int
    """

    def __init__(self, design: Design, weights: Array, persons: Array, draws: int, seed: int) -> None:
        self._design, self._weights, self._persons = design, weights[:, None], persons
        self._draws, self._seed = draws, seed
        self._nuisance = np.linalg.qr(design.nuisance * self._weights)[0]
        self._directions, lengths, _ = np.linalg.svd(design.tested / self._weights, full_matrices=False)
        self._lengths = lengths / lengths.max()
        self._tested = self._directions * self._lengths
        self._batches = range(0, draws, _TILE_DRAWS)

    def signs(self, start: int) -> Array:
        """(B, R) for the batch of draws from ``start`` on."""
        shape = min(_TILE_DRAWS, self._draws - start), self._persons.max() + 1
        return (1.0 - 2 * np.random.default_rng([self._seed, start]).integers(2, size=shape))[:, self._persons]

    def p_value(self, scores: Array, progress: Progress) -> float:
        """Of the sum of squares of ``scores`` (R, D), the response in any orthonormal basis."""
        adjusted = self._adjusted(scores)
        observed = np.sum((self._tested.T @ adjusted) ** 2)

        def count(start: int) -> int:
            fitted = self._columns(start).reshape(-1, len(adjusted)) @ adjusted
            squares = np.einsum("bd,bd->b", fitted, fitted).reshape(-1, self._design.df).sum(axis=1)
            return int(np.count_nonzero(squares >= observed * _TIE))

        return (1 + sum(parallel_map(count, self._batches, progress, "Testing the whole"))) / (1 + self._draws)

    def point_tests(
        self, rows: Array, noise: float, progress: Progress, confirm: Confirmation | None = None
    ) -> PointTests:
        """By Pillai's trace of the weighted ``rows`` (C, R, M). Variation below ``noise`` does not count."""
        channels, design = len(rows), self._design
        tiles, observed = [], []
        for tile in _tiles(rows):
            white = self._whitened(self._adjusted(tile), noise)
            observed.append(_trace(self._tested, white))
            tiles.append(np.hstack(list(white), dtype=np.float32))
        bars = [(each * _POINT_TIE).astype(np.float32) for each in observed]

        def run(start: int) -> tuple[Array, Array]:
            columns = self._columns(start).astype(np.float32)
            largest, counts = np.zeros(len(columns), np.float32), []
            for tile, bar in zip(tiles, bars, strict=True):
                fitted = (columns.reshape(-1, len(tile)) @ tile).reshape(len(columns), design.df * channels, -1)
                traces = np.einsum("bcm,bcm->bm", fitted, fitted)
                np.maximum(largest, traces.max(axis=1), out=largest)
                counts.append((traces >= bar).sum(axis=0, dtype=np.int16))
            return largest, np.concatenate(counts)

        def traces_of(others: Array) -> Array:
            whitened = (self._whitened(self._adjusted(tile), noise) for tile in _tiles(others))
            return np.concatenate([_trace(self._tested, white) for white in whitened]) * _POINT_TIE

        batches, reached = [], np.zeros(rows.shape[2])
        for largest, counts in parallel_map(run, self._batches, progress, "Testing each point"):
            batches.append(largest)
            reached += counts
        maxima, judged = np.sort(np.concatenate(batches)), np.concatenate(bars)
        threshold = float(maxima[-int(SIGNIFICANCE * (1 + self._draws))])
        if confirm and judged.max() > threshold:
            judged = confirm(rows, design.tested, judged, traces_of, threshold)
        unweighted = (tile - design.nuisance @ (design.nuisance.T @ tile) for tile in _tiles(rows))
        return PointTests(
            np.concatenate([_trace(design.tested, self._whitened(tile, noise)) for tile in unweighted]),
            (1 + reached) / (1 + self._draws),
            (1 + self._draws - np.searchsorted(maxima, judged)) / (1 + self._draws),
        )

    def _adjusted(self, rows: Array) -> Array:
        weighted = rows * self._weights
        weighted -= self._nuisance @ (self._nuisance.T @ weighted)
        return weighted

    def _columns(self, start: int) -> Array:
        """(B, q, R) the tested columns of a batch of draws."""
        signed = self.signs(start)[:, None] * self._directions.T
        flat = signed.reshape(-1, signed.shape[2])
        flat -= (flat @ self._nuisance) @ self._nuisance.T
        return (self._lengths[:, None] * _inverse_root(signed @ signed.mT, 1e-10)) @ signed

    def _whitened(self, rows: Array, noise: float) -> Array:
        """(C, R, M) with each point's sums of squares and products, in the tested strata, made the identity."""
        shares = self._design.stratum_shares
        products = np.einsum("crm,drm->mcd", rows * (shares / shares.max())[:, None], rows)
        roots = _inverse_root(products, rows.shape[1] * noise**2)
        return np.einsum("cdm,crm->drm", np.ascontiguousarray(roots.transpose(1, 2, 0)), rows)


def inverse_deviations(design: Design, scores: Array, predictors: Array) -> Array:
    """Model the rows' variances, pooled over the whole response, as log-linear in ``predictors``.

    With groups as the predictors, that gives each group its own variance, as in Welch's test.

    Parameters
    ----------
    design : Design
    scores : array (R, D)
    predictors : array (R, k)
        They span a constant. Each stratum is fitted on its own.

    Returns
    -------
    array (R,)
        One over each row's standard deviation, with a median of 1.
    """
    residuals = design.residuals(scores)
    squares, left = np.einsum("rd,rd->r", residuals, residuals), 1 - design.leverage
    floor = max(1e-12 * squares.mean(), 1e-24 * np.mean(scores**2), 1e-290)
    log_variances = np.empty(len(squares))
    for stratum in np.unique(design.layout.strata):
        rows = design.layout.strata == stratum
        pooled = max((squares[rows].sum() + _PRIOR_DF * squares.mean()) / (left[rows].sum() + _PRIOR_DF), floor)
        df = left[rows] + _PRIOR_DF
        ratios = (squares[rows] / pooled + _PRIOR_DF) / df
        log_variances[rows] = np.log(pooled) + _gamma_regression(predictors[rows], ratios, df)
    return np.exp((np.median(log_variances) - log_variances) / 2)


def _gamma_regression(predictors: Array, values: Array, weights: Array) -> Array:
    """The fitted logarithms, by Fisher scoring."""
    roots = np.sqrt(weights)
    basis, fitted = independent_columns(predictors * roots[:, None])[1], np.zeros(len(values))
    for _ in range(_MAX_SCORING_STEPS):
        step = basis @ (basis.T @ (roots * (values * np.exp(-fitted) - 1))) / roots
        fitted += step / max(1.0, abs(step).max())
        if abs(step).max() < _SCORING_TOLERANCE:
            break
    return fitted


def _inverse_root(products: Array, floor: float) -> Array:
    """The symmetric inverse square root of each of ``products`` (..., k, k); zero in directions below ``floor``."""
    values, vectors = np.linalg.eigh(products)
    real = values > np.maximum(floor, 1e-12 * values[..., -1:])
    return (vectors * (real / np.sqrt(np.where(real, values, 1.0)))[..., None, :]) @ vectors.mT


def _tiles(rows: Array) -> list[Array]:
    return np.split(rows, range(_TILE_POINTS, rows.shape[2], _TILE_POINTS), axis=2)


def _trace(tested: Array, white: Array) -> Array:
    return ((tested.T @ white) ** 2).sum(axis=(0, 1))
