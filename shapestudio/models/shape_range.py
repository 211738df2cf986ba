"""What a shape of a model's structure can be.

A model returns a likely shape whatever it is given, so anything else must be refused. docs/methods/models.md gives the
shapes on which the limits were measured.
"""

from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.geometry.procrustes import Alignment, best_pose
from shapestudio.geometry.vectors import radius_of

# Healthy and diseased hearts differ in size by up to a factor of 2; the nearest wrong unit is a factor of 10.
_MAX_SIZE_RATIO = 3.0
# A cohort that varies widely, in size or in shape, widens the limits to this many of its standard deviations.
MAX_DEVIATIONS = 4.0
# Sound organs lie up to 0.36 radii from a mean of three subjects; points in another order lie about one radius away.
_MAX_DISTANCE = 0.55
# A sound shape lies over twice as close to the mean as its mirror image does, so the reverse shows a mirror image.
_MIRROR_RATIO = 2.0
# In radii. Without alignment a cohort's variance is mostly position, which says nothing about its shapes.
_UNALIGNED_SPREAD = 0.2
# In radii. Real organs vary by about this much or more, and the limits were measured on them.
_NARROW_SPREAD = 0.11
# Raised by this share over the number of shapes, a standard deviation is at about its upper 95% bound.
_SPREAD_MARGIN = 3.0


@dataclass(frozen=True, eq=False)
class ShapeRange:
    """How much a model's training shapes varied about their mean.

    Attributes
    ----------
    structure : str
    mean : Surface
    size_spread : float
        The standard deviation of their size, as a share of the mean's.
    shape_spread : float
        Their root mean square distance from the mean apart from size, in radii of the mean.
    training_size : int
    keeps_size : bool
        False for a model that was aligned by similarity, which takes any size and unit.
    """

    structure: str
    mean: Surface
    size_spread: float
    shape_spread: float
    training_size: int
    keeps_size: bool

    @classmethod
    def of(
        cls, structure: str, mean: Surface, modes: Array, variance: float, training_size: int, alignment: Alignment
    ) -> "ShapeRange":
        """From ``modes`` (K, M, 3) in mm per standard deviation, and the whole ``variance`` in mm² over all points."""
        centred = mean.points - mean.points.mean(axis=0)
        squares = max(float(np.vdot(centred, centred)), np.finfo(float).tiny)
        size_spread = float(np.linalg.norm(np.tensordot(modes, centred))) / squares
        shape_spread = max(variance / squares - size_spread**2, 0.0) ** 0.5
        if alignment == "none":
            shape_spread = min(shape_spread, _UNALIGNED_SPREAD)
        return cls(structure, mean, size_spread, shape_spread, training_size, alignment != "similarity")

    @property
    def narrowing(self) -> float:
        """A factor of at most one for the limits, where the cohort surely varies less than most organs do."""
        return min(1.0, self.shape_spread * (1 + _SPREAD_MARGIN / self.training_size) / _NARROW_SPREAD)

    def check_size(self, ratio: float) -> None:
        """Refuse a shape that is ``ratio`` times as large as the mean, if only another unit or organ explains that."""
        limit = max(_MAX_SIZE_RATIO, np.exp(MAX_DEVIATIONS * self.size_spread))
        if self.keeps_size and not 1 / limit < ratio < limit:
            raise ShapeStudioError(
                f"the shape is {ratio:.3g} times the size of the model's {self.structure}; "
                "check that it is that structure, in the model's unit (millimetres)"
            )

    def check_points(self, points: Array) -> None:
        """Refuse corresponded ``points`` (M, 3) in another unit, of the other side, or in another order."""
        self.check_size(radius_of(points) / radius_of(self.mean.points))
        distance = self.distance(points)
        if distance > max(_MIRROR_RATIO * self.distance(points * (-1, 1, 1)), self.shape_spread):
            raise self.other_side()
        if distance > max(_MAX_DISTANCE, MAX_DEVIATIONS * self.shape_spread):
            raise ShapeStudioError(
                f"the shape is not like the model's {self.structure}: it is another structure, "
                "or its points come from another correspondence"
            )

    def distance(self, points: Array) -> float:
        """The Procrustes distance of corresponded ``points`` (M, 3) from the mean, with both at a radius of one."""
        shape, mean = (each / (radius_of(each) or 1.0) for each in (points, self.mean.points))
        return radius_of(best_pose(shape, mean).apply(shape) - mean)

    def other_side(self) -> ShapeStudioError:
        """The refusal of a mirror image."""
        return ShapeStudioError(
            f"the shape is a mirror image of the model's {self.structure}: it is of the other side, "
            "or its file has an axis reversed"
        )
