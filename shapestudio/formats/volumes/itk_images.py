"""NRRD, MetaImage and DICOM, through SimpleITK. Call these in the helper process: a damaged file can crash it."""

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.formats.volumes.voxels import StoredVoxels, check_size, slab_ranges, three_axes

_MAX_SLICE_DRIFT = 0.1
_DICOM_POSITION = "0020|0032"


@contextmanager
def open_nrrd_or_metaimage(path: Path) -> Iterator[StoredVoxels]:
    import SimpleITK as sitk

    nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        data_files = _nrrd_data_files(content) if nrrd else _metaimage_data_files(content)
    for name in data_files:
        _check_data_file(path, name.decode(errors="surrogateescape").strip())
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if nrrd else "MetaImageIO")
    reader.SetFileName(str(path))
    _read_information(reader)
    image = reader.Execute()
    yield _stored(image, _matrix(image))


@contextmanager
def open_dicom(folder: Path) -> Iterator[StoredVoxels]:
    import SimpleITK as sitk

    reader = sitk.ImageSeriesReader()
    series = reader.GetGDCMSeriesIDs(str(folder))
    if len(series) != 1:
        raise ShapeStudioError(
            f"holds {len(series)} DICOM series; give a folder with one" if series else "holds no DICOM images"
        )
    files = reader.GetGDCMSeriesFileNames(str(folder), series[0])
    first = sitk.ImageFileReader()
    first.SetFileName(files[0])
    _read_information(first, len(files))
    if len(files) == 1:
        image = first.Execute()
        yield _stored(image, _matrix(image))
        return
    reader.SetFileNames(files)
    reader.MetaDataDictionaryArrayUpdateOn()
    image = reader.Execute()
    places = np.array([reader.GetMetaData(n, _DICOM_POSITION).split("\\") for n in range(len(files))], float)
    # The slices' own places, since a tilted gantry shears the grid.
    step = (places[-1] - places[0]) / (len(files) - 1)
    if lengths(np.diff(places, axis=0) - step).max() >= _MAX_SLICE_DRIFT * lengths(step):
        raise ShapeStudioError("has unevenly spaced slices: some are missing or repeated")
    matrix = _matrix(image)
    matrix[:3, 2], matrix[:3, 3] = step, places[0]
    yield _stored(image, matrix)


def _nrrd_data_files(content: mmap.mmap) -> list[bytes]:
    if content[:4] != b"NRRD":
        raise ShapeStudioError("is not an NRRD file")
    end = re.search(rb"\n\r?\n", content)
    return re.findall(rb"(?i)[\r\n]data ?file: ([^\r\n]*)", content[: end.start() if end else None])


def _metaimage_data_files(content: mmap.mmap) -> list[bytes]:
    names = re.findall(rb"ElementDataFile[^=:]*[=:][=:\s]*([^\n]*)", content)
    if not names:
        raise ShapeStudioError("is cut short, or is not a MetaImage file")
    return [name for name in names if name.strip() not in (b"LOCAL", b"Local", b"local")]


def _check_data_file(header: Path, name: str) -> None:
    """A header may name any file on the computer, whose bytes would then end up in a shape that gets shared."""
    if name.startswith("LIST") or "%" in name or name == "-":
        raise ShapeStudioError("spreads its voxels over several files; save it as one")
    data = (header.parent / name).resolve()
    if name.startswith("~") or not data.is_relative_to(header.parent.resolve()):
        raise ShapeStudioError(f"keeps its voxels outside its own folder, in {name}")
    if not data.is_file():
        raise ShapeStudioError(f"keeps its voxels in {name}, which does not exist")


def _read_information(reader: Any, files: int = 1) -> None:
    import SimpleITK as sitk

    reader.ReadImageInformation()
    shape = list(reader.GetSize())
    shape[-1] *= files
    value_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
    check_size(shape, value_bytes, reader.GetNumberOfComponents())


def _matrix(image: Any) -> Array:
    count = image.GetDimension()
    kept = min(count, 3)
    matrix = np.eye(4)
    matrix[:kept, :kept] = (np.reshape(image.GetDirection(), (count, count)) * image.GetSpacing())[:kept, :kept]
    matrix[:kept, 3] = image.GetOrigin()[:kept]
    return matrix


def _stored(image: Any, matrix: Array) -> StoredVoxels:
    import SimpleITK as sitk

    shape = three_axes(image.GetSize())

    def slabs() -> Iterator[Array]:
        values = sitk.GetArrayViewFromImage(image).reshape(*shape[::-1], -1)
        return (values[start:stop].copy() for start, stop in slab_ranges(shape))

    return StoredVoxels(shape, matrix, slabs(), {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()})
