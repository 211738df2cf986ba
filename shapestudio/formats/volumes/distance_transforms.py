"""Signed distance transforms, such as ShapeWorks writes, as masks."""

from dataclasses import replace
from itertools import chain

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.progress import Progress
from shapestudio.core.volume import Volume, bounding_box
from shapestudio.formats.volumes.voxels import StoredVoxels, in_slabs

# A distance changes by 1 over a length of 1; by 2 at the surface, where it was made from a mask.
_MIN_SLOPE, _MAX_SLOPE = 0.5, 2.5
# Near the surface, the slope's 10th percentile over its 90th. It is 0.3 for noise, and lower for scans.
_MIN_EVENNESS = 0.4
_BAND_IN_VOXELS = 4
# The mask is sampled this finely along the shape's longest side, which keeps what the distances say between voxels.
_SAMPLES_ACROSS = 160
_MAX_SAMPLES_IN_A_VOXEL = 8


def masked_if_distances(stored: StoredVoxels, progress: Progress) -> StoredVoxels:
    """The inside of a signed distance transform as the label 1. Any other image is handed back as it is.

    Parameters
    ----------
    stored : StoredVoxels
        Distances may be in millimetres or voxels. The sign that most of the image's border has is the outside.
    progress : Progress

    Returns
    -------
    StoredVoxels
        For distances, on a grid whose voxels are whole fractions of the file's.
    """
    first = next(stored.slabs)
    stored = replace(stored, slabs=chain([first], stored.slabs))
    spacing = lengths(stored.matrix[:3, :3].T)
    if first.dtype.kind != "f" or first.shape[3] > 1 or min(stored.shape) < 2 or not _could_be(first[0], spacing):
        return stored
    slabs = []
    for slab in stored.slabs:
        progress.check()
        slabs.append(slab[..., 0])
    values = np.concatenate(slabs)
    border = np.concatenate([np.moveaxis(values, axis, 0)[[0, -1]].ravel() for axis in range(3)])
    depths = -values if np.median(border) > 0 else values
    if box := bounding_box(depths > 0):
        box = tuple(slice(max(part.start - _BAND_IN_VOXELS, 0), part.stop + _BAND_IN_VOXELS) for part in box)
        if any(_has_unit_slope(depths[box], steps) for steps in (spacing[::-1], np.ones(3))):
            corner = [part.start for part in box[::-1]]
            return _mask(Volume(depths.T, stored.matrix).with_values(depths[box].T, corner), stored)
    return replace(stored, slabs=in_slabs(values))


def _could_be(first_slice: Array, spacing: Array) -> bool:
    """Rules out label maps, whose background is 0, and scans, which are rough, before the whole file is read."""
    steps = np.abs(np.diff(first_slice, axis=1))
    return bool(np.mean(first_slice != 0) > 0.5 and steps.max() <= _MAX_SLOPE * max(spacing[0], 1))


def _has_unit_slope(depths: Array, steps: Array) -> bool:
    slopes = np.linalg.norm(np.gradient(depths, *steps), axis=0)
    # Far from the surface, some programs store a constant.
    near = (np.abs(depths) < _BAND_IN_VOXELS * steps.max()) & (depths > depths.min()) & (depths < depths.max())
    if not near.any():
        return False
    low, middle, high = np.percentile(slopes[near], [10, 50, 90])
    return bool(_MIN_SLOPE < middle < _MAX_SLOPE and low > _MIN_EVENNESS * high)


def _mask(depths: Volume, stored: StoredVoxels) -> StoredVoxels:
    from scipy import ndimage

    step = (depths.spacing * depths.values.shape).max() / _SAMPLES_ACROSS
    factors = np.clip(np.rint(depths.spacing / step), 1, _MAX_SAMPLES_IN_A_VOXEL)
    inside = ndimage.zoom(depths.values, factors, np.float32, order=1, mode="nearest", grid_mode=True) > 0
    finer = np.diag([*(1 / factors), 1])
    finer[:3, 3] = (1 / factors - 1) / 2
    slabs = in_slabs(inside.T.view(np.uint8))
    return StoredVoxels(inside.shape, depths.matrix @ finer, slabs, question=stored.question)
