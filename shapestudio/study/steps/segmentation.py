"""A prediction on its scan's grid: masks, a label map, and Dice against a reference."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.file_formats import DICOM
from shapestudio.core.file_names import file_names
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.fitting.inversion import Prediction
from shapestudio.formats.atomic import refuse_to_replace, write_bytes
from shapestudio.formats.discovery import known_suffix
from shapestudio.formats.exports import exporting
from shapestudio.formats.volumes.dicom.segmentations import write_dicom_segmentation
from shapestudio.formats.volumes.files import volume_format, write_mask
from shapestudio.formats.volumes.label_maps import LabelMap
from shapestudio.formats.volumes.nifti import nifti_bytes
from shapestudio.geometry.topology import is_closed, volume
from shapestudio.geometry.voxelise import dice, voxelise
from shapestudio.study.loading.labels import LabelChoice
from shapestudio.study.steps.prediction import write_prediction

_SUFFIX, _SEG_SUFFIX = ".nii.gz", ".dcm"


def label_volume(surfaces: Mapping[str, Surface], image: Volume) -> Volume:
    """The structures numbered from 1 in their order, on the image's grid. Where two overlap, the smaller shows."""
    labels = np.zeros(image.values.shape, np.min_scalar_type(len(surfaces)))
    for label, surface in sorted(enumerate(surfaces.values(), 1), key=lambda each: -abs(volume(each[1]))):
        if is_closed(surface.faces):
            labels[voxelise(surface, image).values] = label
    return image.with_values(labels)


def reference_dice(surfaces: Mapping[str, Surface], reference: LabelMap, labels: Mapping[str, str]) -> dict[str, float]:
    """Dice on the reference's own grid, for each structure that ``labels`` names, such as ``{"epi": "2+3"}``."""
    found = {}
    for name, text in labels.items():
        choice = LabelChoice.parse(text)
        if choice.piece:
            raise ShapeStudioError(f"a reference is compared by whole labels, not by a piece such as {text}")
        truth = reference.whole_mask(choice.among(reference.segments)[0])
        found[name] = dice(voxelise(surfaces[name], truth).values, truth.values)
    return found


def matching_labels(surfaces: Mapping[str, Surface], reference: LabelMap) -> dict[str, str]:
    """A first guess at ``labels``: for each structure, the segments that lie mostly inside it."""
    masks = {segment.key: reference.mask([segment]) for segment in reference.segments}
    guesses = {}
    for name, surface in surfaces.items():
        inside = voxelise(surface, reference.layers[0]).values
        if keys := [key for key, mask in masks.items() if inside[mask.values].mean() > 0.5]:
            guesses[name] = "+".join(keys)
    return guesses


def write_segmentation(
    folder: str | Path,
    prediction: Prediction,
    image: Volume,
    mesh_format: str = "ply",
    inputs: Iterable[Path] = (),
    progress: Progress = SILENT,
) -> list[Path]:
    """Write what ``write_prediction`` does, and ``<structure>.nii.gz`` as a 0/1 mask of each closed structure.

    Parameters
    ----------
    folder : str or Path
    prediction : Prediction
    image : Volume
        The scan, on whose grid the masks lie.
    mesh_format : str, default "ply"
    inputs : iterable of Path, optional
        Files that must not be replaced. If one would be, ``FileError`` is raised and nothing is written.
    progress : Progress, optional

    Returns
    -------
    list of Path
        The files written.
    """
    inputs = list(inputs)
    closed = {name: surface for name, surface in prediction.surfaces.items() if is_closed(surface.faces)}
    stems = file_names(prediction.surfaces)
    masks = {Path(folder, stems[name] + _SUFFIX): surface for name, surface in closed.items()}
    refuse_to_replace(inputs, masks)
    with exporting(folder, f"prediction from {next(iter(prediction.surfaces))}", inputs):
        written = write_prediction(folder, prediction, mesh_format, inputs)
        for path, surface in progress.track(masks.items(), "Writing masks"):
            write_mask(path, voxelise(surface, image))
    return [*written, *masks]


def write_label_map(
    path: str | Path,
    surfaces: Mapping[str, Surface],
    image: Volume,
    inputs: Iterable[Path] = (),
    source: Path | None = None,
) -> None:
    """Write all closed structures as one file that overlays the scan.

    Parameters
    ----------
    path : str or Path
        Ends in ``.nii.gz`` for a `label_volume`, or in ``.dcm`` for a DICOM SEG, whose segments may overlap.
    surfaces : mapping of str to Surface
        By structure, in LPS millimetres.
    image : Volume
        The scan.
    inputs : iterable of Path, optional
        Files that must not be replaced.
    source : Path, optional
        The DICOM folder or file that ``image`` was read from. A DICOM SEG needs it.
    """
    check_label_map_path(path, inputs, source)
    with exporting(Path(path).parent):
        if source and known_suffix(Path(path), [_SEG_SUFFIX]):
            masks = {name: voxelise(surface, image) for name, surface in surfaces.items() if is_closed(surface.faces)}
            write_dicom_segmentation(path, masks, image, source)
        else:
            write_bytes(path, nifti_bytes(label_volume(surfaces, image)))


def check_label_map_path(path: str | Path, inputs: Iterable[Path], source: Path | None = None) -> None:
    """Refuse, before the segmentation, a path that `write_label_map` would refuse after it."""
    suffix = known_suffix(Path(path), [_SUFFIX, _SEG_SUFFIX])
    if not suffix:
        raise FileError(path, f"must end in {_SUFFIX}, or in {_SEG_SUFFIX} for a DICOM SEG")
    if suffix == _SEG_SUFFIX and not (source and volume_format(source) is DICOM):
        raise FileError(path, f"a DICOM SEG needs a scan that was read from DICOM; end the name in {_SUFFIX}")
    refuse_to_replace(inputs, [path])
