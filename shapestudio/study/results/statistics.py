"""The answer to a statistical question, of which a study keeps one for each structure, response and phase."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shapestudio.analysis.statistics.allometry import size_corrected
from shapestudio.analysis.statistics.classification import Classification
from shapestudio.analysis.statistics.effects import Estimate
from shapestudio.analysis.statistics.formula import Factor
from shapestudio.analysis.statistics.linear_model import Predictor
from shapestudio.analysis.statistics.mixed import Growth
from shapestudio.analysis.statistics.model_matrix import ModelMatrix, Variable
from shapestudio.analysis.statistics.question import Question
from shapestudio.analysis.statistics.results import Association, Contrast, TermTest
from shapestudio.analysis.statistics.spread import Spread
from shapestudio.analysis.statistics.wild_bootstrap import PointTests
from shapestudio.core.arrays import Array
from shapestudio.core.progress import SILENT, Progress
from shapestudio.study.results.kind import CurrentResult, ResultKind, Task
from shapestudio.study.results.offers import offers_of, with_derived
from shapestudio.study.state import Study
from shapestudio.study.status import CohortStatus, cohort_status_of
from shapestudio.study.steps.statistics import Answer, answer


def answer_scope(structure: str, response: str = "", phases: Sequence[str] = ()) -> str:
    """Where a study keeps an answer, so that a test of a measurement or of one phase does not replace that of shape."""
    return repr((structure, response, *phases)) if response or phases else structure


def _inputs(task: Task[Question]) -> object:
    question, settings = task.options, task.study.settings
    cohorts = task.status.of(question.structures).fingerprints
    inputs = cohorts, task.table_fingerprint, question, settings.alignment, settings.method
    offered = offers_of(task.study, task.status).inputs
    used = {name: made_from for name, made_from in offered.items() if question.mentions(name)}
    return (*inputs, used) if used else inputs


def _answer(task: Task[Question], progress: Progress) -> Answer:
    return answer_in(task.study, task.options, progress, task.status)


def answer_in(
    study: Study, question: Question, progress: Progress = SILENT, status: CohortStatus | None = None
) -> Answer:
    """Answer a question as the window does.

    Parameters
    ----------
    study : Study
        Its measurements, scores and clusters are covariates besides its table's.
    question : Question
        Its ``response`` may also name values on the surface that the study holds, such as a thickness.
    progress : Progress
    status : CohortStatus, optional
        The study's cohorts, if they are at hand.

    Returns
    -------
    Answer
    """
    status = status or cohort_status_of(study)
    offers = offers_of(study, status)
    response = offers.responses_of("+".join(question.structures)).get(question.response)
    data = response or status.of(study.structures).cohorts
    return answer(data, offers.covariates, question, study.settings.method, progress=progress)


def with_size_corrected(study: Study, structure: str, question: Question) -> Study:
    """The study with a further structure: the shapes of ``structure``, corrected for size by ``question``'s model."""
    status = cohort_status_of(study)
    cohort = size_corrected(status.of(study.structures).cohorts, offers_of(study, status).covariates, question)
    return with_derived(study, cohort, f"{structure} corrected for size")


def _script(results: Sequence[CurrentResult[Question, Answer]]) -> Iterator[str]:
    for number, task in enumerate((result.task for result in results), 1):
        yield (
            f"question = ss.{task.options!r}\n"
            "answer = ss.answer_in(study, question)\n"
            f'ss.write_answers(out / "statistics_{number}", [answer])\n'
            "print(*answer.sentences)\n"
        )


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held one variable's results in the association itself, and one map for all its contrasts."""
    question, name = old["question"], old["question"].variable
    variable = Variable(name, old["values"], old["groups"])
    contrasts = tuple(
        replace(
            contrast,
            points=old["points"] if len(old["contrasts"]) == 1 else None,
            variable=name,
            start=0 if variable.groups else float(variable.values.min()),
            end=group if variable.groups else float(variable.values.max()),
        )
        for group, contrast in enumerate(old["contrasts"], 1)
    )
    term = TermTest(
        name=name,
        variables=(name,),
        given=question.adjustments,
        df=old["freedom"][0],
        error_df=old["freedom"][1],
        sum_of_squares=np.nan,
        r_squared=np.nan,
        f_statistic=old["f_statistic"],
        p_value=old["p_value"],
        p_marginal=old["p_value"],
        omega_squared=old["omega_squared"],
        points=old["points"],
        contrasts=contrasts,
    )
    same = ("question", "structure", "parts", "subjects", "left_out", "pairing", "people", "mean")
    return {key: old[key] for key in same} | {
        "alignment": question.alignment,
        "terms": (term,),
        "predictor": contrasts and _predictor(variable, contrasts, old["step"], old["origin"]),
        "test": "permutation",
        "remarks": (
            "This result is from version 0.1, whose test misjudged small groups of unequal spread; test again.",
        ),
    }


def _predictor(variable: Variable, contrasts: Sequence[Contrast], step: float, origin: Array) -> Predictor:
    """From the shape at the reference, or at the lowest value, and the contrasts' displacements."""
    matrix = ModelMatrix(((Factor(variable.name),),), {variable.name: variable})
    kept, columns = np.arange(1 + len(contrasts)), matrix.array
    coefficients = np.array([np.zeros(origin.shape), *(contrast.displacement / step for contrast in contrasts)])
    predictor = Predictor(matrix, kept, np.linalg.pinv(columns[:, kept]) @ columns, coefficients, origin)
    to_average = columns.mean(axis=0) - matrix.average_row({variable.name: contrasts[0].start})
    return replace(predictor, centre=origin + predictor.change(to_average))


ANSWER = ResultKind[Question, Answer](
    "answer",
    "Testing",
    inputs=_inputs,
    compute=_answer,
    stored={
        "Question": Question,
        "Answer": Answer,
        "Association": Association,
        "Contrast": Contrast,
        "Estimate": Estimate,
        "PointTests": PointTests,
        "Classification": Classification,
        "TermTest": TermTest,
        "Spread": Spread,
        "Growth": Growth,
        "Predictor": Predictor,
        "ModelMatrix": ModelMatrix,
        "Variable": Variable,
        "Factor": Factor,
    },
    migrations={2: {"Association": _from_version_1}},
    script=_script,
    section="Statistics",
)
