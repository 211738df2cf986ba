"""The kinds of result that a study keeps: what each depends on, and how it is computed, stored and reported."""

from shapestudio.study.results.kind import Task

ANSWER_RESULT = "answer/"


def answer_inputs(study, cohort_status, question):  # type: ignore[no-untyped-def]
    from shapestudio.study.results.statistics import ANSWER

    return ANSWER.inputs(Task(study, cohort_status, "", question))
