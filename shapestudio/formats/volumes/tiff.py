"""A stack of slices in one TIFF file, through tifffile. Columns, rows and pages are taken as x, y and z, as in ITK."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.formats.frames import millimetres_in
from shapestudio.formats.readable import CUT_SHORT
from shapestudio.formats.volumes.voxels import StoredVoxels, checked_shape, in_slabs, unstated_voxel_size

# tifffile's names for slices, and for pages whose meaning the file does not state.
_STACK_AXES = ("ZYX", "IYX", "QYX")


@contextmanager
def open_tiff(path: Path, options: ReadOptions) -> Iterator[StoredVoxels]:
    """A TIFF stack. Its voxel size is the one that ImageJ or OME recorded, or else the user's."""
    with _opened(path) as tiff:
        pages = list(tiff.pages)
        # A file that was written page by page comes as a series for each page.
        loose = len(tiff.series) == len(pages) > 1 and {page.shape for page in pages} == {pages[0].shape[:2]}
        if not loose and (len(tiff.series) > 1 or tiff.series[0].axes not in _STACK_AXES):
            raise ShapeStudioError("is not one stack of grey slices: it has one page, colours, channels or time points")
        size = (len(pages), *pages[0].shape) if loose else tiff.series[0].shape
        shape = checked_shape(size[::-1], pages[0].dtype.itemsize)
        if _is_cut_short(tiff, shape[2]):
            raise ShapeStudioError(CUT_SHORT)
        stated = _stated_voxel_size(tiff)
        spacing, question = (stated, None) if all(stated) else unstated_voxel_size(options)
        values = _voxels(tiff, path, loose).reshape(size)
    slabs = in_slabs(values.view(np.uint8) if values.dtype == bool else values)
    yield StoredVoxels(shape, np.diag([*spacing, 1.0]), slabs, question=question)


def is_tiff_stack(path: Path) -> bool:
    """False for a photograph or a single slice."""
    with _opened(path) as tiff:
        first = tiff.pages.first
        several = len(tiff.pages) > 1 and tiff.pages[1].shape == first.shape
        return first.ndim == 2 and (several or (tiff.imagej_metadata or {}).get("images", 1) > 1)


def _opened(path: Path) -> Any:
    import tifffile

    return tifffile.TiffFile(path, _multifile=False)  # OME's header may name other files


def _is_cut_short(tiff: Any, slices: int) -> bool:
    """tifffile returns the pages that it can reach. In a whole file, the last one points to no next page."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    ends = tiff.filehandle.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
    return not ends or (tiff.imagej_metadata or {}).get("images", slices) > slices


def _voxels(tiff: Any, path: Path, by_page: bool) -> Array:
    import tifffile
    from PIL import Image, ImageSequence

    if tiff.pages.first.compression in tifffile.TIFF.DECOMPRESSORS:
        return tiff.asarray(key=slice(None) if by_page else None)
    # tifffile would need another large package for LZW, which Pillow has.
    with Image.open(path) as image:
        return np.stack([np.asarray(page) for page in ImageSequence.Iterator(image)])


def _stated_voxel_size(tiff: Any) -> list[float]:
    """In millimetres along x, y and z; 0 where the file states none."""
    if tiff.is_ome and (pixels := ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")) is not None:
        sizes = [float(pixels.get(f"PhysicalSize{axis}", 0)) for axis in "XYZ"]
        units = [pixels.get(f"PhysicalSize{axis}Unit", "um") for axis in "XYZ"]
    elif imagej := tiff.imagej_metadata:
        pixels_per_unit = tiff.pages.first.resolution
        sizes = [1 / pixels_per_unit[0], 1 / pixels_per_unit[1], float(imagej.get("spacing", 0))]
        units = [str(imagej.get(key, imagej.get("unit", ""))) for key in ("unit", "yunit", "zunit")]
    else:
        return [0.0, 0.0, 0.0]
    scales = [millimetres_in(unit.replace("\\u00B5", "u")) or 0.0 for unit in units]
    return [abs(size) * scale for size, scale in zip(sizes, scales, strict=True)]
