"""A scan in a study: opening it, and scoring its segmentation."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from shapestudio.core.errors import FileError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.formats.discovery import find_shape_files, known_suffix
from shapestudio.formats.volumes.files import VOLUME_SUFFIXES, read_image, read_label_map
from shapestudio.formats.volumes.label_maps import NOT_LABELS
from shapestudio.geometry.voxelise import dice, voxelise
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.study.loading.inputs import SHAPE_SUFFIXES
from shapestudio.study.observations import Scan
from shapestudio.study.status import fingerprint
from shapestudio.study.steps.segmentation import matching_labels, reference_dice

# Voxels along each axis that, with the name and the grid, tell one scan from another.
_VOXELS_COMPARED = 64


def is_volume(path: Path) -> bool:
    """A folder that holds no shapes is taken for a DICOM series."""
    return (
        not find_shape_files([path], SHAPE_SUFFIXES)[0] if path.is_dir() else bool(known_suffix(path, VOLUME_SUFFIXES))
    )


def open_scan(path: Path, progress: Progress = SILENT) -> Scan:
    return Scan(path.name, read_image(path, progress))


def with_reference(scan: Scan, path: Path, insist: bool, progress: Progress = SILENT) -> Scan | None:
    """None if the file is an image of grey values, unless the caller insists on labels."""
    try:
        return None if path.is_dir() else replace(scan, reference=read_label_map(path, progress), labels={})
    except FileError as error:
        if insist or error.cause != NOT_LABELS:
            raise
        return None


def segmentation_inputs(model: CoupledModel, scan: Scan, refine: bool) -> object:
    values = scan.image.values
    sample = values[tuple(slice(None, None, max(1, side // _VOXELS_COMPARED)) for side in values.shape)]
    return _model_fingerprint(model), scan.name, fingerprint(sample, scan.image.matrix), scan.seed, scan.toward, refine


def scan_dice(surfaces: Mapping[str, Surface], scan: Scan) -> dict[str, tuple[str, float]]:
    """What each structure is compared with, and its Dice; NaN where no labels match it."""
    if scan.reference:
        labels = matching_labels(surfaces, scan.reference) | dict(scan.labels)
        scores = reference_dice(surfaces, scan.reference, {name: labels[name] for name in surfaces if name in labels})
        return {name: (labels.get(name, "no match"), scores.get(name, np.nan)) for name in surfaces}
    return {
        name: ("truth", dice(voxelise(surface, scan.image).values, voxelise(scan.truth[name], scan.image).values))
        for name, surface in surfaces.items()
        if name in scan.truth
    }


@lru_cache(2)
def _model_fingerprint(model: CoupledModel) -> str:
    return fingerprint(
        np.array(model.structures), *(array for part in model.parts for array in (part.mean.points, part.modes))
    )
