"""The results that a study keeps, and what each depends on."""

from typing import TYPE_CHECKING, Any

import numpy as np

from shapestudio.study.state import Study
from shapestudio.study.status import CohortStatus, fingerprint

if TYPE_CHECKING:
    from shapestudio.analysis.statistics.question import Question

EVALUATION_RESULT, COUPLED_EVALUATION_RESULT = "evaluation", "coupled evaluation"
# Each is followed by a structure's name.
ANSWER_RESULT, QUALITY_RESULT = "answer/", "quality/"


def evaluation_inputs(study: Study, cohort_status: CohortStatus) -> object:
    cohorts, settings = cohort_status.of(study.structures).fingerprints, study.settings
    return (
        cohorts,
        study.comparison,
        settings.alignment,
        settings.centred,
        *[_table(study)] * bool(study.comparison.pair_by),
    )


def answer_inputs(study: Study, cohort_status: CohortStatus, question: "Question") -> object:
    return (
        cohort_status.of(question.structures).fingerprints,
        _table(study),
        question,
        study.settings.alignment,
        study.settings.method,
    )


def current_evaluations(study: Study, cohort_status: CohortStatus) -> tuple[Any, ...]:
    """One for each structure, or none if the comparison is missing or stale."""
    result = study.results.get(EVALUATION_RESULT)
    return result.value if result and result.inputs == evaluation_inputs(study, cohort_status) else ()


def current_answers(study: Study, cohort_status: CohortStatus) -> tuple[Any, ...]:
    results = (result for name, result in study.results.items() if name.startswith(ANSWER_RESULT))
    return tuple(
        result.value
        for result in results
        if result.inputs == answer_inputs(study, cohort_status, result.value.association.question)
    )


def coupling_inputs(study: Study, cohort_status: CohortStatus) -> object:
    pairing = study.pairing.among(list(cohort_status.of(study.structures).cohorts))
    return cohort_status.of([pairing.observed, *pairing.hidden]).fingerprints, pairing.observed, pairing.hidden


def _table(study: Study) -> str:
    columns = study.covariates.columns if study.covariates else ()
    return fingerprint(*(np.array([column.name, *column.texts]) for column in columns))
