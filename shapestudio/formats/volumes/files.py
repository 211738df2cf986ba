"""Read label maps and images in any supported format, and write masks."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.file_formats import DICOM, FileFormat, format_of, suffixes_of
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.volume import Volume
from shapestudio.formats.atomic import write_bytes
from shapestudio.formats.isolation import read_isolated
from shapestudio.formats.readable import check_readable, refusing_by_name
from shapestudio.formats.volumes.dicom.frames import is_dicom
from shapestudio.formats.volumes.label_maps import LabelMap, label_map_from
from shapestudio.formats.volumes.nifti import nifti_bytes
from shapestudio.formats.volumes.voxels import MAX_VOXEL_BYTES, StoredVoxels

T = TypeVar("T")

VOLUME_SUFFIXES = suffixes_of("volume")
_MAX_HEADER_BYTES = 2**20


def read_label_map(path: str | Path, progress: Progress = SILENT, options: ReadOptions = BY_EVIDENCE) -> LabelMap:
    """Read a segmentation: a label map, a DICOM SEG or RT structure set, or a signed distance transform.

    Parameters
    ----------
    path : str or Path
    progress : Progress, optional
    options : ReadOptions, optional
        ``voxel_size`` and ``image_axes`` settle what a header leaves open.

    Returns
    -------
    LabelMap

    Raises
    ------
    FileError
        With the cause, which is ``NOT_LABELS`` for an image of grey values.
    AmbiguityError
        If the file does not settle the size or the directions of its voxels.
    """
    return _read(Path(path), label_map_from, progress, options)


def read_image(path: str | Path, progress: Progress = SILENT, options: ReadOptions = BY_EVIDENCE) -> Volume:
    """Read the grey values of a scan.

    Parameters
    ----------
    path : str or Path
        An image file, or a folder of DICOM files.
    progress : Progress, optional
    options : ReadOptions, optional
        ``series`` chooses among a folder's series. ``voxel_size`` and ``image_axes`` settle what a header leaves open.

    Returns
    -------
    Volume
        Placed in LPS millimetres. Values that are not finite become 0.

    Raises
    ------
    FileError
        If it cannot be read. The message gives the cause.
    AmbiguityError
        If one of the options is needed.
    """
    return _read(Path(path), _image_from, progress, options)


def write_mask(path: str | Path, mask: Volume) -> None:
    """Write a mask as 0 and 1 in a NIfTI file.

    Parameters
    ----------
    path : str or Path
        Must end in ``.nii.gz``. A failure leaves the previous file whole.
    mask : Volume
        ``image.with_values(inside)`` is a mask on an image's grid.
    """
    if not Path(path).name.lower().endswith(".nii.gz"):
        raise FileError(path, "must end in .nii.gz")
    write_bytes(path, nifti_bytes(mask.with_values((mask.values != 0).astype(np.uint8))))


def volume_format(path: Path) -> FileFormat | None:
    """The format of an image. A folder is DICOM, and so is a file with no known suffix that starts as DICOM does."""
    return DICOM if path.is_dir() else format_of(path, "volume") or (DICOM if is_dicom(path) else None)


def _read(path: Path, build: Callable[[StoredVoxels, Progress], T], progress: Progress, options: ReadOptions) -> T:
    if not path.is_dir():
        check_readable(path, MAX_VOXEL_BYTES + _MAX_HEADER_BYTES)
    if not (found := volume_format(path)):
        raise FileError(path, f"is not an image format that ShapeStudio knows ({', '.join(VOLUME_SUFFIXES)})")
    reader = partial(_read_here, found, build, options)
    return read_isolated(reader, path) if found.may_crash else reader(path, progress)


def _read_here(
    file_format: FileFormat,
    build: Callable[[StoredVoxels, Progress], T],
    options: ReadOptions,
    path: Path,
    progress: Progress = SILENT,
) -> T:
    with refusing_by_name(path), file_format.function("reader")(path, options) as stored:
        result = build(stored, progress)
        if stored.question:
            raise stored.question
        return result


def _image_from(stored: StoredVoxels, progress: Progress) -> Volume:
    slabs = []
    for slab in stored.slabs:
        progress.check()
        if slab.shape[3] > 1:
            raise ShapeStudioError(f"holds {slab.shape[3]} values a voxel, not one grey value")
        slabs.append(np.nan_to_num(slab.astype(np.float32), posinf=0, neginf=0) if slab.dtype.kind == "f" else slab)
    return Volume(np.concatenate(slabs)[..., 0].T, stored.matrix)
