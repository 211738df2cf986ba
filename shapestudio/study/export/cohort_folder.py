"""A corresponded cohort and its ``quality.csv``, written into a folder that may hold an earlier run.

``quality.csv`` lists each mesh with a checksum. Only a file that it lists, unchanged, is ever replaced or deleted.
"""

import csv
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from shapestudio.core.errors import FileError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.formats.atomic import refuse_to_replace
from shapestudio.formats.discovery import known_suffix
from shapestudio.formats.meshes.files import MESH_SUFFIXES, write_mesh
from shapestudio.formats.points.files import write_particles
from shapestudio.formats.tables.delimited import read_text, write_csv
from shapestudio.study.export.quality_table import QUALITY_HEADER, Key, quality_rows
from shapestudio.study.export.results import file_name
from shapestudio.study.loading.readings import file_digest
from shapestudio.study.shapes import Shape
from shapestudio.study.steps.correspondence import CorrespondenceResult

QUALITY_TABLE = "quality.csv"
_DRAFT = ".shapestudio-draft-"

_NOT_OURS = "was not written by an earlier correspondence, or has changed since; move it, or choose another folder"


@dataclass(frozen=True)
class CohortFolder:
    """``mesh_format`` may also be ``particles``. With ``subfolders``, or several structures, each gets its own."""

    folder: Path
    mesh_format: str = "ply"
    subfolders: bool = False
    inputs: Collection[Path] = ()

    def check(self, shapes: Collection[Shape]) -> None:
        """Refuse before the registration whatever ``write`` would refuse after it."""
        self._earlier_files(self._places(shapes).values())

    def write(self, result: CorrespondenceResult, progress: Progress = SILENT) -> list[Path]:
        """Nothing changes until every file is on disk. Returns the meshes of others that lie among the cohort's."""
        cohorts = result.correspondence.cohorts
        written = {(subject, name) for name, cohort in cohorts.items() for subject in cohort.subjects}
        places = {key: place for key, place in self._places(result.shapes).items() if key in written}
        earlier = self._earlier_files(places.values())
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            for abandoned in self.folder.glob(f"{_DRAFT}*"):  # by a run that was killed
                shutil.rmtree(abandoned, ignore_errors=True)
            with TemporaryDirectory(prefix=_DRAFT, dir=self.folder) as name:
                draft = Path(name)
                for (subject, structure), place in progress.track(places.items(), "Writing the cohort"):
                    surface = cohorts[structure].surface(subject)
                    if self.mesh_format == "particles":
                        write_particles(draft / place, surface.points)
                    else:
                        write_mesh(draft / place, surface)
                files = {key: (place.as_posix(), _checksum(draft / place)) for key, place in places.items()}
                write_csv(draft / QUALITY_TABLE, QUALITY_HEADER, quality_rows(result, files))
                self._move_in(draft, [Path(QUALITY_TABLE), *places.values()], earlier)
        except FileError as error:
            raise FileError(self.folder, error.cause) from None
        except OSError as error:
            raise FileError(error.filename or self.folder, f"cannot be written: {error.strerror}") from None
        return self._strangers(places.values())

    def _places(self, shapes: Collection[Shape]) -> dict[Key, Path]:
        nested = self.subfolders or len({shape.structure for shape in shapes}) > 1
        places = {}
        taken: dict[str, Shape] = {}
        for shape in shapes:
            place = Path(file_name(shape.structure) * nested, f"{file_name(shape.subject)}.{self.mesh_format}")
            # Many file systems ignore letter case.
            if (first := taken.setdefault(str(place).casefold(), shape)) is not shape:
                raise FileError(self.folder / place, f"would hold both {first.subject} and {shape.subject}; rename one")
            places[shape.subject, shape.structure] = place
        return places

    def _earlier_files(self, places: Iterable[Path]) -> list[Path]:
        """The earlier run's meshes. Raises if anything else is in the way."""
        table = self.folder / QUALITY_TABLE
        targets = [self.folder / place for place in places]
        refuse_to_replace(self.inputs, [table, *targets])
        for folder in {self.folder, *self.folder.parents, *(target.parent for target in targets)}:
            if folder.exists() and not folder.is_dir():
                raise FileError(folder, "is a file, not a folder")
        ours = [self.folder / place for place in self._listed(table)] if table.exists() else []
        refuse_to_replace(self.inputs, ours)
        for target in sorted(set(targets) - set(ours)):
            if target.exists():
                raise FileError(target, _NOT_OURS)
        return ours

    def _listed(self, table: Path) -> Iterator[Path]:
        try:
            rows = list(csv.reader(read_text(table).splitlines(keepends=True)))
        except csv.Error:
            rows = []
        if not rows or tuple(rows[0][-2:]) != QUALITY_HEADER[-2:]:
            raise FileError(table, _NOT_OURS)
        for *_, name, checksum in (row for row in rows[1:] if len(row) > 2 and row[-2]):
            # The table guards a name that looks like a formula with an apostrophe.
            for place in {Path(name), Path(name.removeprefix("'"))}:
                path = self.folder / place
                inside = not place.anchor and ".." not in place.parts
                if inside and path.is_file() and _checksum(path) == checksum:
                    yield place

    def _move_in(self, draft: Path, places: Collection[Path], earlier: Collection[Path]) -> None:
        for folder in {self.folder / place.parent for place in places}:
            folder.mkdir(exist_ok=True)
        # In this order, a kill at any moment leaves only meshes of one run, all listed in the table.
        for path in earlier:
            path.unlink()
        for place in places:
            (draft / place).replace(self.folder / place)
        for folder in {path.parent for path in earlier} - {self.folder}:
            with suppress(OSError):
                folder.rmdir()

    def _strangers(self, places: Collection[Path]) -> list[Path]:
        ours = {self.folder / place for place in places}
        nested = any(path.parent != self.folder for path in ours)
        found = [*self.folder.glob("[!.]*"), *(self.folder.glob("[!.]*/[!.]*") if nested else ())]
        return sorted(path for path in found if known_suffix(path, MESH_SUFFIXES) and path not in ours)


def _checksum(path: Path) -> str:
    return "sha256:" + file_digest(path)[:16]
