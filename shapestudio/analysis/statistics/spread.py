"""Whether one group varies more than another."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from shapestudio.analysis.evaluation.significance import holm
from shapestudio.analysis.statistics.comparisons import MAX_GROUPS_IN_PAIRS
from shapestudio.analysis.statistics.design import FITTED_EXACTLY, Design, independent_columns
from shapestudio.analysis.statistics.formula import Term, others_than
from shapestudio.analysis.statistics.linear_model import LinearModel
from shapestudio.analysis.statistics.mixed import covariance_factor
from shapestudio.core.arrays import Array
from shapestudio.core.progress import Progress


@dataclass(frozen=True, eq=False)
class Spread:
    """How far the subjects of each group lie from their expected shapes.

    Attributes
    ----------
    distances : array (N,)
        Each subject's root mean square distance over the points, in the response's unit, corrected for its leverage.
    deviations : tuple of float
        Each group's root mean square of those. Squared and times M, it is the Procrustes variance, or disparity.
    p_value : float
        Of any difference among the groups.
    pairs : dict of (int, int) to float
        The p-value of each pair of groups, with Holm's correction.
    """

    distances: Array
    deviations: tuple[float, ...]
    p_value: float
    pairs: dict[tuple[int, int], float]


def spread_of(model: LinearModel, term: Term, draws: int, seed: int, progress: Progress) -> Spread | None:
    """Put the subjects' distances from the fit through the same model: Levene's test, for shapes (Anderson, 2006).

    Parameters
    ----------
    model : LinearModel
    term : Term
        Tested given the model's other terms.
    draws, seed : int
    progress : Progress

    Returns
    -------
    Spread or None
        None unless ``term`` is one variable with at least four people in each group.
    """
    if not model.shows_spread(term):
        return None
    matrix, variable = model.matrix, model.matrix.variables[term[0].variable]
    members = [variable.values == group for group in range(len(variable.groups))]
    distances, errors, residuals = _distances(model)
    informative = residuals.diagonal() > FITTED_EXACTLY
    # The square root of a distance is nearly symmetric, which random signs need.
    roots = LinearModel(matrix, np.sqrt(distances)[:, None, None], model.persons, model.layout.pairing)
    whole = roots.term_design(term, others_than(term, matrix.terms))
    if not whole.df or not all((rows & informative).any() for rows in members):
        return None
    # Squared distances correlate as the square of their residuals' correlation.
    scales = np.sqrt(np.where(informative, residuals.diagonal(), np.inf))
    seen, true = (
        roots.layout.rows(roots.layout.rows(each**2).T) for each in (residuals / np.outer(scales, scales), errors)
    )

    def p_value(design: Design) -> float:
        # Distances from one estimated mean move together, which would pass for an effect in a small group.
        inflation = _expected_f(design, seen) / _expected_f(design, true)
        scores = roots.scores - (1 - inflation**-0.5) * design.tested @ (design.tested.T @ roots.scores)
        # If the groups vary alike then so do their distances, so they are not weighted.
        return roots.bootstrap(design, None, draws, seed).p_value(scores, progress.quiet())

    overall = p_value(whole)
    pairs = {(0, 1): overall} if len(members) == 2 else {}
    if 2 < len(members) <= MAX_GROUPS_IN_PAIRS:
        rows = [matrix.average_row({variable.name: group}) for group in range(len(members))]
        for first, second in combinations(range(len(members)), 2):
            if roots.predictor.can_estimate(difference := rows[second] - rows[first]):
                pairs[first, second] = p_value(roots.contrast_design(difference)[0])
    deviations = tuple(float(np.sqrt(np.mean(distances[rows & informative] ** 2))) for rows in members)
    corrected = dict(zip(pairs, holm(np.array(list(pairs.values()))).tolist(), strict=True))
    return Spread(distances, deviations, overall, corrected)


def _distances(model: LinearModel) -> tuple[Array, Array, Array]:
    """Each subject's distance (N,), and the covariances (N, N) of errors and of residuals, if all vary alike."""
    columns, scores, persons = model.matrix.array, model.subject_scores, model.persons
    basis, errors = independent_columns(columns)[1], np.eye(len(persons))
    if model.layout.pairing != "independent":
        ratio = covariance_factor(columns, np.ones((len(basis), 1)), persons, scores).item() ** 2
        errors = (errors + ratio * (persons[:, None] == persons)) / (1 + ratio)
    residuals = _residuals(basis, _residuals(basis, errors).T)
    # The fit takes up part of each error. Uncorrected, a small group would seem to vary less.
    left = np.where(residuals.diagonal() > FITTED_EXACTLY, residuals.diagonal(), np.inf)
    return np.sqrt((_residuals(basis, scores) ** 2).sum(axis=1) / len(model.mean) / left), errors, residuals


def _expected_f(design: Design, covariance: Array) -> float:
    """The ratio of the expected mean squares, for rows with this ``covariance`` (R, R) and no effect."""
    error = design.error_weights @ design.residuals(design.residuals(covariance).T).diagonal()
    return float(np.vdot(design.tested, covariance @ design.tested) / design.df / error)


def _residuals(basis: Array, values: Array) -> Array:
    return values - basis @ (basis.T @ values)
