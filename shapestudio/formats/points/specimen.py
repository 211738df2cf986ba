"""Points without faces, as a file gives them."""

from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.formats.frames import ras_to_lps


@dataclass(frozen=True, eq=False)
class Specimen:
    """One set of points in a file.

    Attributes
    ----------
    coordinates : array (M, 2) or (M, 3)
        The numbers as they are written, in the file's order; NaN where a point is missing.
    labels : tuple of str
        The M points' names, or nothing.
    name : str
        The specimen's name, in a file that can hold several.
    scale : float or array
        Millimetres for each unit of ``coordinates``, with which it broadcasts.
    frame : {"", "LPS", "RAS"}
        Empty if the file does not say, and then LPS.
    notes : tuple of str
        Sentences on how the file was read.
    """

    coordinates: Array
    labels: tuple[str, ...] = ()
    name: str = ""
    scale: float | Array = 1.0
    frame: str = ""
    notes: tuple[str, ...] = ()

    @property
    def points(self) -> Array:
        """(M, 3) in LPS millimetres. Points in a plane get a z of zero, and a missing point is NaN throughout."""
        points = np.zeros((len(self.coordinates), 3))
        points[:, : self.coordinates.shape[1]] = self.coordinates * self.scale
        points[~np.isfinite(points).all(axis=1)] = np.nan
        return ras_to_lps(points) if self.frame == "RAS" else points

    def label(self, row: int) -> str:
        """A point's name, or else its number from 1."""
        return (self.labels[row] if self.labels else "") or str(row + 1)
