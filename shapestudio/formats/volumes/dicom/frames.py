"""Where DICOM frames lie, and the grid that a stack of them makes."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.formats.readable import CUT_SHORT
from shapestudio.formats.volumes.voxels import Segment, StoredVoxels, checked_shape, in_slabs

# A slice may lie this share of the slice spacing off its place in the grid, since positions are stored rounded.
MAX_SLICE_DRIFT = 0.1
# Positions closer than this, in millimetres, are one plane.
SAME_PLANE = 1e-3
_MAX_FRAMES = 100_000
_PREAMBLE_BYTES = 128
_UNDEFINED_LENGTH = 0xFFFF_FFFF
# Files without the preamble start with a tag of group 2 or 8.
_FIRST_TAGS = (b"\x02\x00\x00\x00", b"\x08\x00\x00\x00", b"\x08\x00\x05\x00", b"\x08\x00\x08\x00", b"\x08\x00\x16\x00")
_AXIAL = (1, 0, 0, 0, 1, 0)
_DIRECTION_ROUNDING = 1e-3


@dataclass(frozen=True, eq=False)
class Frame:
    """One slice of a DICOM file.

    Attributes
    ----------
    header : pydicom.Dataset
        Of its file.
    number : int
        Its place in the file, from 0.
    """

    header: Any
    number: int

    def value(self, group: str, keyword: str, default: Any = None) -> Any:
        """An attribute from the frame's own functional ``group``, from the shared one, or else from the file."""
        own = self.header.get("PerFrameFunctionalGroupsSequence", ())[self.number : self.number + 1]
        shared = self.header.get("SharedFunctionalGroupsSequence", ())
        items = [item for groups in (*own, *shared) for item in groups.get(group, ())]
        # Nuclear medicine keeps its geometry with the detector.
        for holder in (*items, self.header, *self.header.get("DetectorInformationSequence", ())):
            if (found := holder.get(keyword)) not in (None, ""):
                return found
        return default

    @cached_property
    def axes(self) -> Array:
        """(2, 3) the steps in LPS millimetres to the next column and to the next row."""
        spacing = self.value("PixelMeasuresSequence", "PixelSpacing") or self.header.get("ImagerPixelSpacing")
        if not spacing:
            raise ShapeStudioError("does not state the size of its pixels")
        directions = np.array(self.value("PlaneOrientationSequence", "ImageOrientationPatient", _AXIAL), float)
        return directions.reshape(2, 3) * np.array(spacing, float)[::-1, None]

    @cached_property
    def normal(self) -> Array:
        """(3,) of length 1."""
        normal = np.cross(*self.axes)
        return normal / lengths(normal)

    @cached_property
    def position(self) -> Array:
        """(3,) the centre of its first pixel, in LPS millimetres."""
        position = np.array(self.value("PlanePositionSequence", "ImagePositionPatient", (0, 0, 0)), float)
        if not self.number or "PerFrameFunctionalGroupsSequence" in self.header:
            return position
        # Older multi-frame files give the first frame's position, and the spacing.
        is_film = "FrameTime" in self.header or "FrameTimeVector" in self.header
        spacing = 0.0 if is_film else float(self.header.get("SpacingBetweenSlices") or 0)
        return position + self.normal * spacing * self.number


def is_dicom(path: Path) -> bool:
    """Whether a file starts as DICOM does. Many such files have no suffix."""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(_PREAMBLE_BYTES + 4)
        return start[_PREAMBLE_BYTES:] == b"DICM" or start.startswith(_FIRST_TAGS)
    return False


def read_dataset(path: Path, **arguments: Any) -> Any:
    """``pydicom.dcmread``, also for old files that lack the preamble and name no transfer syntax."""
    import pydicom

    if not is_dicom(path):
        raise ShapeStudioError("is not a DICOM file")
    with path.open("rb") as file:
        dataset = pydicom.dcmread(file, force=True, **arguments)
    # pydicom hands back what there is of an element that is cut short.
    raw: Iterable[Any] = (each for each in dataset.elements() if each.is_raw)
    stored = (each for each in raw if each.length != _UNDEFINED_LENGTH)
    if any(len(each.value or b"") < each.length for each in stored):
        raise ShapeStudioError(f"{CUT_SHORT}: {path.name} ends within its data")
    dataset.filename = str(path)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    return dataset


def frames_of(header: Any) -> list[Frame]:
    """The frames of one file, given its ``pydicom.Dataset``."""
    count = int(header.get("NumberOfFrames") or 1)
    if count > _MAX_FRAMES:
        raise ShapeStudioError(f"has {count:,} frames, past the limit of {_MAX_FRAMES:,}")
    return [Frame(header, number) for number in range(count)]


def stacked(frames: Sequence[Frame], spacing: float = 0.0) -> tuple[Array, Array]:
    """Place parallel frames on an even grid, by their positions.

    Parameters
    ----------
    frames : sequence of Frame
        In any order. Slices may be absent or repeated.
    spacing : float, optional
        The distance between slices in millimetres, if the file states it. By default it is the smallest that occurs.

    Returns
    -------
    matrix : array (4, 4)
        From column, row and slice to LPS millimetres. A tilted gantry shears it.
    slices : array of int
        Each frame's slice, from 0.
    """
    axes, normal = frames[0].axes, frames[0].normal
    if any(np.abs(frame.axes - axes).max() > _DIRECTION_ROUNDING * lengths(axes).max() for frame in frames):
        raise ShapeStudioError("has slices that differ in direction or in pixel size")
    positions = np.array([frame.position for frame in frames])
    order = np.argsort(positions @ normal, kind="stable")
    gaps = np.diff(positions[order] @ normal)
    slices = np.zeros(len(frames), int)
    if (apart := gaps[gaps > SAME_PLANE]).size:
        smallest = apart[apart < apart.min() * (1 + MAX_SLICE_DRIFT)].mean()
        steps = round(smallest / spacing) if spacing else 0
        divides = steps and abs(smallest - steps * spacing) < MAX_SLICE_DRIFT * spacing
        slices[order[1:]] = np.cumsum(np.rint(gaps / (smallest / steps if divides else smallest)))
        step = (positions[order[-1]] - positions[order[0]]) / slices.max()
    else:
        step = normal * (spacing or float(frames[0].value("PixelMeasuresSequence", "SliceThickness") or 1))
    if lengths(positions - positions[order[0]] - slices[:, None] * step).max() > MAX_SLICE_DRIFT * lengths(step):
        raise ShapeStudioError(f"has unevenly spaced slices, from {gaps.min():.3g} to {gaps.max():.3g} mm apart")
    return np.vstack([np.column_stack([*axes, step, positions[order[0]]]), [0, 0, 0, 1]]), slices


def layered(shape: Sequence[int], matrix: Array, masks: Iterable[tuple[Segment, dict[int, Array]]]) -> StoredVoxels:
    """Segments that may overlap, in as few layers as come easily.

    Parameters
    ----------
    shape : sequence of int
        The number of columns, rows and slices.
    matrix : array (4, 4)
    masks : iterable
        Each segment, with a boolean array (rows, columns) for each slice that it has. Its layer is chosen here.

    Returns
    -------
    StoredVoxels
    """
    shape = checked_shape(shape, 2)
    layers, segments = [np.zeros(shape[::-1], np.uint16)], []
    for segment, slices in masks:
        free = (n for n, layer in enumerate(layers) if not any(layer[z][mask].any() for z, mask in slices.items()))
        number = next(free, len(layers))
        if number == len(layers):
            checked_shape(shape, 2, number + 1)
            layers.append(np.zeros(shape[::-1], np.uint16))
        for z, mask in slices.items():
            layers[number][z][mask] = segment.value
        segments.append(Segment(segment.value, number, segment.name, segment.colour))
    return StoredVoxels(shape, matrix, in_slabs(*layers), tuple(segments))
