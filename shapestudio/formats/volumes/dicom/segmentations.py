"""DICOM Segmentation objects (SEG): read through pydicom, and written through highdicom."""

import hashlib
import io
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.volume import Volume
from shapestudio.formats.atomic import refuse_to_replace, write_bytes
from shapestudio.formats.isolation import read_isolated
from shapestudio.formats.readable import refusing_by_name
from shapestudio.formats.volumes.dicom.frames import Frame, frames_of, layered, stacked
from shapestudio.formats.volumes.dicom.images import stacks_in, stored_image
from shapestudio.formats.volumes.voxels import Segment, StoredVoxels

_MAX_LABEL_LENGTH = 64
# After a scanner's own series, as other segmentation programs number theirs.
_SERIES_NUMBER = 300
# A SEG repeats these of its scan. They may be empty, but anonymisers often remove them.
_COPIED_ATTRIBUTES = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)


def stored_segmentation(dataset: Any) -> StoredVoxels:
    """The segments of a SEG object, given as a ``pydicom.Dataset``. A fractional segment is cut at one half."""
    frames = frames_of(dataset)
    if frames[0].value("PlanePositionSequence", "ImagePositionPatient") is None:
        raise ShapeStudioError("does not say where in the patient its frames lie")
    matrix, slices = stacked(frames, abs(float(frames[0].value("PixelMeasuresSequence", "SpacingBetweenSlices", 0))))
    names = {int(each.SegmentNumber): str(each.get("SegmentLabel", "")).strip() for each in dataset.SegmentSequence}
    # Packed into bits, since a whole body's segments have thousands of frames.
    packed: dict[int, dict[int, Array]] = {number: {} for number in names if number}
    has_empty_frames = False
    for frame, z, pixels in zip(frames, slices.tolist(), _pixels(dataset, len(frames)), strict=True):
        has_empty_frames |= not pixels.any()
        for number, mask in _masks(frame, pixels):
            packed[number][z] = packed[number].get(z, 0) | np.packbits(mask, axis=1)
    # Where empty frames were left out, the first and last are not the scan's edge, so background is put beyond them.
    margin = 0 if has_empty_frames else 1
    matrix[:3, 3] -= margin * matrix[:3, 2]
    unpack = partial(np.unpackbits, axis=1, count=dataset.Columns)
    masks = (
        (Segment(number, name=names[number]), {z + margin: unpack(bits).view(bool) for z, bits in own.items()})
        for number, own in packed.items()
    )
    return layered((dataset.Columns, dataset.Rows, slices.max() + 1 + 2 * margin), matrix, masks)


def write_dicom_segmentation(path: str | Path, masks: Mapping[str, Volume], image: Volume, source: str | Path) -> None:
    """Write masks as a DICOM SEG that belongs to their scan's patient and study.

    Parameters
    ----------
    path : str or Path
        The file to write. A failure leaves the previous one whole.
    masks : mapping of str to Volume
        Each structure's mask on the grid of ``image``. They may overlap, and become segments in this order.
    image : Volume
        The scan, as ``read_image`` gave it.
    source : str or Path
        The DICOM folder or file that ``image`` was read from. Its series is recognised by the voxels.
    """
    if not any(mask.values.any() for mask in masks.values()):
        raise FileError(path, "cannot be written: no structure has a voxel in the scan")
    if any(
        mask.values.shape != image.values.shape or not np.allclose(mask.matrix, image.matrix) for mask in masks.values()
    ):
        raise FileError(path, "cannot be written: a mask is not on the scan's grid")
    bits = {name: np.packbits(mask.values.T != 0, axis=2) for name, mask in masks.items()}
    scan = image.matrix, _digest(image.values.T)
    content, inputs = read_isolated(partial(_encoded, bits, scan), Path(source))
    refuse_to_replace(inputs, [path])
    write_bytes(path, content)


def _pixels(dataset: Any, count: int) -> Iterator[Array]:
    """Each frame's pixels. pydicom's iterator fails on binary frames that do not end on a whole byte."""
    from pydicom.pixels import iter_pixels

    if dataset.BitsAllocated > 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        yield from iter_pixels(dataset, raw=True)
        return
    content, size = np.frombuffer(dataset.PixelData, np.uint8), dataset.Rows * dataset.Columns
    for start in range(0, count * size, size):
        bits = np.unpackbits(content[start // 8 : (start + size) // 8 + 1], bitorder="little")
        yield bits[start % 8 : start % 8 + size].reshape(dataset.Rows, dataset.Columns)


def _masks(frame: Frame, pixels: Array) -> Iterator[tuple[int, Array]]:
    """The segments in one frame, by number."""
    if frame.header.SegmentationType == "LABELMAP":
        yield from ((number, pixels == number) for number in np.unique(pixels).tolist() if number)
    else:
        full = frame.header.MaximumFractionalValue if frame.header.SegmentationType == "FRACTIONAL" else 1
        yield int(frame.value("SegmentIdentificationSequence", "ReferencedSegmentNumber")), pixels >= full / 2


def _digest(slices: Any) -> str:
    digest = hashlib.sha256()
    for values in slices:
        digest.update(np.asarray(values, np.float32).tobytes())
    return digest.hexdigest()


def _frames_of_scan(source: Path, matrix: Array, digest: str) -> list[Frame]:
    """The stack in ``source`` that gives the scan's grid and voxels."""
    for stack in stacks_in(source).values():
        try:
            stored = stored_image(stack)
        except ShapeStudioError:
            continue
        if np.allclose(stored.matrix, matrix) and _digest(stored.slabs) == digest:
            return stack
    raise ShapeStudioError("no longer holds the DICOM series that was segmented")


def _encoded(bits: Mapping[str, Array], scan: tuple[Array, str], source: Path) -> tuple[bytes, list[str]]:
    """The SEG file, and the scan's files."""
    with refusing_by_name(source):
        frames = _frames_of_scan(source, *scan)
    headers = list({id(frame.header): frame.header for frame in frames}.values())
    slices = stacked(frames)[1]
    pixels = np.stack([np.unpackbits(each[slices], axis=2, count=headers[0].Columns) for each in bits.values()], axis=3)
    content = io.BytesIO()
    try:
        _segmentation(headers, pixels, list(bits)).save_as(content)
    except (AttributeError, ValueError, TypeError) as error:
        raise FileError(source, f"lacks what a DICOM SEG must refer to: {error}") from None
    return content.getvalue(), [header.filename for header in headers]


def _segmentation(headers: Sequence[Any], pixels: Array, names: Sequence[str]) -> Any:
    import highdicom
    from pydicom.sr.codedict import codes

    for header in headers:
        header.decode()
        header.SpecificCharacterSet = "ISO_IR 192"  # UTF-8, which the SEG inherits, for names in any script
        for keyword in _COPIED_ATTRIBUTES:
            header.setdefault(keyword, "")
    release = version("shapestudio")
    algorithm = highdicom.AlgorithmIdentificationSequence("ShapeStudio", codes.cid7162.DeformableModels, release)
    labels = [name.replace("\\", "/")[:_MAX_LABEL_LENGTH] for name in names]
    segments = [
        highdicom.seg.SegmentDescription(number, label, codes.SCT.Tissue, codes.SCT.Tissue, "SEMIAUTOMATIC", algorithm)
        for number, label in enumerate(labels, 1)
    ]
    return highdicom.seg.Segmentation(
        headers,
        pixels,
        "BINARY",
        segments,
        series_instance_uid=highdicom.UID(),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="ShapeStudio",
        manufacturer_model_name="ShapeStudio",
        software_versions=release,
        device_serial_number="0",
        series_description="ShapeStudio segmentation",
    )
