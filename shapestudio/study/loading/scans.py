"""A scan in a study: opening it, and scoring its segmentation."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.errors import FileError
from shapestudio.core.file_formats import DICOM, SHAPE_CONTENTS, suffixes_of
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.formats.discovery import holds_files
from shapestudio.formats.volumes.dicom.frames import is_dicom
from shapestudio.formats.volumes.files import read_image, read_label_map, volume_format
from shapestudio.formats.volumes.label_maps import NOT_LABELS
from shapestudio.geometry.voxelise import dice, voxelise
from shapestudio.study.observations import Scan
from shapestudio.study.steps.segmentation import matching_labels, reference_dice


def is_volume(path: Path) -> bool:
    """Whether a path is an image file, or a folder to be read as DICOM: one with DICOM files, or with no shapes."""
    if not path.is_dir():
        return volume_format(path) is not None
    others = [suffix for suffix in suffixes_of(*SHAPE_CONTENTS) if suffix not in DICOM.suffixes]
    return any(map(is_dicom, path.glob("*"))) or not holds_files(path, others)


def open_scan(path: Path, progress: Progress = SILENT, options: ReadOptions = BY_EVIDENCE) -> Scan:
    """The image that ``read_image`` gives, as a scan with no seed and no reference yet."""
    return Scan(path.name, read_image(path, progress, options))


def with_reference(
    scan: Scan, path: Path, insist: bool, progress: Progress = SILENT, options: ReadOptions = BY_EVIDENCE
) -> Scan | None:
    """Give a scan the segmentation that its result is to be compared with.

    Parameters
    ----------
    scan : Scan
    path : Path
    insist : bool
        Whether a file of grey values is refused.
    progress : Progress
    options : ReadOptions

    Returns
    -------
    Scan or None
        None if ``path`` is another scan.
    """
    try:
        return None if path.is_dir() else replace(scan, reference=read_label_map(path, progress, options), labels={})
    except FileError as error:
        if insist or error.cause != NOT_LABELS:
            raise
        return None


def scan_dice(surfaces: Mapping[str, Surface], scan: Scan) -> dict[str, tuple[str, float]]:
    """Score a segmentation against the scan's reference, or against a synthetic scan's truth.

    Parameters
    ----------
    surfaces : mapping of str to Surface
        The structures that were found, in LPS millimetres.
    scan : Scan

    Returns
    -------
    dict
        For each structure, what it is compared with and its Dice coefficient; NaN where no labels match it.
    """
    if not scan.reference:
        return {
            name: ("truth", dice(voxelise(surface, scan.image).values, voxelise(scan.truth[name], scan.image).values))
            for name, surface in surfaces.items()
            if name in scan.truth
        }
    # A reference may be cropped to its labels. What a surface encloses beyond it, but within the scan, is an error too.
    indices = scan.image.to_index(np.concatenate([surface.points for surface in surfaces.values()]))
    in_scan = scan.image.to_world(indices.clip(0, np.subtract(scan.image.values.shape, 1)))
    reference = scan.reference.covering(in_scan)
    labels = matching_labels(surfaces, reference) | dict(scan.labels)
    scores = reference_dice(surfaces, reference, {name: labels[name] for name in surfaces if name in labels})
    return {name: (labels.get(name, "no match"), scores.get(name, np.nan)) for name in surfaces}
