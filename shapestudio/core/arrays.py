"""Array types."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]


def frozen(values: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """A read-only view, so that threads and undo steps can share it."""
    view = np.asarray(values, dtype).view()
    view.flags.writeable = False
    return view


def lengths(vectors: Array) -> Array:
    """Euclidean lengths along the last axis; several times faster than ``np.linalg.norm`` for 3-vectors."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
