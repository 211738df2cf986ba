"""Compactness, generalisation and specificity: the three usual measures of a shape model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from shapestudio.analysis.evaluation.reconstruction import Evaluation, evaluate
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.executor import parallel_map, serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.geometry.procrustes import Alignment, align_shapes
from shapestudio.models.fit import fit_each
from shapestudio.models.folds import mean_and_error
from shapestudio.models.method import Method
from shapestudio.models.registry import METHODS
from shapestudio.models.shape_model import ShapeModel
from shapestudio.models.training import room_to_train

SPECIFICITY_SAMPLES = 200  # gives a standard error of 1% to 2% of the specificity
_SAMPLES_AT_ONCE = 20  # bounds the memory


@dataclass(frozen=True, eq=False)
class QualityCurves:
    """One method's quality at each number of components.

    Attributes
    ----------
    counts : tuple of C int
    compactness : array (C,)
        The share of the training variance that is explained.
    generalisation, generalisation_error : array (C,)
        The mean distance in mm from a held-out shape to its reconstruction, and its standard error over people.
    specificity, specificity_error : array (C,)
        The mean distance in mm from a random shape of the model to the nearest subject, and its standard error.
    """

    counts: tuple[int, ...]
    compactness: Array
    generalisation: Array
    generalisation_error: Array
    specificity: Array
    specificity_error: Array


@dataclass(frozen=True, eq=False)
class ModelQuality:
    """The quality of several methods' models of one cohort.

    Attributes
    ----------
    evaluation : Evaluation
        It gave the generalisation, and its notes say who was left out.
    curves : dict of str to QualityCurves
        With the keys of ``evaluation.errors``.
    """

    evaluation: Evaluation
    curves: dict[str, QualityCurves]


def model_quality(
    cohort: Cohort,
    methods: Iterable[str | Method] | None = None,
    components: int | Iterable[int] | None = None,
    align: Alignment = "rigid",
    centred: bool = True,
    progress: Progress = SILENT,
    folds: int | None = None,
    people: Mapping[str, str] | None = None,
) -> ModelQuality:
    """Measure compactness, generalisation and specificity.

    Parameters
    ----------
    cohort : Cohort
    methods : iterable of str or Method, optional
        By default, every listed method.
    components, align, centred, progress, folds, people
        As for ``evaluate``.

    Returns
    -------
    ModelQuality

    References
    ----------
    Styner, Rajamani, Nolte and others, "Evaluation of 3D correspondence methods for model building", Information
    Processing in Medical Imaging, 2003.
    """
    evaluation = evaluate(
        cohort, methods or METHODS, components, align, centred, progress.part(0.0, 0.8), folds, people
    )
    return quality_from(cohort, evaluation, progress.part(0.8, 1.0))


@serial_blas
def quality_from(cohort: Cohort, evaluation: Evaluation, progress: Progress = SILENT) -> ModelQuality:
    """``model_quality`` for an evaluation that is already at hand.

    Parameters
    ----------
    cohort : Cohort
        The one that was evaluated.
    evaluation : Evaluation
        It gives the methods, the counts and the settings.
    progress : Progress

    Returns
    -------
    ModelQuality
    """
    cohort = cohort.select(evaluation.subjects)
    fields = max(sum(errors.coefficients) for errors in evaluation.errors.values())
    at_once = room_to_train(cohort.points, fields, f"measuring the models of {cohort.structure}", 1)
    aligned = align_shapes(cohort.points, evaluation.alignment)

    def run(name: str) -> QualityCurves:
        errors = evaluation.errors[name]
        models = fit_each(
            cohort, errors.method, errors.counts, evaluation.alignment, evaluation.centred, progress.quiet()
        )
        gaps = np.stack([_sample_gaps(model, aligned) for model in progress.quiet().track(models)], axis=1)
        compactness = np.array([model.explained_variance.sum() for model in models])
        generalisation = mean_and_error(evaluation.by_person(errors.euclidean_mean))
        return QualityCurves(errors.counts, compactness, *generalisation, *mean_and_error(gaps))

    curves = list(
        parallel_map(run, evaluation.errors, progress, f"Measuring the models of {cohort.structure}", at_once)
    )
    return ModelQuality(evaluation, dict(zip(evaluation.errors, curves, strict=True)))


def _sample_gaps(model: ShapeModel, aligned: Array) -> Array:
    """For each random shape of the model, its mean distance to the subject that is nearest in least squares."""
    basis = model.basis.reshape(len(model.basis), -1)
    offsets = (aligned - model.mean.points).reshape(len(aligned), -1)
    draws = model.sample_deviations(SPECIFICITY_SAMPLES) * model.standard_deviations
    nearest = np.argmin(lengths(offsets) ** 2 - 2 * draws @ (basis @ offsets.T), axis=1)
    batches = (slice(start, start + _SAMPLES_AT_ONCE) for start in range(0, len(draws), _SAMPLES_AT_ONCE))
    gaps = (draws[batch] @ basis - offsets[nearest[batch]] for batch in batches)
    return np.concatenate([lengths(gap.reshape(len(gap), -1, 3)).mean(axis=1) for gap in gaps])
