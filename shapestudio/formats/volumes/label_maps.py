"""Label maps: their segments, and their voxels cropped to what is labelled."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.volume import Volume, bounding_box
from shapestudio.formats.volumes.voxels import StoredVoxels

MAX_LABELS = 4096
NOT_LABELS = "holds grey values, not labels; give the segmentation of this image"
# Labels that were stored with a scale factor come back a little off.
_MAX_ROUNDING = 0.05
_MIN_GREYS = 17
_GREY_ROUGHNESS = 0.4


@dataclass(frozen=True)
class Segment:
    """Only Slicer's files have names, colours (red, green and blue from 0 to 1) and more than one layer."""

    value: int
    layer: int = 0
    name: str = ""
    colour: tuple[float, ...] = ()

    @property
    def key(self) -> str:
        """What it is called across subjects."""
        return self.name or str(self.value)


@dataclass(frozen=True, eq=False)
class LabelMap:
    """``segments`` are those that have voxels.

    ``layers`` are cropped to the labels and one voxel around them, so a label touches a layer's edge only where it
    touches the image's. The crop starts at the index ``corner`` of the image, whose size is ``shape``.
    """

    layers: tuple[Volume, ...]
    segments: tuple[Segment, ...]
    corner: tuple[int, ...]
    shape: tuple[int, ...]

    def mask(self, segments: Iterable[Segment]) -> Volume:
        """The union of ``segments``, cropped as the layers are."""
        mask = np.zeros_like(self.layers[0].values, bool)
        for segment in segments:
            mask |= self.layers[segment.layer].values == segment.value
        return self.layers[0].with_values(mask)

    def whole_mask(self, segments: Iterable[Segment]) -> Volume:
        """The union of ``segments`` on the image's own grid."""
        mask = self.mask(segments)
        after = np.subtract(self.shape, self.corner) - mask.values.shape
        return mask.with_values(np.pad(mask.values, np.transpose([self.corner, after])), np.negative(self.corner))

    @property
    def cropped_to_labels(self) -> bool:
        """Whether the file ends with its labels on all six sides, as Slicer's often do: its edge is not the scan's."""
        return all(
            any(np.moveaxis(layer.values, axis, 0)[end].any() for layer in self.layers)
            for axis in range(3)
            for end in (0, -1)
        )


def label_map_from(stored: StoredVoxels, progress: Progress) -> LabelMap:
    """Holds only the labelled part of each slab, so a large scan of a small organ takes little memory."""
    if min(stored.shape) == 1:
        raise ShapeStudioError("is a single slice, not a volume")
    parts: list[tuple[Array, Array]] = []
    found: set[tuple[int, int]] = set()
    depth = layer_count = 0
    for slab in stored.slabs:
        progress.check()
        if box := bounding_box(slab != 0):
            labels = _as_labels(slab[box[:3]])
            parts.append((np.array([box[0].start + depth, box[1].start, box[2].start]), labels))
            found |= _layers_and_values(labels)
            if len(found) > MAX_LABELS:
                raise ShapeStudioError(NOT_LABELS)
        depth, layer_count = depth + len(slab), slab.shape[3]
    if layer_count > 1 and "Segment0_ID" not in stored.fields and "Segment0_Name" not in stored.fields:
        raise ShapeStudioError(f"holds {layer_count} values a voxel, not one label")
    corner, values = _joined(parts or [(np.zeros(3, int), np.zeros((1, 1, 1, layer_count), np.uint8))], stored.shape)
    if len(found) >= _MIN_GREYS and _looks_grey(values[..., 0]):
        raise ShapeStudioError(NOT_LABELS)
    layers = tuple(Volume(layer, stored.matrix).with_values(layer, corner[::-1]) for layer in values.T)
    return LabelMap(layers, _segments(stored.fields, found, layer_count), tuple(corner[::-1].tolist()), stored.shape)


def _as_labels(values: Array) -> Array:
    if values.dtype.kind == "f":
        exact = np.where(np.isnan(values), 0, values)
        values = np.rint(exact)
        if not np.abs(values).max() < 2**31 or np.abs(values - exact).max() > _MAX_ROUNDING:
            raise ShapeStudioError(NOT_LABELS)
    return values.astype(np.result_type(*(np.min_scalar_type(int(end)) for end in (values.min(), values.max()))))


def _layers_and_values(labels: Array) -> set[tuple[int, int]]:
    found: set[tuple[int, int]] = set()
    for layer in range(labels.shape[3]):
        row = labels[..., layer].ravel()
        run_starts = np.append(row[1:][row[1:] != row[:-1]], row[0])
        found.update((layer, value) for value in np.unique(run_starts).tolist() if value)
    return found


def _joined(parts: list[tuple[Array, Array]], shape: tuple[int, ...]) -> tuple[Array, Array]:
    low = np.maximum(np.min([start for start, _ in parts], axis=0) - 1, 0)
    high = np.minimum(np.max([start + part.shape[:3] for start, part in parts], axis=0) + 1, shape[::-1])
    values = np.zeros((*(high - low), parts[0][1].shape[3]), np.result_type(*{part.dtype for _, part in parts}))
    for start, part in parts:
        values[tuple(map(slice, start - low, start - low + part.shape[:3]))] = part
    return low, values


def _looks_grey(values: Array) -> bool:
    """Neighbours mostly have the same label, and seldom the same grey. The background does not count."""
    sample = values[:: max(len(values) // 8, 1)]
    levels, counts = np.unique(sample, return_counts=True)
    inside = (sample != 0) & (sample != levels[counts.argmax()])
    differing = np.concatenate(
        [
            (sample[:, 1:] != sample[:, :-1])[inside[:, 1:] & inside[:, :-1]],
            (sample[..., 1:] != sample[..., :-1])[inside[..., 1:] & inside[..., :-1]],
        ]
    )
    return differing.sum() > _GREY_ROUGHNESS * len(differing)


def _segments(fields: Mapping[str, str], found: set[tuple[int, int]], layer_count: int) -> tuple[Segment, ...]:
    numbers = sorted({int(match[1]) for key in fields if (match := re.fullmatch(r"Segment(\d+)_(ID|Name)", key))})
    if not numbers:
        return tuple(Segment(value) for _, value in sorted(found))
    segments = []
    for number in numbers:
        key = f"Segment{number}_"
        layer = int(fields.get(f"{key}Layer", number if layer_count > 1 else 0))
        # Before layers were shared, a segment was whatever its own layer held.
        only_value = max((value for place, value in found if place == layer), default=1)
        value = int(fields.get(f"{key}LabelValue", only_value))
        name = (fields.get(f"{key}Name") or fields.get(f"{key}ID", "")).encode(errors="replace").decode()
        if (layer, value) in found:
            segments.append(Segment(value, layer, name, tuple(map(float, fields.get(f"{key}Color", "").split()))))
    return tuple(segments)
