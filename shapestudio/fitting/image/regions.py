"""A structure that is being fitted to an image: its probes, its inside, and the stencil that judges a start."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.volume import Volume
from shapestudio.fitting.image import evidence
from shapestudio.fitting.inversion import Deformable, FitState, Probes, interior_points, spread_triangles
from shapestudio.geometry.sampling import spread_order
from shapestudio.geometry.slicing import values_at
from shapestudio.geometry.topology import surface_radius
from shapestudio.geometry.voxelise import grid_around, voxelise
from shapestudio.models.coupled.model import CoupledPart

_PROBES = 400
STENCIL = 100  # the points inside the mean shape, and in each shell, that judge a start
_SHELLS = (-0.2, -0.08, 0.08, 0.2)  # radii outward
_MASK_VOXELS = 22  # a radius
_NESTED = 0.8  # the share of one structure that lies in another


class Region:
    """A structure that is being fitted. ``clicked`` is the level around a click in it."""

    def __init__(self, part: CoupledPart, shape: Deformable, clicked: float | None) -> None:
        self.mean, self.shape, self.clicked = part.mean, shape, clicked
        self.radius = surface_radius(part.mean)
        self.probes = Probes(shape, spread_triangles(part.mean, _PROBES))
        self.neighbours = evidence.neighbourliness(self.probes.middles.points, self.radius)

    def stencil(self, state: FitState) -> Array:
        """Points throughout the shape and then in each shell, in the model's frame."""
        unposed = FitState(np.eye(3), np.zeros(3), state.deviations)
        inside = interior_points(self.mean.with_points(self.shape.at(unposed)))
        middle, (points, normals) = inside.mean(axis=0), self.probes.at(unposed)
        layers = [middle + 0.8 * (inside[spread_order(inside, STENCIL)] - middle)]
        layers += [points + depth * self.radius * normals for depth in _SHELLS]
        return np.vstack([np.resize(layer, (STENCIL, 3)) for layer in layers])

    def mask(self, state: FitState) -> Volume:
        points = self.shape.at(state)
        return voxelise(self.mean.with_points(points), grid_around(points, self.radius / _MASK_VOXELS))


def salience(differences: Array) -> Array:
    """How much stranger a stencil's outer shells are than the rest, from its levels (..., 5 × stencil) less its own."""
    inside, outside = np.split(evidence.CLEAR.strangeness(np.nan_to_num(differences, nan=1.0)), [3 * STENCIL], axis=-1)
    return outside.mean(axis=-1) - inside.mean(axis=-1)


def within(mask: Volume, points: Array) -> Array:
    return values_at(mask, points, smooth=False) > 0


def claims(other: Region, own: Region, observed: bool) -> bool:
    """Whether ``own`` must leave the edges of ``other`` alone: those of a structure within it, or the observed one."""
    return other is not own and (not _nested(own, other) if observed else _nested(other, own))


def _nested(inner: Region, outer: Region) -> bool:
    if not inner.radius < outer.radius:
        return False
    mask = voxelise(outer.mean, grid_around(outer.mean.points, outer.radius / _MASK_VOXELS))
    return bool(within(mask, interior_points(inner.mean)).mean() > _NESTED)
