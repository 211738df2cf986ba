"""Label maps: their segments, and their voxels cropped to what is labelled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.volume import Volume, bounding_box
from shapestudio.formats.volumes.distance_transforms import masked_if_distances
from shapestudio.formats.volumes.voxels import Segment, StoredVoxels

MAX_LABELS = 4096
NOT_LABELS = "holds grey values, not labels; give the segmentation of this image"
# Labels that were stored with a scale factor come back a little off.
_MAX_ROUNDING = 0.05
# With fewer values than this, an image is a label map however rough it is.
_MIN_GREYS = 17
# The share of neighbouring voxels that differ, above which the values are greys.
_GREY_ROUGHNESS = 0.4
_SLICES_SAMPLED = 8


@dataclass(frozen=True, eq=False)
class LabelMap:
    """A segmentation, cropped to what is labelled.

    Attributes
    ----------
    layers : tuple of Volume
        Cropped to the labels and one voxel around them, so a label touches a layer's edge only where it touches the
        image's.
    segments : tuple of Segment
        Those that have voxels.
    corner : tuple of int
        The index in the image at which the crop starts.
    shape : tuple of int
        The size of the whole image.
    """

    layers: tuple[Volume, ...]
    segments: tuple[Segment, ...]
    corner: tuple[int, ...]
    shape: tuple[int, ...]

    def mask(self, segments: Iterable[Segment], slices: slice = np.s_[0:]) -> Volume:
        """The union of ``segments``, cropped as the layers are, and to these of their ``slices`` along z."""
        mask = np.zeros_like(self.layers[0].values[..., slices], bool)
        for segment in segments:
            mask |= self.layers[segment.layer].values[..., slices] == segment.value
        return self.layers[0].with_values(mask, (0, 0, slices.start))

    def tight_mask(self, segments: Sequence[Segment]) -> Volume:
        """``mask`` of the segments' own slices and one more on each side: quick, for one label of a hundred."""
        held = [index for each in segments for index in self._slices.get((each.layer, each.value), ())]
        return self.mask(segments, slice(max(min(held, default=0) - 1, 0), max(held, default=0) + 2))

    def whole_mask(self, segments: Iterable[Segment]) -> Volume:
        """The union of ``segments`` on the image's own grid."""
        mask = self.mask(segments)
        after = np.subtract(self.shape, self.corner) - mask.values.shape
        return mask.with_values(np.pad(mask.values, np.transpose([self.corner, after])), np.negative(self.corner))

    @cached_property
    def _slices(self) -> dict[tuple[int, int], list[int]]:
        """The slices that hold each layer's values."""
        found: dict[tuple[int, int], list[int]] = {}
        for layer, volume in enumerate(self.layers):
            for index, plane in enumerate(volume.values.T):
                for value in _values_in(plane):
                    found.setdefault((layer, value), []).append(index)
        return found

    def covering(self, points: Array) -> "LabelMap":
        """The same labels in an image that is extended, with background, until it holds ``points`` (M, 3)."""
        indices = np.rint(self.layers[0].to_index(points)).astype(int) + self.corner
        low, high = indices.min(axis=0, initial=0), np.maximum(indices.max(axis=0, initial=0) + 1, self.shape)
        return replace(self, corner=tuple((self.corner - low).tolist()), shape=tuple((high - low).tolist()))

    @cached_property
    def cropped_to_labels(self) -> bool:
        """Whether the file ends with its labels on all six sides, as Slicer's often do: its edge is not the scan's."""
        return all(
            any(np.moveaxis(layer.values, axis, 0)[end].any() for layer in self.layers)
            for axis in range(3)
            for end in (0, -1)
        )


def label_map_from(stored: StoredVoxels, progress: Progress) -> LabelMap:
    """The labels in an opened file. Only the labelled part of each slab is kept, so a large scan takes little memory.

    Parameters
    ----------
    stored : StoredVoxels
        Labels or signed distances. Grey values are refused, with the message ``NOT_LABELS``.
    progress : Progress

    Returns
    -------
    LabelMap
    """
    if min(stored.shape) == 1:
        raise ShapeStudioError("is a single slice, not a volume")
    stored = masked_if_distances(stored, progress)
    parts: list[tuple[Array, Array]] = []
    found: set[tuple[int, int]] = set()
    depth = layer_count = 0
    for slab in stored.slabs:
        progress.check()
        if box := bounding_box(slab != 0):
            labels = _as_labels(slab[box[:3]])
            parts.append((np.array([box[0].start + depth, box[1].start, box[2].start]), labels))
            found |= {(layer, value) for layer in range(slab.shape[3]) for value in _values_in(labels[..., layer])}
            if len(found) > MAX_LABELS:
                raise ShapeStudioError(NOT_LABELS)
        depth, layer_count = depth + len(slab), slab.shape[3]
    if layer_count > 1 and not stored.segments:
        raise ShapeStudioError(f"holds {layer_count} values a voxel, not one label")
    corner, values = _joined(parts or [(np.zeros(3, int), np.zeros((1, 1, 1, layer_count), np.uint8))], stored.shape)
    if len(found) >= _MIN_GREYS and not (stored.segments or stored.names) and _looks_grey(values[..., 0]):
        raise ShapeStudioError(NOT_LABELS)
    layers = tuple(Volume(layer, stored.matrix).with_values(layer, corner[::-1]) for layer in values.T)
    return LabelMap(layers, _segments(stored, found), tuple(corner[::-1].tolist()), stored.shape)


def _as_labels(values: Array) -> Array:
    if values.dtype.kind == "f":
        exact = np.where(np.isnan(values), 0, values)
        values = np.rint(exact)
        if not np.abs(values).max() < 2**31 or np.abs(values - exact).max() > _MAX_ROUNDING:
            raise ShapeStudioError(NOT_LABELS)
    return values.astype(np.result_type(*(np.min_scalar_type(int(end)) for end in (values.min(), values.max()))))


def _values_in(labels: Array) -> list[int]:
    """Other than 0. Labels come in long runs, so only the runs' starts are sorted."""
    row = labels.ravel()
    return [value for value in np.unique(np.append(row[1:][row[1:] != row[:-1]], row[0])).tolist() if value]


def _joined(parts: list[tuple[Array, Array]], shape: tuple[int, ...]) -> tuple[Array, Array]:
    low = np.maximum(np.min([start for start, _ in parts], axis=0) - 1, 0)
    high = np.minimum(np.max([start + part.shape[:3] for start, part in parts], axis=0) + 1, shape[::-1])
    values = np.zeros((*(high - low), parts[0][1].shape[3]), np.result_type(*{part.dtype for _, part in parts}))
    for start, part in parts:
        values[tuple(map(slice, start - low, start - low + part.shape[:3]))] = part
    return low, values


def _looks_grey(values: Array) -> bool:
    """Neighbours mostly have the same label, and seldom the same grey. The background does not count."""
    sample = values[:: max(len(values) // _SLICES_SAMPLED, 1)]
    levels, counts = np.unique(sample, return_counts=True)
    inside = (sample != 0) & (sample != levels[counts.argmax()])
    differing = np.concatenate(
        [
            (sample[:, 1:] != sample[:, :-1])[inside[:, 1:] & inside[:, :-1]],
            (sample[..., 1:] != sample[..., :-1])[inside[..., 1:] & inside[..., :-1]],
        ]
    )
    return differing.sum() > _GREY_ROUGHNESS * len(differing)


def _segments(stored: StoredVoxels, found: set[tuple[int, int]]) -> tuple[Segment, ...]:
    if not stored.segments:
        return tuple(Segment(value, name=stored.names.get(value, "")) for _, value in sorted(found))
    largest = dict(sorted(found))
    listed = (replace(each, value=each.value or largest.get(each.layer, 0)) for each in stored.segments)
    return tuple(each for each in listed if (each.layer, each.value) in found)
