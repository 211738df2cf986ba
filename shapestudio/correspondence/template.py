"""A template, with everything about it that is worked out once and serves every subject."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, vstack
from scipy.sparse.linalg import SuperLU, splu

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.pose import Pose
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.target import sampled
from shapestudio.correspondence.warp import FULL, SmoothWarp
from shapestudio.geometry.closest import SurfaceLocator
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.topology import boundary_edges, edges
from shapestudio.geometry.triangles import interior_edges
from shapestudio.geometry.vectors import principal_frame, unit

_STIFFEST_PATCHES = 256  # the stiffest sheet spreads a pull over one such part of the surface
_VERTEX_WEIGHT = 0.4  # of a vertex against a face's centre, so that together they stand for the triangles' area
_OVERRELAXATION = 1.25  # halves the steps that the triangles need to settle


class Template:
    """A mesh that is ready to be laid on subjects.

    Parameters
    ----------
    surface : Surface
        With M points and F faces.
    progress : Progress

    Attributes
    ----------
    samples : Samples
        Of the surface as it was given.
    to_unit : Pose
        Leads to the frame in which the registration works: centred, on the principal axes, with a radius of one.
    points : ndarray of shape (M, 3)
        In that frame.
    warp : SmoothWarp
    modes : ndarray of shape (M, K)
        The warp's modes at the points.
    boundary : ndarray
        The points on the openings.
    edge_length : float
    sheets : list of (float, SuperLU)
        Falling stiffnesses, each with the factors of ``I + stiffness * bending``.
    adjacent_faces : ndarray of shape (F, 3)
        The face beyond each side; at an opening, the face itself.
    neighbour_mean, face_mean : sparse arrays of shape (M, M) and (F, M)
    probes, probe_shares : sparse arrays of shape (M + F, M) and (M, M + F)
        The vertices and the faces' centres, and how a move of these is shared out among the vertices.
    """

    def __init__(self, surface: Surface, progress: Progress) -> None:
        self.surface = surface
        self.samples = sampled(surface)
        # On its own axes, approximate searches give the same matches in whatever pose the template came.
        self.to_unit = Pose(principal_frame(self.samples.points), self.samples.centre, self.samples.radius).inverse()
        self.points = self.to_unit.apply(surface.points)
        self.faces = surface.faces.astype(np.intp)
        self.adjacent_faces = _adjacent_faces(self.faces)
        self.warp = SmoothWarp(self.samples.moved(self.to_unit), FULL)
        self.modes = self.warp.modes_at(self.points)

        count, links, boundary = len(self.points), edges(self.faces), boundary_edges(self.faces)
        self.boundary = np.unique(boundary)
        self.edge_length = float(lengths(self.points[links[:, 0]] - self.points[links[:, 1]]).mean())
        self.sheets = _sheets(eye_array(count) - _averaging(links, count), progress)
        self.neighbour_mean = _averaging(links, count, boundary)
        self.face_mean = self.blend(np.arange(len(self.faces)), np.full(self.faces.shape, 1 / 3))
        self._faces_around = csr_array(self.face_mean.T)

        self.probes = csr_array(vstack([eye_array(count), self.face_mean]))
        shares = self.probes.T @ diags_array(np.repeat([_VERTEX_WEIGHT, 1.0], [count, len(self.faces)]))
        self.probe_shares = csr_array(diags_array(_OVERRELAXATION / shares.sum(axis=1)) @ shares)

    def normals(self, points: Array) -> tuple[Array, Array]:
        """Unit normals of the vertices (M, 3) and of the faces (F, 3), when the vertices are at ``points``."""
        sides = face_normals(points, self.faces)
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
    """The first spreads a pull over the same share of the surface whatever its vertices, the last over an edge."""
    count = laplacian.shape[0]
    bending = laplacian.T @ laplacian
    sheets = []
    for power in range(max(round(2 * np.log10(count / _STIFFEST_PATCHES)), 1), -1, -1):
        progress.check()
        matrix = (eye_array(count) + 10.0**power * bending).tocsc()
        sheets.append((10.0**power, splu(matrix, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})))
    return sheets


def _adjacent_faces(faces: Array) -> Array:
    adjacent = np.arange(faces.size) // 3
    pairs = interior_edges(faces)
    adjacent[pairs] = pairs[:, ::-1] // 3
    return adjacent.reshape(-1, 3)


def _averaging(links: Array, count: int, boundary: Array | None = None) -> csr_array:
    """The matrix that takes the mean of each vertex's neighbours; on ``boundary``, of its neighbours along it."""
    both_ways = np.vstack([links, links[:, ::-1]])
    if boundary is not None:
        both_ways = np.vstack([both_ways[~np.isin(both_ways[:, 0], boundary)], boundary, boundary[:, ::-1]])
    adjacent = csr_array((np.ones(len(both_ways)), tuple(both_ways.T)), shape=(count, count))
    return csr_array(diags_array(1 / np.maximum(adjacent.sum(axis=1), 1)) @ adjacent)
