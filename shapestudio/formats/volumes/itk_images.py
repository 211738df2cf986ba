"""NRRD and MetaImage, through SimpleITK. Call these in the helper process: a damaged file can crash it."""

import mmap
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.ambiguity import AmbiguityError, ReadOptions
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.formats.frames import millimetres_in
from shapestudio.formats.isolation import ascii_name, scratch_folder
from shapestudio.formats.readable import data_file
from shapestudio.formats.volumes.voxels import Segment, StoredVoxels, checked_shape, slab_ranges, unstated_voxel_size

_NRRD_DATA_FILE = re.compile(rb"(?i)[\r\n]data ?file: ([^\r\n]*)")
_METAIMAGE_DATA_FILE = re.compile(rb"ElementDataFile[^=:]*[=:][=:\s]*([^\r\n]*)")
_NO_UNIT = ("", "?", "???", "unknown")
_COUNTED_IN_VOXELS = ("pixel", "pixels", "px", "voxel", "voxels")


@contextmanager
def open_nrrd(path: Path, options: ReadOptions) -> Iterator[StoredVoxels]:
    """An NRRD file, with the segments that 3D Slicer lists in a ``.seg.nrrd``."""
    with _mapped(path) as content:
        if content[:4] != b"NRRD":
            raise ShapeStudioError("is not an NRRD file")
        header = content[: _end_of(rb"\n\r?\n", content)]
    image = _read(path, "NrrdImageIO", header, list(_NRRD_DATA_FILE.finditer(header)))
    # A file with directions has a unit for each axis of the world; one with spacings, for each of its own.
    field = re.search(rb"(?im)^space ?units: (.*)", header) or re.search(rb"(?im)^units: (.*)", header)
    units = [unit for unit in re.findall(rb'"([^"]*)"', field[1]) if unit] if field else []
    yield _stored(image, units[:3], options)


@contextmanager
def open_metaimage(path: Path, options: ReadOptions) -> Iterator[StoredVoxels]:
    """A MetaImage file."""
    with _mapped(path) as content:
        if content.find(b"ElementDataFile") < 0:
            raise ShapeStudioError("is cut short, or is not a MetaImage file")
        header = content[: _end_of(_METAIMAGE_DATA_FILE.pattern, content)] + b"\n"
    elsewhere = [found for found in _METAIMAGE_DATA_FILE.finditer(header) if found[1].strip().upper() != b"LOCAL"]
    image = _read(path, "MetaImageIO", header, elsewhere)
    yield _stored(image, re.findall(rb"(?m)^\s*DistanceUnits\s*[=:]\s*(\S+)", header)[:1], options)


def nifti_matrix_by_itk(content: bytes, _: Path) -> Array:
    """The (4, 4) voxel-to-LPS matrix that ITK finds in the bytes of a NIfTI file. For ``read_isolated``."""
    with scratch_folder():
        Path("header.nii").write_bytes(content)
        return _matrix(read_by_itk("header.nii", "NiftiImageIO"))


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content


def _end_of(pattern: bytes, content: mmap.mmap) -> int:
    found = re.search(pattern, content)
    return found.end() if found else len(content)


def _read(path: Path, image_io: str, header: bytes, data_files: list[re.Match[bytes]]) -> Any:
    names = [found[1].decode(errors="surrogateescape").strip() for found in data_files]
    if len(names) > 1 or any(name.startswith("LIST") or "%" in name or name == "-" for name in names):
        raise ShapeStudioError("spreads its voxels over several files; save it as one")
    data = data_file(path, names[0]) if names else None
    if not data or (path.name + names[0]).isascii():
        with ascii_name(path) as name:
            return read_by_itk(name, image_io)
    # The header and its voxels are copied together, under names that ITK can open on Windows.
    start, end = data_files[0].span(1)
    with scratch_folder():
        Path("header").write_bytes(header[:start] + b"voxels" + header[end:])
        shutil.copyfile(data, "voxels")
        return read_by_itk("./header", image_io)


def read_by_itk(name: str, image_io: str) -> Any:
    """The ``SimpleITK.Image`` in the file with the ASCII ``name``, by ITK's reader ``image_io``, within our limits."""
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalWarningDisplay(False)  # on Windows a warning may open a window of its own
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(name)
    reader.ReadImageInformation()
    value_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
    checked_shape(reader.GetSize(), value_bytes, reader.GetNumberOfComponents())
    return reader.Execute()


def _matrix(image: Any) -> Array:
    count = image.GetDimension()
    kept = min(count, 3)
    matrix = np.eye(4)
    matrix[:kept, :kept] = (np.reshape(image.GetDirection(), (count, count)) * image.GetSpacing())[:kept, :kept]
    matrix[:kept, 3] = image.GetOrigin()[:kept]
    return matrix


def _in_millimetres(matrix: Array, units: list[bytes], options: ReadOptions) -> tuple[Array, AmbiguityError | None]:
    """ITK ignores the units that a header declares: none, one for all axes, or one for each."""
    # Headers have no stated encoding, so the micro sign is spelled out: in Java's escape, UTF-8 or Latin-1.
    names = [re.sub(rb"(?i)\\+u00b5|\xc2\xb5|\xce\xbc|\xb5", b"u", unit).decode(errors="replace") for unit in units]
    if any(name.lower() in _COUNTED_IN_VOXELS for name in names):
        sizes, question = unstated_voxel_size(options)
        return matrix * [*(sizes / lengths(matrix[:3, :3].T)), 1], question
    scales = [1.0 if name.lower() in _NO_UNIT else millimetres_in(name) for name in names] or [1.0]
    if None in scales:
        raise ShapeStudioError(f"declares the unit '{names[scales.index(None)]}', which is no known length")
    return np.diag([*np.resize(np.array(scales, float), 3), 1]) @ matrix, None


def _stored(image: Any, units: list[bytes], options: ReadOptions) -> StoredVoxels:
    import SimpleITK as sitk

    shape = (*image.GetSize(), 1, 1)[:3]

    def slabs() -> Iterator[Array]:
        values = sitk.GetArrayViewFromImage(image).reshape(*shape[::-1], -1)
        return (values[part].copy() for part in slab_ranges(shape))

    matrix, question = _in_millimetres(_matrix(image), units, options)
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    segments = _slicer_segments(fields, image.GetNumberOfComponentsPerPixel())
    return StoredVoxels(shape, matrix, slabs(), segments, question=question)


def _slicer_segments(fields: Mapping[str, str], layers: int) -> tuple[Segment, ...]:
    """Before Slicer's segments shared layers, each had its own layer and no label value."""
    numbers = sorted({int(match[1]) for key in fields if (match := re.fullmatch(r"Segment(\d+)_(ID|Name)", key))})
    segments = []
    for number in numbers:
        key = f"Segment{number}_"
        layer = int(fields.get(f"{key}Layer", number if layers > 1 else 0))
        name = (fields.get(f"{key}Name") or fields.get(f"{key}ID", "")).encode(errors="replace").decode()
        colour = tuple(map(float, fields.get(f"{key}Color", "").split()))
        segments.append(Segment(int(fields.get(f"{key}LabelValue", 0)), layer, name, colour))
    return tuple(segments)
