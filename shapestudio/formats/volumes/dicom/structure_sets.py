"""DICOM RT structure sets: each region's closed contours, filled on a grid of their own. The scan is not needed."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.formats.volumes.dicom.frames import MAX_SLICE_DRIFT, layered
from shapestudio.formats.volumes.voxels import Segment, StoredVoxels

# Pixels across all the contours, as in a CT slice; but no finer than this share of the slice spacing.
_PIXELS_ACROSS = 512
_MIN_PIXEL_IN_SLICES = 1 / 8
_MAX_SLICES = 2048
# Contours this close, in millimetres, lie in one plane. Their coordinates are often rounded to 0.01 or 0.1.
_SAME_PLANE = 0.11
# A gap that is this many times as wide as the gaps beside it parts two pieces of a region.
_BREAK_RATIO = 1.5
_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")


def stored_structure_set(dataset: Any) -> StoredVoxels:
    """The regions of a structure set, given as a ``pydicom.Dataset``, as segments numbered in the file's order.

    A contour stands for a slab that reaches halfway to the next slice. A contour inside another is a hole. Points and
    open lines are passed over.
    """
    regions = dict(_regions(dataset))
    contours = [contour for own in regions.values() for contour in own]
    if not contours:
        raise ShapeStudioError("holds no closed contours")
    axes = _axes(contours)
    regions = {segment: [contour @ axes.T for contour in own] for segment, own in regions.items()}
    flat = [contour for own in regions.values() for contour in own]
    if max(np.ptp(contour[:, 2]) for contour in flat) > 2 * _SAME_PLANE:
        raise ShapeStudioError("has contours that do not lie in parallel planes")
    planes = _planes(flat)
    if len(planes) < 2:
        raise ShapeStudioError("has contours in a single slice, not a volume")
    thickness, step = _slice_spacing(planes)
    points = np.concatenate(flat)
    pixel = max(np.ptp(points[:, :2], axis=0).max() / _PIXELS_ACROSS, thickness * _MIN_PIXEL_IN_SLICES)
    spacing = np.array([pixel, pixel, step])
    # Background on every side, since nothing says that a region reaches its scan's edge.
    margin = np.array([1.5 * pixel, 1.5 * pixel, step * np.ceil(np.diff(planes)[[0, -1]].max() / step / 2 + 1)])
    origin = np.append(points[:, :2].min(axis=0), planes[0]) - margin
    shape = np.ceil((points.max(axis=0) + margin - origin) / spacing).astype(int) + 1
    matrix = np.vstack([np.column_stack([axes.T * spacing, axes.T @ origin]), [0, 0, 0, 1]])
    masks = ((segment, _filled(own, origin, spacing, shape, thickness)) for segment, own in regions.items())
    return layered(shape.tolist(), matrix, masks)


def _regions(dataset: Any) -> Iterator[tuple[Segment, list[Array]]]:
    """Each region with its closed contours (n, 3)."""
    names = {each.ROINumber: str(each.get("ROIName") or "").strip() for each in dataset.StructureSetROISequence}
    for value, region in enumerate(dataset.ROIContourSequence, 1):
        contours = {}
        for item in region.get("ContourSequence", ()):
            if item.ContourGeometricType in _CLOSED and (points := _points(item)).shape[0] > 2:
                contours[points.tobytes()] = points  # a repeated contour would cancel itself
        colour = tuple(float(part) / 255 for part in region.get("ROIDisplayColor") or ())
        if contours:
            yield Segment(value, 0, names.get(region.ReferencedROINumber, ""), colour), list(contours.values())


def _points(item: Any) -> Array:
    """Parsed from the stored text: pydicom makes an object of each number, which is ten times as slow."""
    points = np.array(item.get_item("ContourData").value.rstrip(b"\0 ").split(b"\\"), float).reshape(-1, 3)
    if not np.isfinite(points).all():
        raise ShapeStudioError("has a contour with points that are not finite numbers")
    return points


def _axes(contours: Sequence[Array]) -> Array:
    """(3, 3) two directions in the contours' planes, and their normal."""
    centred = np.concatenate([contour - contour.mean(axis=0) for contour in contours])
    normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
    normal *= np.sign(normal[np.abs(normal).argmax()])
    first = np.cross(np.eye(3)[np.abs(normal).argmax() - 1], normal)
    first /= lengths(first)
    return np.array([first, np.cross(normal, first), normal])


def _planes(contours: Sequence[Array]) -> Array:
    """The heights at which there are contours, in ascending order."""
    heights = np.sort([contour[:, 2].mean() for contour in contours])
    return np.array([run.mean() for run in np.split(heights, np.flatnonzero(np.diff(heights) > _SAME_PLANE) + 1)])


def _slice_spacing(planes: Array) -> tuple[float, float]:
    """The usual distance between slices, and the grid's step: the same, unless the scan's spacing varies."""
    gaps, extent = np.diff(planes), float(np.ptp(planes))
    usual = float(np.quantile(gaps, 0.5, method="lower"))
    step = extent / np.rint(gaps / usual).sum()
    places = (planes - planes[0]) / step
    if np.abs(places - np.rint(places)).max() < MAX_SLICE_DRIFT:
        return step, step
    return usual, max(gaps.min() / 4, extent / _MAX_SLICES)


def _reaches(planes: Array, thickness: float) -> tuple[Array, Array]:
    """How far the contours in each of a region's planes extend downwards and upwards."""
    gaps = np.diff(planes)
    beside = np.pad(gaps, 1, constant_values=thickness)
    joined = gaps < _BREAK_RATIO * np.maximum(beside[:-2], beside[2:])
    halves = np.pad(np.where(joined, gaps / 2, 0), 1)
    below, above = halves[:-1], halves[1:]
    # Where a piece ends, it reaches as far as on its other side.
    alone = np.where(below + above, below + above, thickness / 2)
    return np.where(below, below, alone), np.where(above, above, alone)


def _filled(
    contours: Sequence[Array], origin: Array, spacing: Array, shape: Array, thickness: float
) -> dict[int, Array]:
    """A region's mask (rows, columns) in each slice that it has."""
    planes = _planes(contours)
    owners = np.abs(np.array([contour[:, 2].mean() for contour in contours])[:, None] - planes).argmin(axis=1)
    # The nudge puts a slice that lies halfway between two planes with one of them only.
    heights = origin[2] + spacing[2] * (np.arange(shape[2]) + MAX_SLICE_DRIFT)
    masks: dict[int, Array] = {}
    for number, (plane, below, above) in enumerate(zip(planes, *_reaches(planes, thickness), strict=True)):
        outlines = [((contours[n] - origin) / spacing)[:, :2] for n in np.flatnonzero(owners == number).tolist()]
        mask = _inside(outlines, shape[0], shape[1])
        masks |= dict.fromkeys(np.flatnonzero((heights >= plane - below) & (heights < plane + above)).tolist(), mask)
    return masks


def _inside(outlines: Sequence[Array], columns: int, rows: int) -> Array:
    """The pixels whose centres have an odd number of the outlines' edges to their left."""
    starts, ends = np.concatenate(outlines), np.concatenate([np.roll(outline, -1, axis=0) for outline in outlines])
    edges, crossed = np.nonzero((starts[:, 1:] <= np.arange(rows)) != (ends[:, 1:] <= np.arange(rows)))
    start, step = starts[edges], (ends - starts)[edges]
    places = start[:, 0] + step[:, 0] * (crossed - start[:, 1]) / step[:, 1]
    crossings = np.zeros((rows, columns), bool)
    np.logical_xor.at(crossings, (crossed, np.ceil(places).astype(int)), True)
    return np.logical_xor.accumulate(crossings, axis=1)
