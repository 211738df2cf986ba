"""A study's report, which reuses the results that are current and leaves out those that are stale."""

from shapestudio.core.errors import ShapeStudioError
from shapestudio.study.editing import included_correspondence
from shapestudio.study.export.quality_table import quality_table
from shapestudio.study.results import QUALITY_RESULT, current_answers, current_evaluations, evaluation_inputs
from shapestudio.study.state import Study
from shapestudio.study.status import cohort_status_of
from shapestudio.study.steps.report import Report


def report_of(study: Study, title: str = "Shape study") -> Report:
    cohort_status = cohort_status_of(study)
    if cohort_status.obstacles:
        raise ShapeStudioError(next(iter(cohort_status.obstacles.values())))
    answers, inputs = current_answers(study, cohort_status), evaluation_inputs(study, cohort_status)
    qualities = {name: study.results.get(QUALITY_RESULT + name) for name in study.structures}
    return Report(
        cohorts=cohort_status.of(study.structures).cohorts,
        title=title,
        quality=quality_table(made) if (made := included_correspondence(study, cohort_status)) else (),
        settings=study.settings,
        comparison=study.comparison,
        covariates=study.covariates,
        questions=tuple(each.association.question for each in answers),
        evaluations={each.structure: each for each in current_evaluations(study, cohort_status)},
        model_qualities={name: each.value for name, each in qualities.items() if each and each.inputs == inputs},
        associations={each.association.question: each.association for each in answers},
        classifications={each.association.question: each.classification for each in answers if each.classification},
    )
