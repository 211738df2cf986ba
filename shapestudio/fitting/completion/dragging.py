"""The model's most likely shape through points that the user holds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Surface
from shapestudio.fitting.completion.fragment import checked_landmarks
from shapestudio.models.posterior import covariance_root, posterior
from shapestudio.models.shape_model import ShapeModel

# How far a held point may trail, as a share of a typical point's standard deviation.
_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class Dragged:
    """A shape that passes through held points.

    Attributes
    ----------
    surface : Surface
        Equal to ``model.shape_at(deviations)``.
    deviations : array (K,)
        Each mode's position, in standard deviations.
    distance : float
        The Mahalanobis distance from the starting shape.
    """

    surface: Surface
    deviations: Array
    distance: float


def drag(model: ShapeModel, held: Mapping[int, ArrayLike], start: ArrayLike = ()) -> Dragged:
    """The least unusual change of a shape that takes each held point to its place: the Gaussian conditional mean.

    Parameters
    ----------
    model : ShapeModel
    held : mapping of int to array (3,)
        For a point's index, its place in the model's frame, in mm. Where the modes cannot reach all the places, the
        points come as close as they can.
    start : array (K,), optional
        The starting shape, in standard deviations. By default, the mean.

    Returns
    -------
    Dragged
    """
    indices, places = checked_landmarks(held, len(model.mean.points))
    gaps = places - model.shape_at(start).points[indices]
    root = covariance_root(model.prior_covariance)
    tolerance = _TOLERANCE * np.sqrt(model.total_variance / model.mean.points.size)
    design = root @ model.basis[:, indices].reshape(len(root), gaps.size)
    weights = posterior(design / tolerance, gaps.ravel() / tolerance).mean
    deviations = model.standardised(model.coefficient_mean + weights @ root)
    deviations[: np.size(start)] += start
    return Dragged(model.shape_at(deviations), deviations, float(np.linalg.norm(weights)))
