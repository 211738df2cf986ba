"""DICOM scans: a folder's series, or one file of many frames. pydicom places the frames, and ITK unpacks them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.ambiguity import AmbiguityError, Interpretation
from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.words import counted, listed
from shapestudio.formats.isolation import ascii_name
from shapestudio.formats.readable import CUT_SHORT
from shapestudio.formats.volumes.dicom.frames import Frame, frames_of, is_dicom, read_dataset, stacked
from shapestudio.formats.volumes.itk_images import read_by_itk
from shapestudio.formats.volumes.voxels import StoredVoxels, checked_shape

_MAX_FILES = 50_000
# Slices whose normals differ by more than about 8 degrees belong to different stacks, such as a scan and its scout.
_MIN_NORMAL_COSINE = 0.99
_RESCALING = "PixelValueTransformationSequence"


def stacks_in(path: Path) -> dict[str, list[Frame]]:
    """The stacks of parallel slices in a DICOM file or folder.

    Parameters
    ----------
    path : Path
        A folder's subfolders are searched only if it has no DICOM images of its own.

    Returns
    -------
    dict
        Each stack's frames, under its series number, or its series UID if numbers repeat. Lone slices, such as scouts,
        are left out where there is a stack of several.
    """
    headers = _image_headers([path]) if path.is_file() else _image_headers(path.iterdir())
    series: dict[str, list[list[Frame]]] = {}
    for frame in (frame for header in headers or _image_headers(path.rglob("*")) for frame in frames_of(header)):
        own = series.setdefault(frame.header.get("SeriesInstanceUID", ""), [])
        if stack := next((stack for stack in own if _parallel(stack[0], frame)), None):
            stack.append(frame)
        else:
            own.append([frame])
    if not series:
        raise ShapeStudioError("holds no DICOM images")
    if any(len(stack) > 1 for own in series.values() for stack in own):
        series = {uid: kept for uid, own in series.items() if (kept := [stack for stack in own if len(stack) > 1])}
    numbers = [str(own[0][0].header.get("SeriesNumber") or "") for own in series.values()]
    names = numbers if all(numbers) and len(set(numbers)) == len(numbers) else list(series)
    return {
        f"{name}/{part}" if len(own) > 1 else name: stack
        for name, own in zip(names, series.values(), strict=True)
        for part, stack in enumerate(own, 1)
    }


def chosen_stack(stacks: dict[str, list[Frame]], series: str) -> list[Frame]:
    """The only one of ``stacks``, or the one whose name or UID is ``series``. Otherwise the user is asked."""
    matches = [stack for name, stack in stacks.items() if series in (name, stack[0].header.get("SeriesInstanceUID"))]
    if len(stacks) == 1 and not series:
        return next(iter(stacks.values()))
    if series and len(matches) == 1:
        return matches[0]
    problem = f"has no series {series}, only {listed(stacks)}" if series else f"holds {len(stacks)} DICOM series"
    raise AmbiguityError(problem, [Interpretation("series", name, _described(stack)) for name, stack in stacks.items()])


def stored_image(frames: Sequence[Frame]) -> StoredVoxels:
    """A stack's frames as one volume, each placed by its own position and rescaled to its stated values."""
    header = frames[0].header
    shape = checked_shape((header.Columns, header.Rows, len(frames)), max(header.BitsAllocated // 8, 1))
    if header.get("SamplesPerPixel", 1) > 1 or "MOSAIC" in header.get("ImageType", ()):
        raise ShapeStudioError("holds colours or a mosaic of slices, not grey slices")
    matrix, slices = stacked(frames)
    if len(set(slices)) < len(frames):
        raise ShapeStudioError(
            f"has {len(frames)} images at {counted(len(set(slices)), 'position')}: it holds several phases, echoes or "
            "copies, or does not say where its slices lie; save one volume by itself"
        )
    if slices.max() >= len(frames):
        raise ShapeStudioError(
            f"has unevenly spaced slices: it lacks {slices.max() + 1 - len(frames)} among the others"
        )
    return StoredVoxels(shape, matrix, _slabs([frames[index] for index in np.argsort(slices)]))


def _image_headers(paths: Any) -> list[Any]:
    files = list(islice(paths, _MAX_FILES + 1))
    if len(files) > _MAX_FILES:
        raise ShapeStudioError(f"holds more than {_MAX_FILES:,} files; give the folder of one series")
    headers = []
    for path in sorted(path for path in files if path.is_file() and not path.name.startswith(".")):
        if not is_dicom(path):
            if path.suffix.lower() == ".dcm":
                raise ShapeStudioError(f"{CUT_SHORT}: {path.name} is not a DICOM file")
            continue
        header = read_dataset(path, stop_before_pixels=True)
        kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
        if "BitsAllocated" not in header and (not kind or "Image Storage" in kind.name):
            raise ShapeStudioError(f"{CUT_SHORT}: {path.name} holds no image")
        if "Rows" in header and header.get("Modality") not in ("SEG", "RTDOSE"):
            headers.append(header)
    return headers


def _parallel(first: Frame, second: Frame) -> bool:
    if (first.header.Rows, first.header.Columns) != (second.header.Rows, second.header.Columns):
        return False
    try:
        return bool(abs(first.normal @ second.normal) > _MIN_NORMAL_COSINE)
    except ShapeStudioError:  # a screen capture has no pixel size, which matters only if it is chosen
        return first.header is second.header


def _described(stack: Sequence[Frame]) -> str:
    header = stack[0].header
    title = " ".join(str(header.get(key) or "") for key in ("Modality", "SeriesDescription", "SeriesDate")).split()
    return f"{' '.join(title)}, {counted(len(stack), 'image')} of {header.Columns} × {header.Rows}"


def _slabs(frames: Sequence[Frame]) -> Iterator[Array]:
    pixels_of = lru_cache(1)(_stored_pixels)
    for frame in frames:
        pixels, rescaled = pixels_of(frame.header.filename)
        rescaling = _rescaling(frame)
        if rescaled and rescaling != _rescaling(Frame(frame.header, 0)):
            raise ShapeStudioError("is compressed and scales each frame differently; save it uncompressed")
        values = pixels[frame.number]
        yield (values if rescaled else _rescaled(values, *rescaling))[None, ..., None]


def _rescaling(frame: Frame) -> tuple[float, float]:
    return float(frame.value(_RESCALING, "RescaleSlope", 1)), float(frame.value(_RESCALING, "RescaleIntercept", 0))


def _rescaled(stored: Array, slope: float, intercept: float) -> Array:
    """As 16-bit integers where they hold the values, as in CT, which halves the memory."""
    values = stored * slope + intercept
    fits = slope.is_integer() and intercept.is_integer() and np.abs(values).max() <= np.iinfo(np.int16).max
    return values.astype(np.int16 if fits and stored.dtype.kind != "f" else np.float32)


def _stored_pixels(name: str) -> tuple[Array, bool]:
    """A file's values (frames, rows, columns), and whether they are rescaled already."""
    dataset = read_dataset(Path(name))
    shape = (-1, dataset.Rows, dataset.Columns)
    if not dataset.file_meta.TransferSyntaxUID.is_compressed:
        return dataset.pixel_array.reshape(shape), False
    # ITK unpacks lossless JPEG, for which pydicom needs a library under the GPL.
    import SimpleITK as sitk

    with ascii_name(Path(name)) as plain:
        try:
            return sitk.GetArrayFromImage(read_by_itk(plain, "GDCMImageIO")).reshape(shape), True
        except RuntimeError:
            packing = dataset.file_meta.TransferSyntaxUID.name
            raise ShapeStudioError(f"cannot be unpacked from {packing}; save it uncompressed") from None
