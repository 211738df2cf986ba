"""The table of a study's measurements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from shapestudio.analysis.measurement.table import MeasuredColumn, MeasurementTable
from shapestudio.core.progress import SILENT, Progress
from shapestudio.geometry.measurement.protocol import PROTOCOL_CLASSES, MeasurementProtocol
from shapestudio.study.anatomy.anchored import AnchoredLandmarks, anchored
from shapestudio.study.results.kind import CurrentResult, ResultKind, Task
from shapestudio.study.state import Study
from shapestudio.study.status import CohortStatus, cohort_status_of, fingerprint
from shapestudio.study.steps.measurement import define_measurements, measure


@dataclass(frozen=True, eq=False)
class Measured:
    """A ``table``, and the ``protocol`` that it was made with."""

    table: MeasurementTable
    protocol: MeasurementProtocol


def protocol_of(study: Study, status: CohortStatus | None = None) -> MeasurementProtocol:
    """A study's definitions of measurements and its landmarks, on its present mean shapes."""
    return _defined(study, status or cohort_status_of(study))[0]


def protocol_inputs(study: Study, status: CohortStatus) -> object:
    """Equal wherever ``protocol_of`` gives the same."""
    saved = study.measurements or MeasurementProtocol()
    arrays = [each for own in saved.landmarks.values() for each in (own.corners, own.weights, own.offsets)]
    regions = {name: region for own in saved.regions.values() for name, region in own.items()}
    arrays += [each for region in regions.values() for each in (region.corners, region.weights)]
    drawn = tuple(regions), fingerprint(*arrays)
    return status.of(study.structures).fingerprints, study.landmark_sources.fingerprint, saved.definitions, drawn


def measure_study(study: Study, progress: Progress = SILENT) -> MeasurementTable:
    """The table of the Measure step.

    Parameters
    ----------
    study : Study
        From ``load_project``.
    progress : Progress

    Returns
    -------
    MeasurementTable
    """
    return _measure(Task(study, cohort_status_of(study), "", None), progress).table


def with_protocol(study: Study, protocol: MeasurementProtocol) -> Study:
    """The study with these definitions in place of its own."""
    return replace(study, measurements=replace(protocol, notes=()))


def _defined(study: Study, status: CohortStatus) -> tuple[MeasurementProtocol, AnchoredLandmarks]:
    cohorts = status.of(study.structures).cohorts
    marks = anchored(study.landmark_sources, cohorts, study.shapes) if cohorts else AnchoredLandmarks()
    return define_measurements(cohorts, (), marks, study.measurements), marks


def _measure(task: Task[None], progress: Progress) -> Measured:
    protocol, marks = _defined(task.study, task.status)
    cycle = True if task.study.phases else None
    return Measured(measure(task.single_structures.cohorts, protocol, marks, cycle, progress), protocol)


def _script(results: Sequence[CurrentResult[None, Measured]]) -> Iterator[str]:
    if results:
        yield ('measured = ss.measure_study(study)\nss.write_measurements(out / "measurements.csv", measured)\n')


MEASUREMENTS = ResultKind[None, Measured](
    "measurements",
    "Measuring",
    inputs=lambda task: protocol_inputs(task.study, task.status),
    compute=_measure,
    stored={
        **PROTOCOL_CLASSES,
        "Measured": Measured,
        "MeasurementTable": MeasurementTable,
        "MeasuredColumn": MeasuredColumn,
    },
    script=_script,
    report="shapestudio.figures.report.measurements:measurement_chapters",
    section="Measurements",
    offers=lambda result: result.value.table.as_covariates(),
)
