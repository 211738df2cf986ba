"""A folder for each phase, to cohorts that correspond across subjects and phases."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.executor import parallel_map
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import DEFAULT_POINTS, Cohort, Surface
from shapestudio.core.words import listed
from shapestudio.correspondence.cohort import Correspondence
from shapestudio.correspondence.quality import FitQuality, fit_quality
from shapestudio.correspondence.single import register
from shapestudio.geometry.vectors import radius_of
from shapestudio.models.phases.cohort import PhaseCohort, phase_cohort, stack_phases
from shapestudio.study.loading.cohorts import cohort_of
from shapestudio.study.loading.inputs import load_shapes
from shapestudio.study.quality.checks import check_shapes, corrected
from shapestudio.study.quality.pieces import usable_surface
from shapestudio.study.shapes import Loaded, Shape, by_structure, by_subject, let_in
from shapestudio.study.steps.correspondence import CorrespondenceResult, correspond_shapes

PhaseShapes = Mapping[str, Sequence[Shape]]

# In radii. Landmarks this far from every surface fix the rotation and pull on no point.
_ANCHOR_DISTANCE = 8.0


def read_phases(
    folders: Iterable[str | Path],
    structures: Mapping[str, str] | None = None,
    progress: Progress = SILENT,
    options: ReadOptions = BY_EVIDENCE,
) -> dict[str, Loaded]:
    """The shapes of each phase, which is named after its folder. A subject's name may end in its phase's."""
    paths = [Path(folder) for folder in folders]
    named = {path.resolve().name: path for path in paths}
    if len(paths) < 2 or len(named) < len(paths):
        raise ShapeStudioError("give two or more folders with different names, one for each phase, in order")
    phases = {}
    for (phase, path), part in progress.split(named.items()):
        loaded = load_shapes([path], structures, part, options)
        loaded.raise_refusals()
        if not loaded.shapes:
            raise ShapeStudioError(f"{path} holds no shapes{''.join(f'; {item}' for item in loaded.left_out[:1])}")
        phases[phase] = replace(loaded, shapes=tuple(_without_phase(shape, phase) for shape in loaded.shapes))
    return phases


def as_phase_cohorts(phases: PhaseShapes) -> dict[str, PhaseCohort] | None:
    """A cohort for each structure if the shapes correspond already, and otherwise None."""
    try:
        return _joined(
            {
                phase: {name: cohort_of(group) for name, group in by_structure(shapes).items()}
                for phase, shapes in phases.items()
            }
        )
    except NotCorrespondedError:
        return None


def stacked_cohorts(loaded: Mapping[str, Loaded], include: Collection[str] = ()) -> dict[str, Cohort]:
    """For each structure, the corresponded shapes of ``read_phases`` in one cohort, as ``stack_phases`` makes it."""
    structures: dict[str, dict[str, Cohort]] = {}
    for phase, each in loaded.items():
        for name, shapes in by_structure(let_in(each.shapes, include)).items():
            cohort = cohort_of(shapes, each.left_out)
            structures.setdefault(name, {})[phase] = replace(cohort, notes=(*each.notes, *cohort.notes))
    return {name: stack_phases(phases) for name, phases in structures.items()}


def correspond_phases(
    phases: PhaseShapes, points: int = DEFAULT_POINTS, progress: Progress = SILENT
) -> dict[str, CorrespondenceResult]:
    """The first phase is corresponded across subjects; then each subject's mesh follows it from phase to phase.

    A subject that has no earlier phase starts from the first phase's mean shapes.
    """
    if not set.intersection(*({(each.subject, each.structure) for each in shapes} for shapes in phases.values())):
        raise ShapeStudioError("no subject has a structure in every phase; are they named alike?")
    results: dict[str, CorrespondenceResult] = {}
    latest: dict[tuple[str, str], Surface] = {}
    for (phase, shapes), part in progress.split(phases.items()):
        first = next(iter(results.values()), None)
        results[phase] = (
            _followed(first.registered, latest, shapes, part)
            if first
            else correspond_shapes(shapes, points, progress=part)
        )
        cohorts = results[phase].registered.cohorts
        latest |= {(subject, name): own.surface(subject) for name, own in cohorts.items() for subject in own.subjects}
    return results


def phase_cohorts(results: Mapping[str, CorrespondenceResult]) -> dict[str, PhaseCohort]:
    """A cohort over time for each structure, from the result of ``correspond_phases``."""
    return _joined({phase: result.correspondence.cohorts for phase, result in results.items()})


def left_out_notes(shapes: Iterable[Shape], cohorts: Mapping[str, PhaseCohort]) -> list[str]:
    """Who, among the shapes of all phases, is missing from each structure's cohort."""
    notes = []
    for name, group in by_structure(shapes).items():
        kept = set(cohorts[name].subjects if name in cohorts else ())
        if dropped := dict.fromkeys(shape.subject for shape in group if shape.subject not in kept):
            notes.append(
                f"{name}: left out of the model over time for lack of a usable shape in every phase: "
                f"{listed(dropped)}. Statistics use the phases that they have."
            )
    return notes


def load_phases(
    folders: Iterable[str | Path],
    structures: Mapping[str, str] | None = None,
    points: int = DEFAULT_POINTS,
    progress: Progress = SILENT,
    options: ReadOptions = BY_EVIDENCE,
    include: Collection[str] = (),
) -> dict[str, PhaseCohort]:
    """Read a folder for each phase, and put the shapes in correspondence if they are not.

    Parameters
    ----------
    folders : iterable of paths
        Meshes or label maps, in order of time. A phase takes its folder's name.
    structures : mapping, optional
        Each structure's name and its labels, as for ``read_shapes``.
    points : int
        The number of points of each mesh, if the shapes are raw.
    progress, options, include
        As for ``load_cohorts``.

    Returns
    -------
    dict of PhaseCohort
        By structure, of the sound shapes. ``stacked`` gives them all for statistics, though a subject lacks a phase.
    """
    loaded = read_phases(folders, structures, progress.part(0, 0.2), options)
    phases = {phase: let_in(each.shapes, include) for phase, each in loaded.items()}
    cohorts = as_phase_cohorts(phases) or phase_cohorts(correspond_phases(phases, points, progress.part(0.2, 1)))
    return {name: _with_reading(cohort, loaded.values()) for name, cohort in cohorts.items()}


def _with_reading(cohort: PhaseCohort, loaded: Collection[Loaded]) -> PhaseCohort:
    """With the notes on how the files were read, and the subjects that reading left out."""
    joined = cohort.joined
    unread = (item for each in loaded for item in each.left_out if item.structure == joined.structure)
    said = (note for each in loaded for note in each.notes)
    left_out, notes = dict.fromkeys([*unread, *joined.left_out]), dict.fromkeys([*said, *joined.notes])
    return replace(cohort, joined=replace(joined, left_out=tuple(left_out), notes=tuple(notes)))


def _without_phase(shape: Shape, phase: str) -> Shape:
    """Meshes that lie directly in a phase's folder took its name for their structure."""
    subject = re.sub(rf"(?<=.)[-_. ]{re.escape(phase)}$", "", shape.subject, flags=re.IGNORECASE)
    return replace(shape, subject=subject, structure="shape" if shape.structure == phase else shape.structure)


def _joined(phases: Mapping[str, Mapping[str, Cohort]]) -> dict[str, PhaseCohort]:
    names = [name for name in next(iter(phases.values())) if all(name in cohorts for cohorts in phases.values())]
    if not names:
        raise ShapeStudioError("no structure is present in every phase")
    return {name: phase_cohort({phase: cohorts[name] for phase, cohorts in phases.items()}) for name in names}


def _followed(
    first: Correspondence, latest: Mapping[tuple[str, str], Surface], shapes: Sequence[Shape], progress: Progress
) -> CorrespondenceResult:
    """``latest`` holds the last fit of each subject's structures."""
    shapes, check = corrected(shapes, check_shapes(shapes, progress=progress.part(0, 0.15)))
    subjects, quiet = by_subject(shapes), progress.quiet()

    def from_the_mean(shape: Shape) -> Surface:
        # The subject's other structures settle the pose of a round one.
        others = [each for each in subjects[shape.subject] if first.same_frame and not each.doubts]
        used = {each.structure: each for each in (*others, shape) if each.structure in first.templates}
        surfaces = {name: usable_surface(each, quiet) for name, each in used.items()}
        return register(first.templates, surfaces, progress=quiet)[shape.structure]

    def follow(shape: Shape) -> tuple[Surface, FitQuality] | str:
        if shape.structure not in first.cohorts:
            return "no subject has it in the first phase"
        try:
            surface = usable_surface(shape, quiet)
            fit = _in_same_pose(latest[shape.key], surface, quiet) if shape.key in latest else from_the_mean(shape)
        except ShapeStudioError as error:
            return str(error)
        return fit, fit_quality(fit, surface)

    fits: dict[str, dict[str, Surface]] = {}
    quality, failures = {}, {}
    for shape, outcome in zip(shapes, parallel_map(follow, shapes, progress.part(0.15, 1), "Following"), strict=True):
        if isinstance(outcome, str):
            failures[shape.subject, shape.structure] = outcome
        else:
            fits.setdefault(shape.structure, {})[shape.subject], quality[shape.subject, shape.structure] = outcome
    cohorts = {
        name: Cohort(tuple(own), np.array([fit.points for fit in own.values()]), first.cohorts[name].faces, name)
        for name, own in fits.items()
    }
    return CorrespondenceResult(
        replace(first, cohorts=cohorts, quality=quality, failures=failures), tuple(shapes), check
    )


def _in_same_pose(template: Surface, surface: Surface, progress: Progress) -> Surface:
    """A ventricle is nearly round, so a free search for its pose would turn it between phases."""
    axes = np.linalg.eigh(np.cov(template.points.T))[1].T
    anchors = template.points.mean(axis=0) + _ANCHOR_DISTANCE * radius_of(template.points) * np.vstack([axes, -axes])
    return register({"shape": template}, {"shape": surface}, np.stack([anchors, anchors], axis=1), progress)["shape"]
