"""Thickness and gaps at each point of a surface, in mm."""

import numpy as np
from scipy.sparse import csr_array

from shapestudio.core.arrays import Array, lengths
from shapestudio.geometry.closest import Closest, SurfaceLocator, closest_weights, point_tree
from shapestudio.geometry.measurement.meshes import Mesh
from shapestudio.geometry.vectors import dots

# A point is far from a mesh beyond this many of its long edges.
_FAR = 1.0
# Two sides of a wall face away from each other: their normals are over 120° apart. Bumps and corners are not walls.
_OPPOSITE = -0.5
# More points than this add time, and nothing that the tangent planes do not give.
_MAX_OPPOSITE_POINTS = 10_000
_PAIRS_AT_ONCE = 2**17  # fits the processor's cache
# A point is on a wall's edge if it is this many radii from the centre of a ball under half as wide as its own.
_EDGE_REACH = 1.5


def gaps(mesh: Mesh, other: Mesh) -> tuple[Array, Array]:
    """The distance (M,) from each point to the nearest place on ``other``, and those places (M, 3).

    A distance is negative inside ``other``, if that is closed.
    """
    found = _closest(mesh.points, other)
    if not other.closed:
        return found.distances, found.points
    outward = np.einsum("kc,kci->ki", found.weights, other.normals[other.faces[found.faces]])
    return np.where(dots(mesh.points - found.points, outward) < 0, -found.distances, found.distances), found.points


def _closest(points: Array, mesh: Mesh) -> Closest:
    """From afar, hundreds of triangles are nearly as close as the closest, and ruling each out takes long.

    Such a point is given the best of the triangles round its nearest vertex. Nearer ones get the full search.
    """
    corners, used = mesh.points.take(mesh.faces, axis=0), np.flatnonzero(mesh.point_areas)
    if not len(used):
        return SurfaceLocator(mesh.surface).closest(points)
    reach, nearest = point_tree(mesh.points[used]).query(points)
    owners = csr_array((np.ones(mesh.faces.size, bool), (mesh.faces.ravel(), np.arange(mesh.faces.size) // 3)))
    rows, faces = owners[used[nearest]].nonzero()
    weights = closest_weights(points[rows], corners[faces])
    feet = np.einsum("kc,kci->ki", weights, corners[faces])
    distances = lengths(feet - points[rows])
    best = np.lexsort((distances, rows))[np.searchsorted(rows, np.arange(len(points)))]
    found = Closest(feet[best], distances[best], faces[best], weights[best])
    near = reach < _FAR * np.quantile(lengths(corners - np.roll(corners, 1, axis=1)), 0.99)
    if near.any():
        exact = SurfaceLocator(mesh.surface).closest(points[near])
        for name, values in vars(found).items():
            values[near] = getattr(exact, name)
    return found


def wall_thickness(inner: Mesh, outer: Mesh) -> tuple[Array, Array]:
    """The distance (M,) from each point of ``inner`` to the nearest place on ``outer``, and those places (M, 3).

    Where a structure that lies mostly inside the other pokes through it, there is no wall, and the thickness is zero.
    """
    signed, places = gaps(inner, outer)
    nested = inner.point_areas @ np.sign(signed) < 0
    return (np.maximum(-signed, 0.0) if nested else np.abs(signed)), places


def own_thickness(mesh: Mesh) -> Array:
    """(M,) the diameter of the ball that touches a closed surface from inside at each point, and its opposite side."""
    points, normals = mesh.points - mesh.points.mean(axis=0), mesh.normals
    opposite, found = _opposite_points(points, normals)
    # The ball touches the tangent plane there, not the point itself, which would make a coarse mesh seem thick.
    across, facing = points[opposite] - points, normals[opposite]
    radii = np.where(found, np.abs(dots(across, facing)) / np.maximum(1 - dots(normals, facing), 1.0), np.inf)
    if not found.any():
        return np.full(len(points), np.nan)
    # On the edge of a plate the opposite side is the far edge. Such a point takes the thickness of the plate.
    centres = (points - np.where(found, radii, 0.0)[:, None] * normals)[found]
    nearest = point_tree(centres).query(points)[1]
    beside = radii[found][nearest]
    on_edge = (lengths(points - centres[nearest]) < _EDGE_REACH * beside) & (radii > 2 * beside)
    return 2 * np.where(on_edge | ~found, beside, radii)


def _opposite_points(points: Array, normals: Array) -> tuple[Array, Array]:
    """For each point, the one facing away that a ball growing inward meets first, and whether there is any."""
    others = np.random.default_rng(0).permutation(len(points))[:_MAX_OPPOSITE_POINTS]
    ones, squares = np.ones(len(points)), lengths(points) ** 2
    # Each of the three tables below is then one matrix product.
    lifted = np.column_stack([points, ones, squares])[others].T.astype(np.float32)
    to_squares = np.column_stack([-2 * points, squares * (1 + 1e-6) + 1e-12, ones]).astype(np.float32)
    to_depths = np.column_stack([-normals, dots(points, normals), 0 * ones]).astype(np.float32)
    own, facing = normals.astype(np.float32), normals[others].T.astype(np.float32)
    opposite, found = np.empty(len(points), np.intp), np.empty(len(points), bool)
    step = max(1, _PAIRS_AT_ONCE // len(others))
    for rows in (slice(start, start + step) for start in range(0, len(points), step)):
        curvatures = to_depths[rows] @ lifted
        curvatures *= own[rows] @ facing < _OPPOSITE
        curvatures /= np.maximum(to_squares[rows] @ lifted, np.float32(1e-12))
        best = curvatures.argmax(axis=1)
        opposite[rows], found[rows] = others[best], curvatures[np.arange(len(best)), best] > 0
    return opposite, found
