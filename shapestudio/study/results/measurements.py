"""The table of a study's measurements."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from shapestudio.analysis.measurement.table import MeasuredColumn, MeasurementTable
from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.geometry.anatomy.anchors import anchor
from shapestudio.geometry.measurement.protocol import PROTOCOL_CLASSES, MeasurementProtocol
from shapestudio.study.anatomy.anchored import AnchoredLandmarks, anchored
from shapestudio.study.anatomy.renumbering import numbered_like
from shapestudio.study.anatomy.sources import MarkedShape
from shapestudio.study.results.kind import CurrentResult, ResultKind, Task
from shapestudio.study.state import Study
from shapestudio.study.status import CohortStatus, cohort_status_of, fingerprint
from shapestudio.study.steps.measurement import define_measurements, measure, placed_landmarks


@dataclass(frozen=True, eq=False)
class Measured:
    """A ``table``, the ``protocol`` that it was made with, and each subject's ``landmarks`` (3,) by name."""

    table: MeasurementTable
    protocol: MeasurementProtocol
    landmarks: Mapping[str, Mapping[str, Array]]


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


def measure_study(study: Study, cycle: bool | None = None, progress: Progress = SILENT) -> MeasurementTable:
    """The table of the Measure step.

    Parameters
    ----------
    study : Study
        From ``load_project``.
    cycle : bool, optional
        As for ``measure``.
    progress : Progress

    Returns
    -------
    MeasurementTable
    """
    return _measure(Task(study, cohort_status_of(study), "", cycle), progress).table


def with_protocol(study: Study, protocol: MeasurementProtocol) -> Study:
    """The study with these definitions in place of its own."""
    return replace(study, measurements=replace(protocol, notes=()))


def without_definition(study: Study, protocol: MeasurementProtocol, name: str) -> Study:
    """The study less a definition, a region or a landmark of its ``protocol``, and all that is built on it."""
    sources = study.landmark_sources
    is_landmark = name in sources.names and name not in protocol.units
    study = with_protocol(study, protocol.without(name))
    return replace(study, landmark_sources=sources.renamed(name, "")) if is_landmark else study


def with_measuring_landmark(study: Study, structure: str, name: str, point: Array) -> Study:
    """The study with a landmark placed or moved to a ``point`` (3,) of the mean that ``protocol_of`` gives."""
    status, sources = cohort_status_of(study), study.landmark_sources
    protocol, marked = protocol_of(study, status), sources.of_means.get(structure)
    if name not in (marked.landmarks if marked else ()) and name in protocol.names:
        raise ShapeStudioError(f"the name {name} is taken; give the landmark another")
    mean, earlier = protocol.wholes.get(structure, protocol.means[structure]), {}
    if marked and marked.landmarks:
        anchors = anchor(marked.landmarks, numbered_like(marked.surface, status.cohorts[structure].unrestricted))
        earlier = dict(zip(anchors.names, anchors.at(mean.points), strict=True))
    return replace(study, landmark_sources=sources.with_on_mean(structure, MarkedShape(mean, earlier), name, point))


def _defined(study: Study, status: CohortStatus) -> tuple[MeasurementProtocol, AnchoredLandmarks]:
    cohorts = status.of(study.structures).cohorts
    marks = anchored(study.landmark_sources, cohorts, study.shapes) if cohorts else AnchoredLandmarks()
    return define_measurements(cohorts, (), marks, study.measurements), marks


def _measure(task: Task[bool | None], progress: Progress) -> Measured:
    (protocol, marks), cohorts = _defined(task.study, task.status), task.single_structures.cohorts
    table = measure(cohorts, protocol, marks, task.options, progress)
    return Measured(table, protocol, placed_landmarks(marks, cohorts) if marks.given else {})


def _script(results: Sequence[CurrentResult[bool | None, Measured]]) -> Iterator[str]:
    for result in results:
        yield (
            f"measured = ss.measure_study(study, cycle={result.task.options!r})\n"
            'ss.write_measurements(out / "measurements.csv", measured)\n'
        )


# Its options say whether the phases are of one cycle.
MEASUREMENTS = ResultKind[bool | None, Measured](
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
