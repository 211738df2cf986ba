"""The model's most likely shape through points that the user holds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Surface
from shapestudio.fitting.completion.landmarks import checked_marks
from shapestudio.models.posterior import covariance_root, posterior
from shapestudio.models.shape_model import ShapeModel

# How far a held point may trail, as a share of a typical point's standard deviation.
_GIVE = 0.02


@dataclass(frozen=True, eq=False)
class Dragged:
    """``surface`` is ``model.shape_at(deviations)``. ``distance`` is its Mahalanobis distance from the start."""

    surface: Surface
    deviations: Array
    distance: float


def drag(model: ShapeModel, held: Mapping[int, ArrayLike], start: ArrayLike = ()) -> Dragged:
    """The least unusual change to ``model.shape_at(start)`` that takes each held point, by index, to its place.

    Places are in the model's frame. Where the modes cannot reach them all, the points come as close as they can.
    """
    indices, places = checked_marks(held, len(model.mean.points))
    gaps = places - model.shape_at(start).points[indices]
    root = covariance_root(model.prior_covariance)
    give = _GIVE * np.sqrt(model.total_variance / model.mean.points.size)
    design = root @ model.basis[:, indices].reshape(len(root), gaps.size)
    weights = posterior(design / give, gaps.ravel() / give).mean
    deviations = model.standardised(model.coefficient_mean + weights @ root)
    deviations[: np.size(start)] += start
    return Dragged(model.shape_at(deviations), deviations, float(np.linalg.norm(weights)))
