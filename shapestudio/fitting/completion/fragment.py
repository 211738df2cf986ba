"""What was observed of a shape, as points to fit: a fragment of its surface, or numbered landmarks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.target import sampled
from shapestudio.fitting.completion.caps import cap_faces
from shapestudio.geometry.mesh import welded
from shapestudio.geometry.sampling import spread_order
from shapestudio.geometry.topology import area, volume
from shapestudio.geometry.vectors import radius_of

MIN_POINTS = 4  # three bare points fit anywhere on a surface
_MAX_POINTS = 512  # the fit uses no more
_ON_ONE_LINE = 1e-4  # radii; allows for 32-bit coordinates
# Volume over area^1.5. A sphere has 0.094; a patch flatter than this does not tell its inside from its outside.
_CLEARLY_CURVED = 0.005


@dataclass(frozen=True, eq=False)
class Fragment:
    """The observed part of a surface.

    Attributes
    ----------
    points : array (P, 3)
        Any leading run of them covers the fragment evenly.
    normals : array (P, 3)
        Zero for bare points.
    rim : array (R, 3)
        Points along its boundary.
    area : float
        Zero for bare points.
    """

    points: Array
    normals: Array
    rim: Array
    area: float

    def scaled(self, centre: Array, scale: float) -> "Fragment":
        """Measured from ``centre``, and multiplied by ``scale``."""
        points, rim = ((each - centre) * scale for each in (self.points, self.rim))
        return replace(self, points=points, rim=rim, area=self.area * scale**2)


def fragment_of(surface: Surface, cuts: ArrayLike = ()) -> Fragment:
    """A mesh less its caps, or bare points."""
    if not np.isfinite(surface.points).all():
        raise ShapeStudioError("the fragment has points that are not finite numbers")
    surface = welded(surface)
    if not area(surface) > 0:
        check_spread(surface.points)
        points = surface.points[spread_order(surface.points, _MAX_POINTS)]
        return Fragment(points, np.zeros_like(points), np.empty((0, 3)), 0.0)
    anatomy = Surface(surface.points, surface.faces[~cap_faces(surface, cuts)])
    if not area(anatomy) > 0:
        raise ShapeStudioError("the fragment has only flat sides, so it shows no anatomy")
    target = sampled(anatomy)
    inside_out = volume(anatomy) < -_CLEARLY_CURVED * target.area**1.5
    return Fragment(target.points, -target.normals if inside_out else target.normals, target.boundary, target.area)


def check_spread(points: Array, least: int = MIN_POINTS) -> None:
    """Refuse fewer than ``least`` points (P, 3), or points on one line."""
    if len(points) < least:
        raise ShapeStudioError(f"completion needs at least {least} distinct points, not {len(points)}")
    if np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[1] <= _ON_ONE_LINE * radius_of(points):
        raise ShapeStudioError("the points lie on one line, which leaves the rotation open")


def checked_landmarks(landmarks: Mapping[int, ArrayLike], point_count: int) -> tuple[Array, Array]:
    """The indices (K,) and the places (K, 3) of ``landmarks``, which map a model's points to places."""
    for index, place in landmarks.items():
        if not isinstance(index, int | np.integer) or not 0 <= index < point_count:
            raise ShapeStudioError(f"the model has the points 0 to {point_count - 1}, not {index}")
        if np.shape(place) != (3,) or not np.isfinite(place).all():
            raise ShapeStudioError(f"the place of point {index} must be three finite numbers")
    return np.array(list(landmarks), np.intp), np.array(list(landmarks.values()), float).reshape(-1, 3)
