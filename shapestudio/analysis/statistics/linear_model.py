"""The one linear model that shapes, values on the surface and single measurements all go through."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapestudio.analysis.statistics.design import Design, Pairing, independent_columns, layout_of, sum_by
from shapestudio.analysis.statistics.formula import Factor, Term
from shapestudio.analysis.statistics.mixed import Growth, covariance_factor, person_effects
from shapestudio.analysis.statistics.model_matrix import ModelMatrix
from shapestudio.analysis.statistics.wild_bootstrap import WildBootstrap, inverse_deviations
from shapestudio.core.arrays import Array
from shapestudio.models.training import principal_axes

# A row is estimable if the data's rows combine into it, to within this share of each column's largest value.
_ESTIMABLE = 1e-6
# With fewer people, the distances from their own mean mostly repeat each other.
_MIN_PEOPLE_FOR_SPREAD = 4


@dataclass(frozen=True, eq=False)
class Predictor:
    """A fitted model: from a row of its matrix to the expected response.

    Attributes
    ----------
    matrix : ModelMatrix
    kept : array (k,)
        The columns that have a coefficient.
    aliases : array (k, p)
        Every column as a combination of those.
    coefficients : array (k, M, C)
    centre : array (M, C)
        The expected response at the average row.
    """

    matrix: ModelMatrix
    kept: Array
    aliases: Array
    coefficients: Array
    centre: Array

    def can_estimate(self, difference: Array) -> bool:
        """Whether the data say what a ``difference`` (p,) between rows does. They do not for an empty cell."""
        error = difference - difference[self.kept] @ self.aliases
        return bool(np.all(abs(error) <= _ESTIMABLE * np.maximum(abs(self.matrix.array).max(axis=0), 1e-6)))

    def change(self, difference: Array) -> Array:
        """(..., M, C) for a ``difference`` (..., p) between rows."""
        return np.tensordot(difference[..., self.kept], self.coefficients, 1)

    def at(self, row: Array) -> Array:
        """(..., M, C) for a ``row`` (..., p)."""
        return self.centre + self.change(row - self.matrix.array.mean(axis=0))


class LinearModel:
    """A least-squares fit of any response, which gives the hypotheses about it and their tests.

    Parameters
    ----------
    matrix : ModelMatrix
    values : array (N, M, C)
        C numbers at each of M points: C is 3 for shapes, and M and C are 1 for a single measurement.
    persons : array (N,)
        Counted from 0.
    pairing : {"independent", "within", "between", "mixed"}
        See ``Layout``.
    times : array (N,), optional
        For "mixed": each person has a random slope in these, besides the random intercept.

    Attributes
    ----------
    layout : Layout
    basis : array (R, k)
        Orthonormal, of the model's columns in the layout's rows.
    scores : array (R, D)
        The centred response in the layout's rows, in an orthonormal basis of at most N dimensions.
    subject_scores : array (N, D)
        The same for each observation.
    effects : array (N, 1 or 2)
        The columns with random coefficients: ones, and the standardised times.
    factor : array or None
        For "mixed", see ``covariance_factor``.
    """

    def __init__(
        self, matrix: ModelMatrix, values: Array, persons: Array, pairing: Pairing, times: Array | None = None
    ) -> None:
        self.matrix, self.values, self.persons = matrix, values, persons
        self.mean = values.mean(axis=0)
        centred = (values - self.mean).reshape(len(values), -1)
        self.subject_scores = principal_axes(centred, len(centred))[0] if centred.shape[1] > len(centred) else centred
        self.effects = np.ones((len(values), 1))
        if times is not None:
            self.effects = np.column_stack([self.effects, (times - times.mean()) / times.std()])
        self.factor = None
        if pairing == "mixed":
            self.factor = covariance_factor(matrix.array, self.effects, persons, self.subject_scores)
        self.layout = layout_of(pairing, persons, self.effects, self.factor)
        self.scores = self.layout.rows(self.subject_scores)
        self.kept, self.basis = self._independent(matrix.array)
        # Takes the rows to the coefficients of the kept columns.
        self.estimator = np.linalg.solve(self.basis.T @ self.layout.rows(matrix.array[:, self.kept]), self.basis.T)

    @cached_property
    def rows(self) -> Array:
        """(C, R, M) the centred response in the layout's rows."""
        return np.ascontiguousarray(self.layout.rows(self.values - self.mean).transpose(2, 0, 1))

    @cached_property
    def predictor(self) -> Predictor:
        """The coefficients, and what is needed to predict from them."""
        columns = self.matrix.array
        coefficients = (self.estimator @ self.rows).transpose(1, 2, 0)
        centre = self.mean
        if self.layout.pairing != "within":  # there the intercept is each person's own
            centre = centre + np.tensordot(columns.mean(axis=0)[self.kept], coefficients, 1)
        return Predictor(self.matrix, self.kept, self.estimator @ self.layout.rows(columns), coefficients, centre)

    def term_design(self, term: Term, given: tuple[Term, ...]) -> Design:
        """The hypothesis that ``term`` adds nothing to the terms ``given``. Its ``df`` is 0 if they span it."""
        known = self.matrix.of_terms(given)
        kept, basis = self._independent(np.hstack([known, self.matrix.columns(term)]))
        return Design(basis[:, kept >= known.shape[1]], self.basis, self.layout)

    def contrast_design(self, difference: Array) -> tuple[Design, Array]:
        """The hypothesis that a ``difference`` (p,) between rows does nothing, and the estimator (R,) of its effect."""
        estimator = difference[self.kept] @ self.estimator
        return Design((estimator / np.linalg.norm(estimator))[:, None], self.basis, self.layout), estimator

    def f_statistic(self, design: Design) -> float:
        """Goodall's (1991) F: the squares are summed over the whole response. For one value it is the usual F."""
        effect = np.sum((design.tested.T @ self.scores) ** 2) / design.df
        error = design.error_weights @ (design.residuals(self.scores) ** 2).sum(axis=1)
        return float(effect / max(error, 1e-12 * effect, 1e-300))

    def sum_of_squares(self, term: Term, given: tuple[Term, ...]) -> tuple[float, float]:
        """What ``term`` explains beyond ``given``, and the total. For a mixed model, by ordinary least squares."""
        rows = (lambda values: values) if self.layout.pairing == "mixed" else self.layout.rows
        scores, left = rows(self.subject_scores), []
        for terms in ((), given, (*given, term)):
            columns = self.matrix.of_terms(terms)
            basis = independent_columns(rows(columns), np.linalg.norm(columns, axis=0))[1]
            left.append(np.vdot(scores, scores) - np.sum((basis.T @ scores) ** 2))
        return float(max(left[1] - left[2], 0.0)), float(left[0])

    def bootstrap(self, design: Design, term: Term | None, draws: int, seed: int) -> WildBootstrap:
        """The null distribution of a hypothesis about ``term``.

        The spread may depend on that term's variables, and on any other groups that are large enough to show theirs.
        With no term, all rows of a stratum weigh the same.
        """
        names = {factor.variable for factor in term or ()}
        # A curve's spread is taken to follow the variable itself: its several columns would fit the noise.
        related = tuple(
            tuple(Factor(factor.variable) if factor.df else factor for factor in other)
            for other in self.matrix.terms
            if term and ({factor.variable for factor in other} <= names or self.shows_spread(other))
        )
        by_person = sum_by(self.persons, self.matrix.of_terms(related)) / np.bincount(self.persons)[:, None]
        persons = self.persons if self.layout.pairing == "independent" else self.layout.persons
        weights = inverse_deviations(design, self.scores, by_person[persons])
        # The signs are dealt by distance from the mean, so that renaming the subjects changes no p-value.
        distances = np.bincount(self.persons, (self.subject_scores**2).sum(axis=1)).astype(np.float32)
        ranks = np.argsort(np.argsort(distances, kind="stable"))
        return WildBootstrap(design, weights, ranks[persons], draws, seed)

    def shows_spread(self, term: Term) -> bool:
        """Whether ``term`` is one variable of groups, each of enough people to estimate its spread."""
        variable = self.matrix.variables[term[0].variable]
        counts = [len(set(self.persons[variable.values == group])) for group in range(len(variable.groups))]
        return len(term) == 1 and min(counts, default=0) >= _MIN_PEOPLE_FOR_SPREAD

    def growth(self, time: str, people: tuple[str, ...]) -> Growth:
        """Each person's own line, where the model has random slopes in the variable ``time``."""
        assert self.factor is not None
        columns, times = self.matrix.array, self.matrix.variables[time].values
        residuals = (self.values - self.predictor.at(columns)).reshape(len(columns), -1)
        # From the standardised times back to the variable's own.
        unscale = np.array([[1.0, -times.mean() / times.std()], [0.0, 1 / times.std()]])
        effects = unscale @ person_effects(columns, self.effects, self.persons, residuals)
        intercepts, slopes = effects.swapaxes(0, 1).reshape(2, len(people), *self.mean.shape)
        errors = self.scores - self.basis @ (self.basis.T @ self.scores)
        variance = float(np.vdot(errors, errors)) / (len(errors) - len(self.kept)) / len(self.mean)
        coefficients = {}
        if self.mean.size == 1:
            estimates = self.estimator @ self.layout.rows(self.values.ravel())
            standard_errors = np.sqrt(variance * (self.estimator**2).sum(axis=1))
            names = np.array(self.matrix.column_names)[self.kept].tolist()
            coefficients = dict(zip(names, zip(estimates.tolist(), standard_errors.tolist(), strict=True), strict=True))
        root = unscale @ self.factor
        return Growth(time, people, self.persons, intercepts, slopes, variance * root @ root.T, variance, coefficients)

    def _independent(self, columns: Array) -> tuple[Array, Array]:
        # Judged by the raw length: of a column that is constant in each person, the differences are only rounding.
        return independent_columns(self.layout.rows(columns), np.linalg.norm(columns, axis=0))
