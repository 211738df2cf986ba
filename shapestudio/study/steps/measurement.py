"""From cohorts and definitions to a table of measurements."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapestudio.analysis.measurement.measuring import is_heartbeat, measurement_table
from shapestudio.analysis.measurement.table import MeasurementTable, joined_tables
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.words import listed
from shapestudio.geometry.anatomy.anchors import anchor
from shapestudio.geometry.anatomy.frames import mean_shape
from shapestudio.geometry.closest import distances_to
from shapestudio.geometry.measurement.definitions import Measurement
from shapestudio.geometry.measurement.protocol import MeasurementProtocol
from shapestudio.geometry.procrustes import best_pose
from shapestudio.models.phases.cohort import PhaseCohort
from shapestudio.study.anatomy.anchored import AnchoredLandmarks, read_anchored
from shapestudio.study.anatomy.renumbering import numbered_like

AnyCohorts = Cohort | PhaseCohort | Mapping[str, Cohort] | Mapping[str, PhaseCohort]
Landmarked = AnchoredLandmarks | str | Path | None
# This many subjects settle where the structures lie on average, which only the drawing needs.
_ARRANGED_BY = 50
_SAME_PLACE = 1e-6  # mm


@serial_blas
def define_measurements(
    cohorts: AnyCohorts,
    definitions: Iterable[Measurement] = (),
    landmarks: Landmarked = None,
    saved: MeasurementProtocol | None = None,
) -> MeasurementProtocol:
    """Set up measurements on the cohorts' mean shapes.

    Parameters
    ----------
    cohorts : Cohort or PhaseCohort, or a mapping of them by structure
    definitions : iterable of Measurement
        They may name the structures, the landmarks, a point set's points, and all that ``saved`` holds.
    landmarks : path or AnchoredLandmarks, optional
        Of one or more subjects, or of the mean.
    saved : MeasurementProtocol, optional
        Definitions from a model or from another cohort. Where the meshes differ, its mean is registered to theirs.

    Returns
    -------
    MeasurementProtocol
        Its ``with_landmarks``, ``painted`` and ``adding`` define more.
    """
    own = by_name(cohorts)
    marks, wholes = _anchored(landmarks, own), _means({name: each.unrestricted for name, each in own.items()})
    means = {name: each.region.of(wholes[name]) if each.region else wholes[name] for name, each in own.items()}
    places = {name: _own_points(each, wholes[name]) for name, each in own.items()}
    for name, whole in wholes.items():
        places[name] |= zip(marks.names_on(name), marks.at(name, whole.points), strict=True)
    protocol = MeasurementProtocol(
        means,
        {name: anchor(each, means[name]) for name, each in places.items() if each},
        wholes={name: wholes[name] for name, each in own.items() if each.region},
        notes=marks.notes,
    )
    return (_with_saved(protocol, saved, own) if saved else protocol).adding(*definitions)


def measure(
    cohorts: AnyCohorts,
    protocol: MeasurementProtocol | Iterable[Measurement] = (),
    landmarks: Landmarked = None,
    cycle: bool | None = None,
    progress: Progress = SILENT,
) -> MeasurementTable:
    """Measure every subject: each surface's volume and area, and whatever is defined.

    Parameters
    ----------
    cohorts : Cohort or PhaseCohort, or a mapping of them by structure
        Over phases, each phase of each subject is a row; the table's ``by_person`` puts them side by side.
    protocol : MeasurementProtocol, or iterable of Measurement
    landmarks : path or AnchoredLandmarks, optional
        Of one or more subjects, or of the mean. A subject whose own are given is measured exactly there.
    cycle : bool, optional
        Whether the phases are of one cycle, so that each volume has a stroke volume and an ejection fraction. By
        default they are if they have names such as ED and ES, diastole and systole, frame01 or phase_1.
    progress : Progress

    Returns
    -------
    MeasurementTable
    """
    own = by_name(cohorts)
    marks = _anchored(landmarks, own)
    if not isinstance(protocol, MeasurementProtocol):
        protocol = define_measurements(own, protocol, marks)
    elif protocol.means.keys() != own.keys() or not all(protocol.fits(key, _first(own[key])) for key in own):
        protocol = define_measurements(own, (), marks, protocol)
    table = measurement_table(own, protocol, placed_landmarks(marks, own), progress)
    return _over_cycle(replace(table, notes=(*protocol.notes, *table.notes)), cycle)


def measure_phases_apart(
    phases: Collection[Mapping[str, Cohort]],
    definitions: Collection[Measurement],
    cycle: bool | None = None,
    progress: Progress = SILENT,
) -> MeasurementTable:
    """``measure`` for phases that were each corresponded on their own, so that only structures can be named."""
    tables = [measure(own, definitions, None, False, part) for own, part in progress.split(phases)]
    return _over_cycle(joined_tables(tables), cycle)


def _over_cycle(table: MeasurementTable, cycle: bool | None) -> MeasurementTable:
    is_cycle = is_heartbeat(table.identities) if cycle is None else cycle
    return table.with_ejection() if is_cycle and table.phases else table


def by_name(cohorts: AnyCohorts) -> dict[str, Cohort]:
    """By structure, with each phase of a subject as a subject."""
    given = cohorts if isinstance(cohorts, Mapping) else {cohorts.structure: cohorts}
    if not given:
        raise ShapeStudioError("there is no cohort to measure")
    return {name: each.stacked if isinstance(each, PhaseCohort) else each for name, each in given.items()}


def _first(cohort: Cohort) -> Surface:
    return Surface(cohort.points[0], cohort.faces)


def _anchored(landmarks: Landmarked, cohorts: Mapping[str, Cohort]) -> AnchoredLandmarks:
    return read_anchored(landmarks, cohorts) if isinstance(landmarks, str | Path) else landmarks or AnchoredLandmarks()


def placed_landmarks(marks: AnchoredLandmarks, cohorts: Mapping[str, Cohort]) -> dict[str, dict[str, Array]]:
    """Each subject's landmarks (3,) by name, with those that were given or corrected as they are."""
    placed: dict[str, dict[str, Array]] = {}
    for name, cohort in cohorts.items():
        for subject, points in zip(cohort.subjects, marks.on(cohort), strict=True) if marks.names_on(name) else ():
            placed.setdefault(subject, {}).update(zip(marks.names_on(name), points, strict=True))
    return placed


def _own_points(cohort: Cohort, whole: Surface) -> dict[str, Array]:
    """A point set's points are landmarks already, by their labels or else by their numbers from 1."""
    if len(cohort.faces):
        return {}
    labels = cohort.unrestricted.point_labels
    named = len(set(labels)) == len(whole.points) and all(labels)
    return dict(zip(labels if named else map(str, range(1, len(whole.points) + 1)), whole.points, strict=True))


def _means(cohorts: Mapping[str, Cohort]) -> dict[str, Surface]:
    """The first structure's mean as its model has it, and the others' where they lie on average beside it."""
    first = next(iter(cohorts.values()))
    means = {name: mean_shape(cohort) for name, cohort in cohorts.items()}
    origin, present = next(iter(means.values())).points, set(first.subjects)
    for name, cohort in list(cohorts.items())[1:]:
        if shared := [subject for subject in cohort.subjects if subject in present][:_ARRANGED_BY]:
            beside = [
                best_pose(first.surface(each).points, origin).apply(cohort.surface(each).points) for each in shared
            ]
            mean = means[name]
            means[name] = mean.with_points(best_pose(mean.points, np.mean(beside, axis=0)).apply(mean.points))
    return means


def _with_saved(
    protocol: MeasurementProtocol, saved: MeasurementProtocol, cohorts: Mapping[str, Cohort]
) -> MeasurementProtocol:
    """With the regions and definitions of ``saved``, and the landmarks that they need and the protocol lacks."""
    if len(saved.means) == len(cohorts) == 1:
        saved = saved.renamed(dict(zip(saved.means, cohorts, strict=True)))
    known = {name for own in protocol.landmarks.values() for name in own.names}
    wanted, lost = {name for each in saved.definitions for name in each.of} - known, []
    for structure in (name for name in cohorts if name in saved.means):
        places = {name: place for name, place in saved.landmarks_on(structure).items() if name in wanted}
        regions, mean = saved.regions.get(structure, {}), protocol.means[structure]
        if not (places or regions):
            continue
        is_same = saved.fits(structure, mean)
        old = saved.means[structure] if is_same else _laid_on(saved, cohorts[structure], structure)
        if places:
            moved = anchor(places, old).at(mean.points)
            protocol = protocol.with_landmarks(dict(zip(places, moved, strict=True)), structure)
        for name, region in regions.items():
            try:
                inside = (
                    replace(region, whole=mean)
                    if is_same
                    else _over(
                        old, region.of(saved.means[structure]), saved.wholes.get(structure, saved.means[structure])
                    )
                )
                protocol = protocol.with_region(name, inside, structure)
            except ShapeStudioError:
                lost.append(name)
    for each in saved.definitions:
        try:
            protocol = protocol.adding(each)
        except ShapeStudioError:
            lost.append(each.name)
    note = f"These are left out, since what they are defined on is not here: {listed(lost, most=len(lost))}."
    return replace(protocol, notes=(*protocol.notes, note)) if lost else protocol


def _laid_on(saved: MeasurementProtocol, cohort: Cohort, structure: str) -> Surface:
    """The cohort's mesh, on the saved mean."""
    try:
        whole = numbered_like(saved.wholes.get(structure, saved.means[structure]), cohort.unrestricted)
    except ShapeStudioError as error:
        raise ShapeStudioError(f"the mean on which the measurements were defined does not fit: {error}") from None
    return cohort.region.of(whole) if cohort.region else whole


def _over(mesh: Surface, part: Surface, whole: Surface) -> Array:
    """(M,) which of a mesh's points are as near to a ``part`` of a surface as to the ``whole``."""
    if not len(part.faces):
        return np.array([lengths(part.points - point).min() < _SAME_PLACE for point in mesh.points])
    return distances_to(mesh.points, part) <= distances_to(mesh.points, whole) + _SAME_PLACE
