"""How a triangle mesh hangs together, and its area and volume."""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.vectors import radius_of


def half_edges(faces: Array) -> Array:
    """(3F, 2) sides in the direction of the winding; row ``3 * f + k`` leaves corner k of face f."""
    return np.stack([faces, np.roll(faces, -1, axis=1)], axis=2).reshape(-1, 2)


def edge_keys(pairs: Array) -> Array:
    """One integer for each of ``pairs`` (E, 2), the same in both directions."""
    first, second = pairs.astype(np.int64).T
    return np.minimum(first, second) << 32 | np.maximum(first, second)


def edges(faces: Array) -> Array:
    """(E, 2) distinct edges in sorted order, the lower point first."""
    keys = np.sort(edge_keys(half_edges(faces)))
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1)


def faces_on_edge(faces: Array) -> Array:
    """(3F,) how many faces share each half edge's edge: 1 on a rim, 2 inside, more where it is not a manifold."""
    _, edge, counts = np.unique(edge_keys(half_edges(faces)), return_inverse=True, return_counts=True)
    return counts[edge]


def boundary_edges(faces: Array) -> Array:
    """(B, 2) edges that only one face has, in the direction of its winding."""
    return half_edges(faces)[faces_on_edge(faces) == 1]


def is_closed(faces: Array) -> bool:
    return len(faces) > 0 and not len(boundary_edges(faces))


def neighbour_mean(faces: Array, count: int) -> csr_array:
    """The (count, count) matrix that takes the mean of each point's neighbours, on a closed mesh."""
    starts, ends = half_edges(faces).T
    return csr_array((1 / np.bincount(starts)[starts], (starts, ends)), (count, count))


def linked_groups(pairs: Array, count: int) -> Array:
    """(count,) the group of each node, numbered from 0, in the graph whose links are ``pairs`` (E, 2)."""
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def piece_labels(faces: Array) -> Array:
    """(F,) the connected piece of each face, numbered from 0. Faces that share a point are connected."""
    return _groups_of_rows(faces)


def boundary_loop_count(faces: Array) -> int:
    """The number of openings; rims that touch count as one."""
    return int(_groups_of_rows(boundary_edges(faces)).max(initial=-1)) + 1


def genus(faces: Array) -> int:
    """The handles of a manifold mesh, open or closed, summed over its pieces: 0 for a sphere, 1 for a torus."""
    euler = np.count_nonzero(np.bincount(faces.ravel())) - len(edges(faces)) + len(faces)
    pieces = int(piece_labels(faces).max(initial=-1)) + 1
    return max(int(2 * pieces - boundary_loop_count(faces) - euler) // 2, 0)


def face_areas(surface: Surface) -> Array:
    return lengths(face_normals(surface.points, surface.faces)) / 2


def area(surface: Surface) -> float:
    return float(face_areas(surface).sum())


def centroid(surface: Surface) -> Array:
    """The centre of the surface's area, which does not depend on how finely it is meshed; or of a point set."""
    areas = face_areas(surface)
    if not areas.sum():
        return surface.points.mean(axis=0)
    return np.average(surface.points[surface.faces].mean(axis=1), axis=0, weights=areas)


def surface_radius(surface: Surface) -> float:
    """The root mean square distance of the surface's area from its ``centroid``; or of a point set."""
    areas = face_areas(surface)
    if not areas.sum():
        return radius_of(surface.points)
    arms = surface.points[surface.faces].mean(axis=1) - centroid(surface)
    return float(np.sqrt(np.average((arms**2).sum(axis=1), weights=areas)))


def volume(surface: Surface) -> float:
    """The enclosed volume, negative if the mesh is inside out.

    An open mesh is measured as if a cone from the middle of its rims closed it.
    """
    if not len(surface.faces):
        return 0.0
    rim = boundary_edges(surface.faces)
    apex = surface.points[rim[:, 0] if len(rim) else surface.faces[:, 0]].mean(axis=0)
    arms = surface.points[surface.faces[:, 0]] - apex
    return float(np.einsum("fi,fi->", arms, face_normals(surface.points, surface.faces)) / 6)


def _groups_of_rows(rows: Array) -> Array:
    if not len(rows):
        return np.empty(0, np.intp)
    links = np.stack([rows[:, :-1].ravel(), rows[:, 1:].ravel()], axis=1)
    return np.unique(linked_groups(links, int(rows.max()) + 1)[rows[:, 0]], return_inverse=True)[1]
