"""The planes about which a shape is nearly its own mirror image."""

from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface
from shapestudio.geometry.closest import point_tree
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.vectors import dots, principal_frame, radius_of, unit

LEFT_RIGHT = (1.0, 0.0, 0.0)
MIRROR = np.array([-1.0, 1.0, 1.0])
# Of ``mirror_evidence``: mirroring brings the shape half as close again.
CLEARLY_MIRRORED = np.log(1.5)
# A unit difference of normals counts as this many radii, which keeps the two faces of a thin bone apart.
NORMAL_WEIGHT = 0.15

_PROBES = 300
_STARTS, _KEPT_STARTS = 60, 8
_FIRST_STEPS, _FURTHER_STEPS = 5, 40
# Planes whose normals are within about 25° are the same one.
_SAME_PLANE = 0.9
# A plane is as good as the best if its error is within this factor of that one's, or below this many radii.
_AS_GOOD, _SMALL_ERROR = 1.5, 0.04


@dataclass(frozen=True, eq=False)
class Plane:
    """Through ``centre``, with a unit ``normal``. ``error`` is how far the mirrored shape is from itself, in radii."""

    centre: Array
    normal: Array
    error: float = 0.0

    def reflect(self, points: Array) -> Array:
        """The mirror images of ``points`` (..., 3)."""
        return self.reflect_vectors(points - self.centre) + self.centre

    def reflect_vectors(self, vectors: Array) -> Array:
        """The mirror images of directions (..., 3)."""
        return vectors - 2 * (vectors @ self.normal)[..., None] * self.normal

    def is_along(self, direction: Array | tuple[float, ...]) -> bool:
        """Whether its normal is near this unit ``direction``, either way."""
        return bool(abs(self.normal @ direction) > _SAME_PLANE)


def mirror_evidence(points: Array, reference: Array) -> float:
    """The logarithm of how many times closer to ``reference`` (M, 3) the ``points`` come once they are mirrored."""

    def distance(own: Array) -> float:
        return float(np.linalg.norm(best_pose(own, reference, "similarity").apply(own) - reference)) + 1e-12

    return float(np.log(distance(points) / distance(points * MIRROR)))


def plane_between(points: Array, partners: Array) -> Plane:
    """The least-squares plane that reflects ``points`` (K, 3) onto their ``partners``."""
    centre = (points + partners).mean(axis=0) / 2
    products = (points - centre).T @ (partners - centre)
    return Plane(centre, np.linalg.eigh(products + products.T)[1][:, 0])


def midplanes(shape: Surface, across: tuple[float, ...] = ()) -> list[Plane]:
    """Find a shape's planes of symmetry, by iterating closest points from many starts.

    Parameters
    ----------
    shape : Surface
        A mesh, or landmarks in two or three dimensions.
    across : tuple of 3 float, optional
        A direction from one side to the other. Only the plane nearest to it is sought.

    Returns
    -------
    list of Plane
        The best, and any others that are about as good. Among those, the left-right plane of the scanner comes first.
        Empty if no plane pairs any points.
    """
    search, centre = _Search(shape), shape.points.mean(axis=0)
    if across:
        return [search.refined(Plane(centre, unit(np.array(across, float))), _FURTHER_STEPS)]
    rough = _distinct([search.refined(Plane(centre, normal), _FIRST_STEPS) for normal in _start_normals(shape)])
    starts = [*rough[:_KEPT_STARTS], Plane(centre, np.array(LEFT_RIGHT))]
    planes = _distinct([search.refined(plane, _FURTHER_STEPS) for plane in starts])
    # Between landmarks, a small error is no sign of symmetry: close neighbours give one too.
    floor = _SMALL_ERROR if len(shape.faces) else 1e-6
    good = [plane for plane in planes if plane.error <= max(_AS_GOOD * planes[0].error, floor)]
    return sorted(good, key=lambda plane: not plane.is_along(LEFT_RIGHT))


class _Search:
    def __init__(self, shape: Surface) -> None:
        self._points, self._radius = shape.points, radius_of(shape.points)
        self._is_mesh = bool(len(shape.faces))
        self._normals = vertex_normals(shape.points, shape.faces) if self._is_mesh else np.zeros(shape.points.shape)
        self._weight = NORMAL_WEIGHT * self._radius
        self._tree = point_tree(np.hstack([self._points, self._weight * self._normals]))
        self._probes = np.random.default_rng(0).permutation(len(shape.points))[:_PROBES]

    def refined(self, plane: Plane, steps: int) -> Plane:
        points, normals = self._points[self._probes], self._normals[self._probes]
        for _ in range(steps):
            images = plane.reflect(points)
            nearest = self._tree.query(np.hstack([images, self._weight * plane.reflect_vectors(normals)]))[1]
            partners = self._points[nearest]
            if self._is_mesh:  # the foot on the vertex's tangent plane, so that the spacing of the points is no error
                partners = images - dots(images - partners, self._normals[nearest])[:, None] * self._normals[nearest]
            plane = plane_between(points, partners)
        error = np.sqrt(np.mean(lengths(plane.reflect(points) - partners) ** 2)) / self._radius
        # Flat landmarks are their own mirror image in the plane that they lie in, which pairs none of them.
        is_flat = np.mean(nearest == self._probes) > 2 / 3
        return Plane(plane.centre, plane.normal, np.inf if is_flat else float(error))


def _start_normals(shape: Surface) -> Array:
    """The principal axes; and evenly spread directions, or those between landmarks equally far from the centre."""
    axes = principal_frame(shape.points).T
    if len(shape.faces):
        heights, angles = (np.arange(_STARTS) + 0.5) / _STARTS, np.arange(_STARTS) * np.pi * (3 - np.sqrt(5))
        rings = np.sqrt(1 - heights**2)
        return np.vstack([axes, np.column_stack([rings * np.cos(angles), rings * np.sin(angles), heights]) @ axes])
    arms = (shape.points - shape.points.mean(axis=0))[:_PROBES]
    first, second = np.triu_indices(len(arms), 1)
    chords = arms[first] - arms[second]
    misfits = abs(lengths(arms[first]) - lengths(arms[second])) / np.maximum(lengths(chords), 1e-300)
    best = np.argsort(np.where(chords.any(axis=1), misfits, np.inf))[: 2 * _STARTS]
    return np.vstack([axes, unit(chords[best])])


def _distinct(planes: list[Plane]) -> list[Plane]:
    """The best first, less those that repeat a better one."""
    kept: list[Plane] = []
    for plane in sorted(planes, key=lambda plane: plane.error):
        if np.isfinite(plane.error) and not any(plane.is_along(other.normal) for other in kept):
            kept.append(plane)
    return kept
