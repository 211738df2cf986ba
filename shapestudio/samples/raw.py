"""A synthetic cohort as it would come from a scanner: every subject with a mesh of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Covariates
from shapestudio.core.shapes import Surface
from shapestudio.formats.atomic import all_or_nothing
from shapestudio.formats.meshes.files import write_mesh
from shapestudio.formats.tables.delimited import write_csv


@dataclass(frozen=True, eq=False)
class RawSample:
    """Synthetic meshes that do not correspond yet.

    Attributes
    ----------
    surfaces : mapping
        ``surfaces[structure][subject]`` is a ``Surface``.
    covariates : Covariates
    truth : mapping of str to array
        The measurements that the shapes were built with, in the order of the table's rows.
    """

    surfaces: Mapping[str, Mapping[str, Surface]]
    covariates: Covariates
    truth: Mapping[str, Array]

    @all_or_nothing()
    def write(self, folder: str | Path) -> None:
        """Write ``<structure>/<subject>.ply`` and ``table.csv`` into a folder."""
        for structure, own in self.surfaces.items():
            for subject, surface in own.items():
                write_mesh(Path(folder, structure, f"{subject}.ply"), surface)
        columns = self.covariates.columns
        rows = zip(*(column.texts for column in columns), strict=True)
        write_csv(Path(folder, "table.csv"), [column.name for column in columns], rows)
