"""Measurements and values on the surface, as tables and maps."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from shapestudio.analysis.measurement.surface_values import SurfaceValues
from shapestudio.analysis.measurement.table import MeasurementTable
from shapestudio.core.file_names import file_names
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.formats.atomic import all_or_nothing, refuse_to_replace, write_bytes
from shapestudio.formats.exports import exporting
from shapestudio.formats.meshes.writers import vtp_bytes
from shapestudio.formats.tables.delimited import write_csv

SURFACE_EXPORT = "surface values"


@all_or_nothing()
def write_measurements(path: str | Path, table: MeasurementTable, inputs: Iterable[Path] = ()) -> None:
    """Write a CSV table with the column ``subject`` and one for each measurement. A missing value is an empty cell.

    Parameters
    ----------
    path : str or Path
    table : MeasurementTable
        If its rows are phases, the columns ``person`` and ``phase`` say whose and which.
    inputs : iterable of Path, optional
        Files that must not be replaced.
    """
    refuse_to_replace(inputs, [Path(path)])
    labels = [name for name in ("person", "phase") if table.phases and name not in table.names]
    values = np.column_stack([each.values for each in table.columns])
    rows = (
        [each.id, *(getattr(each, name) for name in labels), *_cells(own)]
        for each, own in zip(table.identities, values, strict=True)
    )
    write_csv(path, ["subject", *labels, *table.names], rows)


def write_surface_values(
    folder: str | Path,
    cohort: Cohort,
    quantities: Sequence[SurfaceValues],
    inputs: Collection[Path] = (),
    progress: Progress = SILENT,
) -> None:
    """Write quantities on one structure, in place of an earlier export of them.

    ``mean.vtp`` is the mean shape with the point arrays ``NAME mean`` and ``NAME sd``. ``means.csv`` has each subject's
    mean over its area. ``subjects/<subject>.vtp`` is the subject's shape with a point array for each quantity.

    Parameters
    ----------
    folder : str or Path
    cohort : Cohort
    quantities : sequence of SurfaceValues
    inputs : collection of Path, optional
        Files that must not be replaced.
    progress : Progress
    """
    folder = Path(folder)
    rows = [{subject: row for row, subject in enumerate(each.subjects)} for each in quantities]
    present = [subject for subject in cohort.subjects if any(subject in own for own in rows)]
    paths = {subject: folder / "subjects" / f"{stem}.vtp" for subject, stem in file_names(present).items()}
    refuse_to_replace(inputs, [folder / "mean.vtp", folder / "means.csv", *paths.values()])
    summary = {
        f"{each.name} {word}": values
        for each in quantities
        for word, values in (("mean", each.mean), ("sd", each.deviation))
    }
    pairs = list(zip(quantities, rows, strict=True))
    with exporting(folder, SURFACE_EXPORT, inputs):
        write_bytes(folder / "mean.vtp", vtp_bytes(quantities[0].mean_shape, summary))
        means = (
            [name, *(float(each.means[own[name]]) if name in own else "" for each, own in pairs)] for name in present
        )
        write_csv(folder / "means.csv", ["subject", *(each.name for each in quantities)], means)
        for subject, path in progress.track(paths.items(), "Writing meshes"):
            arrays = {each.name: each.values[own[subject]] for each, own in pairs if subject in own}
            write_bytes(path, vtp_bytes(cohort.surface(subject), arrays))


def _cells(values: Iterable[float]) -> list[float | str]:
    return ["" if np.isnan(value) else float(value) for value in values]
