"""Many scans segmented in turn, and the table of their volumes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.file_names import comparable, file_name, written_forms
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.volume import Volume
from shapestudio.fitting.image.segment import SegmentingModel, segment
from shapestudio.fitting.inversion import Prediction
from shapestudio.fitting.learned.segment import Segmentation
from shapestudio.fitting.separation import masks_of
from shapestudio.formats.atomic import refuse_to_replace
from shapestudio.formats.exports import exporting
from shapestudio.formats.tables.delimited import write_csv
from shapestudio.study.steps.segmentation import write_segmentation

VOLUMES_TABLE = "volumes.csv"
_STATUSES = ("refused", "doubtful", "corrected", "ok")  # in the order in which they need attention
_CUBIC_MM_PER_ML = 1000.0


@dataclass(frozen=True)
class ScanSummary:
    """A row of the table of volumes.

    Attributes
    ----------
    subject : str
    status : {"refused", "doubtful", "corrected", "ok"}
    confidence : float or None
        From 0 to 1; None for a model without a learned appearance.
    volumes : mapping of str to float
        Of each closed structure's mask, in millilitres.
    intervals : mapping of str to (float, float)
        Their 90% intervals, where the model knows them.
    note : str
        Why the scan was refused, or what else to know about it.
    """

    subject: str
    status: str
    confidence: float | None
    volumes: Mapping[str, float]
    intervals: Mapping[str, tuple[float, float]]
    note: str = ""


def summary_of(subject: str, found: Prediction | str, image: Volume) -> ScanSummary:
    """Measure a segmentation on its scan's grid.

    Parameters
    ----------
    subject : str
    found : Prediction or str
        The segmentation, or the reason why the scan was refused.
    image : Volume

    Returns
    -------
    ScanSummary
    """
    if isinstance(found, str):
        return ScanSummary(subject, "refused", 0.0, {}, {}, found)
    masks = masks_of(found.surfaces, found.relations, image)
    volumes = {name: int(mask.values.sum()) * image.voxel_volume / _CUBIC_MM_PER_ML for name, mask in masks.items()}
    status = "corrected" if found.corrections else "ok"
    if not isinstance(found, Segmentation):
        return ScanSummary(subject, status, None, volumes, {})
    factors = {name: float(np.exp(error)) for name, error in found.volume_errors.items()}
    intervals = {name: (volume / factors[name], volume * factors[name]) for name, volume in volumes.items()}
    status = "doubtful" if found.doubtful and not found.corrections else status
    return ScanSummary(subject, status, found.confidence, volumes, intervals)


def segment_all(
    model: SegmentingModel, images: Mapping[str, Volume], refine: bool = True, progress: Progress = SILENT
) -> Iterator[tuple[str, Volume, Prediction | str]]:
    """Segment scans one after another, so that only one is in memory.

    Parameters
    ----------
    model : TrainedModel
    images : mapping of str to Volume
        By subject, as `find_images` gives them.
    refine : bool
        As for `segment`.
    progress : Progress

    Yields
    ------
    subject : str
    image : Volume
    found : Segmentation or str
        The reason, if the scan was refused.
    """
    for subject, share in progress.split(list(images)):
        share.update(0.0, f"Segmenting {subject}")
        image = images[subject]
        try:
            yield subject, image, segment(model, image, refine=refine, progress=share.quiet())
        except ShapeStudioError as error:
            yield subject, image, str(error)
    progress.update(1.0)


def doubtful_first(summaries: Iterable[ScanSummary]) -> list[ScanSummary]:
    """Refused scans, and then the others by rising confidence."""
    return sorted(summaries, key=lambda each: (_STATUSES.index(each.status), each.confidence or 0.0))


def summary_table(summaries: Sequence[ScanSummary]) -> tuple[list[str], list[list[str]]]:
    """The header and the rows of the table of volumes, for reading."""
    structures = list(dict.fromkeys(name for each in summaries for name in each.volumes))
    rows = [
        [
            each.subject,
            each.status,
            "" if each.confidence is None else f"{each.confidence:.2f}",
            *(f"{each.volumes[name]:.4g}" if name in each.volumes else "" for name in structures),
        ]
        for each in summaries
    ]
    return ["Scan", "Status", "Confidence", *(f"{name} (mL)" for name in structures)], rows


def write_volumes(path: str | Path, summaries: Iterable[ScanSummary], inputs: Iterable[Path] = ()) -> None:
    """Write a row for each scan, the doubtful ones first.

    Parameters
    ----------
    path : str or Path
        A CSV file. Each structure has the columns ``NAME_ml``, ``NAME_ml_low`` and ``NAME_ml_high``.
    summaries : iterable of ScanSummary
    inputs : iterable of Path, optional
        Files that must not be replaced.
    """
    summaries = doubtful_first(summaries)
    structures = list(dict.fromkeys(name for each in summaries for name in each.volumes))

    def row(each: ScanSummary) -> list[object]:
        cells = (
            cell for name in structures for cell in (each.volumes.get(name, ""), *each.intervals.get(name, ("", "")))
        )
        return [each.subject, each.status, "" if each.confidence is None else each.confidence, *cells, each.note]

    columns = (f"{name}_ml{end}" for name in structures for end in ("", "_low", "_high"))
    refuse_to_replace(inputs, [path])
    with exporting(Path(path).parent):
        write_csv(path, ["subject", "status", "confidence", *columns, "note"], map(row, summaries))


def write_batch(
    folder: str | Path,
    results: Iterable[tuple[str, Volume, Prediction | str]],
    mesh_format: str = "ply",
    inputs: Iterable[Path] = (),
) -> list[ScanSummary]:
    """Write each scan's segmentation into ``folder/<subject>``, and ``folder/volumes.csv``: all or nothing.

    Parameters
    ----------
    folder : str or Path
    results : iterable of (str, Volume, Prediction or str)
        As `segment_all` yields them.
    mesh_format : str, default "ply"
    inputs : iterable of Path, optional
        Files that must not be replaced.

    Returns
    -------
    list of ScanSummary
        The doubtful ones first.
    """
    inputs, summaries, stems = list(inputs), [], set[str]()
    with exporting(folder, inputs=inputs):
        for subject, image, found in results:
            summaries.append(summary_of(subject, found, image))
            stem = min(written_forms(subject), key=lambda form: (comparable(form) in stems, form != file_name(subject)))
            stems.add(comparable(stem))
            if not isinstance(found, str):
                write_segmentation(Path(folder, stem), found, image, mesh_format, inputs, subject=subject)
        write_volumes(Path(folder, VOLUMES_TABLE), summaries, inputs)
    return doubtful_first(summaries)
