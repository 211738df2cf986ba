"""Scans in a study: opening them, and comparing a segmentation with a reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.errors import FileError
from shapestudio.core.file_formats import suffixes_of
from shapestudio.core.limits import room_for
from shapestudio.core.matching import match_names
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.words import counted, listed
from shapestudio.formats.discovery import holds_files
from shapestudio.formats.volumes.dicom.frames import is_dicom
from shapestudio.formats.volumes.files import VOLUME_SUFFIXES, read_image, read_label_map, volume_format
from shapestudio.formats.volumes.label_maps import NOT_LABELS, LabelMap
from shapestudio.geometry.label_surface import label_surface
from shapestudio.geometry.voxelise import dice, voxelise
from shapestudio.study.loading.labels import LabelChoice
from shapestudio.study.loading.scan_files import find_images
from shapestudio.study.observations import Scan
from shapestudio.study.steps.segmentation import matching_labels, reference_dice


@dataclass(frozen=True)
class OpenedScans:
    """New ``scans``, ``references`` by the name of their scan, the ``files`` that were read, and ``notices``."""

    scans: Sequence[Scan]
    references: Mapping[str, LabelMap]
    files: Sequence[Path]
    notices: Sequence[str]


def holds_images(path: Path) -> bool:
    """Whether a path is an image file, or a folder of them or of DICOM files."""
    if not path.is_dir():
        return volume_format(path) is not None
    meshes = suffixes_of("mesh", "points")
    return any(map(is_dicom, path.glob("*"))) or holds_files(path, VOLUME_SUFFIXES) or not holds_files(path, meshes)


def open_scans(
    paths: Sequence[Path],
    known: Sequence[Scan] = (),
    shown: Scan | None = None,
    progress: Progress = SILENT,
    options: ReadOptions = BY_EVIDENCE,
) -> OpenedScans:
    """Read a drop of images. Those with grey values are scans, and label maps are references.

    Parameters
    ----------
    paths : sequence of Path
        Files or folders.
    known : sequence of Scan
        Those that are open. A label map goes to the scan of its name or, if it comes alone, to the one ``shown``.
    shown : Scan, optional
    progress : Progress
    options : ReadOptions

    Returns
    -------
    OpenedScans
    """
    files, names = find_images(paths, options=options), {scan.name for scan in known}
    scans, references, notices = [], {}, list(files.remarks)
    for (name, path), part in progress.split(list(files.paths.items())):
        try:
            if labels := _labels_in(path, part.part(0, 0.5), options):
                references[name] = labels
                continue
            image = read_image(path, part.part(0.5, 1), options)
        except FileError as error:
            notices.append(str(error))
            continue
        room_for(image.values.nbytes, f"holding {counted(len(files), 'scan')}", "use `shapestudio segment` for so many")
        fresh = next(each for number in count(1) if (each := name + f" ({number})" * (number > 1)) not in names)
        scans.append(Scan(fresh, image, source=path))
        names.add(fresh)
    owners, given = [*known, *scans], {}
    matched = match_names(references, [scan.name for scan in owners], by_prefix=True).found
    for scan in owners:
        if len(own := matched.get(scan.name, ())) == 1:
            given[scan.name] = list(references)[own[0]]
    if shown and not given and len(references) == len(files) == 1:
        given[shown.name] = next(iter(references))
    if strays := [name for name in references if name not in given.values()]:
        notices.append(f"Labels without a scan of their name: {listed(strays)}. To model them, drop them on Data.")
    return OpenedScans(
        scans, {scan: references[name] for scan, name in given.items()}, list(files.paths.values()), notices
    )


def _labels_in(path: Path, progress: Progress, options: ReadOptions) -> LabelMap | None:
    try:
        return None if path.is_dir() else read_label_map(path, progress, options)
    except FileError as error:
        if error.cause != NOT_LABELS:
            raise
        return None


def reference_outlines(scan: Scan, labels: Mapping[str, str]) -> dict[str, Surface]:
    """The surfaces of a scan's reference, or of a synthetic scan's truth, for the structures that ``labels`` names."""
    if not scan.reference:
        return {name: scan.truth[name] for name in labels if name in scan.truth}
    chosen = {name: LabelChoice.parse(text).among(scan.reference.segments)[0] for name, text in labels.items()}
    return {name: label_surface(scan.reference.tight_mask(segments)) for name, segments in chosen.items()}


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
    return {name: (labels.get(name, ""), scores.get(name, np.nan)) for name in surfaces}
