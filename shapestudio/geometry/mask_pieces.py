"""A mask's connected pieces, made solid."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shapestudio.core.arrays import Array
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.volume import Volume, bounding_box
from shapestudio.geometry.pieces import SIZEABLE

_SMALL_BOX = 2**16


@dataclass(frozen=True, eq=False)
class Solid:
    """One piece, cropped, with its cavities filled.

    ``cavity_share`` is the part of it that was filled. ``edge_shares`` has an entry for each side of the image that
    it touches: its cross-section there, as a share of its widest.
    """

    mask: Volume
    cavity_share: float
    edge_shares: tuple[float, ...]


def solid_pieces(mask: Volume, progress: Progress = SILENT) -> tuple[list[Solid], list[float]]:
    """The sizeable pieces, largest first; and each island's share of the largest one's volume."""
    found: list[tuple[int, Array, Array, Array]] = []
    for corner, part in _separate_boxes(mask.values, np.zeros(3, int)):
        progress.check()
        part = np.ascontiguousarray(part)
        labels, count = ndimage.label(_filled(part), np.ones((3, 3, 3)))
        boxes = ndimage.find_objects(labels) if count > 1 else [tuple(slice(0, size) for size in part.shape)]
        for label, box in enumerate(boxes, 1):
            solid = labels[box] == label
            found.append((int(np.count_nonzero(solid)), corner + np.array([a.start for a in box]), solid, part[box]))
    found.sort(key=lambda piece: -piece[0])
    solids, islands = [], []
    for size, corner, solid, drawn in found:
        if size < SIZEABLE * found[0][0]:
            islands.append(size / found[0][0])
            continue
        hollow = float(np.count_nonzero(solid & ~drawn) / size)
        solids.append(Solid(mask.with_values(solid, corner), hollow, _edge_shares(solid, corner, mask.values.shape)))
    return solids, islands


def _separate_boxes(values: Array, corner: Array) -> Iterator[tuple[Array, Array]]:
    """Cut along empty planes first, so that one far stray voxel does not make the whole scan the work."""
    if not (box := bounding_box(values)):
        return
    values, corner = values[box], corner + np.array([axis.start for axis in box])
    for axis in range(3 * (values.size > _SMALL_BOX)):
        filled = np.asarray(values.any(axis=tuple({0, 1, 2} - {axis})))
        starts = np.flatnonzero(filled[1:] & ~filled[:-1]) + 1
        if len(starts):
            for start, part in zip([0, *starts], np.split(values, starts, axis), strict=True):
                yield from _separate_boxes(part, corner + start * (np.arange(3) == axis))
            return
    yield corner, values


def _filled(values: Array) -> Array:
    background, _ = ndimage.label(~np.pad(values, 1))
    return background[1:-1, 1:-1, 1:-1] != background[0, 0, 0]


def _edge_shares(solid: Array, corner: Array, image_shape: tuple[int, ...]) -> tuple[float, ...]:
    shares = []
    for axis in range(3):
        touched = [0] * int(corner[axis] == 0) + [-1] * int(corner[axis] + solid.shape[axis] == image_shape[axis])
        if touched:
            sections = solid.sum(axis=tuple({0, 1, 2} - {axis}))
            shares += (sections[touched] / sections.max()).tolist()
    return tuple(shares)
