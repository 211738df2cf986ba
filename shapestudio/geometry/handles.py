"""Removing the handles that are too thin for a mesh: pinholes through a plate, and threads across a gap."""

import numpy as np
from scipy.sparse import csr_array

from shapestudio.core.arrays import Array
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.topology import edges, half_edges, piece_labels
from shapestudio.geometry.vectors import dots

# A stump is slender if its first three rings of points hold no more than this. On a tube they hold 9 to 15, and where
# the surface flares out at once, as around a pinhole, about 36.
_RINGS, _MAX_SLENDER_POINTS = 3, 18


def without_thin_handles(points: Array, faces: Array) -> tuple[Array, Array]:
    """Cut every handle that is only three edges round, and cap both ends.

    Collapsing short edges narrows a thin handle to such a tube, and can go no further without changing the topology.
    A long solid one is kept, since it is an arch that needs more points; so is a neck, which holds the mesh together.

    Parameters
    ----------
    points : ndarray of shape (M, 3)
    faces : ndarray of shape (F, 3)
        A manifold mesh with a consistent winding.

    Returns
    -------
    points, faces : ndarray
        With three more points and two more faces for each handle that was cut.
    """
    used = np.zeros(len(points), bool)
    for loop in _hollow_triangles(faces, len(points)):
        if not used[loop].any() and (cut := _without_handle(points, faces, loop)) and not _was_arch(*cut):
            used[loop] = True
            points, faces = cut
    return points, faces


def has_thin_arch(points: Array, faces: Array) -> bool:
    """Whether a mesh has a long solid handle that is only three edges round, and so too few points for its shape."""
    cuts = (_without_handle(points, faces, loop) for loop in _hollow_triangles(faces, len(points)))
    return any(cut and _was_arch(*cut) for cut in cuts)


def _without_handle(points: Array, faces: Array, loop: Array) -> tuple[Array, Array] | None:
    """The mesh cut along ``loop``, with the two caps as its last faces. None if the loop is not round a handle."""
    cut = _cut_along(faces, loop, len(points))
    if cut is None or piece_labels(cut).max() > piece_labels(faces).max():
        return None
    return np.vstack([points, points[loop]]), cut


def _was_arch(points: Array, faces: Array) -> bool:
    """Whether one of the last two faces caps a slender stump, which stands out of the surface and is not a pit."""
    for cap in faces[-2:]:
        stump = cap
        for _ in range(_RINGS):
            around = faces[np.isin(faces, stump).any(axis=1)]
            stump = np.unique(around)
        outward = dots(face_normals(points, around), points[around[:, 0]] - points[stump].mean(axis=0)).sum() > 0
        if outward and len(stump) - len(cap) <= _MAX_SLENDER_POINTS:
            return True
    return False


def _hollow_triangles(faces: Array, count: int) -> Array:
    """(K, 3) the loops of three edges that are not faces."""
    ends = edges(faces)
    higher = csr_array((np.ones(len(ends), bool), tuple(ends.T)), shape=(count, count))
    edge, third = (higher[ends[:, 0]] * higher[ends[:, 1]]).nonzero()
    loops = np.column_stack([ends[edge], third])
    if len(loops) == len(faces):
        return loops[:0]
    keys = (np.ravel_multi_index(tuple(rows.T), (count,) * 3) for rows in (loops, np.sort(faces, axis=1)))
    return loops[~np.isin(*keys)]


def _cut_along(faces: Array, loop: Array, count: int) -> Array | None:
    """The faces to the left of ``loop`` get copies of its points, numbered from ``count``. None at a boundary."""
    around = np.flatnonzero(np.isin(faces, loop).any(axis=1))
    sides = {(start, end): index for index, (start, end) in enumerate(half_edges(faces[around]).tolist())}
    closed = all((end, start) in sides for start, end in sides if start in loop)
    if len(sides) < 3 * len(around) or not closed:
        return None
    cut = faces.copy()
    for place, point in enumerate(loop):
        spoke = loop[(place + 1) % 3]
        while spoke != loop[place - 1]:
            if (side := sides.pop((point, spoke), None)) is None:
                return None
            face, corner = around[side // 3], side % 3
            cut[face, corner] = count + place
            spoke = faces[face, corner - 1]
    return np.vstack([cut, loop, count + np.arange(3)[::-1]])
