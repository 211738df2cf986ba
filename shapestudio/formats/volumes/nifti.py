"""NIfTI and its relatives Analyze and MGH: headers through nibabel, voxels as a stream.

ITK is not used for the voxels: it fills the end of a cut-short file with zeros, and straightens or refuses a sheared
grid. Where a header contradicts itself, the result agrees with ITK and 3D Slicer, or the user is asked.
"""

import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np

from shapestudio.core.ambiguity import AmbiguityError, Interpretation, ReadOptions
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.volume import Volume
from shapestudio.formats.frames import RAS_TO_LPS, millimetres_in
from shapestudio.formats.isolation import read_isolated
from shapestudio.formats.volumes.itk_images import nifti_matrix_by_itk
from shapestudio.formats.volumes.voxels import StoredVoxels, checked_shape, raw_slabs, unstated_voxel_size

# Of the file beside a ``.hdr`` that holds its voxels.
IMAGE_SUFFIXES = (".img", ".IMG", ".img.gz")
_MILLIMETRES_BY_UNIT_CODE = {1: 1000.0, 3: 0.001}
_UNIT_BITS = 0b111
_SCANNER_FRAME = 1
_MAX_EXTENSION_BYTES = 2**26
# Headers hold 32-bit numbers, often from DICOM's rounded text. Smaller relative differences are not contradictions.
_ROUNDING = 2e-3
# Where the axes point, for each of Analyze's orientation codes.
_ANALYZE_AXES = ("LAS", "LSA", "ASL", "LPS", "LIA", "AIL")


@contextmanager
def open_nifti(path: Path, options: ReadOptions) -> Iterator[StoredVoxels]:
    """A NIfTI-1 or NIfTI-2 file, with the label names that TotalSegmentator and Workbench put in its header."""
    with _opened(path) as file:
        header = _nifti_header(file, "single_magic")
        if header is None:
            raise ShapeStudioError("is cut short, or is not a NIfTI file")
        offset = max(header.get_data_offset(), header.single_vox_offset)
        if offset > _MAX_EXTENSION_BYTES:
            raise ShapeStudioError("has a damaged header")
        file.seek(0)
        names = _label_names(file.read(offset))
        shape = _shape(header)
        matrix, question = _nifti_matrix(header, path, options)
        yield StoredVoxels(shape, matrix, _slabs(file, header, shape), names=names, question=question)


@contextmanager
def open_header_and_image(path: Path, options: ReadOptions) -> Iterator[StoredVoxels]:
    """A ``.hdr`` file with its voxels in ``.img`` or ``.img.gz``: NIfTI, or the older Analyze 7.5."""
    import nibabel

    if not is_header_of_image(path):
        raise ShapeStudioError("is not an Analyze or NIfTI header")
    with path.open("rb") as file:
        header = _nifti_header(file, "pair_magic")
        if header is None:
            file.seek(0)
            header = nibabel.Spm2AnalyzeHeader.from_fileobj(file, check=False)
            matrix, question = _analyze_matrix(header, path, options)
        else:
            matrix, question = _nifti_matrix(header, path, options)
    images = [each for suffix in IMAGE_SUFFIXES if (each := path.with_suffix(suffix)).is_file()]
    if not images:
        raise ShapeStudioError(f"keeps its data in {path.stem}.img, which does not exist")
    shape = _shape(header)
    with _opened(images[0]) as file:
        file.seek(header.get_data_offset())
        yield StoredVoxels(shape, matrix, _slabs(file, header, shape), question=question)


def is_header_of_image(path: Path) -> bool:
    """Other programs call their files ``.hdr`` too. Those of Analyze and NIfTI start with their own length."""
    import nibabel

    with path.open("rb") as file:
        start = file.read(4)
    sizes = (nibabel.Nifti1Header.sizeof_hdr, nibabel.Nifti2Header.sizeof_hdr)
    return int.from_bytes(start, "little") in sizes or int.from_bytes(start, "big") in sizes


@contextmanager
def open_mgh(path: Path, _: ReadOptions) -> Iterator[StoredVoxels]:
    """FreeSurfer's ``.mgz`` or ``.mgh``, in the scanner's frame."""
    from nibabel.freesurfer.mghformat import DATA_OFFSET, MGHHeader, header_dtype

    with _opened(path) as file:
        header = MGHHeader(file.read(DATA_OFFSET)[: header_dtype.itemsize].ljust(DATA_OFFSET, b"\0"), check=False)
        if header["version"] != 1:
            raise ShapeStudioError("is not a FreeSurfer volume")
        shape = checked_shape(header["dims"].tolist(), header.get_data_dtype().itemsize)
        yield StoredVoxels(shape, RAS_TO_LPS @ header.get_affine(), raw_slabs(file, header.get_data_dtype(), shape))


def nifti_bytes(volume: Volume) -> bytes:
    """The content of a ``.nii.gz`` file that holds ``volume``."""
    import nibabel

    affine = RAS_TO_LPS @ volume.matrix
    image = nibabel.Nifti1Image(volume.values, affine)
    image.set_sform(affine, _SCANNER_FRAME)
    image.set_qform(affine, _SCANNER_FRAME)
    image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), compresslevel=3, mtime=0)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """A file's bytes, unpacked if it is compressed. ITK too goes by the content, not by the suffix."""
    with path.open("rb") as file:
        yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file


def _nifti_header(file: IO[bytes], magic: str) -> Any:
    """None if the file has no header with that attribute's magic string."""
    import nibabel

    start = file.read(nibabel.Nifti2Header.sizeof_hdr)
    for kind in (nibabel.Nifti1Header, nibabel.Nifti2Header):
        if len(start) >= kind.sizeof_hdr:
            header = kind(start[: kind.sizeof_hdr], check=False)
            if header["magic"].item() == getattr(kind, magic):
                return header
    return None


def _shape(header: Any) -> tuple[int, ...]:
    sizes = header["dim"][1 : header["dim"][0] + 1].tolist()
    # Some writers give an unused axis the size 0.
    return checked_shape(sizes[:3] + [size or 1 for size in sizes[3:]], header.get_data_dtype().itemsize)


def _slabs(file: IO[bytes], header: Any, shape: tuple[int, ...]) -> Iterator[Array]:
    """As in the NIfTI library, a slope or intercept that is not finite counts as 0, and a slope of 0 as none."""
    slope, intercept = np.nan_to_num([header["scl_slope"], header["scl_inter"]], posinf=0, neginf=0).tolist()
    return raw_slabs(file, header.get_data_dtype(), shape, *((slope, intercept) if slope else ()))


def _label_names(start: bytes) -> dict[int, str]:
    """The label table in a header's Caret extension. A broken one leaves the labels their numbers."""
    if table := re.search(rb"<LabelTable>.*</LabelTable>", start, re.DOTALL):
        with suppress(ElementTree.ParseError, KeyError, ValueError):
            labels = ElementTree.fromstring(table[0]).iter("Label")
            return {int(label.attrib["Key"]): (label.text or "").strip() for label in labels}
    return {}


def _nifti_matrix(header: Any, path: Path, options: ReadOptions) -> tuple[Array, AmbiguityError | None]:
    pixdim = np.nan_to_num(header["pixdim"][1:4].astype(float), posinf=0, neginf=0)
    question = None
    if header["qform_code"] <= 0 and header["sform_code"] <= 0:
        matrix = np.diag([*np.where(pixdim, pixdim, 1.0), 1.0])
    else:
        matrix, question = _sized(RAS_TO_LPS @ _transform(header, np.abs(pixdim), path), pixdim, options)
    matrix[:3] *= _MILLIMETRES_BY_UNIT_CODE.get(int(header["xyzt_units"]) & _UNIT_BITS, 1.0)
    return matrix, question


def _transform(header: Any, spacing: Array, path: Path) -> Array:
    """Of the header's two transforms to RAS, the one that ITK takes; but a sheared grid is kept."""
    sform = header.get_sform()
    has_sform = header["sform_code"] > 0 and np.isfinite(sform).all() and np.linalg.det(sform)
    if header["qform_code"] <= 0:
        return sform
    if has_sform and header["sform_code"] == _SCANNER_FRAME and _shear(sform) < _ROUNDING:
        return sform
    qform = _qform(header, spacing)
    if not has_sform:
        return qform
    # The quaternion is often the same transform, with its shear and some digits lost.
    alike = np.abs(_directions(sform) - _directions(qform)).max() < _shear(sform) + _ROUNDING
    if alike and np.allclose(sform[:, 3], qform[:, 3], atol=_ROUNDING):
        return sform if _shear(sform) > _ROUNDING or np.allclose(sform, qform, atol=_ROUNDING) else qform
    if _shear(sform) > _ROUNDING or not np.allclose(sform[:, 3], qform[:, 3], atol=_ROUNDING):
        return qform
    # The origins agree and the axes do not. ITK's choice then hangs on the signs in its SVD, so ITK is asked.
    chosen = RAS_TO_LPS @ read_isolated(partial(nifti_matrix_by_itk, _one_voxel(qform, sform, header)), path)
    return min(qform, sform, key=lambda each: np.abs(_directions(each) - _directions(chosen)).max())


def _qform(header: Any, spacing: Array) -> Array:
    """As the NIfTI library computes it. nibabel refuses a quaternion that rounding has made a little too long."""
    from nibabel.affines import from_matvec
    from nibabel.quaternions import quat2mat

    vector = np.array([header[f"quatern_{name}"] for name in "bcd"], float)
    rotation = quat2mat([np.sqrt(max(1 - vector @ vector, 0.0)), *vector])
    scales = np.where(spacing, spacing, 1.0) * [1, 1, -1 if header["pixdim"][0] < 0 else 1]
    return from_matvec(rotation * scales, [float(header[f"qoffset_{axis}"]) for axis in "xyz"])


def _one_voxel(qform: Array, sform: Array, header: Any) -> bytes:
    """A NIfTI file with the header's two transforms."""
    import nibabel

    image = nibabel.Nifti1Image(np.zeros((1, 1, 1), np.uint8), None)
    image.set_qform(qform, int(header["qform_code"]))
    image.set_sform(sform, int(header["sform_code"]))
    return image.to_bytes()


def _directions(matrix: Array) -> Array:
    return matrix[:3, :3] / lengths(matrix[:3, :3].T)


def _shear(matrix: Array) -> float:
    """The largest cosine between two axes."""
    return float(np.abs(_directions(matrix).T @ _directions(matrix) - np.eye(3)).max())


def _sized(matrix: Array, pixdim: Array, options: ReadOptions) -> tuple[Array, AmbiguityError | None]:
    """ITK takes the voxel size from ``pixdim``, and nibabel from the transform. The two should agree."""
    own = lengths(matrix[:3, :3].T)
    if not own.all():
        raise ShapeStudioError("has a damaged header: its transform gives the voxels no size")
    stated = np.where(pixdim, pixdim, own)
    # On a sheared grid, pixdim may be the distance between the slices' planes.
    if np.allclose(stated, own, _ROUNDING, 0) or _shear(matrix) > _ROUNDING or options.voxel_size == "sform":
        return matrix, None
    by_pixdim = matrix * [*(stated / own), 1]
    holds_only_directions = np.allclose(own, 1, _ROUNDING) and (stated > 0).all()
    if holds_only_directions or options.voxel_size == "pixdim":
        return by_pixdim, None
    sizes = [" × ".join(f"{size:.4g}" for size in each) for each in (stated, own)]
    readings = [
        Interpretation("voxel_size", "pixdim", f"{sizes[0]}, as 3D Slicer reads it"),
        Interpretation("voxel_size", "sform", f"{sizes[1]}, as its transform says"),
    ]
    return matrix, AmbiguityError("states two different voxel sizes", readings)


def _analyze_matrix(header: Any, path: Path, options: ReadOptions) -> tuple[Array, AmbiguityError | None]:
    """Programs disagree on which side of an Analyze image is the left, unless SPM's ``.mat`` file says."""
    from nibabel.affines import from_matvec
    from nibabel.orientations import axcodes2ornt
    from scipy.io import loadmat

    sidecar = path.with_suffix(".mat")
    if sidecar.is_file() and "mat" in (spm := loadmat(sidecar, variable_names=["mat"])):
        return RAS_TO_LPS @ spm["mat"].reshape(4, 4) @ from_matvec(np.eye(3), np.ones(3)), None  # SPM counts from 1
    code = int.from_bytes(header["orient"].item())
    stated = _ANALYZE_AXES[code if code < len(_ANALYZE_AXES) else 0]
    axes = options.image_axes or stated
    if sorted(axes.translate(str.maketrans("LPI", "RAS"))) != sorted("RAS"):
        raise ShapeStudioError(f"needs three axes such as LAS or RAS, not '{axes}'")
    spacing, question = np.abs(header["pixdim"][1:4]).astype(float), None
    if spacing.all():
        spacing *= millimetres_in(header["vox_units"].item().decode(errors="replace").rstrip(".")) or 1.0
    else:
        spacing, question = unstated_voxel_size(options)
    if not options.image_axes:
        readings = [
            Interpretation("image_axes", stated, "radiological order, as the format prescribes"),
            Interpretation("image_axes", stated.replace("L", "R"), "neurological order, its mirror image"),
        ]
        question = AmbiguityError("is an Analyze image, which does not tell left from right", readings)
    world_axes, signs = axcodes2ornt(tuple(axes)).T
    to_ras = np.eye(3)[:, world_axes.astype(int)] * signs * spacing
    # The world's origin is the voxel that SPM names, or else the middle one.
    by_nibabel = header.get_origin_affine() if header["pixdim"][1:4].all() else np.eye(4)
    return RAS_TO_LPS @ from_matvec(to_ras, -to_ras @ np.linalg.inv(by_nibabel)[:3, 3]), question
