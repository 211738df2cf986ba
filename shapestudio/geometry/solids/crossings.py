"""Which triangles of a mesh pass through each other, for many shapes that share the mesh."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface
from shapestudio.geometry.closest import point_tree
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.sampling import spread_order
from shapestudio.geometry.triangles import interior_edges
from shapestudio.geometry.vectors import cross, dots, unit

_PATCH_FACES, _MAX_PATCHES = 16, 6000
# Triangles that hang together, and all face within this angle of one direction, cannot cross short of a full spiral.
_FLAT_ENOUGH = np.radians(80)


class CrossingFinder:
    """Built once for a mesh, then asked about any shapes that have its triangles, from any thread.

    Patches of triangles are ruled out by their boxes and by the cones of their normals (Volino and Magnenat-Thalmann,
    "Efficient self-collision detection on smoothly discretized surface animations using geometrical shape regularity",
    Computer Graphics Forum, 1994). The pairs of triangles that remain are tested exactly.
    """

    def __init__(self, mesh: Surface) -> None:
        patches = _patches(mesh)
        self._order = np.argsort(patches, kind="stable")
        self._faces, self._patch_of = mesh.faces[self._order].astype(np.intp), patches[self._order]
        self._sizes = np.bincount(patches)
        self._starts = np.cumsum(self._sizes) - self._sizes
        owners = csr_array((np.ones(self._faces.size), (self._patch_of.repeat(3), self._faces.ravel())))
        first, second = (owners @ owners.T).nonzero()
        self._touching = np.sort(first.astype(np.int64) * len(self._sizes) + second)

    def faces(self, points: Array) -> Array:
        """(C,) the triangles that cross another, on the shape with these ``points`` (M, 3)."""
        corners = [points.take(self._faces[:, k], axis=0) for k in range(3)]
        low = np.minimum(np.minimum(corners[0], corners[1]), corners[2])
        high = np.maximum(np.maximum(corners[0], corners[1]), corners[2])
        # Two boxes overlap where one's (low, -high) is nowhere above the other's (high, -low).
        floors = np.hstack([low, -high])
        patch_floors = np.minimum.reduceat(floors, self._starts)
        ceilings, patch_ceilings = (-np.roll(each, 3, axis=1) for each in (floors, patch_floors))
        normals = face_normals(points, self._faces)
        first, second = self._suspect_patches(patch_floors, patch_ceilings, unit(normals))

        pair, ours = self._members(first)
        kept = _within(floors, ours, patch_ceilings, second[pair])
        pair, theirs = self._members(second[pair[kept]])
        ours = ours[kept][pair]
        kept = (ours < theirs) & _within(floors, ours, ceilings, theirs)
        ours, theirs = ours[kept], theirs[kept]
        for _ in range(2):
            kept = self._straddles(points, normals, ours, theirs)
            ours, theirs = theirs[kept], ours[kept]
        hit = _pierces(points, self._faces[ours], self._faces[theirs])
        hit |= _pierces(points, self._faces[theirs], self._faces[ours])
        return self._order[np.union1d(ours[hit], theirs[hit])]

    def _suspect_patches(self, floors: Array, ceilings: Array, normals: Array) -> tuple[Array, Array]:
        """The pairs, the lower first, whose boxes overlap and that are not one gently curved sheet."""
        middles, reach = floors[:, :3] + ceilings[:, :3], 2 * (ceilings[:, :3] - floors[:, :3]).max()
        own = np.arange(len(floors))
        pairs = point_tree(middles).query_pairs(reach, p=np.inf, output_type="ndarray")
        first, second = np.append(pairs[:, 0], own), np.append(pairs[:, 1], own)
        near = _within(floors, first, ceilings, second)
        first, second = first[near], second[near]
        axes = unit(np.add.reduceat(normals, self._starts))
        widths = _angles(np.minimum.reduceat(dots(normals, axes.take(self._patch_of, axis=0)), self._starts))
        joint = (widths[first] + widths[second] + _angles(dots(axes[first], axes[second]))) / 2
        flat = np.maximum(joint, np.maximum(widths[first], widths[second])) < _FLAT_ENOUGH
        keys = first * len(own) + second
        touching = self._touching.take(np.searchsorted(self._touching, keys), mode="clip") == keys
        return first[~(flat & touching)], second[~(flat & touching)]

    def _members(self, patches: Array) -> tuple[Array, Array]:
        """For every triangle of each of the ``patches``: that patch's place in the list, and the triangle."""
        sizes = self._sizes[patches]
        places = np.repeat(np.arange(len(patches)), sizes)
        return places, np.arange(len(places)) + (self._starts[patches] - np.cumsum(sizes) + sizes).take(places)

    def _straddles(self, points: Array, normals: Array, ours: Array, theirs: Array) -> Array:
        """Whether each of ``ours`` has corners on both sides of the plane of ``theirs``. Shared ones do not count."""
        a, b, normal = self._faces.take(ours, axis=0), self._faces.take(theirs, axis=0), normals.take(theirs, axis=0)
        origin = points.take(b[:, 0], axis=0)
        above, below = np.zeros(len(a), bool), np.zeros(len(a), bool)
        for corner in a.T:
            height = dots(points.take(corner, axis=0) - origin, normal)
            height *= (corner != b[:, 0]) & (corner != b[:, 1]) & (corner != b[:, 2])
            above |= height > 0
            below |= height < 0
        return above & below


def _patches(mesh: Surface) -> Array:
    """(F,) each triangle's patch: the nearest, along the surface, of evenly spread triangles."""
    count, middles = len(mesh.faces), mesh.points[mesh.faces].mean(axis=1)
    links = (interior_edges(mesh.faces) // 3).astype(np.int32)
    steps = lengths(middles[links[:, 0]] - middles[links[:, 1]]) + np.finfo(float).tiny
    seeds = spread_order(middles, min(count // _PATCH_FACES + 1, _MAX_PATCHES))
    graph = csr_array((steps, tuple(links.T)), shape=(count, count))
    nearest = dijkstra(graph, directed=False, indices=seeds, return_predecessors=True, min_only=True)[2]
    return np.unique(np.where(nearest < 0, np.arange(count), nearest), return_inverse=True)[1]


def _within(floors: Array, first: Array, ceilings: Array, second: Array) -> Array:
    below = floors.take(first, axis=0) <= ceilings.take(second, axis=0)
    # Six flags as three numbers of two bytes; ``all`` along so short an axis is several times slower.
    pairs = below.view(np.uint16)
    return (pairs[:, 0] & pairs[:, 1] & pairs[:, 2]) == 0x0101


def _angles(cosines: Array) -> Array:
    return np.arccos(np.clip(cosines, -1, 1))


def _pierces(points: Array, ours: Array, theirs: Array) -> Array:
    """(K,) whether an edge of each triangle in ``ours`` (K, 3) passes through its triangle in ``theirs``."""
    if not len(ours):
        return np.zeros(0, bool)
    starts, ends, triangles = ours.ravel(), np.roll(ours, 1, axis=1).ravel(), theirs.repeat(3, axis=0)
    shared = ((triangles == starts[:, None]) | (triangles == ends[:, None])).any(axis=1)
    origin = points[starts]
    way, (a, b, c) = points[ends] - origin, (points[triangles[:, k]] - origin for k in range(3))
    sides = np.array([dots(way, cross(*pair)) for pair in ((a, b), (b, c), (c, a))])
    reached, whole = dots(a, cross(b, c)), sides.sum(axis=0)
    inside = (sides * whole >= 0).all(axis=0)
    return (inside & (reached * whole > 0) & (abs(reached) < abs(whole)) & ~shared).reshape(-1, 3).any(axis=1)
