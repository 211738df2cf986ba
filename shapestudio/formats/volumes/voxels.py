"""What the readers of all image formats have in common."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError

MAX_VOXELS = 2**31
MAX_VOXEL_BYTES = 2**33
_SLAB_VOXELS = 2**22


@dataclass(frozen=True)
class StoredVoxels:
    """An opened file. ``slabs`` yields a few slices at a time, indexed z, y, x, layer, as files store them."""

    shape: tuple[int, ...]
    matrix: Array
    slabs: Iterator[Array]
    fields: Mapping[str, str] = field(default_factory=dict)


def check_size(shape: Sequence[int], bytes_per_value: int, layers: int = 1) -> None:
    """Refuse from the header alone, before any memory is spent."""
    size = " × ".join(map(str, shape))
    if not shape or min(shape) < 1:
        raise ShapeStudioError("holds no voxels")
    if math.prod(shape[3:]) > 1:
        raise ShapeStudioError(f"holds a series of volumes ({size}); save one volume a file")
    if math.prod(shape) > MAX_VOXELS or math.prod(shape) * bytes_per_value * layers > MAX_VOXEL_BYTES:
        raise ShapeStudioError(
            f"has {size} voxels, past the limit of {MAX_VOXELS:,} voxels or {MAX_VOXEL_BYTES // 2**30} GB; crop it"
        )


def three_axes(shape: Sequence[int]) -> tuple[int, ...]:
    return (*shape, 1, 1)[:3]


def slab_ranges(shape: Sequence[int]) -> list[tuple[int, int]]:
    depth = max(_SLAB_VOXELS // (shape[0] * shape[1]), 1)
    return [(start, min(start + depth, shape[2])) for start in range(0, shape[2], depth)]
