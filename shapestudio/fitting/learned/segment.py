"""A trained model's structures found in a scan, with their uncertainty; or a refusal."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.pose import Pose
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.core.words import listed
from shapestudio.fitting.inversion import NORMAL_90, Prediction
from shapestudio.fitting.learned.locate import Candidate, all_rotations, locate
from shapestudio.fitting.learned.model import Calibration, TrainedModel
from shapestudio.fitting.learned.outline import Outline, Signs, boundary_doubt, outline
from shapestudio.fitting.learned.patches import cropped, pooled
from shapestudio.fitting.learned.probabilities import ProbabilityMap
from shapestudio.fitting.learned.surface_fit import fitter_for
from shapestudio.fitting.plausibility import point_text
from shapestudio.fitting.separation import separated

# A fit's confidence is 1 where its signs are those of the median held-out training scan.
REFUSED_BELOW, DOUBTFUL_BELOW = 0.55, 0.85
_HINT_SURROUNDINGS = 5.0  # radii: the part of a scan that is searched around a hint
_HINT_DETECTION = 0.6  # what a click alone is worth, against the usual detection; such a fit is always doubtful
_MAX_SEARCHED_VOXELS = 40_000_000  # of the coarse grid


@dataclass(frozen=True, eq=False, kw_only=True)
class Segmentation(Prediction):
    """A `Prediction` by a trained model. Its ``uncertainty`` is that of the boundary, across the surface.

    Attributes
    ----------
    confidence : float
        From 0 to 1, which is as sound as the usual training scan looked. It ranks scans, and is no probability.
    volume_errors : dict of str to float
        The half width of each volume's 90% interval, as a natural logarithm.
    probabilities : ProbabilityMap
        What the networks saw, which corrections are fitted to.
    """

    confidence: float
    volume_errors: dict[str, float]
    probabilities: ProbabilityMap

    @property
    def doubtful(self) -> bool:
        """Whether somebody should look at it before it is used."""
        return self.confidence < DOUBTFUL_BELOW


def confidence_of(signs: Signs, calibration: Calibration) -> float:
    """The geometric mean of the signs, each as a share of its usual value."""
    usual = (calibration.usual_detection, calibration.usual_likeness, calibration.usual_agreement)
    shares = np.divide((signs.detection, signs.likeness, signs.agreement), np.maximum(usual, 1e-3))
    return float(np.cbrt(shares.clip(0, 1).prod()))


def segment_trained(
    model: TrainedModel,
    image: Volume,
    hints: Sequence[Array],
    refine: bool,
    progress: Progress,
    on_step: Callable[[Mapping[str, Surface]], None] | None = None,
) -> Segmentation:
    """Search the cohort's orientations and, if nothing sound turns up, all others. ``hints`` lie in the structures."""
    prior, appearance, calibration = model.prior, model.appearance, model.calibration
    names = listed(part.structure for part in prior.visible)
    searched = cropped(image, hints[0], _HINT_SURROUNDINGS * prior.radius) if hints else image
    extent = np.multiply(searched.values.shape, searched.spacing)
    if extent.prod() / appearance.coarse.spacing.prod() > _MAX_SEARCHED_VOXELS:
        size = " × ".join(f"{side:.0f}" for side in extent)
        raise ShapeStudioError(
            f"a scan of {size} mm is too large to search for {names}; check its unit, or give a seed"
        )
    coarse = pooled(searched, appearance.coarse.spacing[0])

    def show(points: Array) -> None:
        if on_step:
            on_step(prior.surfaces(points))

    def candidates() -> Iterator[tuple[Candidate, Progress]]:
        usual, unusual = progress.part(0.0, 0.7), progress.part(0.7, 0.9)
        for rotations, share in ((appearance.rotations, usual), (all_rotations(appearance, image), unusual)):
            share.update(0.0, f"Finding {names}")
            for found in locate(prior, appearance, coarse, rotations, hints, share.part(0.0, 0.4))[:1]:
                yield found, share.part(0.4, 1.0)
        if hints:  # the locators can be blind to an unusual organ that the outliners still see
            rotation, middle = appearance.rotations[0], prior.visible[0].of(prior.mean).points.mean(axis=0)
            start = fitter_for(prior).start(Pose(rotation, hints[0] - rotation @ middle))
            yield Candidate(start, _HINT_DETECTION * calibration.usual_detection), progress.part(0.9, 1.0)

    best, confidence = None, 0.0
    for candidate, share in candidates():
        fit = outline(prior, appearance, calibration.profiles, image, candidate, share, show)
        if confidence_of(fit.signs, calibration) > confidence:
            best, confidence = fit, confidence_of(fit.signs, calibration)
        if confidence >= DOUBTFUL_BELOW:
            break
    if best is None or confidence < REFUSED_BELOW:
        place = f"at {point_text(hints[0])}" if hints else "in this scan"
        raise ShapeStudioError(
            f"no {listed((part.structure for part in prior.visible), 'or')} was found {place}: nothing there looks "
            f"like the training images (confidence {confidence:.2f}, and at least {REFUSED_BELOW} is needed)"
        )
    progress.update(1.0)
    return _segmentation(model, best, refine, confidence)


def _segmentation(model: TrainedModel, fit: Outline, refine: bool, confidence: float) -> Segmentation:
    prior, calibration = model.prior, model.calibration
    doubt, pose = boundary_doubt(prior, fit), prior.pose_of(fit.modelled)
    scales = zip(prior.parts, calibration.distance_scales, strict=True)
    uncertainty = {part.structure: scale * doubt[part.span] for part, scale in scales}
    means = prior.surfaces(pose.apply(prior.mean))
    return Segmentation(
        surfaces=separated(prior.surfaces(fit.refined if refine else fit.modelled), model.relations),
        uncertainty=uncertainty,
        baseline={name: means[name] for name in model.hidden},
        deviations=fit.state.deviations[len(fitter_for(prior).shape.modes) - len(prior.modes) :],
        pose=pose,
        used_toward=False,
        interval={name: NORMAL_90 * values for name, values in uncertainty.items()},
        relations=model.relations,
        labels=dict(zip(model.structures, model.labels, strict=True)),
        colours={name: colour for name, colour in zip(model.structures, model.colours, strict=True) if colour},
        confidence=confidence,
        volume_errors=dict(zip(model.structures, calibration.volume_errors.tolist(), strict=True)),
        probabilities=fit.probabilities,
    )
