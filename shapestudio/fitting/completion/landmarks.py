"""Places given for some of a model's points."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError


def checked_marks(marks: Mapping[int, ArrayLike], point_count: int) -> tuple[Array, Array]:
    """The indices (K,) and the places (K, 3)."""
    for index, place in marks.items():
        if not isinstance(index, int | np.integer) or not 0 <= index < point_count:
            raise ShapeStudioError(f"the model has the points 0 to {point_count - 1}, not {index}")
        if np.shape(place) != (3,) or not np.isfinite(place).all():
            raise ShapeStudioError(f"the place of point {index} must be three finite numbers")
    return np.array(list(marks), np.intp), np.array(list(marks.values()), float).reshape(-1, 3)
