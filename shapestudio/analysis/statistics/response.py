"""Responses other than shape."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shapestudio.core.arrays import Array, frozen
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import Subject, identify


@dataclass(frozen=True, eq=False)
class Response:
    """Values to test in place of shape, with the same questions and the same corrected maps.

    Attributes
    ----------
    cohort : Cohort
        Says who the N subjects are and who was left out, and gives the mean shape on which maps are drawn.
    values : array (N,), (N, M) or (N, M, 3)
        One measurement for each subject; a value at each of the cohort's points; or a vector there, in the frame of
        ``mean_shape(cohort)``. They are tested as they are. A subject with any NaN is left out, and named.
    name : str
        Such as "wall thickness".
    unit : str
    outward : bool
        Whether the values are movements of the points of aligned shapes: along the mean shape's outward normals, or
        as vectors. Their map then allows for the pull of a local change on the alignment, as that of shape does.
    """

    cohort: Cohort
    values: Array
    name: str
    unit: str = ""
    outward: bool = False

    def __post_init__(self) -> None:
        values, (count, points, _) = frozen(self.values), self.cohort.points.shape
        if values.shape not in ((count,), (count, points), (count, points, 3)) or not values.size:
            raise ShapeStudioError(
                f"{self.name} must have the shape ({count},), ({count}, {points}) or ({count}, {points}, 3), "
                f"not {values.shape}"
            )
        object.__setattr__(self, "values", values)

    @classmethod
    def of(cls, subjects: Iterable[str | Subject], values: ArrayLike, name: str, unit: str = "") -> "Response":
        """One measurement for each of some ``subjects`` whose shapes are not at hand."""
        identities = identify(subjects)
        names = tuple(each.id for each in identities)
        cohort = Cohort(names, np.empty((len(names), 0, 3)), structure="", identities=identities)
        return cls(cohort, np.asarray(values, float), name, unit)
