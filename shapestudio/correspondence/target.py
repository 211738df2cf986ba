"""A surface as the points and normals that registration matches against."""

from dataclasses import dataclass, replace

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.pose import Pose
from shapestudio.core.shapes import Surface
from shapestudio.geometry.sampling import spread_order, stratified_choice, surface_samples
from shapestudio.geometry.topology import area, boundary_edges
from shapestudio.geometry.vectors import radius_of

_SAMPLES = 4096
_SPREAD = 512
_RIM_SAMPLES = 2000


@dataclass(frozen=True, eq=False)
class Target:
    """``points`` with unit ``normals``. Any prefix covers the surface, and the first few hundred do so evenly.

    ``rim`` holds points along the openings. ``radius`` is the root mean square distance from ``centre``.
    ``euler`` is the Euler characteristic, which falls with each handle and opening.
    """

    points: Array
    normals: Array
    rim: Array
    centre: Array
    radius: float
    area: float
    euler: int

    def moved(self, pose: Pose) -> "Target":
        return Target(
            pose.apply(self.points),
            self.normals @ pose.rotation.T,
            pose.apply(self.rim),
            pose.apply(self.centre),
            self.radius * pose.scale,
            self.area * pose.scale**2,
            self.euler,
        )

    def mirrored(self) -> "Target":
        flip = np.array([-1.0, 1.0, 1.0])
        return replace(
            self, points=self.points * flip, normals=self.normals * flip, rim=self.rim * flip, centre=self.centre * flip
        )

    def denser(self, surface: Surface, count: int) -> "Target":
        """With ``count`` more samples of the ``surface`` that it was made from."""
        points, normals = surface_samples(surface, count)
        return replace(self, points=np.vstack([self.points, points]), normals=np.vstack([self.normals, normals]))


def sampled(surface: Surface) -> Target:
    if not len(surface.faces):
        raise ShapeStudioError("the surface has no triangles")
    if not np.isfinite(surface.points).all():
        raise ShapeStudioError("the surface has points that are not finite numbers")
    size = area(surface)
    if not 0 < size < np.inf:
        raise ShapeStudioError("the surface has no area")
    points, normals = surface_samples(surface, _SAMPLES)
    spread = spread_order(points[: 4 * _SPREAD], _SPREAD)
    order = np.concatenate([spread, np.delete(np.arange(_SAMPLES), spread)])
    radius = radius_of(points)
    rim = boundary_edges(surface.faces)
    euler = np.count_nonzero(np.bincount(surface.faces.ravel())) - (len(surface.faces) + len(rim)) // 2
    on_rim = _segment_samples(*surface.points[rim.T])
    return Target(points[order], normals[order], on_rim, points.mean(axis=0), radius, size, int(euler))


def _segment_samples(starts: Array, ends: Array) -> Array:
    if not len(starts):
        return starts
    random = np.random.default_rng(0)
    picked = stratified_choice(lengths(ends - starts), _RIM_SAMPLES, random)
    return starts[picked] + random.random((_RIM_SAMPLES, 1)) * (ends - starts)[picked]
