"""From a scan to surfaces: locate the structures, outline them twice, and measure how sound the result looks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.progress import Progress
from shapestudio.core.volume import Volume
from shapestudio.fitting.inversion import FitState
from shapestudio.fitting.learned.appearance import MARGIN, Appearance, FineView, probability_map, sparse_logits
from shapestudio.fitting.learned.locate import Candidate
from shapestudio.fitting.learned.patches import cropped, pooled, standardised
from shapestudio.fitting.learned.prior import ShapePrior
from shapestudio.fitting.learned.probabilities import ProbabilityMap
from shapestudio.fitting.learned.surface_fit import fitter_for
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.slicing import values_at

# The search's step at each iteration, in radii: on the first rough map, on the full one, and with slipping slices.
_ROUGH_STEPS, _FULL_STEPS, _SLIP_STEPS = np.geomspace(0.1, 0.05, 5), np.geomspace(0.06, 0.035, 4), np.full(3, 0.035)
_PROFILE_DEPTHS = np.array([-0.25, -0.12, -0.05, 0.05, 0.12, 0.25, 0.4])  # radii outward
_PROFILES = 300
_DOUBT_DEPTHS = np.linspace(-0.25, 0.25, 9)  # radii outward
_DOUBT_WIDTH = 0.12  # radii along the surface
_GROWTH_ROOM = 1.3  # a subject may be this much larger than the rough fit says


@dataclass(frozen=True)
class Signs:
    """Three numbers that are near 1 where the structures were really found.

    Attributes
    ----------
    detection : float
        The Dice coefficient that the locators expect of the rough fit. They know nothing of where to look.
    likeness : float
        The correlation of the greys across the fitted boundary with the training scans' mean.
    agreement : float
        The Dice coefficient that the outliners expect of the final surfaces.
    """

    detection: float
    likeness: float
    agreement: float


@dataclass(frozen=True, eq=False)
class Outline:
    """A fit in ``state``, whose points (M, 3) are ``modelled`` within the shape model and then ``refined``."""

    state: FitState
    modelled: Array
    refined: Array
    probabilities: ProbabilityMap
    signs: Signs


def around(image: Volume, prior: ShapePrior, spacing: float, points: Array) -> Volume:
    """The part of a scan that the outliners may need for structures near ``points``, pooled to ``spacing`` mm."""
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    return pooled(
        cropped(image, middle, _GROWTH_ROOM * lengths(points - middle).max() + MARGIN * prior.radius), spacing
    )


def outline(
    prior: ShapePrior,
    appearance: Appearance,
    profiles: Array,
    image: Volume,
    candidate: Candidate,
    progress: Progress,
    on_step: Callable[[Array], None] = lambda _: None,
) -> Outline:
    """Fit the structures at a candidate. The first fit only gives the frame in which the networks look again."""
    fitter, state = fitter_for(prior), candidate.state
    points = fitter.shape.at(state)
    on_step(points)
    near = around(image, prior, appearance.fine.spacing[0], points[prior.visible_span])
    view = FineView(near, appearance.fine, prior, prior.pose_of(points))
    rough = ProbabilityMap.of(*sparse_logits(view, appearance.outliners, progress.part(0.0, 0.2)), image)
    state = fitter.fit(rough, state, _ROUGH_STEPS)
    on_step(points := fitter.shape.at(state))
    view = FineView(near, appearance.fine, prior, prior.pose_of(points))
    found = probability_map(view, appearance.outliners, image, progress.part(0.2, 0.7))
    state = fitter.fit(found, state, _FULL_STEPS)
    on_step(modelled := fitter.fit_with_slips(found, state, _SLIP_STEPS))
    refined = fitter.refined(found, modelled, progress.part(0.7, 1.0))
    agreement = np.mean([found.agreement(index, part.of(refined)) for index, part in enumerate(prior.visible)])
    signs = Signs(candidate.score, likeness(grey_profiles(prior, near, modelled), profiles), float(agreement))
    return Outline(state, modelled, refined, found, signs)


def grey_profiles(prior: ShapePrior, image: Volume, points: Array) -> Array:
    """(P,) standardised greys along the normals of the visible structures at ``points``; NaN beyond the scan."""
    chosen = slice(0, prior.visible_span.stop, 1 + prior.visible_span.stop // _PROFILES)
    normals = vertex_normals(points, prior.visible_faces)[chosen]
    greys = values_at(image, points[chosen] + np.multiply.outer(prior.radius * _PROFILE_DEPTHS, normals)).ravel()
    seen = np.isfinite(greys)
    if seen.any():
        greys[seen] = standardised(greys[seen], greys[seen])
    return greys


def mean_profiles(profiles: Array) -> Array:
    """(P,) the mean of `grey_profiles` (N, P); zero where no scan reached."""
    return np.nansum(profiles, axis=0) / np.isfinite(profiles).sum(axis=0).clip(1)


def likeness(own: Array, usual: Array) -> float:
    """The correlation of a scan's `grey_profiles` with the ``usual`` ones, where the scan reaches."""
    seen = np.isfinite(own)
    own, usual = (each[seen] - each[seen].sum() / max(seen.sum(), 1) for each in (own, usual))
    return float(own @ usual / max(np.linalg.norm(own) * np.linalg.norm(usual), 1e-9))


def boundary_doubt(prior: ShapePrior, fit: Outline) -> Array:
    """(M,) in mm, before calibration: how vague the boundary is, and how far the image and the shape model disagree."""
    fitter, found = fitter_for(prior), fit.probabilities
    doubt = np.ones(len(fit.refined))
    for index, part in enumerate(prior.visible):
        points, depths = fit.refined[part.span], fitter.radii[index] * _DOUBT_DEPTHS
        normals = vertex_normals(points, part.faces)
        logits = found.logits_at(index, points + np.multiply.outer(depths, normals))
        # The expected length of the normal that lies on the wrong side of the surface.
        wrong = (depths[1] - depths[0]) / (1 + np.exp(-np.sign(depths)[:, None] * logits))
        squares = wrong.sum(axis=0) ** 2 + lengths(points - fit.modelled[part.span]) ** 2
        doubt[part.span] = np.sqrt(fitter.smoothed(index, squares, _DOUBT_WIDTH))
    return doubt
