"""A template, with everything about it that is worked out once and serves every subject."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, vstack
from scipy.sparse.linalg import SuperLU, splu
from scipy.spatial.distance import cdist

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.pose import Pose
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.target import sampled
from shapestudio.geometry.closest import SurfaceLocator
from shapestudio.geometry.sampling import spread_order
from shapestudio.geometry.topology import boundary_edges, edges
from shapestudio.geometry.triangles import hinges
from shapestudio.geometry.vectors import principal_frame, unit

_KERNEL = ((2.0, 0.2), (0.9, 0.12), (0.45, 0.02))  # the width and amplitude of each Gaussian, in radii
_KERNEL_NODES = 256
_MODES = 80
_SPREAD_VERTICES = 1024
_STIFFEST_PATCHES = 256
_CORNER_SHARE = 0.4  # of a vertex against a face, which together stand for the area of the triangles


class Template:
    """Registration works on ``points``, which are centred and have a radius of one; ``to_unit`` leads there."""

    def __init__(self, surface: Surface, progress: Progress) -> None:
        self.surface = surface
        self.target = sampled(surface)
        # On its own axes, approximate searches give the same matches in whatever pose the template came.
        self.to_unit = Pose(principal_frame(self.target.points), self.target.centre, self.target.radius).inverse()
        self.points = self.to_unit.apply(surface.points)
        self.faces = surface.faces.astype(np.intp)
        self.across = _faces_across(self.faces)
        self.spread = spread_order(self.points, _SPREAD_VERTICES)
        self.modes = _smooth_modes(self.points, self.points[self.spread[:_KERNEL_NODES]])

        count, links, rim = len(self.points), edges(self.faces), boundary_edges(self.faces)
        self.rim = np.unique(rim)
        self.edge_length = float(lengths(self.points[links[:, 0]] - self.points[links[:, 1]]).mean())
        self.sheets = _sheets(eye_array(count) - _averaging(links, count), progress)
        self.neighbour_mean = _averaging(links, count, rim)
        self.face_mean = self.blend(np.arange(len(self.faces)), np.full(self.faces.shape, 1 / 3))
        self._faces_around = csr_array(self.face_mean.T)
        self._corners = np.ascontiguousarray(self.faces.T)

        # The vertices and then the faces' centres sample the mesh; a probe's move is shared out among its vertices.
        self.probes = csr_array(vstack([eye_array(count), self.face_mean]))
        shares = self.probes.T @ diags_array(np.repeat([_CORNER_SHARE, 1.0], [count, len(self.faces)]))
        self.probe_shares = csr_array(diags_array(1.25 / shares.sum(axis=1)) @ shares)

    def normals(self, points: Array) -> tuple[Array, Array]:
        """Unit normals of the vertices and of the faces, when the vertices are at ``points``."""
        first, second, third = points.take(self._corners, axis=0)
        sides = np.cross(second - first, third - first)
        return unit(self._faces_around @ sides), unit(sides)

    def blend(self, faces: Array, weights: Array) -> csr_array:
        """The (K, M) matrix that takes the vertices to points with barycentric ``weights`` in ``faces``."""
        starts = np.arange(len(faces) + 1) * 3
        return csr_array((weights.ravel(), self.faces[faces].ravel(), starts), shape=(len(faces), len(self.points)))

    def anchors(self, points: Array) -> tuple[csr_array, Array]:
        """The blend for the places closest to ``points``, which are in the surface's frame, and their distances."""
        if not len(points):
            return csr_array((0, len(self.points))), np.empty(0)
        found = SurfaceLocator(self.surface).closest(points)
        return self.blend(found.faces, found.weights), found.distances


def _sheets(laplacian: csr_array, progress: Progress) -> list[tuple[float, SuperLU]]:
    """Falling stiffnesses, each with the factors of ``I + stiffness * bending``.

    The first spreads a pull over the same share of the surface whatever the number of vertices, the last over an edge.
    """
    count = laplacian.shape[0]
    bending = laplacian.T @ laplacian
    sheets = []
    for power in range(max(round(2 * np.log10(count / _STIFFEST_PATCHES)), 1), -1, -1):
        progress.check()
        matrix = (eye_array(count) + 10.0**power * bending).tocsc()
        sheets.append((10.0**power, splu(matrix, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})))
    return sheets


def _faces_across(faces: Array) -> Array:
    """(F, 3) the face beyond each side; at a rim, the face itself."""
    across = np.arange(faces.size) // 3
    hinged = hinges(faces)
    across[hinged] = hinged[:, ::-1] // 3
    return across.reshape(-1, 3)


def _averaging(links: Array, count: int, rim: Array | None = None) -> csr_array:
    """The matrix that takes the mean of each vertex's neighbours; on ``rim``, of its neighbours along it."""
    both_ways = np.vstack([links, links[:, ::-1]])
    if rim is not None:
        both_ways = np.vstack([both_ways[~np.isin(both_ways[:, 0], rim)], rim, rim[:, ::-1]])
    adjacent = csr_array((np.ones(len(both_ways)), tuple(both_ways.T)), shape=(count, count))
    return csr_array(diags_array(1 / np.maximum(adjacent.sum(axis=1), 1)) @ adjacent)


def _smooth_modes(points: Array, nodes: Array) -> Array:
    """(M, K) the leading modes of a Gaussian process over space, scaled so that their coefficients are N(0, 1)."""

    def kernel(rows: Array) -> Array:
        squares = cdist(rows, nodes, "sqeuclidean")
        return np.sum([amplitude**2 * np.exp(-squares / width**2) for width, amplitude in _KERNEL], axis=0)

    variances, vectors = np.linalg.eigh(kernel(nodes))
    kept = np.flatnonzero(variances > 1e-10 * variances[-1])[::-1][:_MODES]
    projection = vectors[:, kept] / np.sqrt(variances[kept])
    return np.vstack([kernel(rows) @ projection for rows in np.array_split(points, 1 + len(points) // 4096)])
