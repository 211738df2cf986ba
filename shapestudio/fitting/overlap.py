"""How well one surface agrees with another that it does not correspond to."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Surface
from shapestudio.geometry.closest import SurfaceLocator
from shapestudio.geometry.sampling import surface_samples
from shapestudio.geometry.topology import is_closed
from shapestudio.geometry.voxelise import dice, grid_around, voxelise

# Coarse, because a comparison measures thousands of surfaces; docs/methods/coupled-models.md states both.
_SAMPLES = 500
_VOXELS_ACROSS = 64


class Reference:
    """A true surface, prepared for any number of comparisons."""

    def __init__(self, surface: Surface) -> None:
        self._surface, self._closed = surface, is_closed(surface.faces)
        self._locator = SurfaceLocator(surface)
        self._samples = surface_samples(surface, _SAMPLES)[0]

    def distances_from(self, points: Array) -> Array:
        """(P,) the distances in mm from ``points`` (P, 3) to this surface."""
        return self._locator.closest(points).distances

    def mean_distance(self, other: Surface) -> float:
        """The average symmetric surface distance in mm, from samples that are even by area."""
        there = SurfaceLocator(other).closest(self._samples).distances
        return float(there.mean() + self.distances_from(surface_samples(other, _SAMPLES)[0]).mean()) / 2

    def dice(self, other: Surface) -> float:
        """The overlap of the two insides; NaN for an open surface, which has none."""
        if not self._closed:
            return np.nan
        both = np.vstack([self._surface.points, other.points])
        grid = grid_around(both, np.ptp(both, axis=0).max() / _VOXELS_ACROSS)
        return dice(voxelise(self._surface, grid).values, voxelise(other, grid).values)
