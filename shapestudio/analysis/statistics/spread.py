"""Whether one group varies more than another."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from shapestudio.analysis.evaluation.significance import holm
from shapestudio.analysis.statistics.comparisons import MAX_GROUPS_IN_PAIRS
from shapestudio.analysis.statistics.design import FITTED_EXACTLY, independent_columns, sum_by
from shapestudio.analysis.statistics.formula import Term, others_than
from shapestudio.analysis.statistics.linear_model import LinearModel
from shapestudio.analysis.statistics.mixed import covariance_factor
from shapestudio.core.arrays import Array
from shapestudio.core.progress import Progress

# With fewer people, the distances from their own mean mostly repeat each other.
_MIN_PEOPLE = 4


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
    matrix, variable = model.matrix, model.matrix.variables[term[0].variable]
    members = [variable.values == group for group in range(len(variable.groups))]
    if len(term) > 1 or not members or min(len(set(model.persons[rows])) for rows in members) < _MIN_PEOPLE:
        return None
    distances, informative = _distances(model)
    # The square root of a distance is nearly symmetric, which random signs need.
    roots = LinearModel(matrix, np.sqrt(distances)[:, None, None], model.persons, model.layout.pairing)
    whole = roots.term_design(term, others_than(term, matrix.terms))
    if not whole.df or not all((rows & informative).any() for rows in members):
        return None
    p_value = roots.bootstrap(whole, term, draws, seed).p_value(roots.scores, progress.quiet())
    pairs = {(0, 1): p_value} if len(members) == 2 else {}
    if 2 < len(members) <= MAX_GROUPS_IN_PAIRS:
        rows = [matrix.average_row({variable.name: group}) for group in range(len(members))]
        for first, second in combinations(range(len(members)), 2):
            if roots.predictor.can_estimate(difference := rows[second] - rows[first]):
                bootstrap = roots.bootstrap(roots.contrast_design(difference)[0], term, draws, seed)
                pairs[first, second] = bootstrap.p_value(roots.scores, progress.quiet())
    deviations = tuple(float(np.sqrt(np.mean(distances[rows & informative] ** 2))) for rows in members)
    corrected = dict(zip(pairs, holm(np.array(list(pairs.values()))).tolist(), strict=True))
    return Spread(distances, deviations, p_value, corrected)


def _distances(model: LinearModel) -> tuple[Array, Array]:
    """(N,) each, and whether it says anything. Uncorrected, a small group would seem to vary less."""
    columns, scores, persons = model.matrix.array, model.subject_scores, model.persons
    basis = independent_columns(columns)[1]
    left = 1 - (basis**2).sum(axis=1)
    if model.layout.pairing != "independent":
        # The fit takes up more of an error that all of a person's shapes share.
        ratio = covariance_factor(columns, np.ones((len(basis), 1)), persons, scores).item() ** 2
        sums = sum_by(persons, basis)
        shared = 1 + ((basis @ (sums.T @ sums) - 2 * sums[persons]) * basis).sum(axis=1)
        left = (left + ratio * shared) / (1 + ratio)
    squares = ((scores - basis @ (basis.T @ scores)) ** 2).sum(axis=1) / len(model.mean)
    informative = left > FITTED_EXACTLY
    return np.sqrt(np.divide(squares, left, out=np.zeros(len(left)), where=informative)), informative
