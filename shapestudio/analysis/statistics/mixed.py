"""The linear mixed model: each person's own intercept, and perhaps slope, drawn from a common distribution."""

from dataclasses import dataclass

import numpy as np

from shapestudio.analysis.statistics.design import independent_columns, sum_by
from shapestudio.core.arrays import Array
from shapestudio.models.training import principal_axes

# People can differ by at most this many residual standard deviations; beyond it the likelihood is lost in rounding.
_MAX_RATIO = 1e4
# Modes differ in how much of their variation is personal, so the leading ones each get their own variances.
_SEPARATE_MODES = 10


@dataclass(frozen=True, eq=False)
class Growth:
    """Each person's departure from the average course over time.

    Attributes
    ----------
    time : str
        The variable.
    people : tuple of str
    persons : array (N,)
        Each subject's index into ``people``.
    intercepts, slopes : array (P, M, C)
        The best linear unbiased predictions of the departure at time 0, and of its change per unit of time.
    covariance : array (2, 2)
        Of the true intercepts and slopes, averaged over the points.
    residual_variance : float
        Of one visit about its person's line, averaged over the points.
    coefficients : dict of str to (float, float)
        For a single measurement, each fixed effect and its model-based standard error.
    """

    time: str
    people: tuple[str, ...]
    persons: Array
    intercepts: Array
    slopes: Array
    covariance: Array
    residual_variance: float
    coefficients: dict[str, tuple[float, float]]


def covariance_factor(columns: Array, effects: Array, persons: Array, scores: Array) -> Array:
    """Estimate how much people differ, by restricted maximum likelihood.

    The responses share one ratio of variances, so their profiled likelihoods pool into one. For a single response this
    is the usual fit (Laird and Ware, 1982).

    Parameters
    ----------
    columns : array (N, p)
        The fixed effects.
    effects : array (N, k)
        The columns that have a random coefficient in each person, on a scale of about 1.
    persons : array (N,)
        Counted from 0.
    scores : array (N, D)
        The responses.

    Returns
    -------
    array (k, k)
        Lower triangular L, where L Lᵀ is the random coefficients' covariance over the residual variance.
    """
    from scipy.optimize import minimize

    basis = independent_columns(columns)[1]
    residuals = scores - basis @ (basis.T @ scores)
    residuals /= max(float(np.linalg.norm(residuals)), 1e-300)
    size, df = effects.shape[1], len(basis) - basis.shape[1]
    zz, zx, zy = (_products(effects, other, persons) for other in (effects, basis, residuals))
    zy_squares, flat_zx, flat_zy = zy @ zy.mT, zx.reshape(-1, zx.shape[2]), zy.reshape(-1, zy.shape[2])
    lower = np.tril_indices(size)

    def factor_of(parameters: Array) -> Array:
        factor = np.zeros((size, size))
        # Linear near zero and logarithmic far from it, so the search suits any ratio.
        factor[lower] = np.sinh(parameters)
        return factor

    def deviance(parameters: Array) -> float:
        # By Woodbury's identity, a person's inverse covariance is I − Z shrinkage Zᵀ.
        factor = factor_of(parameters)
        inner = np.eye(size) + factor.T @ zz @ factor
        shrinkage = factor @ np.linalg.inv(inner) @ factor.T
        shrunk = (shrinkage @ zx).reshape(flat_zx.shape).T
        information, cross = np.eye(len(shrunk)) - shrunk @ flat_zx, shrunk @ flat_zy
        error = 1 - np.vdot(shrinkage, zy_squares) - np.vdot(cross, np.linalg.solve(information, cross))
        return np.linalg.slogdet(inner)[1].sum() + np.linalg.slogdet(information)[1] + df * np.log(max(error, 1e-14))

    start, limit = np.eye(size)[lower], np.arcsinh(_MAX_RATIO)
    options = {"initial_simplex": np.vstack([start, start + np.eye(len(start)) / 2]), "xatol": 1e-5, "fatol": 1e-7}
    found = minimize(deviance, start, method="Nelder-Mead", bounds=[(-limit, limit)] * len(start), options=options)
    return factor_of(found.x)


def person_effects(columns: Array, effects: Array, persons: Array, residuals: Array) -> Array:
    """(P, k, D) each person's predicted random coefficients, from the ``residuals`` (N, D) of the fixed effects.

    The other parameters are those of ``covariance_factor``.
    """
    scores, axes = principal_axes(residuals, min(residuals.shape))
    scores, axes = scores[:, scores.any(axis=0)], axes[scores.any(axis=0)]
    zz, predicted = _products(effects, effects, persons), []
    for band in np.split(scores, range(1, min(_SEPARATE_MODES + 1, scores.shape[1])), axis=1):
        factor = covariance_factor(columns, effects, persons, band)
        inner = np.eye(len(factor)) + factor.T @ zz @ factor
        predicted.append(factor @ np.linalg.solve(inner, factor.T @ _products(effects, band, persons)))
    return np.concatenate(predicted, axis=2) @ axes


def _products(effects: Array, other: Array, persons: Array) -> Array:
    """(P, k, j) Zᵀ A within each person."""
    return np.stack([sum_by(persons, column[:, None] * other) for column in effects.T], axis=1)
