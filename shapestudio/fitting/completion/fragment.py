"""What was observed of a shape, as points to fit."""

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

MIN_POINTS = 4
_MAX_POINTS = 512
# Volume over area^1.5. A sphere has 0.094; a patch flatter than this does not tell its inside from its outside.
_CLEARLY_CURVED = 0.005


@dataclass(frozen=True, eq=False)
class Fragment:
    """``points`` (P, 3), of which any prefix covers the fragment, and ``rim`` (R, 3) along its openings.

    Bare points have zero ``normals`` and no ``area``.
    """

    points: Array
    normals: Array
    rim: Array
    area: float

    def scaled(self, centre: Array, scale: float) -> "Fragment":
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
    return Fragment(target.points, -target.normals if inside_out else target.normals, target.rim, target.area)


def check_spread(points: Array, least: int = MIN_POINTS) -> None:
    if len(points) < least:
        raise ShapeStudioError(f"completion needs at least {least} distinct points, not {len(points)}")
    if np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[1] <= 1e-4 * radius_of(points):
        raise ShapeStudioError("the points lie on one line, which leaves the rotation open")
