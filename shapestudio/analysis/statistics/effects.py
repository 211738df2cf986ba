"""Effect sizes with 95% confidence intervals, which let the subjects differ in spread."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from shapestudio.analysis.statistics.design import FITTED_EXACTLY, Design
from shapestudio.core.arrays import Array

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A ``value``, and the ``low`` and ``high`` ends of its 95% confidence interval."""

    value: float
    low: float
    high: float


def contrast_interval(design: Design, estimator: Array, rows: Array) -> Array:
    """A contrast of each response, with Student's interval from the HC2 standard error (MacKinnon and White, 1985).

    Parameters
    ----------
    design : Design
    estimator : array (R,)
        Takes the rows to the contrast.
    rows : array (R, D)

    Returns
    -------
    array (3, D)
        The estimates, and the low and high ends. The rows of one person are summed before they are squared.
    """
    factors, df = design.hc2_factors(estimator**2)
    residuals, left = design.residuals(rows), np.maximum(1 - design.leverage, FITTED_EXACTLY)
    own = np.where(left > FITTED_EXACTLY, estimator / np.sqrt(left), 0.0)
    variance = (design.layout.by_person(own[:, None] * residuals) ** 2).sum(axis=0) + (factors - own**2) @ residuals**2
    return estimator @ rows + np.outer([0, -1, 1], _quantile(df) * np.sqrt(np.maximum(variance, 0.0)))


def variance_explained(design: Design, scores: Array) -> Estimate:
    """Partial ω²: the share of the adjusted variation of ``scores`` (R, D) that is explained, less what chance is."""
    ratios = _effect_sum_of_squares(design, scores, relative=True)
    return Estimate(*(ratios / (ratios + design.stratum_shares.sum())).tolist())


def contrast_distance(design: Design, estimator: Array, scores: Array, point_count: int) -> Estimate:
    """The root mean square over the points of the contrast that ``estimator`` (R,) gives, less what chance adds."""
    squares = _effect_sum_of_squares(design, scores, relative=False) * (estimator @ estimator)
    return Estimate(*np.sqrt(squares / point_count).tolist())


def _effect_sum_of_squares(design: Design, scores: Array, relative: bool) -> Array:
    """The true sum of squares Δ of the effect, and its interval; if ``relative``, over the error mean square.

    A distance between sample means is too long on average, so resampling it would give an interval that never holds
    zero. This is a score interval instead, built as Wilson's is for a proportion.

    1. The q rows of the effect are bⱼ = μⱼ + eⱼ, with Σⱼ |μⱼ|² = Δ and errors of covariance Σ. So
       SS = Δ + 2 Σⱼ μⱼ·eⱼ + Σⱼ |eⱼ|², and d = SS − q tr S is unbiased, where S estimates Σ on f degrees of freedom.
    2. For normal errors the three random parts are uncorrelated. Their variances are 4Δs², with s² the error variance
       along the effect; 2q tr Σ²; and 2q² tr Σ² / f. So V(Δ) = 4Δs² + 2q (1 + q/f) tr Σ².
    3. tr Σ² is estimated without bias by f² (tr S² − (tr S)² / f) / ((f − 1)(f + 2)) (Bai and Saranadasa, 1996).
    4. Dividing by the error mean square, itself estimated on n degrees of freedom, adds 2 (Δ² + 2qΔ) tr Σ² / n to V,
       in units of tr Σ (the delta method).
    5. The interval holds every Δ with (d − Δ)² ≤ t² V(Δ), which is a quadratic in Δ.
    """
    q = design.df
    effect, residuals = design.tested.T @ scores, design.residuals(scores)
    effect_squares = np.vdot(effect, effect)
    floor = max(1e-24 * effect_squares, 1e-300)
    pooled = max(design.error_weights @ (residuals**2).sum(axis=1), floor)
    # S weighs the rows as the effect does. From here on tr S is the unit.
    factors, df = design.hc2_factors((design.tested**2).mean(axis=1))
    weighted = np.sqrt(factors)[:, None] * residuals
    trace = max(np.vdot(weighted, weighted), floor)
    products = (weighted @ weighted.T if len(weighted) <= weighted.shape[1] else weighted.T @ weighted) / trace
    trace_of_square = max(np.vdot(products, products) - 1 / df, 0.0) * df**2 / ((df - 1) * (df + 2))
    along_effect = np.sum((weighted @ effect.T) ** 2) / max(trace * effect_squares, 1e-300)
    estimate = max(effect_squares / trace - q, 0.0)
    # The coefficients of Δ², Δ and 1.
    variance = np.array([0.0, 4 * along_effect, 2 * q * trace_of_square * (1 + q / df)])
    if relative:
        variance += 2 * trace_of_square / design.error_df * np.array([1.0, 2 * q, 0.0])
    a, b, c = np.array([1.0, -2 * estimate, estimate**2]) - _quantile(df) ** 2 * variance
    root = np.sqrt(max(b * b - 4 * a * c, 0.0))
    low = 2 * c / (root - b) if c > 0 else 0.0
    high = (root - b) / (2 * a) if a > 0 else 1e30
    return np.array([estimate, low, high]) * (trace / pooled if relative else trace)


def _quantile(df: float) -> float:
    return float(stdtrit(df, (1 + CONFIDENCE) / 2))
