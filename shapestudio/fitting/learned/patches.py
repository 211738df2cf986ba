"""A scan resampled in a structure's own frame, and the greys around its voxels that the networks are given."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy.ndimage import affine_transform, uniform_filter
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import Array, frozen, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.pose import Pose
from shapestudio.core.volume import Volume
from shapestudio.geometry.vectors import unit

# Slices that are this many pixels thick are not interpolated: the grid's planes are put on them.
THICK_SLICES = 2.0
_MAX_SLICE_TILT = np.radians(35.0)  # beyond it, a scan was cut in another direction than the training scans
_GREY_QUANTILES = np.linspace(0.01, 0.99, 15)
_GREYS_SAMPLED = 20_000
_CONTRAST_FLOOR = 0.25  # of the standardised greys; keeps noise in empty space from being blown up


@dataclass(frozen=True, eq=False)
class Sampling:
    """How a network sees a scan.

    Attributes
    ----------
    spacing : array (3,)
        Of its grid in mm, for a subject of average size. The third is larger where the training slices were thick.
    axes : array (3, 3)
        The grid's directions in the model's frame, as columns.
    levels : int
        Greys are taken at distances of 1, 2, 4, ... voxels: so many octaves.
    """

    spacing: Array
    axes: Array
    levels: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "spacing", frozen(self.spacing))
        object.__setattr__(self, "axes", frozen(self.axes))
        if self.spacing.shape != (3,) or self.axes.shape != (3, 3) or not self.spacing.min() > 0 or self.levels < 1:
            raise ShapeStudioError("the model's sampling grid is not valid")

    @property
    def thick(self) -> bool:
        """Whether the training scans had thick slices."""
        return bool(self.spacing[2] > self.spacing[0])


def slice_normal(image: Volume) -> Array | None:
    """The unit normal of a scan's slices, or None unless they are thick."""
    *within, across = np.argsort(image.spacing)
    if image.spacing[across] < THICK_SLICES * image.spacing[within[-1]]:
        return None
    return unit(np.linalg.inv(image.matrix[:3, :3])[across])


def corners_of(image: Volume) -> Array:
    """(8, 3) the centres of a scan's corner voxels, in LPS millimetres."""
    return image.to_world(list(product(*((0, size - 1) for size in image.values.shape))))


def cropped(image: Volume, centre: Array, reach: float) -> Volume:
    """The part of a scan that holds a ball, without a copy; at least one voxel."""
    half, last = reach * lengths(np.linalg.inv(image.matrix[:3, :3])) + 1, np.array(image.values.shape) - 1
    low, high = ((image.to_index(centre) + side * half).clip(0, last).astype(int) for side in (-1, 1))
    return image.with_values(image.values[tuple(map(slice, low, high + 1))], low)


def pooled(image: Volume, spacing: float) -> Volume:
    """Blocks of voxels averaged until they are nearly ``spacing`` mm wide, so that resampling does not alias."""
    values = image.values
    factors = np.clip(spacing / image.spacing, 1, values.shape).astype(int)
    for axis in np.argsort(values.strides)[::-1]:
        layers, factor = np.moveaxis(values, axis, 0), factors[axis]
        if factor > 1:
            end = len(layers) // factor * factor
            total = layers[:end:factor].astype(np.float32)
            for first in range(1, factor):
                total += layers[first:end:factor]
            values = np.moveaxis(total / np.float32(factor), 0, axis)
    matrix = image.with_values(values, (factors - 1) / 2).matrix * np.append(factors, 1)
    return Volume(np.ascontiguousarray(values, np.float32), matrix)


def grid_for(image: Volume, sampling: Sampling, pose: Pose, points: Array, margin: float) -> Volume:
    """An empty grid that turns and grows with ``pose``, and covers ``points`` and a ``margin`` within the scan."""
    axes, spacing = pose.rotation @ sampling.axes, pose.scale * sampling.spacing
    anchor = image.to_world(np.array(image.values.shape) // 2)
    normal = slice_normal(image) if sampling.thick else None
    if normal is not None and abs(normal @ axes[:, 2]) > np.cos(_MAX_SLICE_TILT):
        normal = normal * np.sign(normal @ axes[:, 2])
        axes = Rotation.align_vectors(normal, axes[:, 2])[0].as_matrix() @ axes
        spacing[2] = 1 / np.abs(np.linalg.solve(image.matrix[:3, :3], normal)).max()
    elif sampling.thick:  # thinner slices than in training: planes close enough to show what they add
        spacing[2] = max(spacing[2] / 3, min(spacing[2], THICK_SLICES * spacing[0]))
    wanted, scanned = ((each - anchor) @ axes / spacing for each in (points, corners_of(image)))
    first, last = np.rint(scanned.min(axis=0)), np.rint(scanned.max(axis=0))
    low = np.floor(wanted.min(axis=0) - margin / spacing).clip(first, last)
    high = np.ceil(wanted.max(axis=0) + margin / spacing).clip(first, last)
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = axes * spacing, anchor + (axes * spacing) @ low
    return Volume(np.broadcast_to(False, (high - low + 1).astype(int)), matrix)


def resampled_on(grid: Volume, image: Volume) -> Array:
    """A scan's values on another grid. Beyond the scan its last voxels go on, so that its edge is no feature."""
    mapping = np.linalg.solve(image.matrix, grid.matrix)
    return affine_transform(image.values, mapping, 0, grid.values.shape, np.float32, order=1, mode="nearest")


def scanned_voxels(grid: Volume, image: Volume) -> Array:
    """Which voxels of ``grid`` lie in the scan."""
    mapping = np.linalg.solve(image.matrix, grid.matrix).astype(np.float32)
    x, y, z = np.ix_(*(np.arange(size, dtype=np.float32) for size in grid.values.shape))
    inside = np.ones(grid.values.shape, bool)
    for row, size in zip(mapping, image.values.shape, strict=False):
        inside &= np.abs(row[0] * x + row[1] * y + (row[3] - (size - 1) / 2) + row[2] * z) <= size / 2
    return inside


def standardised(values: Array, sample: Array) -> Array:
    """Greys from about -2 to 2 that depend on no scanner's unit, offset or contrast curve.

    They are halfway between the ranks in ``sample``, which no rising curve changes, and a linear scale, which keeps an
    edge where it is.
    """
    sample = sample.ravel()[:: 1 + sample.size // _GREYS_SAMPLED]
    greys, first = np.unique(np.quantile(sample, _GREY_QUANTILES), return_index=True)
    if len(greys) < 2:
        return np.sign(values - greys[0]).astype(np.float32)
    levels = 2 * (_GREY_QUANTILES[first] + (greys - greys[0]) / np.ptp(greys) - 1)
    return np.interp(values, greys, levels).astype(np.float32)


def local_contrast(values: Array, width: Array) -> Array:
    """Greys against the mean and spread in a box of ``width`` (3,) voxels, whatever else the scan covers."""
    size = 2 * (width // 2).astype(int) + 1
    differences = values - uniform_filter(values, size)
    return differences / np.sqrt(uniform_filter(differences**2, size) + np.float32(_CONTRAST_FLOOR**2))


class Patches:
    """The greys around any voxel of a grid: sharp ones nearby, and smoother ones farther off."""

    def __init__(self, greys: Array, grid: Volume, sampling: Sampling) -> None:
        self._levels = []
        # A step across thick slices is never shorter than the training scans' slices were thick.
        pixel = grid.spacing[0]
        least = sampling.spacing[2] * pixel / sampling.spacing[0]
        for level in range(sampling.levels):
            across = max(1, round(max(2**level * pixel, least) / grid.spacing[2]))
            offsets = _stencil(sampling.thick) * (2**level, 2**level, across)
            pad = offsets.max(axis=0)
            padded = np.pad(greys, np.stack([pad, pad], axis=1), "edge")
            strides = np.array(padded.strides) // padded.itemsize
            self._levels.append((padded.ravel(), strides, ((offsets + pad) @ strides).astype(np.int32)))
            if level + 1 < sampling.levels:
                greys = _smoothed(greys, (2**level, 2**level, round(2**level * pixel / grid.spacing[2])))

    def at(self, voxels: Array, *more: Array) -> Array:
        """(N, F) the features of ``voxels`` (N, 3), followed by the columns of ``more``."""
        columns = [values.take((voxels @ strides)[:, None] + offsets) for values, strides, offsets in self._levels]
        return np.concatenate([*columns, *more], axis=1, dtype=np.float32)


@cache
def _stencil(thick: bool) -> Array:
    """(S, 3) the neighbours at one level. With thick slices, most lie in the voxel's own slice."""
    offsets = np.array(list(product(range(-2, 3), repeat=3)))
    near = np.abs(offsets).max(axis=1) <= 1
    if thick:
        return offsets[(offsets[:, 2] == 0) | (near & (np.abs(offsets).sum(axis=1) <= 2))]
    return offsets[near | ((offsets % 2 == 0).all(axis=1) & (offsets == 0).any(axis=1))]


def _smoothed(values: Array, steps: tuple[int, ...]) -> Array:
    """One level of the à trous transform: the weights 1, 2, 1 at ``steps`` voxels along each axis."""
    for axis, step in enumerate(steps):
        if step:
            places = np.arange(values.shape[axis])
            before, after = (values.take(places + side, axis, mode="clip") for side in (-step, step))
            values = (before + after + values + values) * np.float32(0.25)
    return np.ascontiguousarray(values)
