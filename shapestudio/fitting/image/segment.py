"""A model fitted to a 3D image: by its learned appearance, or from a click in its observed structure."""

from numpy.typing import ArrayLike

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.volume import Volume
from shapestudio.fitting.image.neighbours import check_no_rival
from shapestudio.fitting.image.search import ImageSearch, OnStep
from shapestudio.fitting.inversion import PosePrior, Prediction, checked_point
from shapestudio.fitting.learned.model import TrainedModel
from shapestudio.fitting.learned.segment import segment_trained
from shapestudio.fitting.plausibility import check_in_image, check_toward
from shapestudio.geometry.topology import is_closed
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.models.coupled.uncoupled import as_coupled
from shapestudio.models.shape_model import ShapeModel

SegmentingModel = TrainedModel | CoupledModel | ShapeModel


@serial_blas
def segment(
    model: SegmentingModel,
    image: Volume,
    seed: ArrayLike | None = None,
    toward: ArrayLike | None = None,
    refine: bool = True,
    progress: Progress = SILENT,
    on_step: OnStep | None = None,
) -> Prediction:
    """Find a model's structures in a CT or MR image.

    Parameters
    ----------
    model : TrainedModel, CoupledModel or ShapeModel
        From `train`, which needs no seed. The others look for a structure of about one grey around the seed.
    image : Volume
    seed : array (3,), optional
        A point inside the (observed) structure, in LPS millimetres. To a trained model it is a hint of where to look.
    toward : array (3,), optional
        A point inside the first hidden structure, which settles the rotation. To a trained model, a second hint.
    refine : bool
        Whether the structures go on from the shape model's fit to the boundaries in the image.
    progress : Progress
    on_step : callable (mapping of str to Surface), optional
        Is given the surfaces as they improve.

    Returns
    -------
    Prediction
        In the image's frame. A trained model gives a `Segmentation`, which also has a confidence.

    Raises
    ------
    ShapeStudioError
        If the structure is not found.
    """
    if isinstance(model, TrainedModel):
        given = {"the seed": seed, "the second point": toward}
        hints = {role: checked_point(point, role) for role, point in given.items() if point is not None}
        for role, point in hints.items():
            check_in_image(image, point, role)
        return segment_trained(model, image, list(hints.values()), refine, progress, on_step)
    coupled = as_coupled(model) if isinstance(model, ShapeModel) else model
    if seed is None:
        raise ShapeStudioError(
            f"the model has not been trained on images, so it needs a seed: a point inside {coupled.observed.name}"
        )
    if toward is not None and not coupled.hidden:
        raise ShapeStudioError("the model has one structure, so there is no second one to point toward")
    return _segment_from_seed(coupled, image, seed, toward, refine, progress, on_step)


def _segment_from_seed(
    model: CoupledModel,
    image: Volume,
    seed: ArrayLike,
    toward: ArrayLike | None,
    refine: bool,
    progress: Progress,
    on_step: OnStep | None,
) -> Prediction:
    name = model.observed.name
    if not is_closed(model.observed.mean.faces):
        raise ShapeStudioError(f"the model's {name} is not a closed surface, so it has no inside to find in an image")
    seed = checked_point(seed, "the seed")
    check_in_image(image, seed, "the seed")
    if toward is not None:
        check_in_image(image, checked_point(toward, "the second point"), f"the point in {model.hidden[0].name}")
    progress.update(0.0, f"Finding {name}")
    finding = progress.part(0.0, 0.7 if refine else 1.0)
    search = ImageSearch(model, image, seed, PosePrior(model, toward), on_step)
    fit = search.fit_observed(finding.part(0.1, 0.55))
    prediction = search.prediction(fit)
    search.check(fit, prediction)
    check_no_rival(search, fit, finding.part(0.55, 1.0))
    check_toward(model, prediction, search.prior.toward)
    if refine:
        progress.update(0.7, "Refining against the image")
        prediction = search.refined(prediction, fit, progress.part(0.7, 1.0))
    progress.update(1.0)
    return prediction
