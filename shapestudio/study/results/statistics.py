"""The answer to a statistical question, of which a study keeps one for each structure."""

from collections.abc import Iterator, Sequence

from shapestudio.analysis.statistics.association import Association, Contrast
from shapestudio.analysis.statistics.classification import Classification
from shapestudio.analysis.statistics.effects import Estimate
from shapestudio.analysis.statistics.permutation import PointTests
from shapestudio.analysis.statistics.question import Question
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.study.results.kind import CurrentResult, ResultKind, Task
from shapestudio.study.steps.statistics import Answer, answer


def _inputs(task: Task[Question]) -> object:
    question, settings = task.options, task.study.settings
    cohorts = task.status.of(question.structures).fingerprints
    return cohorts, task.table_fingerprint, question, settings.alignment, settings.method


def _answer(task: Task[Question], progress: Progress) -> Answer:
    study = task.study
    if study.covariates is None:
        raise ShapeStudioError("a comparison needs a covariate table")
    cohorts = task.single_structures.cohorts
    return answer(cohorts, study.covariates, task.options, study.settings.method, progress=progress)


def _script(results: Sequence[CurrentResult[Question, Answer]]) -> Iterator[str]:
    for number, task in enumerate((result.task for result in results), 1):
        yield (
            f"question = ss.{task.options!r}\n"
            f"answer = ss.answer(cohorts, study.covariates, question, {task.study.settings.method!r})\n"
            f'ss.write_answers(out / "statistics_{number}", [answer])\n'
            "print(*answer.sentences)\n"
        )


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
    },
    script=_script,
)
