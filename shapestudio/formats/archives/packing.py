"""Points and faces rearranged, without loss, so that a zip shrinks them to a quarter.

A row is much like the one before it. So only its difference is kept, and the bytes of equal rank are put together.
"""

import numpy as np

from shapestudio.core.arrays import Array

_PACKED_TYPES = ("<f8", "<i4")


def can_pack(array: Array) -> bool:
    """Whether it holds points or triangles."""
    return array.dtype.str in _PACKED_TYPES and array.ndim > 1 and array.shape[-1] == 3 and array.size > 0


def packed(array: Array) -> Array:
    """The bytes (itemsize, ..., 3) that stand for ``array`` (..., 3)."""
    rows = np.ascontiguousarray(array).reshape(-1, 3).view(f"<i{array.itemsize}")
    before = np.vstack([np.zeros_like(rows[:1]), rows[:-1]])
    if array.dtype.kind == "f":
        changes = rows ^ before
    else:
        steps = rows - before
        changes = (steps << 1) ^ (steps >> 31)  # a small negative step becomes a small number
    return np.ascontiguousarray(changes.view(np.uint8).reshape(-1, array.itemsize).T).reshape(-1, *array.shape)


def unpacked(planes: Array) -> Array:
    """The inverse of ``packed``."""
    size = len(planes)
    changes = np.ascontiguousarray(planes.reshape(size, -1).T).view(f"<u{size}").reshape(-1, 3)
    if size == 8:
        return np.bitwise_xor.accumulate(changes).view("<f8").reshape(planes.shape[1:])
    steps = (changes >> 1) ^ -(changes & 1)
    return steps.cumsum(axis=0, dtype=steps.dtype).view("<i4").reshape(planes.shape[1:])
