"""A corresponded cohort and its ``quality.csv``, written into a folder that may hold an earlier run.

``quality.csv`` lists each mesh with a checksum. Only a file that it lists, unchanged, is ever replaced or deleted.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from shapestudio.core.errors import FileError
from shapestudio.core.file_names import file_names
from shapestudio.core.progress import SILENT, Progress
from shapestudio.formats.atomic import (
    all_or_nothing,
    file_identity,
    recover,
    refuse_to_replace,
    remove,
    staged_checksum,
)
from shapestudio.formats.discovery import known_suffix
from shapestudio.formats.exports import QUALITY_TABLE, cohort_entries, is_unchanged, own_files
from shapestudio.formats.meshes.files import MESH_SUFFIXES, write_mesh
from shapestudio.formats.points.files import write_particles
from shapestudio.formats.tables.delimited import write_csv
from shapestudio.study.quality.table import QUALITY_HEADER, Key, quality_rows
from shapestudio.study.shapes import Shape
from shapestudio.study.steps.correspondence import CorrespondenceResult

__all__ = ["QUALITY_TABLE", "CohortFolder"]

_NOT_OURS = "was not written by an earlier correspondence, or has changed since; move it, or choose another folder"


@dataclass(frozen=True)
class CohortFolder:
    """Where and how a cohort is written.

    Attributes
    ----------
    folder : Path
    mesh_format : str
        A mesh format, or "particles".
    subfolders : bool
        Whether a single structure gets a subfolder, as several always do.
    inputs : collection of Path
        Files that must be neither replaced nor removed.
    """

    folder: Path
    mesh_format: str = "ply"
    subfolders: bool = False
    inputs: Collection[Path] = ()

    def check(self, shapes: Collection[Shape]) -> None:
        """Refuse before the registration whatever ``write`` would refuse after it."""
        self._earlier_files(self._places(shapes).values())

    @all_or_nothing()
    def write(self, result: CorrespondenceResult, progress: Progress = SILENT) -> list[Path]:
        """Replace the earlier cohort, whole or not at all.

        Returns
        -------
        list of Path
            Other meshes that lie among the cohort's, and would be read with it.
        """
        cohorts = result.registered.cohorts
        written = {(subject, name) for name, cohort in cohorts.items() for subject in cohort.subjects}
        places = {key: place for key, place in self._places(result.shapes).items() if key in written}
        earlier = self._earlier_files(places.values())
        files = {}
        for (subject, structure), place in progress.track(places.items(), "Writing the cohort"):
            path, surface = self.folder / place, cohorts[structure].surface(subject)
            if self.mesh_format == "particles":
                write_particles(path, surface.points)
            else:
                write_mesh(path, surface)
            files[subject, structure] = (place.as_posix(), staged_checksum(path))
        write_csv(self.folder / QUALITY_TABLE, QUALITY_HEADER, quality_rows(result, files))
        for path in earlier:
            remove(path)
        return self._other_meshes(places.values(), earlier)

    def _places(self, shapes: Collection[Shape]) -> dict[Key, Path]:
        """Each shape's path within the folder."""
        folders = file_names(shape.structure for shape in shapes)
        if not self.subfolders and len(folders) == 1:
            folders = dict.fromkeys(folders, "")
        stems = file_names(shape.subject for shape in shapes)
        return {
            (shape.subject, shape.structure): Path(
                folders[shape.structure], f"{stems[shape.subject]}.{self.mesh_format}"
            )
            for shape in shapes
        }

    def _earlier_files(self, places: Iterable[Path]) -> list[Path]:
        """The earlier run's meshes. Raises if anything else is in the way."""
        table = self.folder / QUALITY_TABLE
        targets = [self.folder / place for place in places]
        refuse_to_replace(self.inputs, [table, *targets])
        folders = {self.folder, *(target.parent for target in targets)}
        for folder in {*folders, *self.folder.parents}:
            if folder.exists() and not folder.is_dir():
                raise FileError(folder, "is a file, not a folder")
        for folder in folders:
            recover(folder)
        entries = cohort_entries(self.folder)
        if entries is None:
            raise FileError(table, _NOT_OURS)
        ours = [path for path, entry in sorted(entries.items()) if is_unchanged(path, entry.checksum)]
        refuse_to_replace(self.inputs, ours)
        absent_or_ours = {None, *map(file_identity, ours)}
        for target in sorted(targets):
            if file_identity(target) not in absent_or_ours:
                raise FileError(target, _NOT_OURS)
        return ours

    def _other_meshes(self, places: Collection[Path], earlier: Collection[Path]) -> list[Path]:
        nested = any(place.parent.name for place in places)
        found = {*self.folder.glob("[!.]*"), *(self.folder.glob("[!.]*/[!.]*") if nested else ())}
        others = sorted(path for path in found - set(earlier) if known_suffix(path, MESH_SUFFIXES))
        results = {path for path, own in own_files(others).items() if own.kind == "result"}
        return [path for path in others if path not in results]
