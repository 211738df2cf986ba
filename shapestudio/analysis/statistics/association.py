"""Whether, where and by how much a response differs between groups or changes with numbers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapestudio.analysis.evaluation.significance import holm
from shapestudio.analysis.statistics.anchoring import Anchoring
from shapestudio.analysis.statistics.comparisons import Comparison, comparisons_of
from shapestudio.analysis.statistics.design import Design, Pairing
from shapestudio.analysis.statistics.effects import Estimate, contrast_distance, contrast_interval, variance_explained
from shapestudio.analysis.statistics.formula import Term, others_than, term_name
from shapestudio.analysis.statistics.linear_model import LinearModel
from shapestudio.analysis.statistics.question import CENTROID_SIZE, SHAPE, Question
from shapestudio.analysis.statistics.response import Response
from shapestudio.analysis.statistics.results import Association, Contrast, TermTest, regression_scores
from shapestudio.analysis.statistics.sample import Cohorts, Sample, sample_for
from shapestudio.analysis.statistics.spread import spread_of
from shapestudio.analysis.statistics.wild_bootstrap import PointTests
from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.words import counted, listed
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.procrustes import align_shapes
from shapestudio.geometry.topology import is_closed, volume
from shapestudio.geometry.vectors import unit
from shapestudio.models.combined import CombinedPart

# Mesh files hold 32-bit coordinates; with no variation but their rounding, a test would be a test of that.
_ROUNDING = 2e-7
# A point has three coordinates, and their covariance needs as many degrees of freedom.
_MIN_ERROR_DF = 3
_MIN_PAIRS = 3
_MM3_PER_ML = 1000


@serial_blas
def associate(
    cohorts: Cohorts | Response, covariates: Covariates | None, question: Question, progress: Progress = SILENT
) -> Association:
    """Fit a linear model, and test each term over the whole response and at each point.

    Parameters
    ----------
    cohorts : Cohort, mapping of str to Cohort, or Response
        Shapes, which are aligned first; or other values, which are taken as they are.
    covariates : Covariates or None
        Without a table, a question can use only ``size``, and the subjects' ``side`` and ``phase``.
    question : Question
    progress : Progress

    Returns
    -------
    Association

    Raises
    ------
    AmbiguityError
        If a column that is used can be read in two ways, such as the sites 1, 2 and 3.
    """
    progress.update(0.0, f"Comparing {question}")
    sample, model, mean = fitted(cohorts, covariates, question)
    tests = _Tests(sample, model, mean)
    designs = {term: tests.checked_design(term) for term in sample.tested}
    terms = tuple(tests.term(term, designs[term], part) for term, part in progress.part(0.05, 1.0).split(designs))
    response = sample.response
    return Association(
        question=question,
        structure=sample.cohort.structure,
        parts=sample.parts,
        subjects=sample.cohort.subjects,
        left_out=sample.left_out,
        pairing=model.layout.pairing,
        people=len(set(sample.people)),
        mean=mean,
        alignment=sample.alignment,
        terms=terms,
        predictor=model.predictor,
        response=response.name if response else SHAPE,
        unit=response.unit if response else "mm",
        growth=model.growth(sample.time, tuple(sorted(set(sample.people)))) if sample.time else None,
        joined_on=sample.joined_on,
        remarks=sample.remarks,
        frame=sample.frame,
    )


def fitted(
    cohorts: Cohorts | Response, covariates: Covariates | None, question: Question
) -> tuple[Sample, LinearModel, Surface]:
    """The subjects that are used, their model, and their mean shape. The parameters are those of ``associate``."""
    sample = sample_for(cohorts, covariates, question)
    pairing = _pairing(sample)
    shapes = sample.shapes()
    shapes = align_shapes(shapes, sample.alignment) if shapes.size else shapes
    values = sample.response.values if sample.response else shapes
    values = np.expand_dims(values, tuple(range(values.ndim, 3)))
    times = sample.matrix.variables[sample.time].values if sample.time else None
    model = LinearModel(sample.matrix, values, sample.persons, pairing, times)
    return sample, model, Surface(shapes.mean(axis=0), sample.cohort.faces)


def _pairing(sample: Sample) -> Pairing:
    """One variable is tested within people if it changes there, and otherwise between their averages."""
    persons, question = sample.persons, sample.question
    repeated = np.bincount(persons)[persons] > 1
    if question.pair_by and not (repeated.any() or question.phases):
        raise ShapeStudioError(f"no two subjects share a value of {question.pair_by}, so there are no pairs")
    if sample.time and len(_changing(persons, sample.matrix.variables[sample.time].values)) < _MIN_PAIRS:
        raise ShapeStudioError(
            f"growth needs at least {_MIN_PAIRS} people with visits at different values of {sample.time}; "
            "if the names do not show whose each shape is, give the column that does with --pair-by"
        )
    if not repeated.any():
        return "independent"
    if not question.has_one_variable:
        return "mixed"
    changing = _changing(persons, sample.variable.values)
    if not len(changing):
        return "between"
    if len(changing) < _MIN_PAIRS:
        names = listed(np.array(sample.cohort.subjects)[np.isin(persons, changing)])
        raise ShapeStudioError(
            f"{question.variable} differs within a person only for {names}; "
            f"it must be constant in every person, or differ in at least {_MIN_PAIRS}"
        )
    # Differences within people would drop a person who has one shape.
    return "within" if repeated.all() else "mixed"


def _changing(persons: Array, values: Array) -> Array:
    """The persons whose values are not all the same."""
    first = np.unique(persons, return_index=True)[1]
    return np.unique(persons[values != values[first][persons]])


class _Tests:
    """Tests the terms and contrasts of one model. A hypothesis that comes up twice is tested once."""

    def __init__(self, sample: Sample, model: LinearModel, mean: Surface) -> None:
        self._sample, self._model, self._question = sample, model, sample.question
        self._done: list[tuple[Design, Term, float, PointTests]] = []
        self._is_single = model.mean.size == 1
        response = sample.response
        self._noise = _ROUNDING * float(np.sqrt(np.mean((response.values if response else sample.cohort.points) ** 2)))
        is_movement = response is None or (response.outward and not self._is_single)
        self._outward, normals = model.rows[0], None
        if is_movement or len(model.rows) > 1:
            normals = outward_directions(mean, sample.parts)
        if normals is not None and len(model.rows) > 1:
            self._outward = np.einsum("crm,mc->rm", model.rows, normals)
        has_size = any(name.startswith(CENTROID_SIZE) for name in sample.matrix.variables)
        self._volumes = {
            part.structure: model.layout.rows(
                np.array([[abs(volume(part.of(points))) / _MM3_PER_ML] for points in sample.cohort.points])
            )
            for part in sample.parts
            if not (response or has_size) and is_closed(part.faces)
        }
        bodies = [part.span for part in sample.parts]
        if self._question.relative_pose or len(bodies) == 1:
            bodies = [] if sample.alignment == "none" else [slice(None)]
        scaled = sample.alignment == "similarity"
        along = normals if len(model.rows) == 1 else None
        self._anchoring = Anchoring(mean.points, bodies, scaled, along) if bodies and is_movement else None

    def checked_design(self, term: Term) -> Design:
        """The term's hypothesis, or a refusal if the subjects cannot test it."""
        model, question, given = self._model, self._question, self._sample.given(term)
        design = model.term_design(term, given)
        is_one, variable = question.has_one_variable, self._sample.variable
        error_df = round(design.error_df) if design.df else len(model.basis) - model.basis.shape[1]
        if error_df < _MIN_ERROR_DF:
            more = "pair" if model.layout.pairing == "within" else "subject"
            raise ShapeStudioError(
                f"there are too few subjects to compare {question}: it needs at least "
                f"{counted(_MIN_ERROR_DF - error_df, f'more {more}')}, or fewer groups or terms"
            )
        if design.df < (max(len(variable.groups) - 1, 1) if is_one else 1):
            others = listed([*map(term_name, given), *filter(None, [question.pair_by])]) or "the person"
            raise ShapeStudioError(f"the effect of {term_name(term)} cannot be told apart from that of {others}")
        adjusted = model.scores - design.nuisance @ (design.nuisance.T @ model.scores)
        if np.vdot(adjusted, adjusted) <= self._noise**2 * model.rows.size:
            response = self._sample.response
            what = f"values of {response.name}" if response else f"{self._sample.cohort.structure} shapes"
            raise ShapeStudioError(f"the {what} are all alike once {'' if response else 'aligned and '}adjusted")
        return design

    def term(self, term: Term, design: Design, progress: Progress) -> TermTest:
        """The term's row of the table, with its map and its contrasts."""
        model, question, given = self._model, self._question, self._sample.given(term)
        comparisons = comparisons_of(model.matrix, term, all_pairs=not question.has_one_variable)
        comparisons = [
            each for each in comparisons if each.difference.any() and model.predictor.can_estimate(each.difference)
        ]
        own_share = design.df / (design.df + len(comparisons))
        p_value, points = self._test(design, term, progress.part(0.0, own_share))
        contrasts = [self._contrast(term, *each) for each in progress.part(own_share, 1.0).split(comparisons)]
        corrected = holm(np.array([contrast.p_value for contrast in contrasts])).tolist()
        marginal = model.term_design(term, others_than(term, model.matrix.terms))
        p_marginal = p_value if _is_same(marginal, design) else np.nan
        if marginal.df and np.isnan(p_marginal):
            bootstrap = model.bootstrap(marginal, term, question.permutations, question.seed)
            p_marginal = bootstrap.p_value(model.scores, progress.quiet())
        squares, total = model.sum_of_squares(term, given)
        scores = model.values.ravel() if self._is_single and len(term) == 1 else None
        if not self._is_single and len(term) == 1 and contrasts and not model.matrix.variables[term[0].variable].groups:
            scores = regression_scores(model.values - model.predictor.centre, contrasts[0].displacement)
        return TermTest(
            name=term_name(term),
            variables=tuple(factor.variable for factor in term),
            given=tuple(map(term_name, given)),
            df=design.df,
            error_df=round(design.error_df),
            sum_of_squares=squares,
            r_squared=squares / total,
            f_statistic=model.f_statistic(design),
            p_value=p_value,
            p_marginal=p_marginal,
            omega_squared=variance_explained(design, model.scores),
            points=points,
            contrasts=tuple(replace(each, p_value=p) for each, p in zip(contrasts, corrected, strict=True)),
            spread=spread_of(model, term, question.permutations, question.seed, progress),
            scores=scores,
        )

    def _test(self, design: Design, term: Term, progress: Progress) -> tuple[float, PointTests]:
        """The p-value of the whole response, and the tests of its points."""
        for earlier, its_term, p_value, points in self._done:
            if its_term == term and _is_same(design, earlier):
                return p_value, points
        model = self._model
        bootstrap = model.bootstrap(design, term, self._question.permutations, self._question.seed)
        p_value = bootstrap.p_value(model.scores, progress.part(0.0, 0.1))
        points = bootstrap.point_tests(model.rows, self._noise, progress.part(0.1, 1.0), self._anchoring)
        self._done.append((design, term, p_value, points))
        return p_value, points

    def _contrast(self, term: Term, comparison: Comparison, progress: Progress) -> Contrast:
        model = self._model
        design, estimator = model.contrast_design(comparison.difference)
        p_value, points = self._test(design, term, progress)
        outward, low, high = contrast_interval(design, estimator, self._outward)
        return Contrast(
            label=comparison.label,
            displacement=model.predictor.change(comparison.difference),
            outward=outward,
            outward_low=low,
            outward_high=high,
            distance=contrast_distance(design, estimator, model.scores, len(model.mean)),
            volumes={
                name: Estimate(*contrast_interval(design, estimator, rows).ravel().tolist())
                for name, rows in self._volumes.items()
            },
            p_value=p_value,
            points=points,
            variable=comparison.variable,
            start=comparison.start,
            end=comparison.end,
            at=comparison.at,
        )


def _is_same(first: Design, second: Design) -> bool:
    return first.df == second.df and bool(np.sum((first.tested.T @ second.tested) ** 2) > first.df - 1e-10)


def outward_directions(mean: Surface, parts: Sequence[CombinedPart]) -> Array:
    """(M, 3) each structure's normals; a point set has none, so there it is the direction from its centre."""
    return np.concatenate([_outward(part.of(mean.points)) for part in parts])


def _outward(surface: Surface) -> Array:
    if len(surface.faces):
        return vertex_normals(surface.points, surface.faces) * (-1 if volume(surface) < 0 else 1)
    return unit(surface.points - surface.points.mean(axis=0))
