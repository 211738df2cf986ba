"""The learned appearance: networks that find the structures in a whole scan, and networks that outline them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.pose import Pose
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.volume import Volume
from shapestudio.fitting.learned.network import Network
from shapestudio.fitting.learned.patches import (
    Patches,
    Sampling,
    grid_for,
    local_contrast,
    resampled_on,
    standardised,
)
from shapestudio.fitting.learned.prior import ShapePrior
from shapestudio.fitting.learned.probabilities import ProbabilityMap
from shapestudio.geometry.slicing import values_at

MARGIN = 0.45  # radii: how far around the structures the outlining networks look
_CONTRAST_WIDTH = 3.0  # radii
_GREY_SHELLS = (0.3, 0.55, 0.75, 0.9, 1.05, 1.2)  # the mean shape, scaled so, is where the grey scale is measured
_CERTAIN = 4.0  # log odds, beyond which the first look at a region is not repeated voxel by voxel
_VOXELS_AT_ONCE = 4096  # their features stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Appearance:
    """What the structures and their surroundings look like.

    Attributes
    ----------
    coarse, fine : Sampling
        The grids of the ``locators`` and of the ``outliners``.
    locators : tuple of Network
        They see greys alone, anywhere in a scan.
    outliners : tuple of Network
        They also know where in the model's frame a voxel lies. Each has learned from other subjects, and their log
        odds are averaged.
    rotations : array (R, 3, 3)
        The orientations that are searched first: few, and such that every subject of the cohort lay near one.
    """

    coarse: Sampling
    fine: Sampling
    locators: tuple[Network, ...]
    outliners: tuple[Network, ...]
    rotations: Array

    def __post_init__(self) -> None:
        if not (self.locators and self.outliners and len(self.rotations)) or self.rotations.shape[1:] != (3, 3):
            raise ShapeStudioError("the model's appearance is incomplete")


class CoarseView:
    """The part of a scan around ``points``, as the locators see it in a ``pose``."""

    def __init__(self, image: Volume, sampling: Sampling, radius: float, pose: Pose, points: Array) -> None:
        self.grid = grid_for(image, sampling, pose, points, 0.0)
        values = resampled_on(self.grid, image)
        body = values[values > values.min()]  # not the padding around a scan
        greys = standardised(values, body if len(body) else values)
        greys = local_contrast(greys, _CONTRAST_WIDTH * radius * pose.scale / self.grid.spacing)
        self.features = Patches(greys, self.grid, sampling).at


class FineView:
    """The surroundings of the structures in a ``pose``, as the outliners see them."""

    def __init__(self, image: Volume, sampling: Sampling, prior: ShapePrior, pose: Pose) -> None:
        mean = prior.mean[prior.visible_span]
        self.grid = grid_for(image, sampling, pose, pose.apply(mean), MARGIN * prior.radius * pose.scale)
        values = resampled_on(self.grid, image)
        shells = values_at(image, pose.apply(np.multiply.outer(_GREY_SHELLS, mean[:: 1 + len(mean) // 1000])), False)
        shells = shells[np.isfinite(shells)]
        self.greys = standardised(values, shells if len(shells) else values)
        self._patches = Patches(self.greys, self.grid, sampling)
        self._to_model, self._radius = pose.inverse(), prior.radius

    def features(self, voxels: Array) -> Array:
        """(N, F) for ``voxels`` (N, 3)."""
        return self._patches.at(voxels, self._to_model.apply(self.grid.to_world(voxels)) * (2 / self._radius))


def sparse_logits(view: CoarseView | FineView, networks: Sequence[Network], progress: Progress) -> tuple[Array, Volume]:
    """Log odds (X, Y, Z, S) at every other voxel of a view, and at every thick slice, with their grid."""
    strides = _strides(view.grid)
    shape = -(-np.array(view.grid.values.shape) // strides)
    logits = _logits(view, networks, np.indices(shape).reshape(3, -1).T * strides, progress)
    grid = Volume(np.broadcast_to(False, shape), view.grid.matrix * np.append(strides, 1))
    return logits.reshape(*shape, -1), grid


def probability_map(
    view: FineView, networks: Sequence[Network], image: Volume, progress: Progress = SILENT
) -> ProbabilityMap:
    """The outliners' verdict on every voxel. Only those near a boundary cost the time of all the networks."""
    logits, _ = sparse_logits(view, networks[:1], progress.part(0.0, 0.2))
    inside, outside = (maximum_filter(side * logits > -_CERTAIN, (3, 3, 3, 1)) for side in (1, -1))
    nearest = np.ix_(
        *(np.arange(n) // step for n, step in zip(view.grid.values.shape, _strides(view.grid), strict=True))
    )
    logits, unsure = logits[nearest], (inside & outside).any(axis=-1)[nearest]
    if unsure.any():
        logits[unsure] = _logits(view, networks, np.argwhere(unsure), progress.part(0.2, 1.0))
    return ProbabilityMap.of(logits, view.grid, image)


def _strides(grid: Volume) -> Array:
    return np.where(grid.spacing < 1.5 * grid.spacing.min(), 2, 1)


def _logits(view: CoarseView | FineView, networks: Sequence[Network], voxels: Array, progress: Progress) -> Array:
    blocks = []
    for block in progress.track(np.array_split(voxels, 1 + len(voxels) // _VOXELS_AT_ONCE)):
        features = view.features(block)
        blocks.append(np.mean([network.logits(features) for network in networks], axis=0))
    return np.concatenate(blocks)
