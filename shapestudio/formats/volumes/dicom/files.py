"""Which kind of object a DICOM file or folder holds."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.formats.volumes.dicom.frames import read_dataset
from shapestudio.formats.volumes.dicom.images import chosen_stack, stacks_in, stored_image
from shapestudio.formats.volumes.dicom.segmentations import stored_segmentation
from shapestudio.formats.volumes.dicom.structure_sets import stored_structure_set
from shapestudio.formats.volumes.voxels import StoredVoxels

_SHAPE_READERS = {"SEG": stored_segmentation, "RTSTRUCT": stored_structure_set}
_MODALITY_TAG = 0x0008_0060


@contextmanager
def open_dicom(path: Path, options: ReadOptions) -> Iterator[StoredVoxels]:
    """A segmentation, a structure set, an image file, or one series of a folder."""
    if path.is_file() and (reader := _SHAPE_READERS.get(_modality(path))):
        yield reader(read_dataset(path))
    else:
        yield stored_image(chosen_stack(stacks_in(path), options.series))


def is_dicom_shape(path: Path) -> bool:
    """Whether a DICOM file is a segmentation or a structure set, and not a slice, a plan or a report."""
    return _modality(path) in (*_SHAPE_READERS, "")


def _modality(path: Path) -> str:
    """Empty in a file that is cut short before it."""
    return str(read_dataset(path, stop_before_pixels=True, specific_tags=[_MODALITY_TAG]).get("Modality", ""))
