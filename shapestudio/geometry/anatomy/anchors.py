"""Points that are tied to a corresponded surface, so that every shape in that correspondence has them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.core.words import listed
from shapestudio.geometry.closest import SurfaceLocator, point_tree
from shapestudio.geometry.mesh import finite_part
from shapestudio.geometry.procrustes import nearest_rotation

_MEDIAN_STEPS = 20
_CORNERS_TRIED = 5000
_PATCH_POINTS = 32
# A patch reaches this many times as far as its anchor's offset, so that the offset is no long lever on it.
_PATCH_REACH = 2.0


@dataclass(frozen=True, eq=False)
class Anchors:
    """K named points, each a place in a triangle plus an offset from it.

    The offset turns and grows with the patch of surface around it, so the centre of a joint stays in the joint.

    Attributes
    ----------
    names : tuple of str
    corners : int array (K, 3)
        The triangle's points.
    weights : array (K, 3)
        Barycentric.
    offsets : array (K, 3)
        In mm, in the frame of ``patch_shapes``.
    patches : int array (K, P)
        The points around each anchor.
    patch_shapes : array (K, P, 3)
        Those points about their centre, on the shape that the anchors were made on.
    """

    names: tuple[str, ...]
    corners: Array
    weights: Array
    offsets: Array
    patches: Array
    patch_shapes: Array

    def at(self, points: Array) -> Array:
        """The anchors (..., K, 3) on shapes (..., M, 3) in any pose and size, such as all of ``cohort.points``."""
        feet = np.einsum("kc,...kci->...ki", self.weights, points[..., self.corners, :])
        if not self.offsets.any():
            return feet
        patches = points[..., self.patches, :]
        rotations = nearest_rotation(patches.mT @ self.patch_shapes)
        spreads = np.maximum(self.patch_shapes.var(axis=-2).sum(axis=-1), np.finfo(float).tiny)
        scales = np.sqrt(patches.var(axis=-2).sum(axis=-1) / spreads)
        return feet + scales[..., None] * np.einsum("...kij,kj->...ki", rotations, self.offsets)

    def select(self, names: Iterable[str]) -> "Anchors":
        """These anchors, in this order."""
        names = tuple(names)
        if unknown := [name for name in names if name not in self.names]:
            raise ShapeStudioError(
                f"there is no landmark named {listed(unknown, 'or')}; choose {listed(self.names, 'or')}"
            )
        rows = [self.names.index(name) for name in names]
        return Anchors(names, *(getattr(self, each.name)[rows] for each in fields(self)[1:]))


def anchor(landmarks: Mapping[str, Array], surface: Surface) -> Anchors:
    """Tie points to the closest places on a surface, or to the closest points of a point set.

    Parameters
    ----------
    landmarks : mapping of str to array (3,)
        In the surface's frame.
    surface : Surface

    Returns
    -------
    Anchors
        Their ``at(surface.points)`` gives the landmarks back.
    """
    points = np.array(list(landmarks.values()), float).reshape(-1, 3)
    size = min(_PATCH_POINTS, len(surface.points))
    if len(surface.faces) and len(points):
        found = SurfaceLocator(surface).closest(points)
        corners, weights = surface.faces[found.faces], found.weights
    else:
        nearest = np.array([lengths(surface.points - point).argmin() for point in points], int)
        corners, weights = nearest[:, None].repeat(3, axis=1), np.tile([1.0, 0.0, 0.0], (len(points), 1))
    offsets = points - np.einsum("kc,kci->ki", weights, surface.points[corners])
    patches = np.empty((len(points), size), int)
    for row, (point, offset) in enumerate(zip(points, lengths(offsets), strict=True)):
        gaps = lengths(surface.points - point)
        count = max(size, int(np.count_nonzero(gaps < _PATCH_REACH * offset)))
        patches[row] = np.argsort(gaps, kind="stable")[np.linspace(0, count - 1, size).astype(int)]
    shapes = surface.points[patches]
    return Anchors(tuple(landmarks), corners, weights, offsets, patches, shapes - shapes.mean(axis=1, keepdims=True))


def consensus(votes: Array) -> Array:
    """The centre (..., 3) of ``votes`` (S, ..., 3), of which NaN ones abstain.

    It is the geometric median by Weiszfeld's iteration, softened so that the nearer half of the votes count equally.
    """
    cast = np.isfinite(votes).all(axis=-1)
    votes, weights, counts = np.nan_to_num(votes), cast.astype(float), cast.sum(axis=0)
    for _ in range(_MEDIAN_STEPS if len(votes) > 2 else 1):
        centre = (weights[..., None] * votes).sum(axis=0) / np.where(counts, weights.sum(axis=0), 1)[..., None]
        gaps = np.where(cast, lengths(votes - centre), np.inf)
        usual = np.take_along_axis(np.sort(gaps, axis=0), np.minimum(counts // 2, len(votes) - 1)[None], axis=0)
        weights = 1 / np.maximum(np.maximum(gaps, usual), 1e-100)
    return np.where(counts[..., None] > 0, centre, np.nan)


def onto_surface(points: Array, surface: Surface) -> Array:
    """The closest places (K, 3) on a surface to a few ``points``. Only the triangles near them are searched."""
    surface = finite_part(surface)
    if not (len(points) and len(surface.faces)):
        return points
    first, second, third = surface.points.take(surface.faces.T, axis=0)
    sizes = np.maximum(lengths(second - first), lengths(third - first))
    # No point is farther from the surface than from one of these corners.
    bound = point_tree(first[:: -(-len(first) // _CORNERS_TRIED)]).query(points)[0].max()
    near = point_tree(points).query(first)[0] <= bound + sizes
    return SurfaceLocator(Surface(surface.points, surface.faces[near])).closest(points).points
