"""Points without faces, as a file gives them."""

from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array

MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001, "µm": 0.001}


@dataclass(frozen=True, eq=False)
class Specimen:
    """``points`` (M, 3) in LPS, NaN where one is missing. Only files of several specimens give each a ``name``."""

    points: Array
    labels: tuple[str, ...] = ()
    name: str = ""

    def __post_init__(self) -> None:
        """Points in a plane get a z of zero."""
        points = np.pad(np.asarray(self.points, float), [(0, 0), (0, 3 - np.shape(self.points)[1])])
        points[~np.isfinite(points).all(axis=1)] = np.nan
        object.__setattr__(self, "points", points)

    @property
    def keys(self) -> tuple[str, ...]:
        """The labels if they tell the points apart, and else nothing."""
        return self.labels if all(self.labels) and len(set(self.labels)) == len(self.points) else ()
