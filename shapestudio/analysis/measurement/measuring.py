"""Take a protocol's measurements on every subject."""

import re
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from shapestudio.analysis.measurement.table import MeasuredColumn, MeasurementTable, everyone
from shapestudio.core.arrays import Array
from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.executor import parallel_map, serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.subject import Subject
from shapestudio.geometry.measurement.meshes import Mesh
from shapestudio.geometry.measurement.protocol import MeasurementProtocol, with_sizes
from shapestudio.geometry.measurement.thickness import gaps
from shapestudio.geometry.topology import is_closed
from shapestudio.models.shape_model import ShapeModel

# These take a hundred times as long as the others, and gain from several threads.
SLOW_KINDS = ("thickness", "gap")
# Two surfaces touch where they are nearer than this share of their usual distance.
_TOUCHING = 0.25
_NOTEWORTHY_SHARE = 0.05
_OF_A_BEAT = re.compile(r"ed|es|.*(diastol|systol).*|(frame|phase)[-_ ]?\d+", re.IGNORECASE)
_WHY_MISSING = {
    "section-area": "the plane cuts no closed outline",
    "girth": "the plane cuts no closed outline",
    "wall-volume": "the inner structure is the larger",
    "mass": "the inner structure is the larger",
    "thickness": "the surface has no two opposite sides",
}


@serial_blas
def measurement_table(
    cohorts: Mapping[str, Cohort],
    protocol: MeasurementProtocol,
    placed: Mapping[str, Mapping[str, Array]] = {},
    progress: Progress = SILENT,
) -> MeasurementTable:
    """Each surface's volume and area, and the protocol's measurements, for every subject that has any structure.

    ``placed[subject][name]`` is a landmark (3,) whose place on that subject is known.
    """
    protocol = with_sizes(protocol)
    if not protocol.units:
        raise ShapeStudioError("point sets have no volume or area; define a distance or an angle between their points")
    used = {name: cohort for name, cohort in cohorts.items() if name in protocol.means}
    for name, cohort in used.items():
        if not protocol.fits(name, Surface(cohort.points[0], cohort.faces)):
            raise NotCorrespondedError(f"the measurements of {name} are defined on another mesh")
    identities = {each.id: each for cohort in used.values() for each in cohort.identities}
    shapes: dict[str, dict[str, Array]] = {subject: {} for subject in identities}
    for name, cohort in used.items():
        for subject, points in zip(cohort.subjects, cohort.points, strict=True):
            shapes[subject][name] = points

    def row(subject: str) -> dict[str, float]:
        return protocol.values(shapes[subject], placed.get(subject, {}))

    if any(each.kind in SLOW_KINDS for each in protocol.definitions):
        rows = list(parallel_map(row, shapes, progress, "Measuring"))
    else:
        rows = [row(subject) for subject in progress.track(shapes, "Measuring")]
    columns, notes = [], list(_notes_on_the_mean(protocol))
    for each in (each for each in protocol.definitions if each.unit):
        values = np.array([own[each.name] for own in rows])
        columns.append(MeasuredColumn(each.name, each.unit, values, protocol.phrase(each), each.kind))
        needed = protocol.structures_of(each)
        able = {subject: value for subject, value in zip(shapes, values, strict=True) if needed <= set(shapes[subject])}
        if missing := [subject for subject, value in able.items() if np.isnan(value)]:
            cause = _WHY_MISSING.get(each.kind, "its points coincide or fit no such shape")
            notes.append(f"{each.name} is missing where {cause}: {everyone(missing)}.")
        if len(needed) > 1 and not able:
            notes.append(f"{each.name} is missing, since no subject has all of {everyone(sorted(needed))}.")
    return MeasurementTable(tuple(identities.values()), tuple(columns), tuple(notes))


def is_heartbeat(identities: Collection[Subject]) -> bool:
    """Whether the subjects' phases are named as those of a heartbeat, and not as visits."""
    phases = {each.phase for each in identities if each.phase}
    return len(phases) > 1 and all(map(_OF_A_BEAT.fullmatch, phases))


def _notes_on_the_mean(protocol: MeasurementProtocol) -> Iterator[str]:
    for name in protocol.named("structure"):
        if not is_closed(protocol.means[name].faces):
            yield f"{name} is open. Its volume is that with a cap on its opening, and its area is without the cap."
    for each in protocol.definitions:
        if each.kind == "thickness" and len(each.of) == 2 and each.of[0] in protocol.means:
            yield from wall_notes(each.name, *((name, protocol.means[name]) for name in each.of))


def wall_notes(name: str, inner: tuple[str, Surface], outer: tuple[str, Surface]) -> Iterator[str]:
    """What a reader should know about a thickness between two named surfaces."""
    own, other = Mesh.of(inner[1]), Mesh.of(outer[1])
    signed, shares = gaps(own, other)[0], own.point_areas / own.point_areas.sum()
    if other.closed and shares @ np.sign(signed) >= 0:
        yield f"{inner[0]} does not lie inside {outer[0]}, so {name} is the distance from the one to the other."
    elif (touching := shares @ (np.abs(signed) < _TOUCHING * np.median(np.abs(signed)))) > _NOTEWORTHY_SHARE:
        yield (
            f"{touching:.0%} of {inner[0]} touches {outer[0]}, as the base of a ventricle does, and counts toward "
            f"{name} with almost no thickness. A region of {inner[0]} can leave that part out."
        )


def model_protocol(model: ShapeModel, protocol: MeasurementProtocol | None = None) -> MeasurementProtocol:
    """What of a protocol, by default the model's own, can be measured on its shapes, with their volumes and areas."""
    means = model.structures_of(model.mean.points)
    if protocol is None:
        protocol = model.measurements
        if len(protocol.means) == len(means) == 1:
            protocol = protocol.renamed(dict(zip(protocol.means, means, strict=True)))
    own = protocol.within(means, model.relative_pose)
    return with_sizes(MeasurementProtocol({**means, **own.means}, own.landmarks, own.regions, own.definitions))


def points_by_structure(model: ShapeModel, shape: Surface) -> dict[str, Array]:
    """One of a model's shapes, as a protocol takes it."""
    return {name: part.points for name, part in model.structures_of(shape.points).items()}


def along_mode(
    model: ShapeModel,
    mode: int,
    protocol: MeasurementProtocol | None = None,
    deviations: Collection[float] = (-2, -1, 0, 1, 2),
) -> dict[str, Array]:
    """Measure the shapes along one mode.

    Parameters
    ----------
    model : ShapeModel
    mode : int
        Counts from 0.
    protocol : MeasurementProtocol, optional
        By default, the model's own. What the model's structures do not allow is left out.
    deviations : sequence of float
        In standard deviations.

    Returns
    -------
    dict of str to array
        Each measurement at each of ``deviations``, with the volumes and areas.
    """
    own = model_protocol(model, protocol)
    rows = [own.values(points_by_structure(model, model.mode(mode, each))) for each in deviations]
    return {name: np.array([row[name] for row in rows]) for name in own.units}
