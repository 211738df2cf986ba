"""A prediction on its scan's grid: masks, a label map, and Dice against a reference."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from shapestudio.core.colours import rgb_of, structure_colour
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.file_formats import DICOM
from shapestudio.core.file_names import file_name, file_names
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.fitting.inversion import Prediction
from shapestudio.fitting.separation import masks_of, on_whole_grid
from shapestudio.formats.atomic import refuse_to_replace, write_bytes
from shapestudio.formats.discovery import known_suffix
from shapestudio.formats.exports import exporting
from shapestudio.formats.volumes.dicom.segmentations import write_dicom_segmentation
from shapestudio.formats.volumes.files import volume_format
from shapestudio.formats.volumes.label_maps import LabelMap
from shapestudio.formats.volumes.nifti import nifti_bytes
from shapestudio.formats.volumes.slicer_segmentation import SLICER_SUFFIX, write_slicer_segmentation
from shapestudio.formats.volumes.voxels import Segment
from shapestudio.geometry.voxelise import dice, voxelise
from shapestudio.study.loading.labels import LabelChoice
from shapestudio.study.steps.prediction import write_prediction

_NIFTI_SUFFIX, _DICOM_SUFFIX = ".nii.gz", ".dcm"
_LABEL_MAP_ENDING = "_labels"

Found = Prediction | Mapping[str, Surface]


def label_volume(found: Found, image: Volume) -> Volume:
    """All closed structures as one label map. Where one lies inside another, the smaller shows.

    Parameters
    ----------
    found : Prediction, or mapping of str to Surface
        The structures get the training data's numbers where those are known, and otherwise count from 1.
    image : Volume
        The scan, on whose grid the result lies.

    Returns
    -------
    Volume
    """
    masks, numbers = _masks(found, image), _numbers(found)
    largest_first = sorted(masks, key=lambda name: -np.count_nonzero(masks[name].values))
    return _painted({name: masks[name] for name in largest_first}, numbers, image)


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
    subject: str = "",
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
    subject : str, optional
        If given, ``<subject>.seg.nrrd`` for 3D Slicer and ``<subject>_labels.nii.gz`` are written too, and last.

    Returns
    -------
    list of Path
        The files written.
    """
    inputs, stems = list(inputs), file_names(prediction.surfaces)
    masks = {Path(folder, stems[name] + _NIFTI_SUFFIX): mask for name, mask in _masks(prediction, image).items()}
    endings = (SLICER_SUFFIX, _LABEL_MAP_ENDING + _NIFTI_SUFFIX) if subject else ()
    label_maps = [Path(folder, file_name(subject) + ending) for ending in endings]
    if clash := set(masks) & set(label_maps):
        raise FileError(clash.pop(), "would be both a structure's mask and the label map; rename the scan")
    refuse_to_replace(inputs, [*masks, *label_maps])
    with exporting(folder, f"prediction from {next(iter(prediction.surfaces))}", inputs):
        written = write_prediction(folder, prediction, mesh_format, inputs)
        for path, mask in progress.part(0.0, 0.6).track(masks.items(), "Writing masks"):
            write_bytes(path, nifti_bytes(on_whole_grid(mask.with_values(mask.values.astype(np.uint8)), image)))
        for path in progress.part(0.6, 1.0).track(label_maps):
            write_label_map(path, prediction, image)
    return [*written, *masks, *label_maps]


def write_label_map(
    path: str | Path, found: Found, image: Volume, inputs: Iterable[Path] = (), source: Path | None = None
) -> None:
    """Write all closed structures as one file that overlays the scan.

    Parameters
    ----------
    path : str or Path
        Ends in ``.nii.gz`` for a `label_volume`, in ``.seg.nrrd`` for 3D Slicer, or in ``.dcm`` for a DICOM SEG. The
        last two keep the names, and a structure stays whole where another lies inside it.
    found : Prediction, or mapping of str to Surface
        In LPS millimetres.
    image : Volume
        The scan.
    inputs : iterable of Path, optional
        Files that must not be replaced.
    source : Path, optional
        The DICOM folder or file that ``image`` was read from. A DICOM SEG needs it.
    """
    check_label_map_path(path, inputs, source)
    with exporting(Path(path).parent):
        if source and known_suffix(Path(path), [_DICOM_SUFFIX]):
            masks = {name: on_whole_grid(mask, image) for name, mask in _masks(found, image).items()}
            write_dicom_segmentation(path, masks, image, source)
        elif known_suffix(Path(path), [SLICER_SUFFIX]):
            write_slicer_segmentation(path, *_layers(found, image))
        else:
            write_bytes(path, nifti_bytes(label_volume(found, image)))


def check_label_map_path(path: str | Path, inputs: Iterable[Path], source: Path | None = None) -> None:
    """Refuse, before the segmentation, a path that `write_label_map` would refuse after it."""
    suffix = known_suffix(Path(path), [_NIFTI_SUFFIX, SLICER_SUFFIX, _DICOM_SUFFIX])
    if not suffix:
        raise FileError(path, f"must end in {_NIFTI_SUFFIX} or {SLICER_SUFFIX}, or in {_DICOM_SUFFIX} for a DICOM SEG")
    if suffix == _DICOM_SUFFIX and not (source and volume_format(source) is DICOM):
        raise FileError(path, f"a DICOM SEG needs a scan that was read from DICOM; end the name in {_NIFTI_SUFFIX}")
    refuse_to_replace(inputs, [path])


def _masks(found: Found, image: Volume) -> dict[str, Volume]:
    if isinstance(found, Prediction):
        return masks_of(found.surfaces, found.relations, image)
    return masks_of(found, (), image)


def _numbers(found: Found) -> dict[str, int]:
    surfaces, known = (found.surfaces, found.labels) if isinstance(found, Prediction) else (found, {})
    return known or {name: number for number, name in enumerate(surfaces, 1)}


def _painted(masks: Mapping[str, Volume], numbers: Mapping[str, int], image: Volume) -> Volume:
    """Masks of one box, in their order, on the whole grid."""
    box = next(iter(masks.values()), image)
    labels = np.zeros(box.values.shape, np.min_scalar_type(max(numbers.values())))
    for name, mask in masks.items():
        labels[mask.values] = numbers[name]
    return on_whole_grid(box.with_values(labels), image)


def _layers(found: Found, image: Volume) -> tuple[list[Volume], list[Segment]]:
    """Each structure goes into the first layer in which it overlaps no other."""
    numbers, colours = _numbers(found), found.colours if isinstance(found, Prediction) else {}
    layers, segments = list[dict[str, Volume]](), []
    for index, (name, mask) in enumerate(_masks(found, image).items()):
        taken = [any((mask.values & other.values).any() for other in layer.values()) for layer in layers]
        if all(taken):
            layers.append({})
        layer = [*taken, False].index(False)
        layers[layer][name] = mask
        segments.append(Segment(numbers[name], layer, name, colours.get(name) or rgb_of(structure_colour(name, index))))
    return [_painted(layer, numbers, image) for layer in layers or [{}]], segments
