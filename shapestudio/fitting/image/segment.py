"""A coupled model fitted to a 3D image from one click in its observed structure."""

from numpy.typing import ArrayLike

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.volume import Volume
from shapestudio.fitting.image.neighbours import check_no_rival
from shapestudio.fitting.image.search import ImageSearch, OnStep
from shapestudio.fitting.inversion import PosePrior, Prediction, checked_point
from shapestudio.fitting.plausibility import check_in_image, check_toward
from shapestudio.geometry.topology import is_closed
from shapestudio.models.coupled.model import CoupledModel


@serial_blas
def segment(
    model: CoupledModel,
    image: Volume,
    seed: ArrayLike,
    toward: ArrayLike | None = None,
    refine: bool = True,
    progress: Progress = SILENT,
    on_step: OnStep | None = None,
) -> Prediction:
    """Every structure from an image and a ``seed`` inside the observed one. A fit that fails is refused.

    ``toward`` is a point inside the first hidden structure. With ``refine``, all structures then move to the image's
    edges, as far as the model's uncertainty lets them. ``on_step`` gets the surfaces as they move.
    """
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
