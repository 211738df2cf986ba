"""Undo a sample's self-intersections and inverted tetrahedra, by moving as little of it as will do."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.geometry.closest import point_tree
from shapestudio.geometry.solids.crossings import CrossingFinder
from shapestudio.geometry.solids.tetrahedra import volumes
from shapestudio.geometry.topology import edges
from shapestudio.geometry.vectors import radius_of, sums_by
from shapestudio.models.virtual.meshes import SampleMesh

_NEIGHBOURS = 14
_ROUNDS, _SWEEPS = 6, 4
_MAX_MOVE = 0.15  # in radii. A sample that needs more is no longer the one that was drawn
_MIN_VOLUME_SHARE = 0.05  # of a tetrahedron's volume in the mean


class Mender:
    """Around a fault, points that are close in the mean are made to move alike, so they keep the mean's order.

    Closeness is through space and not along the surface, so the two sides of a thin plate move together. Structures
    are each judged alone: neighbours that touch in every subject do so in samples too.
    """

    def __init__(self, mesh: SampleMesh) -> None:
        self._mesh, self._finders, neighbours = mesh, [], []
        mean = mesh.mean
        for start, stop in pairwise((0, *mesh.stops)):
            points, faces = mean.points[start:stop], mean.faces[(start <= mean.faces[:, 0]) & (mean.faces[:, 0] < stop)]
            if len(faces):
                self._finders.append((CrossingFinder(Surface(mean.points, faces)), faces))
            nearest = np.minimum(np.arange(_NEIGHBOURS), len(points) - 1) + 1
            neighbours.append(start + point_tree(points).query(points, nearest.tolist())[1])
        self._neighbours = np.vstack(neighbours)
        self._least = _MIN_VOLUME_SHARE * volumes(mean.points, mesh.tetrahedra)
        self._max_move = _MAX_MOVE * radius_of(mean.points)

    def faults(self, points: Array) -> Array:
        """The points, of ``points`` (P, 3), that belong to a crossing triangle or a collapsed tetrahedron."""
        tetrahedra, points = self._mesh.tetrahedra, points.astype(np.float32).astype(float)  # as a PLY file has them
        found = [tetrahedra[volumes(points, tetrahedra) < self._least].ravel()]
        return np.unique(
            np.concatenate(found + [faces[finder.faces(points)].ravel() for finder, faces in self._finders])
        )

    def mended(self, points: Array) -> Array | None:
        """The ``points`` (P, 3) themselves if they have no fault, and None if they are past mending."""
        mean, now = self._mesh.mean.points, points
        for attempt in range(_ROUNDS):
            if not len(loose := self.faults(now)):
                return now
            for _ in range(1 + attempt // 2):
                loose = np.unique(self._neighbours[loose])
            moves, around = now - mean, self._neighbours[loose].T
            for _ in range(_SWEEPS * (attempt + 1)):
                moves[loose] = moves.take(around, axis=0).mean(axis=0)
            now = now.copy()
            now[loose] = mean[loose] + moves[loose]
            if lengths(now[loose] - points[loose]).max() > self._max_move:
                break
        return None


def with_sound_mean(mesh: SampleMesh) -> SampleMesh:
    """With the mean's own folds smoothed away, since samples are mended toward it. Refused if some remain."""
    mender, points = Mender(mesh), mesh.mean.points
    for _ in range(4 * _ROUNDS):
        if not len(loose := mender.faults(points)):
            return replace(mesh, mean=mesh.mean.with_points(points))
        links = edges(mesh.mean.faces)
        ours, theirs = np.vstack([links, links[:, ::-1]]).T
        sums, counts = sums_by(ours, points[theirs], len(points)), np.bincount(ours, minlength=len(points))
        points = points.copy()
        points[loose] = (points[loose] + sums[loose]) / (1 + counts[loose, None])
    raise ShapeStudioError(
        "the model's mean passes through itself, so its samples do too; use more points, "
        "or allow self-intersections (--allow-intersections)"
    )
