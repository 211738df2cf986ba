"""Shapes with the part that goes with their size taken out."""

from dataclasses import replace

import numpy as np

from shapestudio.analysis.statistics.association import fitted
from shapestudio.analysis.statistics.question import CENTROID_SIZE, SIZE, Question
from shapestudio.analysis.statistics.sample import Cohorts
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import LeftOut


@serial_blas
def size_corrected(cohorts: Cohorts, covariates: Covariates | None = None, question: Question | None = None) -> Cohort:
    """Each shape as it would be at the average size: its residual, put on its expected shape at that size.

    Parameters
    ----------
    cohorts : Cohort, or mapping of str to Cohort
    covariates : Covariates, optional
    question : Question, optional
        A model that has ``size``: ``"size + species"`` for a slope common to the groups, or ``"size * species"`` for
        one in each. By default, size alone, which also takes out any difference of groups that goes with their size.

    Returns
    -------
    Cohort
        Aligned, and all of about the geometric mean of the centroid sizes. It names the subjects that were left out.
    """
    question = question or Question(formula=SIZE)
    sample, model, _ = fitted(cohorts, covariates, question)
    matrix = sample.matrix
    sizes = {name: each.values for name, each in matrix.variables.items() if name.startswith(CENTROID_SIZE)}
    if not sizes or sample.response:
        raise ShapeStudioError(f"correcting for size needs a model of shape that has size, not one {question}")
    average = {name: float(np.exp(np.log(values).mean())) for name, values in sizes.items()}
    at_average = matrix.of_terms(matrix.terms, average)
    structure = sample.cohort.structure
    return replace(
        sample.cohort,
        points=model.values + model.predictor.change(at_average - matrix.array),
        left_out=tuple(LeftOut(subject, structure, reason) for subject, reason in sample.left_out.items()),
        notes=(*sample.remarks, f"The shapes of {structure} are corrected to the average size, {question}."),
    )
