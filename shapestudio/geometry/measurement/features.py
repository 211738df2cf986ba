"""What a name stands for on one subject: a point, a line, a plane, a patch of surface or a measured value."""

from dataclasses import dataclass, field

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Region
from shapestudio.geometry.measurement.meshes import Mesh


@dataclass(frozen=True, eq=False)
class Point:
    """A place, or with a ``radius`` the centre of a sphere."""

    position: Array
    radius: float = 0.0


@dataclass(frozen=True, eq=False)
class Line:
    """Through ``position`` along the unit ``direction``. It is drawn ``reach`` to either side."""

    position: Array
    direction: Array
    reach: float


@dataclass(frozen=True, eq=False)
class Plane:
    """Through ``position``, with the unit normal ``direction``. It is drawn ``reach`` to every side."""

    position: Array
    direction: Array
    reach: float


@dataclass(frozen=True, eq=False)
class Patch:
    """The ``mesh`` of a ``whole`` structure, or of a ``region`` of it. As a point, it is the centre of its area."""

    mesh: Mesh
    whole: Mesh
    region: Region | None = None

    @property
    def position(self) -> Array:
        return self.mean_of(self.mesh.points)

    def mean_of(self, values: Array) -> Array:
        """The mean over its area of ``values`` (M, ...) at its points."""
        return self.mesh.point_areas @ values / self.mesh.point_areas.sum()


@dataclass(frozen=True, eq=False)
class Value:
    """A measured ``number``, and the ``segments`` (S, 2, 3) that show where it was taken."""

    number: float
    segments: Array = field(default_factory=lambda: np.empty((0, 2, 3)))


Feature = Point | Line | Plane | Patch | Value
