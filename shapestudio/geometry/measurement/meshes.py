"""What measuring needs of a mesh, each thing computed once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface
from shapestudio.geometry.mesh import face_normals, vertex_normals
from shapestudio.geometry.topology import boundary_edges
from shapestudio.geometry.vectors import dots


@dataclass(frozen=True, eq=False)
class Mesh:
    """One subject's ``points`` (M, 3), with the ``faces`` and the points on open edges, ``rim``, that all share."""

    points: Array
    faces: Array
    rim: Array

    @classmethod
    def of(cls, surface: Surface) -> "Mesh":
        return cls(surface.points, surface.faces, boundary_edges(surface.faces)[:, 0])

    def at(self, points: Array) -> "Mesh":
        """Another subject in the same correspondence."""
        return Mesh(points, self.faces, self.rim)

    @property
    def closed(self) -> bool:
        return len(self.faces) > 0 and not len(self.rim)

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.points, self.faces)

    @cached_property
    def point_areas(self) -> Array:
        """(M,) a third of the area of each point's triangles; ones for a point set."""
        if not len(self.faces):
            return np.ones(len(self.points))
        return np.bincount(self.faces.ravel(), lengths(self._face_normals).repeat(3) / 6, len(self.points))

    @property
    def volume(self) -> float:
        """In mm³. An open mesh is closed by a cone from the middle of its rims."""
        return abs(self._signed_volume)

    @cached_property
    def normals(self) -> Array:
        """(M, 3) unit normals that point outward, whichever way the triangles are wound."""
        return vertex_normals(self.points, self.faces) * (-1.0 if self._signed_volume < 0 else 1.0)

    @cached_property
    def _face_normals(self) -> Array:
        return face_normals(self.points, self.faces)

    @cached_property
    def _signed_volume(self) -> float:
        apex = self.points[self.rim].mean(axis=0) if len(self.rim) else self.points[0]
        return float(dots(self.points.take(self.faces[:, 0], axis=0) - apex, self._face_normals).sum() / 6)
