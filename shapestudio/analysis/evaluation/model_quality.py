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
from shapestudio.models.registry import METHODS
from shapestudio.models.shape_model import ShapeModel
from shapestudio.models.training import room_to_train

SPECIFICITY_SAMPLES = 200
_SAMPLES_AT_ONCE = 20


@dataclass(frozen=True, eq=False)
class QualityCurves:
    """One value for each of ``counts``. Compactness is a share; the rest are mm, each with its standard error."""

    counts: tuple[int, ...]
    compactness: Array
    generalisation: Array
    generalisation_error: Array
    specificity: Array
    specificity_error: Array


@dataclass(frozen=True, eq=False)
class ModelQuality:
    """``curves`` by method name, and the ``evaluation`` that gave their generalisation."""

    evaluation: Evaluation
    curves: dict[str, QualityCurves]


def model_quality(
    cohort: Cohort,
    methods: Iterable[str] | None = None,
    components: int | Iterable[int] | None = None,
    align: Alignment = "rigid",
    centred: bool = True,
    progress: Progress = SILENT,
    folds: int | None = None,
    people: Mapping[str, str] | None = None,
) -> ModelQuality:
    """The curves of every method, or of those named. ``folds`` and ``people`` are those of ``evaluate``."""
    evaluation = evaluate(
        cohort, methods or METHODS, components, align, centred, progress.part(0.0, 0.8), folds, people
    )
    return quality_from(cohort, evaluation, progress.part(0.8, 1.0))


@serial_blas
def quality_from(cohort: Cohort, evaluation: Evaluation, progress: Progress = SILENT) -> ModelQuality:
    """The curves for the methods and settings of an evaluation of this cohort that is already at hand."""
    cohort = cohort.select(evaluation.subjects)
    fields = max(sum(errors.coefficients) for errors in evaluation.errors.values())
    at_once = room_to_train(cohort.points, fields, f"measuring the models of {cohort.structure}", 1)
    aligned = align_shapes(cohort.points, evaluation.alignment)

    def run(name: str) -> QualityCurves:
        errors = evaluation.errors[name]
        models = fit_each(cohort, name, errors.counts, evaluation.alignment, evaluation.centred, progress.quiet())
        gaps = np.stack([_sample_gaps(model, aligned) for model in progress.quiet().track(models)], axis=1)
        compactness = np.array([model.explained_variance.sum() for model in models])
        generalisation = _mean(evaluation.by_person(errors.euclidean_mean))
        return QualityCurves(errors.counts, compactness, *generalisation, *_mean(gaps))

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


def _mean(values: Array) -> tuple[Array, Array]:
    return values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values))
