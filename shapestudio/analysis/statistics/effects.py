"""Effect sizes with 95% confidence intervals, which let the subjects differ in spread."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from shapestudio.analysis.statistics.design import Design
from shapestudio.core.arrays import Array

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def coefficient_intervals(design: Design, responses: Array) -> Array:
    """(3, q, D): the least-squares coefficients of ``responses`` (R, D), and the ends of their t-intervals."""
    squares = design.residuals(responses) ** 2
    columns = (design.error_shares(row**2) for row in design.estimator)
    margins = np.array([_quantile(freedom) * np.sqrt(shares @ squares) for shares, freedom in columns])
    return design.estimator @ responses + np.multiply.outer([0, -1, 1], margins)


def variance_explained(design: Design, scores: Array) -> Estimate:
    """Partial ω²: the share of the adjusted variation that the tested columns explain, less what chance would."""
    ratios = _signal(design, scores, relative=True)
    return Estimate(*(ratios / (ratios + design.independent_rows)).tolist())


def shape_distance(design: Design, scores: Array, point_count: int) -> Estimate:
    """The root mean square movement of the points for a unit of the one tested column, less what chance adds."""
    squares = _signal(design, scores, relative=False) * np.vdot(design.estimator, design.estimator)
    return Estimate(*np.sqrt(squares / point_count).tolist())


def _signal(design: Design, scores: Array, relative: bool) -> Array:
    """The true sum of squares of the effect and its interval; if ``relative``, in units of the error variance.

    A distance between sample means is too long on average, so resampling it would give an interval that never holds
    zero. This one holds every value that lies within t standard errors of the unbiased estimate, each standard error
    being the one that the value itself implies.
    """
    tested = design.tested.shape[1]
    effect, residuals = design.tested_basis.T @ scores, design.residuals(scores)
    effect_squares = np.vdot(effect, effect)
    floor = max(1e-24 * effect_squares, 1e-300)
    pooled = max(np.vdot(residuals, residuals) / design.freedom, floor)
    # Σ is the error covariance of the rows as they weigh in the effect.
    shares, freedom = design.error_shares((design.tested_basis**2).mean(axis=1))
    weighted = np.sqrt(shares)[:, None] * residuals
    error = max(np.vdot(weighted, weighted), floor)
    products = weighted @ weighted.T / error
    # tr(Σ²) without bias, and the error variance in the direction of the effect; tr(Σ) is the unit.
    unevenness = max(np.vdot(products, products) - 1 / freedom, 0.0) * freedom**2 / ((freedom - 1) * (freedom + 2))
    along = np.sum((weighted @ effect.T) ** 2) / max(error * effect_squares, 1e-300)
    estimate = effect_squares / error - tested
    # The estimate's variance is a polynomial in the true value s, and (estimate − s)² = t² × variance is solved for s.
    variance = np.array([0.0, 4 * along, 2 * tested * unevenness * (1 + tested / freedom)])
    if relative:
        variance += 2 * unevenness / design.freedom * np.array([1.0, 2 * tested, 0.0])
    centre = max(estimate, 0.0)
    a, b, c = np.array([1.0, -2 * centre, centre**2]) - _quantile(freedom) ** 2 * variance
    root = np.sqrt(max(b * b - 4 * a * c, 0.0))
    low = 2 * c / (root - b) if c > 0 else 0.0
    high = (root - b) / (2 * a) if a > 0 else 1e30
    return np.array([centre, low, high]) * (error / pooled if relative else error)


def _quantile(freedom: float) -> float:
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
