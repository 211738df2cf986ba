"""Every subject's landmarks as files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.file_names import file_names
from shapestudio.core.words import listed
from shapestudio.formats.atomic import refuse_to_replace
from shapestudio.formats.exports import exporting
from shapestudio.formats.meshes.files import write_mesh
from shapestudio.formats.points.writers import write_markups, write_tps
from shapestudio.formats.tables.delimited import write_csv
from shapestudio.study.anatomy.sources import MEAN, MarkedShape
from shapestudio.study.anatomy.transferred import SUMMARY_COLUMNS, TransferredLandmarks

LANDMARK_FORMATS = {"mrk.json": "Slicer markups", "csv": "CSV table", "tps": "TPS"}
POINT_CHECKS, LANDMARK_CHECKS = "disagreement.csv", "accuracy.csv"
_POINT_COLUMNS = ("subject", "landmark", "structure", "origin", "disagreement", "leave_one_out_error", "doubt")


def write_landmarks(
    folder: str | Path, landmarks: TransferredLandmarks, kind: str = "mrk.json", inputs: Iterable[Path] = ()
) -> None:
    """Write every subject's landmarks, with ``disagreement.csv`` and ``accuracy.csv``, in place of earlier ones.

    Parameters
    ----------
    folder : str or Path
    landmarks : TransferredLandmarks
    kind : {"mrk.json", "csv", "tps"}
        ``<subject>.mrk.json`` for 3D Slicer, in which a doubtful subject's points are described as such; or one
        ``landmarks.csv`` or ``landmarks.tps``, which leaves the doubtful subjects out.
    inputs : iterable of Path, optional
        Files that must not be replaced. If one would be, ``FileError`` is raised and nothing is written.
    """
    if kind not in LANDMARK_FORMATS:
        raise ShapeStudioError(f"landmarks are written as {listed(LANDMARK_FORMATS, 'or')}, not as {kind}")
    folder, inputs = Path(folder), list(inputs)
    markups = {name: folder / f"{stem}.{kind}" for name, stem in file_names(landmarks.subjects).items()}
    pooled, points = folder / f"landmarks.{kind}", dict(zip(landmarks.subjects, landmarks.points, strict=True))
    targets = list(markups.values()) if kind == "mrk.json" else [pooled]
    refuse_to_replace(inputs, [*targets, folder / POINT_CHECKS, folder / LANDMARK_CHECKS])
    sure = {subject: own for subject, own in points.items() if subject not in landmarks.doubts}
    with exporting(folder, "landmarks", inputs):
        if kind == "tps":
            write_tps(pooled, sure)
        elif kind == "csv":
            rows = (
                [subject, name, *point.tolist()]
                for subject, own in sure.items()
                for name, point in zip(landmarks.names, own, strict=True)
            )
            write_csv(pooled, ("subject", "landmark", "x", "y", "z"), map(_blanked, rows))
        else:
            for row, (subject, path) in enumerate(markups.items()):
                origins = (landmarks.origin(row, column) for column in range(len(landmarks.names)))
                remarks = ["; ".join(filter(None, [each, landmarks.doubts.get(subject)])) for each in origins]
                write_markups(path, landmarks.names, points[subject], remarks)
        write_csv(folder / POINT_CHECKS, _POINT_COLUMNS, map(_blanked, _point_rows(landmarks)))
        write_csv(folder / LANDMARK_CHECKS, SUMMARY_COLUMNS, map(_blanked, landmarks.summary()))


def write_marked_mean(folder: Path, mean: MarkedShape, inputs: Iterable[Path] = ()) -> None:
    """Write ``mean.ply`` and ``mean.mrk.json``, which serve as the source for any cohort of that structure."""
    mesh, markups = folder / f"{MEAN}.ply", folder / f"{MEAN}.mrk.json"
    refuse_to_replace(inputs, [mesh, markups])
    with exporting(folder):
        write_mesh(mesh, mean.surface)
        write_markups(markups, list(mean.landmarks), np.array(list(mean.landmarks.values())))


def _point_rows(landmarks: TransferredLandmarks) -> Iterator[list[object]]:
    for row, subject in enumerate(landmarks.subjects):
        for column, (name, structure) in enumerate(zip(landmarks.names, landmarks.structures, strict=True)):
            checks = float(landmarks.disagreement[row, column]), float(landmarks.errors[row, column])
            yield [subject, name, structure, landmarks.origin(row, column), *checks, landmarks.doubts.get(subject, "")]


def _blanked(row: Iterable[object]) -> list[object]:
    return ["" if isinstance(cell, float) and np.isnan(cell) else cell for cell in row]
