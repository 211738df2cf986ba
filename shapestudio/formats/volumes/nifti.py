"""NIfTI, read as a stream.

ITK is not used here: it fills the end of a cut-short file with zeros, and straightens or refuses a sheared grid.
"""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.volume import Volume
from shapestudio.formats.frames import ras_to_lps
from shapestudio.formats.volumes.voxels import StoredVoxels, check_size, slab_ranges, three_axes

_MILLIMETRES_BY_UNIT_CODE = {1: 1000.0, 3: 0.001}
_SCANNER_FRAME = 1
_MAX_SPARE_BYTES = 2**26


@contextmanager
def open_nifti(path: Path) -> Iterator[StoredVoxels]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        header = _read_header(file)
        shape = [int(size) for size in header["dim"][1 : header["dim"][0] + 1]]
        check_size(shape, header.get_data_dtype().itemsize)
        if header.get_data_dtype().kind not in "iuf":
            raise ShapeStudioError("holds colours or complex numbers, not one value a voxel")
        yield StoredVoxels(three_axes(shape), _matrix(header), _slabs(file, header, three_axes(shape)))


def nifti_bytes(volume: Volume) -> bytes:
    """The content of a ``.nii.gz`` file."""
    import nibabel

    affine = _other_frame(volume.matrix)
    image = nibabel.Nifti1Image(volume.values, affine)
    image.set_sform(affine, _SCANNER_FRAME)
    image.set_qform(affine, _SCANNER_FRAME)
    image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), compresslevel=3, mtime=0)


def _read_header(file: IO[bytes]) -> Any:
    import nibabel

    try:
        start = file.read(nibabel.Nifti2Header.sizeof_hdr)
    except gzip.BadGzipFile:
        raise ShapeStudioError("is not a compressed NIfTI file") from None
    for kind in (nibabel.Nifti1Header, nibabel.Nifti2Header):
        if len(start) >= kind.sizeof_hdr:
            header = kind(start[: kind.sizeof_hdr], check=False)
            if header["magic"].item() == kind.single_magic:
                return header
    raise ShapeStudioError("is cut short, or is not a NIfTI file")


def _matrix(header: Any) -> Array:
    """Of the header's two transforms, the one that 3D Slicer takes."""
    if header["sform_code"] == _SCANNER_FRAME or (header["sform_code"] > 0 and header["qform_code"] <= 0):
        matrix = _other_frame(header.get_sform())
    elif header["qform_code"] > 0:
        header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
        header["pixdim"][1:4] = _spacing(header)
        matrix = _other_frame(header.get_qform())
        # The quaternion is the same transform with its shear and some digits lost.
        exact = _other_frame(header.get_sform())
        if header["sform_code"] > 0 and np.allclose(exact[:, 3], matrix[:, 3], atol=1e-3):
            matrix = exact
    else:
        matrix = np.diag([*_spacing(header), 1.0])
    matrix[:3] *= _MILLIMETRES_BY_UNIT_CODE.get(int(header["xyzt_units"]) & 7, 1.0)
    return matrix


def _spacing(header: Any) -> Array:
    sizes = np.abs(header["pixdim"][1:4])
    return np.where(sizes > 0, sizes, 1.0)


def _other_frame(matrix: Array) -> Array:
    return np.vstack([ras_to_lps(matrix[:3].T).T, matrix[3]])


def _slabs(file: IO[bytes], header: Any, shape: tuple[int, ...]) -> Iterator[Array]:
    dtype = header.get_data_dtype()
    slope, intercept = header.get_slope_inter()
    offset = max(header.get_data_offset(), header.single_vox_offset)
    if offset > _MAX_SPARE_BYTES:
        raise ShapeStudioError("has a damaged header")
    file.seek(offset)
    for start, stop in slab_ranges(shape):
        size = (stop - start) * shape[1] * shape[0] * dtype.itemsize
        content = file.read(size)
        if len(content) < size:
            raise ShapeStudioError("is cut short: it has fewer voxels than its header says")
        slab = np.frombuffer(content, dtype).reshape(-1, shape[1], shape[0], 1)
        unscaled = slope is None or (slope, intercept) == (1, 0)
        yield slab.astype(dtype.newbyteorder("="), copy=False) if unscaled else slab * slope + intercept
    file.read(_MAX_SPARE_BYTES)  # the checksum is compared only once the end is reached
