"""The cross-validated comparisons of methods: for single structures, coupled structures and phases."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from shapestudio.analysis.evaluation.coupled import CoupledEvaluation, evaluate_coupled
from shapestudio.analysis.evaluation.model_quality import ModelQuality, QualityCurves, quality_from
from shapestudio.analysis.evaluation.phases import evaluate_phases
from shapestudio.analysis.evaluation.reconstruction import Evaluation, MethodErrors, evaluate
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.subject import identify
from shapestudio.models.folds import if_repeated
from shapestudio.study.results.kind import CurrentResult, ResultKind, Task
from shapestudio.study.results.models import coupling_inputs, coupling_of
from shapestudio.study.status import fingerprint

# One for each structure, or for each phase and then all phases together.
Evaluations = tuple[Evaluation, ...]
# A cohort over time is large and is never edited, so one point in this many tells it from another.
_PHASE_POINT_STEP = 64


def _evaluation_inputs(task: Task[None]) -> object:
    study = task.study
    inputs = task.single_structures.fingerprints, study.comparison, study.settings.alignment, study.settings.centred
    return (*inputs, task.table_fingerprint) if study.comparison.pair_by else inputs


def _evaluate(task: Task[None], progress: Progress) -> Evaluations:
    settings, comparison, table = task.study.settings, task.study.comparison, task.study.covariates
    subjects = list(dict.fromkeys(shape.subject for shape in task.study.included))
    people = table.join(subjects).people(comparison.pair_by) if table and comparison.pair_by else None
    counts = range(1, comparison.most_components + 1)
    return tuple(
        evaluate(cohort, comparison.methods, counts, settings.alignment, settings.centred, part, people=people)
        for cohort, part in progress.split(task.single_structures.cohorts.values())
    )


def _evaluation_script(results: Sequence[CurrentResult[None, Evaluations]]) -> Iterator[str]:
    for result in results:
        settings, comparison = result.task.study.settings, result.task.study.comparison
        people = {
            name: person for each in result.value for name, person in zip(each.subjects, each.people, strict=False)
        }
        counts = range(1, comparison.most_components + 1)
        yield (
            f"people = {people or None!r}\n"
            "evaluations = [\n"
            f"    ss.evaluate(cohorts[name], {comparison.methods!r}, {counts!r}, "
            f"align={settings.alignment!r}, centred={settings.centred!r}, people=people)\n"
            f"    for name in {[each.structure for each in result.value]!r}\n]\n"
            'ss.write_evaluations(out / "evaluation", evaluations)\n'
            'ss.save_chart(out / "evaluation" / "errors.png", ss.error_chart(evaluations))\n'
            "for evaluation in evaluations:\n    print(evaluation.structure, ss.verdict(evaluation))\n"
        )


EVALUATION = ResultKind[None, Evaluations](
    "evaluation",
    "Comparing the methods",
    inputs=_evaluation_inputs,
    compute=_evaluate,
    stored={"Evaluation": Evaluation, "MethodErrors": MethodErrors},
    script=_evaluation_script,
    section="Method comparison",
)


def _model_quality(task: Task[None], progress: Progress) -> ModelQuality:
    for evaluation in task.value_of(EVALUATION) or ():
        if evaluation.structure == task.scope:
            return quality_from(task.cohort, evaluation, progress)
    raise ShapeStudioError("compare the methods first")


MODEL_QUALITY = ResultKind[None, ModelQuality](
    "quality",
    "Model quality",
    inputs=_evaluation_inputs,
    compute=_model_quality,
    stored={"ModelQuality": ModelQuality, "QualityCurves": QualityCurves},
)


def _evaluate_coupled(task: Task[bool], progress: Progress) -> CoupledEvaluation:
    coupling, cohorts = coupling_of(task), task.single_structures.cohorts
    return evaluate_coupled(cohorts, coupling.observed, coupling.hidden, with_click=task.options, progress=progress)


def _coupled_script(results: Sequence[CurrentResult[bool, CoupledEvaluation]]) -> Iterator[str]:
    for found in (result.value for result in results):
        yield (
            "coupled = ss.evaluate_coupled(\n"
            f"    cohorts, {found.observed!r}, {found.hidden!r}, {found.methods!r},\n"
            f"    components={found.counts!r}, with_click={found.with_click!r}, folds={found.folds!r},\n)\n"
            'ss.write_coupled_evaluation(out / "coupled", coupled)\n'
        )


def _with_version_1_folds(values: dict[str, Any]) -> dict[str, Any]:
    """Version 1 dealt the people out in turn, in the subjects' order, and did not store the result."""
    people = [each.person for each in identify(values["subjects"])]
    numbers = {person: number for number, person in enumerate(dict.fromkeys(people))}
    fold_of = tuple(numbers[person] % values["folds"] for person in people)
    return values | {"fold_of": fold_of, "people": if_repeated(people)}


# Its option says whether each prediction is given a point in the first hidden structure.
COUPLED_EVALUATION = ResultKind[bool, CoupledEvaluation](
    "coupled evaluation",
    "Comparing the coupled methods",
    inputs=coupling_inputs,
    compute=_evaluate_coupled,
    stored={"CoupledEvaluation": CoupledEvaluation},
    migrations={2: {"CoupledEvaluation": _with_version_1_folds}},
    script=_coupled_script,
    report="shapestudio.figures.report.coupled:comparison_chapters",
    section="Coupled models",
)


def _phase_inputs(task: Task[None]) -> object:
    cohort = task.study.phases.get(task.scope)
    digest = fingerprint(np.array(cohort.subjects), cohort.joined.points[:, ::_PHASE_POINT_STEP]) if cohort else ""
    return digest, task.study.settings.alignment


def _evaluate_phases(task: Task[None], progress: Progress) -> Evaluations:
    cohort, alignment = task.study.phases[task.scope], task.study.settings.alignment
    return tuple(evaluate_phases(cohort, align=alignment, progress=progress).values())


PHASE_EVALUATION = ResultKind[None, Evaluations](
    "phase evaluation",
    "Comparing the methods",
    inputs=_phase_inputs,
    compute=_evaluate_phases,
    report="shapestudio.figures.report.phases:comparison_chapters",
    section="Phases",
)
