"""From a cohort to a model."""

from collections.abc import Sequence

import numpy as np

from shapestudio.core.anatomical_frame import FrameSource
from shapestudio.core.arrays import lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.geometry.anatomy.frames import upright
from shapestudio.geometry.procrustes import Alignment
from shapestudio.models.combined import CombinedCohort
from shapestudio.models.method import Method, Subspace, solve_gram
from shapestudio.models.registry import method_named
from shapestudio.models.shape_model import ShapeModel
from shapestudio.models.training import COORDINATE_PRECISION, Training, mode_signs, room_to_train


def fit(
    cohort: Cohort,
    method: str | Method = "pca",
    components: int | None = None,
    align: Alignment = "rigid",
    centred: bool = True,
    progress: Progress = SILENT,
) -> ShapeModel:
    """Fit a statistical shape model to a cohort.

    Parameters
    ----------
    cohort : Cohort
        At least two subjects in correspondence. Its ``remarks`` say who was left out; the model holds no names.
    method : {"pca", "2dpca", "parafac", "tucker", "localised", "tucker-multilinear"} or Method
    components : int, optional
        By default 15 (localised: 60), or as many as the cohort supports. Those in which it does not vary are dropped.
    align : {"rigid", "similarity", "none"}
        What generalised Procrustes analysis removes first: position and orientation, size too, or nothing.
    centred : bool
        If false, PARAFAC and Tucker subtract no mean. The other methods always do.
    progress : Progress

    Returns
    -------
    ShapeModel
        To score patients with it, give it normal ranges with ``calibrate``.

    References
    ----------
    Cootes, Taylor, Cooper and Graham, "Active shape models: their training and application", Computer Vision and Image
    Understanding, 1995.

    Chen and Shapiro, "PCA vs. tensor-based dimension reduction methods: an empirical comparison on active shape models
    of organs", IEEE Engineering in Medicine and Biology Conference, 2009.
    """
    if components is None:
        components = usual_components(cohort, method)
    return fit_each(cohort, method, [components], align, centred, progress)[0]


@serial_blas
def fit_each(
    cohort: Cohort,
    method: str | Method,
    counts: Sequence[int],
    align: Alignment = "rigid",
    centred: bool = True,
    progress: Progress = SILENT,
) -> list[ShapeModel]:
    """What ``fit`` gives for each number of components, with the shared work done once."""
    method = method_named(method)
    if len(cohort) < 2:
        raise ShapeStudioError(f"a model needs at least 2 subjects, and {cohort.structure} has {len(cohort)}")
    most = most_components(cohort, method)
    for count in counts:
        if not 1 <= count <= most:
            raise ShapeStudioError(
                f"{method.label} supports 1 to {most} components with {len(cohort)} subjects, not {count}"
            )
    room_to_train(cohort.points, sum(counts) * method.width, f"a model of {cohort.structure}")
    progress.update(0.0, f"Fitting {method.label}")
    points, frame = upright(cohort, align)
    training = Training(points, align, centred or not method.may_be_uncentred)
    subspaces = method.subspaces_by_count([training], counts, progress.part(0.2, 1.0))
    return [_model(cohort, method, training, subspace, frame) for (subspace,) in subspaces]


def most_components(cohort: Cohort, method: str | Method) -> int:
    """The most components that the ``method`` can find in this ``cohort``."""
    return method_named(method).most_components(*cohort.points.shape[:2])


def usual_components(cohort: Cohort, method: str | Method) -> int:
    """The number of components that ``fit`` takes by default."""
    return min(method_named(method).usual_components, most_components(cohort, method))


def _model(cohort: Cohort, method: Method, training: Training, subspace: Subspace, frame: FrameSource) -> ShapeModel:
    offsets = training.offsets.reshape(len(cohort), -1)
    centre = offsets.mean(axis=0)
    spread = offsets if training.centred else offsets - centre
    total_variance = float(np.vdot(spread, spread)) / (len(cohort) - 1)
    if total_variance <= COORDINATE_PRECISION**2 * np.vdot(cohort.points, cohort.points) / len(cohort):
        raise ShapeStudioError(f"the {cohort.structure} shapes are all alike, so there is no variation to model")

    fields = subspace.fields().reshape(-1, method.width, offsets.shape[1])
    varying = fields.any(axis=(1, 2))
    fields = fields[varying]
    rows = (fields / lengths(fields)[..., None]).reshape(-1, offsets.shape[1])
    coefficients = solve_gram(rows @ rows.T, rows @ offsets.T)
    signs = np.repeat(mode_signs(coefficients[:: method.width]), method.width)[:, None]
    rows, coefficients = rows * signs, coefficients * signs
    return ShapeModel(
        method_name=method.name,
        mean=Surface(training.mean, cohort.faces),
        basis=rows.reshape(len(rows), 3, -1).mT,
        coefficient_mean=np.zeros(len(rows)) if training.centred else coefficients.mean(axis=1),
        covariance=np.atleast_2d(np.cov(coefficients)),
        total_variance=total_variance,
        training_size=len(cohort),
        alignment=training.alignment,
        centred=training.centred,
        structure=cohort.structure,
        novelty=training.leave_one_out_residual(),
        mode_variances=None if subspace.variances is None else subspace.variances[varying],
        parts=cohort.parts if isinstance(cohort, CombinedCohort) else (),
        relative_pose=cohort.relative_pose if isinstance(cohort, CombinedCohort) else True,
        frame=frame,
        region=cohort.region,
        labels=cohort.labels,
    )
