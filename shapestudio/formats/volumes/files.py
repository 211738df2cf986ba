"""Read label maps and images in any supported format, and write masks."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from shapestudio.core.errors import Cancelled, FileError, ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.volume import Volume
from shapestudio.formats.atomic import write_bytes
from shapestudio.formats.discovery import known_suffix
from shapestudio.formats.isolation import read_isolated
from shapestudio.formats.readable import check_readable
from shapestudio.formats.volumes.itk_images import open_dicom, open_nrrd_or_metaimage
from shapestudio.formats.volumes.label_maps import LabelMap, label_map_from
from shapestudio.formats.volumes.nifti import nifti_bytes, open_nifti
from shapestudio.formats.volumes.voxels import MAX_VOXEL_BYTES, StoredVoxels

T = TypeVar("T")

_NIFTI_SUFFIXES = (".nii", ".nii.gz")
VOLUME_SUFFIXES = (*_NIFTI_SUFFIXES, ".seg.nrrd", ".nrrd", ".nhdr", ".mha", ".mhd")


def read_label_map(path: str | Path, progress: Progress = SILENT) -> LabelMap:
    """Raises ``FileError`` with the cause, also for an image of grey values."""
    return _read(Path(path), label_map_from, progress)


def read_image(path: str | Path, progress: Progress = SILENT) -> Volume:
    """The grey values in a file, or in a folder with one DICOM series. Raises ``FileError`` with the cause."""
    path = Path(path)
    return (
        read_isolated(partial(_read_here, _image_from), path) if path.is_dir() else _read(path, _image_from, progress)
    )


def write_mask(path: str | Path, mask: Volume) -> None:
    """Write 0 and 1 as ``.nii.gz``, atomically. ``image.with_values(inside)`` is a mask on an image's grid."""
    if not known_suffix(Path(path), [".nii.gz"]):
        raise FileError(path, "must end in .nii.gz")
    write_bytes(path, nifti_bytes(mask.with_values((mask.values != 0).astype(np.uint8))))


def _read(path: Path, build: Callable[[StoredVoxels, Progress], T], progress: Progress) -> T:
    check_readable(path, MAX_VOXEL_BYTES + 2**20)
    if not known_suffix(path, VOLUME_SUFFIXES):
        raise FileError(path, f"is not an image format that ShapeStudio knows ({', '.join(VOLUME_SUFFIXES)})")
    if known_suffix(path, _NIFTI_SUFFIXES):
        return _read_here(build, path, progress)
    return read_isolated(partial(_read_here, build), path)


def _read_here(build: Callable[[StoredVoxels, Progress], T], path: Path, progress: Progress = SILENT) -> T:
    opener = open_nifti if known_suffix(path, _NIFTI_SUFFIXES) else open_nrrd_or_metaimage
    try:
        with (open_dicom if path.is_dir() else opener)(path) as stored:
            return build(stored, progress)
    except Cancelled:
        raise
    except ShapeStudioError as error:
        raise FileError(path, str(error)) from None
    except MemoryError:
        raise FileError(path, "does not fit in this computer's memory") from None
    except Exception:  # the libraries raise anything on a damaged file
        raise FileError(path, "is cut short or damaged") from None


def _image_from(stored: StoredVoxels, progress: Progress) -> Volume:
    slabs = []
    for slab in stored.slabs:
        progress.check()
        if slab.shape[3] > 1:
            raise ShapeStudioError(f"holds {slab.shape[3]} values a voxel, not one grey value")
        slabs.append(np.nan_to_num(slab.astype(np.float32), posinf=0, neginf=0) if slab.dtype.kind == "f" else slab)
    return Volume(np.concatenate(slabs)[..., 0].T, stored.matrix)
