"""An even mesh with an exact number of points, and the topology of its source.

Edges are split, collapsed and flipped, and points relaxed (Botsch and Kobbelt's isotropic remeshing). Each step
changes many edges at once, chosen so that none disturbs another.
"""

import numpy as np
from scipy.sparse import csr_array

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.geometry.closest import SurfaceLocator
from shapestudio.geometry.handles import without_thin_handles
from shapestudio.geometry.mesh import face_normals, vertex_normals, without_unused_points
from shapestudio.geometry.topology import area, boundary_edges, edge_keys, half_edges
from shapestudio.geometry.triangles import corner_cosines, interior_edges
from shapestudio.geometry.vectors import dots, sums_by, unit

_LONG, _SHORT = 1.4, 0.72  # in ideal edge lengths
_EVENING_ROUNDS = 6
_SETTLING_ROUNDS = 4
_CORNER_COSINE = 0.7  # a rim that turns by more than about 45 degrees has a corner, which stays where it is


def remesh(surface: Surface, count: int, progress: Progress = SILENT, *, keep_thin_handles: bool = True) -> Surface:
    """Exactly ``count`` evenly spread points on the surface. Handles and openings are kept."""
    mesh = _Editor(without_unused_points(surface), progress)
    locator = SurfaceLocator(surface, progress)
    ideal = np.sqrt(area(surface) / count / np.sqrt(0.75))
    while mesh.split(_LONG * ideal):
        mesh.flip()
    while len(mesh.points) > 1.2 * count and mesh.collapse(_SHORT * ideal) > 0.02 * len(mesh.points):
        if len(mesh.points) < 4 * count:
            mesh.flip()
    for step in range(_EVENING_ROUNDS + _SETTLING_ROUNDS):
        if step < _EVENING_ROUNDS:
            if not keep_thin_handles:
                mesh.points, mesh.faces = without_thin_handles(mesh.points, mesh.faces)
            mesh.split(_LONG * ideal)
            mesh.collapse(_SHORT * ideal)
        if step:
            mesh.resize(count)
        mesh.flip(by_valence=step < _EVENING_ROUNDS + _SETTLING_ROUNDS - 1)
        mesh.relax(3)
        mesh.points = locator.closest(mesh.points).points
    mesh.flip()
    return Surface(mesh.points, mesh.faces)


class _Editor:
    def __init__(self, surface: Surface, progress: Progress) -> None:
        self.points = np.array(surface.points)
        self.faces = surface.faces.astype(np.intp)
        self._progress = progress
        self._random = np.random.default_rng(0)

    def resize(self, count: int) -> None:
        while excess := len(self.points) - count:
            if excess < 0:
                self.split(0.0, -excess)
            elif not (self.collapse(np.inf, excess) or self.collapse(np.inf, excess, keep_shape=False)):
                raise ShapeStudioError(f"{count} points are too few for a surface with so many handles or openings")

    def split(self, above: float, most: int | None = None) -> int:
        """Halve edges longer than ``above``, the longest first and one to a face."""
        ends, edge_of, sharing = self._edges()
        size = self._rough_lengths(ends)
        sides = edge_of.reshape(-1, 3)
        longest = sides[np.arange(len(sides)), size[sides].argmax(axis=1)]
        chosen = np.flatnonzero((np.bincount(longest, minlength=len(ends)) == sharing) & (size > above))
        chosen = chosen[np.argsort(-size[chosen])[:most]]
        middle_of = np.full(len(ends), -1)
        middle_of[chosen] = len(self.points) + np.arange(len(chosen))
        cut = np.flatnonzero(middle_of[edge_of] >= 0)
        start, end, apex = self._corners_from(cut)
        middle = middle_of[edge_of[cut]]
        self.faces[cut // 3] = np.stack([start, middle, apex], axis=1)
        self.faces = np.vstack([self.faces, np.stack([middle, end, apex], axis=1)])
        self.points = np.vstack([self.points, self.points[ends[chosen]].mean(axis=1)])
        return len(chosen)

    def collapse(self, below: float, most: int | None = None, keep_shape: bool = True) -> int:
        """Merge the ends of edges shorter than ``below``, the shortest first, where the topology stays the same."""
        count = len(self.points)
        ends, _, sharing = self._edges()
        both_ways = np.vstack([ends, ends[:, ::-1]])
        links = csr_array((np.ones(len(both_ways), np.int32), tuple(both_ways.T)), shape=(count, count))
        on_rim = np.bincount(ends[sharing == 1].ravel(), minlength=count) > 0
        size = self._rough_lengths(ends)
        short = np.flatnonzero(size < below)
        short = short[np.argsort(size[short])]
        first, second = ends[short].T
        valence = np.diff(links.indptr)
        allowed = (links[first] * links[second]).sum(axis=1) == sharing[short]
        allowed &= ~(on_rim[first] & on_rim[second]) | (sharing[short] == 1)
        allowed &= valence[first] + valence[second] > 2 + 2 * sharing[short]
        pairs = ends[short[allowed]]
        if most:
            pairs = pairs[: 8 * most + 200]
        pairs = pairs[_apart(pairs, count, links)]

        # A rim does not move inwards, nor a corner along its rim.
        hold = 1 + 1e6 * on_rim + 1e12 * self._rim_corners(ends[sharing == 1])
        merged = np.einsum("kc,kci->ki", hold[pairs], self.points[pairs]) / hold[pairs].sum(axis=1)[:, None]
        if keep_shape:
            sound = ~self._overturns(pairs, merged)
            pairs, merged = pairs[sound], merged[sound]
        pairs, merged = pairs[:most], merged[:most]
        self.points[pairs[:, 0]] = merged
        number = np.arange(count)
        number[pairs[:, 1]] = pairs[:, 0]
        kept = number == np.arange(count)
        faces = (np.cumsum(kept) - 1)[number][self.faces]
        self.points, self.faces = self.points[kept], faces[(faces != faces[:, [1, 2, 0]]).all(axis=1)]
        return len(pairs)

    def flip(self, by_valence: bool = False) -> None:
        """Turn edges to bring points closer to six neighbours, or else to widen the angles (Delaunay's rule)."""
        self._progress.check()
        hinged = interior_edges(self.faces)
        if by_valence:
            rim = boundary_edges(self.faces).ravel()
            count = len(self.points)
            excess = np.bincount(self.faces.ravel(), minlength=count) + 1.5 * np.bincount(rim, minlength=count) - 6
            slack = (excess[self.faces[:, [2, 0, 1]]] - excess[self.faces]).ravel()[hinged].sum(axis=1) + 2
        else:
            slack = corner_cosines(self.points, self.faces)[:, [2, 0, 1]].ravel()[hinged].sum(axis=1)
        wanted = np.flatnonzero(slack < -1e-6)
        hinged = hinged[wanted[np.argsort(slack[wanted].round(6), kind="stable")]]
        start, end, left = self._corners_from(hinged[:, 0])
        other_start, _, right = self._corners_from(hinged[:, 1])
        turned = np.stack([start, right, left], axis=1), np.stack([end, left, right], axis=1)
        before, after = (
            dots(*(unit(face_normals(self.points, side)) for side in pair))
            for pair in (self.faces[hinged.T // 3], turned)
        )
        exists = np.isin(edge_keys(np.stack([left, right], axis=1)), edge_keys(half_edges(self.faces)), kind="sort")
        allowed = np.flatnonzero(~exists & (left != right) & (other_start == end) & (after > np.minimum(before, 0.3)))
        chosen = allowed[_apart(np.stack([start, end, left, right], axis=1)[allowed], len(self.points))]
        for side, faces in zip(hinged.T, turned, strict=True):
            self.faces[side[chosen] // 3] = faces[chosen]

    def relax(self, rounds: int) -> None:
        """Slide each point to the middle of the area around it; a rim's points slide along the rim."""
        count, corners, rim = len(self.points), self.faces.ravel(), boundary_edges(self.faces)
        normals, fixed = vertex_normals(self.points, self.faces), self._rim_corners(rim)
        for _ in range(rounds):
            areas = lengths(face_normals(self.points, self.faces))
            moments = areas[:, None] * self.points[self.faces.T].mean(axis=0)
            around = np.maximum(np.bincount(corners, areas.repeat(3), count), 1e-300)[:, None]
            moves = 0.8 * (sums_by(corners, moments.repeat(3, axis=0), count) / around - self.points)
            moves -= dots(moves, normals)[:, None] * normals
            if len(rim):
                spans = self.points[rim[:, 1]] - self.points[rim[:, 0]]
                arriving, leaving = (sums_by(ends, spans, count) for ends in rim.T[::-1])
                along = unit(arriving + leaving)
                moves[rim] = (dots(leaving - arriving, along)[:, None] * along / 4)[rim]
                moves[fixed] = 0
            self.points = self.points + moves

    def _edges(self) -> tuple[Array, Array, Array]:
        """The ends of each edge, the edge of each half edge, and how many faces share each edge."""
        self._progress.check()
        keys, edge_of, sharing = np.unique(edge_keys(half_edges(self.faces)), return_inverse=True, return_counts=True)
        return np.stack(np.divmod(keys, 1 << 32), axis=1), edge_of, sharing

    def _rough_lengths(self, ends: Array) -> Array:
        """Seeded noise breaks the ties of a regular mesh, which rounding would break differently in each pose."""
        return lengths(self.points[ends[:, 0]] - self.points[ends[:, 1]]) * self._random.uniform(0.97, 1.03, len(ends))

    def _corners_from(self, sides: Array) -> Array:
        """(3, K) the start, end and opposite point of these half edges."""
        return self.faces[sides // 3, (sides + np.arange(3)[:, None]) % 3]

    def _rim_corners(self, rim: Array) -> Array:
        spans = unit(self.points[rim[:, 1]] - self.points[rim[:, 0]])
        bend = lengths(sums_by(rim.T.ravel(), np.vstack([spans, -spans]), len(self.points)))
        return bend**2 > 2 - 2 * _CORNER_COSINE

    def _overturns(self, pairs: Array, merged: Array) -> Array:
        """Whether merging each pair would turn one of the surviving triangles around it over."""
        pair_of = np.full(len(self.points), -1)
        pair_of[pairs] = np.arange(len(pairs))[:, None]
        around = self.faces[(pair_of[self.faces] >= 0).sum(axis=1) == 1]
        moved = self.points.copy()
        moved[pairs] = merged[:, None]
        turned = dots(face_normals(self.points, around), face_normals(moved, around)) < 0
        return np.bincount(pair_of[around[turned]].max(axis=1), minlength=len(pairs)) > 0


def _apart(groups: Array, count: int, links: csr_array | None = None) -> Array:
    """Rows of ``groups`` (K, n), earlier ones preferred, that share no point and are not joined by ``links``."""

    def least_nearby(values: Array) -> Array:
        if links is None:
            return values
        return np.minimum(values, np.minimum.reduceat(values[links.indices], links.indptr[:-1]))

    chosen = np.zeros(len(groups), bool)
    waiting = np.arange(len(groups))
    for _ in range(4):
        claims = np.full(count, len(groups))
        np.minimum.at(claims, groups[waiting].ravel(), waiting.repeat(groups.shape[1]))
        chosen[waiting[least_nearby(claims)[groups[waiting]].min(axis=1) == waiting]] = True
        free = np.ones(count, bool)
        free[groups[chosen]] = False
        waiting = waiting[least_nearby(free)[groups[waiting]].all(axis=1)]
    return np.flatnonzero(chosen)
