"""A rotation, a uniform scale and a translation."""

from dataclasses import dataclass, field

import numpy as np

from shapestudio.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Pose:
    """Maps a point p to ``scale * rotation @ p + translation``. Never a reflection."""

    rotation: Array = field(default_factory=lambda: np.eye(3))
    translation: Array = field(default_factory=lambda: np.zeros(3))
    scale: float = 1.0

    def apply(self, points: Array) -> Array:
        """Move ``points`` (..., 3)."""
        return points @ (self.scale * self.rotation.T) + self.translation

    def inverse(self) -> "Pose":
        return Pose(self.rotation.T, -self.translation @ self.rotation / self.scale, 1 / self.scale)
