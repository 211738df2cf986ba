"""A whole study as one versioned file, which opens without its sources and without recomputing."""

from pathlib import Path
from typing import Any

from shapestudio.formats.archives.archive import read_archive, write_archive
from shapestudio.formats.archives.records import Records
from shapestudio.formats.atomic import all_or_nothing, refuse_to_replace
from shapestudio.study.state import Study

PROJECT_SUFFIX = ".ssp"
_KIND = "project"


def is_project(path: Path) -> bool:
    """Whether the file's name is that of a project."""
    return path.suffix.lower() == PROJECT_SUFFIX


@all_or_nothing()
def save_project(path: str | Path, study: Study) -> None:
    """Write a study, with its shapes and results, as one file.

    Parameters
    ----------
    path : str or Path
        Usually ends in ``.ssp``. A file that is there stays whole unless the new one is written whole.
    study : Study

    Raises
    ------
    FileError
        If the file cannot be written, or is one of the study's sources.
    """
    from shapestudio.study.storage.stored_kinds import STORED_KINDS, VERSION  # brings in every kind of result

    refuse_to_replace(study.sources, [path])
    write_archive(path, _KIND, VERSION, Records(STORED_KINDS, Path(path).parent).record(study), compress=True)


def load_project(path: str | Path) -> Study:
    """Read a project of this or any earlier release. Its source files are not needed.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    Study

    Raises
    ------
    FileError
        If the file is damaged, is no project, or was saved by a newer release.
    """
    from shapestudio.study.storage.stored_kinds import MIGRATIONS, STORED_KINDS, VERSION

    def build(record: dict[str, Any], version: int) -> Study:
        due = [step for target, step in sorted(MIGRATIONS.items()) if target > version]
        study = Records(STORED_KINDS, Path(path).parent, due).value(record)
        if not isinstance(study, Study):
            raise TypeError("the record is not a study")
        return study

    return read_archive(path, _KIND, VERSION, build)
