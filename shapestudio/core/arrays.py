"""Array types."""

import hashlib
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


def fingerprint(*arrays: Array) -> str:
    """A short text that differs whenever the arrays' contents do."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]
