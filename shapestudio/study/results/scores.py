"""A study's models with their normal ranges, the patients scored against them, and the cohorts drawn from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.models.norms.calibration import calibrate, calibration_obstacle, with_measurements
from shapestudio.models.norms.design import RangedValue
from shapestudio.models.norms.reference import MIN_PEOPLE
from shapestudio.models.norms.score import Score, score
from shapestudio.models.shape_model import ShapeModel
from shapestudio.models.virtual.cohort import DEFAULT_LIMIT, VirtualCohort, virtual_cohort
from shapestudio.models.virtual.meshes import SampleMesh
from shapestudio.study.results.kind import CurrentResult, ResultKind, Task
from shapestudio.study.results.measurements import protocol_inputs, protocol_of
from shapestudio.study.shapes import Shape
from shapestudio.study.state import Options, Study
from shapestudio.study.status import cohort_status_of, fingerprint

SCORE_SECTION, SAMPLE_SECTION = "Patient scores", "Virtual cohorts"
# Values by name, as they were typed.
Given = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Patient:
    """Who is scored against the model of ``structure``.

    ``new_shape`` is the structure that its shape was read as, and is empty for a subject of ``structure`` itself.
    """

    structure: str
    subject: str
    new_shape: str = ""
    given: Given = ()
    other_side: bool = False

    @property
    def scope(self) -> str:
        """Under which a study keeps its score."""
        return repr((self.structure, self.subject, self.new_shape))


@dataclass(frozen=True)
class SampleOptions:
    """The arguments of ``virtual_cohort`` with these names."""

    count: int = 100
    seed: int = 0
    limit: float = DEFAULT_LIMIT
    given: Given = ()
    points: int | None = None
    tetrahedra: bool = False
    allow_intersections: bool = False


def model_of(study: Study, structure: str, progress: Progress = SILENT) -> ShapeModel:
    """A structure's model as the window exports it: with the study's measurements, and with normal ranges.

    Parameters
    ----------
    study : Study
        From ``load_project``.
    structure : str
    progress : Progress

    Returns
    -------
    ShapeModel
        Without normal ranges if the cohort has fewer than 6 people.
    """
    return _model(Task(study, cohort_status_of(study), structure, None), progress)


def score_in(
    study: Study,
    structure: str,
    subject: str,
    new_shape: str = "",
    given: Given = (),
    other_side: bool = False,
    progress: Progress = SILENT,
) -> Score:
    """The score that the Score step gives. A person who is in the cohort is scored against the others.

    Parameters
    ----------
    study : Study
    structure, subject : str
    new_shape : str
        For a shape that was opened on that step, the structure that it was read as.
    given : sequence of (name, value)
        Its covariates, where the study's table does not have them.
    other_side : bool
    progress : Progress

    Returns
    -------
    Score
    """
    patient = Patient(structure, subject, new_shape, tuple(given), other_side)
    return _score(Task(study, cohort_status_of(study), patient.scope, patient), progress)


def _model_inputs(task: Task[Options]) -> object:
    study = task.study
    if opened := study.models.get(task.scope):
        peaks = [each.peaks for each in (opened.norms.plain, opened.norms.adjusted) if each] if opened.norms else []
        return fingerprint(opened.mean.points, opened.standard_deviations, *peaks), opened.measurements.definitions
    table = task.table_fingerprint if study.norms.adjust else ""
    return task.cohort_fingerprint, study.settings, study.norms, table, protocol_inputs(study, task.status)


def _model(task: Task[Options], progress: Progress, cohort: Cohort | None = None) -> ShapeModel:
    study, norms = task.study, task.study.norms
    if task.scope in study.models:
        return study.models[task.scope]
    if task.scope not in task.status.cohorts:
        raise ShapeStudioError(task.status.obstacles.get(task.scope, f"the study has no structure named {task.scope}"))
    cohort = cohort or task.cohort
    model = with_measurements(study.settings.fit(cohort, progress.part(0, 0.2)), protocol_of(study, task.status))
    if calibration_obstacle(cohort):
        return model
    allowed_for = norms.adjust, norms.size, norms.categorical, norms.numeric
    return calibrate(model, cohort, None, study.covariates, *allowed_for, progress.part(0.2, 1))


def _full_model(task: Task[Options], structure: str, progress: Progress) -> ShapeModel:
    return task.value_of(FULL_MODEL, structure) or _model(replace(task, scope=structure), progress)


def _shape_of(study: Study, patient: Patient) -> Shape | None:
    key = patient.subject, patient.new_shape or patient.structure
    shapes = (*study.test_shapes, *study.shapes) if patient.new_shape else study.shapes
    return next((each for each in shapes if each.key == key), None)


def _score_inputs(task: Task[Patient]) -> object:
    shape = _shape_of(task.study, task.options)
    model = _model_inputs(replace(task, scope=task.options.structure))
    return model, fingerprint(shape.surface.points) if shape else "", task.options


def _score(task: Task[Patient], progress: Progress) -> Score:
    from shapestudio.study.steps.scoring import score_shapes, table_values  # brings in the registration

    study, patient = task.study, task.options
    shape, cohort = _shape_of(study, patient), task.status.cohorts.get(patient.structure)
    if cohort and (member := _member(study, cohort, patient, shape)):
        others = cohort.without_person(member)
        if calibration_obstacle(others):
            raise ShapeStudioError(
                f"{patient.subject} is in the cohort, and normal ranges need {MIN_PEOPLE} other people"
            )
        model = _model(replace(task, scope=patient.structure), progress.part(0, 0.7), others)
    else:
        member, model = "", _full_model(task, patient.structure, progress.part(0, 0.7))
    values: dict[str, float | str] = {}
    if study.covariates and study.norms.adjust and model.norms and not patient.new_shape:
        own = [each for each in study.shapes if each.subject == patient.subject][:1]
        values = next(iter(table_values(model, own, study.covariates)), {})
    values |= patient.given
    if cohort and member and not patient.new_shape:
        found = score(model, cohort.surface(member), values)
    elif shape:
        found = score_shapes(model, [shape], values, patient.other_side, progress.part(0.7, 1))[shape.subject]
    else:
        raise ShapeStudioError(f"the study has no {patient.new_shape or patient.structure} of {patient.subject}")
    notes = [f"It is in the cohort, as {member}, and was left out of the model for this score."] if member else []
    return replace(found, notes=(*notes, *found.notes))


def _member(study: Study, cohort: Cohort, patient: Patient, shape: Shape | None) -> str:
    """The cohort's subject that a patient is, by name or by file; empty for anyone else."""
    same_file = (each.subject for each in study.shapes if shape and each.source == shape.source)
    names = same_file if patient.new_shape else [patient.subject]
    return next((name for name in names if name in cohort.subjects), "")


def _score_script(results: Sequence[CurrentResult[Patient, Score]]) -> Iterator[str]:
    for number, each in enumerate((result.task.options for result in results), 1):
        arguments = ", ".join(map(repr, (each.structure, each.subject, each.new_shape, each.given, each.other_side)))
        yield (
            f"found = ss.score_in(study, {arguments})\n"
            f'ss.write_patient_scores(out / "score_{number}", {{{each.subject!r}: found}})\n'
        )


def _sample(task: Task[SampleOptions], progress: Progress) -> VirtualCohort:
    model, wish = _full_model(task, task.scope, progress.part(0, 0.1)), task.options
    return virtual_cohort(model, **{**vars(wish), "given": dict(wish.given)}, progress=progress.part(0.1, 1))


def _sample_script(results: Sequence[CurrentResult[SampleOptions, VirtualCohort]]) -> Iterator[str]:
    for number, task in enumerate((result.task for result in results), 1):
        wish = {**vars(task.options), "given": dict(task.options.given)}
        arguments = ", ".join(f"{name}={value!r}" for name, value in wish.items())
        yield (
            f"drawn = ss.virtual_cohort(ss.model_of(study, {task.scope!r}), {arguments})\n"
            f'ss.write_virtual_cohort(out / "virtual_{number}", drawn)\n'
        )


FULL_MODEL = ResultKind[None, ShapeModel](
    "full model", "Finding the normal ranges", inputs=_model_inputs, compute=_model, disposable=True
)

SCORE = ResultKind[Patient, Score](
    "score",
    "Scoring",
    inputs=_score_inputs,
    compute=_score,
    stored={"Patient": Patient, "Score": Score, "RangedValue": RangedValue},
    script=_score_script,
    report="shapestudio.figures.report.scores:score_chapters",
    section=SCORE_SECTION,
)

SAMPLE = ResultKind[SampleOptions, VirtualCohort](
    "sample",
    "Drawing shapes",
    inputs=lambda task: (_model_inputs(task), task.options),
    compute=_sample,
    stored={"SampleOptions": SampleOptions, "VirtualCohort": VirtualCohort, "SampleMesh": SampleMesh},
    script=_sample_script,
    report="shapestudio.figures.report.scores:sample_chapters",
    section=SAMPLE_SECTION,
)
