"""A surface as the oriented points that registration matches."""

from dataclasses import dataclass, replace

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.pose import Pose
from shapestudio.core.shapes import Surface
from shapestudio.geometry.sampling import spread_order, stratified_choice, surface_samples
from shapestudio.geometry.topology import area, boundary_edges
from shapestudio.geometry.vectors import radius_of

MIRROR = np.array([-1.0, 1.0, 1.0])  # swaps the patient's left and right

_SAMPLES = 4096  # more than any level of a warp matches
_EVEN_SAMPLES = 512  # the leading ones, which stand for the surface where only a few are used
_BOUNDARY_SAMPLES = 2000


@dataclass(frozen=True, eq=False)
class Samples:
    """Points all over a surface. Any prefix covers it, and the first few hundred do so evenly.

    Attributes
    ----------
    points, normals : ndarray of shape (K, 3)
    boundary : ndarray of shape (B, 3)
        Points along its openings, in random order.
    centre : ndarray of shape (3,)
    radius : float
        The root mean square distance from the centre.
    area : float
    """

    points: Array
    normals: Array
    boundary: Array
    centre: Array
    radius: float
    area: float

    def moved(self, pose: Pose) -> "Samples":
        """The samples of the surface after ``pose``."""
        return Samples(
            pose.apply(self.points),
            self.normals @ pose.rotation.T,
            pose.apply(self.boundary),
            pose.apply(self.centre),
            self.radius * pose.scale,
            self.area * pose.scale**2,
        )

    def normalised(self) -> "Samples":
        """Centred on the origin, with a radius of one."""
        return self.moved(Pose(translation=self.centre, scale=self.radius).inverse())

    def mirrored(self) -> "Samples":
        """The samples of the surface's mirror image in x."""
        points, normals, boundary, centre = (
            each * MIRROR for each in (self.points, self.normals, self.boundary, self.centre)
        )
        return replace(self, points=points, normals=normals, boundary=boundary, centre=centre)

    def second_half(self) -> "Samples":
        """Other samples than the leading ones, so that a surface gains nothing from being matched with itself."""
        points, normals = (each[len(each) // 2 :] for each in (self.points, self.normals))
        order = _even_first(points)
        return replace(self, points=points[order], normals=normals[order])

    def denser(self, surface: Surface, count: int) -> "Samples":
        """With ``count`` more samples of the ``surface`` that they were taken from."""
        points, normals = surface_samples(surface, count)
        return replace(self, points=np.vstack([self.points, points]), normals=np.vstack([self.normals, normals]))


def sampled(surface: Surface) -> Samples:
    """Sample a surface, at the same places in any pose and unit.

    Parameters
    ----------
    surface : Surface

    Returns
    -------
    Samples

    Raises
    ------
    ShapeStudioError
        If it has no triangles, no area, or points that are not finite.
    """
    if not len(surface.faces):
        raise ShapeStudioError("the surface has no triangles")
    if not np.isfinite(surface.points).all():
        raise ShapeStudioError("the surface has points that are not finite numbers")
    size = area(surface)
    if not 0 < size < np.inf:
        raise ShapeStudioError("the surface has no area")
    points, normals = surface_samples(surface, _SAMPLES)
    order = _even_first(points)
    boundary = _segment_samples(*surface.points[boundary_edges(surface.faces).T])
    return Samples(points[order], normals[order], boundary, points.mean(axis=0), radius_of(points), size)


def _even_first(points: Array) -> Array:
    even = spread_order(points[: 4 * _EVEN_SAMPLES], _EVEN_SAMPLES)
    return np.concatenate([even, np.delete(np.arange(len(points)), even)])


def _segment_samples(starts: Array, ends: Array) -> Array:
    if not len(starts):
        return starts
    random = np.random.default_rng(0)
    picked = stratified_choice(lengths(ends - starts), _BOUNDARY_SAMPLES, random)
    return starts[picked] + random.random((_BOUNDARY_SAMPLES, 1)) * (ends - starts)[picked]
