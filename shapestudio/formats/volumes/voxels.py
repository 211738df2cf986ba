"""What the readers of all image formats have in common.

A reader is a context manager that takes a path and ``ReadOptions``, and gives ``StoredVoxels``.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO

import numpy as np

from shapestudio.core.ambiguity import AmbiguityError, Interpretation, ReadOptions
from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError

MAX_VOXELS = 2**31
MAX_VOXEL_BYTES = 2**33
# Small enough to stay in memory at no cost, and to let a reading be cancelled soon.
_SLAB_VOXELS = 2**22
_MAX_TRAILING_BYTES = 2**26


@dataclass(frozen=True)
class Segment:
    """One labelled structure of a label map.

    Attributes
    ----------
    value : int
        Its voxels' label.
    layer : int
        Segments that overlap lie in different layers.
    name : str
        Empty where the file names none.
    colour : tuple of float
        Red, green and blue from 0 to 1; empty where the file gives none.
    """

    value: int
    layer: int = 0
    name: str = ""
    colour: tuple[float, ...] = ()

    @property
    def key(self) -> str:
        """What it is called across subjects."""
        return self.name or str(self.value)


@dataclass(frozen=True)
class StoredVoxels:
    """An opened image file.

    Attributes
    ----------
    shape : tuple of int
        The number of voxels along x, y and z.
    matrix : array (4, 4)
        From a voxel's index to its centre in LPS millimetres.
    slabs : iterator of array
        A few slices at a time, indexed z, y, x and layer, as files store them.
    segments : tuple of Segment
        All that the file holds, if it lists them. A value of 0 stands for whatever its layer holds.
    names : mapping
        Names for some label values, in a file that lists no segments.
    question : AmbiguityError, optional
        What must be settled before ``matrix`` holds. It is not asked of a file that is passed over anyway.
    """

    shape: tuple[int, ...]
    matrix: Array
    slabs: Iterator[Array]
    segments: tuple[Segment, ...] = ()
    names: Mapping[int, str] = field(default_factory=dict)
    question: AmbiguityError | None = None


def checked_shape(shape: Sequence[int], bytes_per_value: int, layers: int = 1) -> tuple[int, ...]:
    """Refuse an image from its header alone, before any memory is spent.

    Parameters
    ----------
    shape : sequence of int
        Its size along each axis, x first.
    bytes_per_value, layers : int

    Returns
    -------
    tuple of int
        Its size along x, y and z.
    """
    shape = [int(size) for size in shape]
    size = " × ".join(map(str, shape))
    if not shape or min(shape) < 1:
        raise ShapeStudioError("holds no voxels")
    if math.prod(shape[3:]) > 1:
        raise ShapeStudioError(f"holds a series of volumes ({size}); save one volume a file")
    if math.prod(shape) > MAX_VOXELS or math.prod(shape) * bytes_per_value * layers > MAX_VOXEL_BYTES:
        raise ShapeStudioError(
            f"has {size} voxels, past the limit of {MAX_VOXELS:,} voxels or {MAX_VOXEL_BYTES // 2**30} GB; crop it"
        )
    return (*shape, 1, 1)[:3]


def slab_ranges(shape: Sequence[int]) -> list[slice]:
    """The slices of each slab, for an image whose size along x, y and z is ``shape``."""
    depth = max(_SLAB_VOXELS // (shape[0] * shape[1]), 1)
    return [slice(start, min(start + depth, shape[2])) for start in range(0, shape[2], depth)]


def in_slabs(*layers: Array) -> Iterator[Array]:
    """Arrays indexed z, y and x, as the slabs of ``StoredVoxels``."""
    return (np.stack([layer[part] for layer in layers], axis=-1) for part in slab_ranges(layers[0].shape[::-1]))


def raw_slabs(
    file: IO[bytes], dtype: np.dtype, shape: Sequence[int], slope: float = 1.0, intercept: float = 0.0
) -> Iterator[Array]:
    """Stream the slabs of voxels that are stored one after another, x fastest.

    Parameters
    ----------
    file : binary file
        At the first voxel.
    dtype : numpy.dtype
        With its byte order.
    shape : sequence of int
        The number of voxels along x, y and z.
    slope, intercept : float
        A voxel's value is ``slope * stored + intercept``.
    """
    if dtype.kind not in "iuf":
        raise ShapeStudioError("holds colours or complex numbers, not one value a voxel")
    for part in slab_ranges(shape):
        size = (part.stop - part.start) * shape[1] * shape[0] * dtype.itemsize
        content = file.read(size)
        if len(content) < size:
            raise ShapeStudioError("is cut short: it has fewer voxels than its header says")
        slab = np.frombuffer(content, dtype).reshape(-1, shape[1], shape[0], 1)
        unscaled = (slope, intercept) == (1, 0)
        yield slab.astype(dtype.newbyteorder("="), copy=False) if unscaled else slab * slope + intercept
    file.read(_MAX_TRAILING_BYTES)  # gzip compares its checksum only once the end is reached


def unstated_voxel_size(options: ReadOptions) -> tuple[Array, AmbiguityError | None]:
    """For a file that states no voxel size: the user's (3,) in millimetres, or ones and the question to ask."""
    if options.voxel_size[:1].isalpha() or not options.voxel_size:
        problem = "does not state the size of its voxels, which --voxel-size X,Y,Z gives in mm"
        return np.ones(3), AmbiguityError(problem, [Interpretation("voxel_size", "1,1,1", "they are cubes of 1 mm")])
    try:
        sizes = np.broadcast_to(np.array(options.voxel_size.split(","), float), 3)
    except ValueError:
        sizes = np.zeros(3)
    if not ((sizes > 0) & (sizes < np.inf)).all():
        raise ShapeStudioError(f"needs a voxel size in mm such as 0.5,0.5,2, not '{options.voxel_size}'")
    return sizes, None
