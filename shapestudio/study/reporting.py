"""A study's report, which reuses the results that are current and leaves out those that are stale."""

from shapestudio.core.errors import ShapeStudioError
from shapestudio.study.cohort_folder import quality_table
from shapestudio.study.editing import included_correspondence
from shapestudio.study.results import QUALITY_RESULT, current_answers, current_evaluations, evaluation_inputs
from shapestudio.study.standing import standing_of
from shapestudio.study.state import Study
from shapestudio.study.statistics_report import Report


def report_of(study: Study, title: str = "Shape study") -> Report:
    standing = standing_of(study)
    if standing.obstacles:
        raise ShapeStudioError(next(iter(standing.obstacles.values())))
    answers, inputs = current_answers(study, standing), evaluation_inputs(study, standing)
    qualities = {name: study.results.get(QUALITY_RESULT + name) for name in study.structures}
    return Report(
        cohorts=standing.of(study.structures).cohorts,
        title=title,
        quality=quality_table(made) if (made := included_correspondence(study, standing)) else (),
        settings=study.settings,
        contest=study.contest,
        covariates=study.covariates,
        questions=tuple(each.association.question for each in answers),
        evaluations={each.structure: each for each in current_evaluations(study, standing)},
        model_qualities={name: each.value for name, each in qualities.items() if each and each.inputs == inputs},
        associations={each.association.question: each.association for each in answers},
        classifications={each.association.question: each.classification for each in answers if each.classification},
    )
