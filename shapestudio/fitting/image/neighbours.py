"""The refusal of a seed in a look-alike neighbour, such as the other ventricle, where a fit alone seems sound."""

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.fitting.image.search import ImageFit, ImageSearch
from shapestudio.fitting.inversion import PosePrior
from shapestudio.fitting.plausibility import check_in_image, point_text
from shapestudio.geometry.topology import centroid
from shapestudio.geometry.voxelise import encloses

_CLEARLY_BETTER = 4.0  # nats


def check_no_rival(search: ImageSearch, fit: ImageFit, progress: Progress) -> None:
    """Refuse ``fit`` if the image is clearly better explained with the seed in the first hidden structure."""
    model, image, seed, toward = search.model, search.image, search.seed, search.prior.toward
    if not search.prior.shows_direction:
        return
    place, prior = (search.place_beside(), search.prior) if toward is None else (toward, PosePrior(model, seed))
    try:
        check_in_image(image, place, "the rival")
        rival = ImageSearch(model, image, place, prior, None)
        other = rival.fit_observed(progress)
        if search.cost(fit) - rival.cost(other) < _CLEARLY_BETTER:
            return
        prediction = rival.prediction(other)
        rival.check(other, prediction)
    except ShapeStudioError:
        return
    name, hidden = model.observed.name, model.hidden[0].name
    found = prediction.surfaces[name]
    if encloses(found, seed):
        return
    advice = (
        f"click there or, if the seed is right, add a point in {hidden}"
        if toward is None
        else "the two clicks look swapped"
    )
    raise ShapeStudioError(
        f"the seed {point_text(seed)} does not seem to be in {name}, which fits clearly better around "
        f"{point_text(centroid(found))}: {advice}"
    )
