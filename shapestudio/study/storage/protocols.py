"""Definitions of measurements on disk."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from shapestudio.core.errors import FileError
from shapestudio.core.words import listed
from shapestudio.formats.archives.archive import read_archive, write_archive
from shapestudio.formats.archives.records import Records
from shapestudio.geometry.measurement.protocol import PROTOCOL_CLASSES, MeasurementProtocol
from shapestudio.study.results.measurements import protocol_of, with_protocol
from shapestudio.study.state import Study
from shapestudio.study.storage.models import MODEL_SUFFIX, load_model
from shapestudio.study.storage.project import is_project, load_project

PROTOCOL_SUFFIX = ".ssd"
_KIND, _VERSION = "file of measurements", 1


def save_measurements(path: str | Path, protocol: MeasurementProtocol) -> None:
    """Save definitions of measurements. The file holds mean shapes, and no subject's name or shape.

    Parameters
    ----------
    path : str or Path
        Usually ends in ``.ssd``.
    protocol : MeasurementProtocol
    """
    write_archive(path, _KIND, _VERSION, Records(PROTOCOL_CLASSES, Path()).record(protocol.within(protocol.means)))


def load_measurements(path: str | Path) -> MeasurementProtocol:
    """Read definitions of measurements.

    Parameters
    ----------
    path : str or Path
        A file from ``save_measurements``, a model or a project.

    Returns
    -------
    MeasurementProtocol
    """

    def build(record: dict[str, Any], _version: int) -> MeasurementProtocol:
        protocol = Records(PROTOCOL_CLASSES, Path()).value(record)
        if not isinstance(protocol, MeasurementProtocol):
            raise TypeError("the record is not of measurements")
        return protocol

    if is_project(Path(path)):
        protocol = load_project(path).measurements
    elif Path(path).suffix.lower() == MODEL_SUFFIX:
        protocol = load_model(path).measurements
    else:
        return read_archive(path, _KIND, _VERSION, build)
    if not (protocol and (protocol.definitions or protocol.regions)):
        raise FileError(path, "holds no definitions of measurements")
    return protocol


def with_opened_definitions(study: Study, path: Path) -> Study:
    """The study with a file's definitions in place of its own, carried to its mean shapes."""
    opened = replace(study, measurements=load_measurements(path), other_sources=(*study.other_sources, path))
    carried = protocol_of(opened)
    if not (carried.definitions or carried.regions):
        raise FileError(path, f"defines nothing on {listed(study.structures, 'or')}")
    # What could not be carried stays in the study, so that the table's notes go on naming it.
    return opened if carried.notes else with_protocol(opened, carried)
