"""A whole study as one versioned file, which opens without its sources and without recomputing."""

from pathlib import Path
from typing import Any

from shapestudio.formats.archive import read_archive, write_archive
from shapestudio.formats.atomic import refuse_to_replace
from shapestudio.formats.records import Records
from shapestudio.study.state import Study

PROJECT_SUFFIX = ".ssp"
_KIND, _VERSION = "project", 1


def is_project(path: Path) -> bool:
    return path.suffix.lower() == PROJECT_SUFFIX


def save_project(path: str | Path, study: Study) -> None:
    refuse_to_replace(study.sources, [path])
    write_archive(path, _KIND, _VERSION, _records(path).record(study))


def load_project(path: str | Path) -> Study:
    def build(record: dict[str, Any]) -> Study:
        study = _records(path).value(record)
        if not isinstance(study, Study):
            raise TypeError("the record is not a study")
        return study

    return read_archive(path, _KIND, _VERSION, build)


def _records(path: str | Path) -> Records:
    from shapestudio.study.stored_classes import STORED_CLASSES  # brings in every kind of result

    return Records(STORED_CLASSES, Path(path).parent)
