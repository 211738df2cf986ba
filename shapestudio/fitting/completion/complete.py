"""The whole shape behind a fragment or a few landmarks, with its uncertainty."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from shapestudio.core.arrays import Array, frozen, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.pose import Pose
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.fitting.completion.fit import MOTIONS, FragmentFit, fit_fragment, fit_landmarks
from shapestudio.fitting.completion.fragment import Fragment, check_spread, checked_landmarks, fragment_of
from shapestudio.fitting.completion.prior import ShapePrior, prior_of
from shapestudio.geometry.closest import distances_to, point_tree
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.topology import area
from shapestudio.geometry.vectors import dots, radius_of, unit
from shapestudio.models.methods.localised_covariance import pose_fields
from shapestudio.models.shape_model import ShapeModel

INTERVAL = 0.9  # the probability that goes with a completion's uncertainty
# A fragment's size over the mean's: what can be the same structure in the same unit, and what is usual.
_POSSIBLE_SIZES, _USUAL_SIZES = (0.15, 2.5), (0.6, 1.0)
# In radii: how far a point may be from the fragment that shows it, and how wide the seam along its boundary is.
_REACH, _SEAM = 0.12, 0.1
# In radii of the model; the fits of sound fragments stay under half of this.
_MAX_MISFIT = 0.08
# A smaller organ can be laid on a lobe of the model's, but it closes where the lobe goes on. So a fragment whose
# openings are under this share of its area may miss the fit by only the second share of its own radius, or as
# little as half of that if the cohort hardly varies.
_NEARLY_CLOSED, _MAX_CLOSED_MISFIT = 0.3, 0.05
_MISFIT_POINTS = 512  # they are spread evenly, so more would change nothing


@dataclass(frozen=True, eq=False)
class Completion:
    """The most likely whole shape, with the model's points and faces, in the input's frame.

    Attributes
    ----------
    surface : Surface
    uncertainty : array (M,)
        In mm. With a probability of 90%, the true surface passes within this distance of each point.
    observed : array (M,) of bool
        True where the input shows the point.
    misfit : float
        The root mean square distance in mm from the input to the fitted model.
    samples : tuple of Surface
        Other shapes that the input allows.
    """

    surface: Surface
    uncertainty: Array
    observed: Array
    misfit: float
    samples: tuple[Surface, ...] = ()


@serial_blas
def complete(
    model: ShapeModel,
    fragment: Surface | ArrayLike,
    samples: int = 0,
    seed: int = 0,
    progress: Progress = SILENT,
    cuts: ArrayLike = (),
) -> Completion:
    """Estimate the whole shape from a part of its surface, in any pose.

    Parameters
    ----------
    model : ShapeModel
        Of any method, with triangles.
    fragment : Surface or array (P, 3)
        In mm: an open mesh, a mesh that flat caps close, or four or more points on the surface in any order.
    samples : int
        How many other shapes that the input allows are drawn.
    seed : int
        Of those draws.
    progress : Progress
    cuts : array (C, 3)
        Vectors that point out through caps that are known, each as long as its cap is thick. Others are looked for.

    Returns
    -------
    Completion

    Raises
    ------
    ShapeStudioError
        If the fragment is in another unit, or cannot be fitted as a part of the model's structure.

    References
    ----------
    Albrecht, Lüthi, Gerig and Vetter, "Posterior shape models", Medical Image Analysis, 2013.
    """
    if not len(model.mean.faces):
        raise ShapeStudioError("the model is a point set, so it can be completed only from numbered landmarks")
    progress.update(0.0, "Completing")
    seen = fragment_of(fragment if isinstance(fragment, Surface) else Surface(np.asarray(fragment)), cuts)
    size = np.sqrt(seen.area / area(model.mean)) or radius_of(seen.points) / radius_of(model.mean.points)
    frame = _frame(model, seen.points, size)
    prior, seen = prior_of(model), seen.scaled(frame.translation, 1 / frame.scale)
    fits, probabilities = fit_fragment(prior, seen, progress.part(0.2, 0.95))
    gaps = distances_to(seen.points[:_MISFIT_POINTS], prior.mean.with_points(fits[0].placed(prior)))
    fits[0] = replace(fits[0], misfit=float(np.sqrt(np.mean(gaps**2))))
    _check_enclosing(model, seen, fits[0].misfit)
    observed, correction = _agreement(prior, fits[0], seen)
    return _completion(prior, fits, probabilities, frame, observed, correction, samples, seed)


@serial_blas
def complete_from_landmarks(
    model: ShapeModel,
    landmarks: Mapping[int, ArrayLike],
    samples: int = 0,
    seed: int = 0,
    progress: Progress = SILENT,
) -> Completion:
    """Estimate the whole shape from the places of three or more of the model's points, in any pose.

    Parameters
    ----------
    model : ShapeModel
    landmarks : mapping of int to array (3,)
        For a point's index, from 0, its place in mm.
    samples : int
        How many other shapes that the input allows are drawn.
    seed : int
        Of those draws.
    progress : Progress

    Returns
    -------
    Completion
    """
    progress.update(0.0, "Completing")
    indices, places = checked_landmarks(landmarks, len(model.mean.points))
    check_spread(places, 3)
    frame = _frame(model, places, radius_of(places) / radius_of(model.mean.points[indices]))
    prior = prior_of(model)
    fit = fit_landmarks(prior, indices, frame.inverse().apply(places))
    observed = np.isin(np.arange(len(prior.mean.points)), indices)
    return _completion(prior, [fit], np.ones(1), frame, observed, np.zeros_like(prior.mean.points), samples, seed)


def _frame(model: ShapeModel, points: Array, size: float) -> Pose:
    """From the prior's unit to the input's. Only a model that was aligned by similarity takes any size."""
    scale = radius_of(model.mean.points)
    if model.alignment == "similarity":
        scale *= size / np.clip(size, *_USUAL_SIZES)
    elif not _POSSIBLE_SIZES[0] < size < _POSSIBLE_SIZES[1]:
        raise ShapeStudioError(f"it is {size:.2g} times the size of the model's {model.structure}; is it in mm?")
    return Pose(np.eye(3), points.mean(axis=0), scale)


def _check_enclosing(model: ShapeModel, fragment: Fragment, misfit: float) -> None:
    # The normals of a closed surface cancel, so their mean is as long as the openings are large.
    nearly_closed = fragment.area > 0 and lengths(fragment.normals.mean(axis=0)) < _NEARLY_CLOSED
    allowed = _MAX_CLOSED_MISFIT * max(model.shape_range.narrowing, 0.5) * radius_of(fragment.points)
    if nearly_closed and misfit > allowed:
        raise ShapeStudioError(
            f"it does not look like part of this model's {model.structure}: it is nearly a whole shape of another form"
        )


def _agreement(prior: ShapePrior, fit: FragmentFit, fragment: Fragment) -> tuple[Array, Array]:
    """Which points the fragment shows, and the moves that put its fine detail back on them."""
    points = fit.placed(prior)
    distances, nearest = point_tree(fragment.points).query(points)
    if not fragment.area:
        observed = np.isin(np.arange(len(points)), point_tree(points).query(fragment.points)[1])
        return observed, np.zeros_like(points)
    normals, seen = vertex_normals(points, prior.mean.faces), fragment.normals[nearest]
    margin = point_tree(fragment.rim).query(points)[0] - distances if len(fragment.rim) else np.inf
    # Each factor falls smoothly to zero, so that the correction leaves no step.
    factors = margin / _SEAM, 2 * dots(normals, seen) - 0.5, 2 - 2 * distances / _REACH
    weights = np.prod([np.broadcast_to(np.clip(factor, 0, 1), len(points)) for factor in factors], axis=0)
    between = unit(normals + seen)
    return weights > 0, (weights * dots(fragment.points[nearest] - points, between))[:, None] * normals


def _completion(
    prior: ShapePrior,
    fits: Sequence[FragmentFit],
    probabilities: Array,
    frame: Pose,
    observed: Array,
    correction: Array,
    samples: int,
    seed: int,
) -> Completion:
    best = fits[0]
    if not best.misfit < _MAX_MISFIT:
        raise ShapeStudioError(
            f"it does not look like part of this model: they stay {best.misfit * frame.scale:.2g} mm apart"
        )
    if samples < 0 or seed < 0:
        raise ShapeStudioError("neither the number of samples nor the seed can be negative")
    points = best.placed(prior)
    variances = _variances(prior, best)
    for alternative, probability in zip(fits[1:], probabilities[1:], strict=True):
        variances += probability * distances_to(points, prior.mean.with_points(alternative.placed(prior))) ** 2
    uncertainty = NormalDist().inv_cdf((1 + INTERVAL) / 2) * np.sqrt(variances) * frame.scale

    def in_place(shape: Array) -> Surface:
        return prior.mean.with_points(frame.apply(shape))

    random = np.random.default_rng(seed)
    drawn = (fits[random.choice(len(fits), p=probabilities)].drawn(random).placed(prior) for _ in range(samples))
    return Completion(
        in_place(points + correction),
        frozen(uncertainty),
        frozen(observed, bool),
        best.misfit * frame.scale,
        tuple(map(in_place, drawn)),
    )


def _variances(prior: ShapePrior, fit: FragmentFit) -> Array:
    """(M,) of each point's place along its normal, the pose's uncertainty included; for a point set, in space."""
    points = prior.points(fit.weights)
    fields = np.concatenate([pose_fields(points, "rigid"), prior.fields[: len(fit.weights)]])
    normals = vertex_normals(points, prior.mean.faces)
    root = fit.belief.root()
    directions = [normals] if len(prior.mean.faces) else np.eye(3)
    spread = sum(lengths((root @ dots(fields, direction)).T) ** 2 for direction in directions)
    return spread + len(directions) * prior.remainders[len(fields) - MOTIONS]
