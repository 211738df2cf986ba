"""A study's report, which reuses the results that are current and leaves out those that are stale."""

from collections.abc import Iterable

from shapestudio.core.errors import ShapeStudioError
from shapestudio.study.editing import included_correspondence
from shapestudio.study.quality.table import quality_table
from shapestudio.study.results.evaluation import EVALUATION, MODEL_QUALITY
from shapestudio.study.results.offers import offers_of
from shapestudio.study.results.registry import result_kinds
from shapestudio.study.results.statistics import ANSWER
from shapestudio.study.state import Study
from shapestudio.study.status import CohortStatus, cohort_status_of
from shapestudio.study.steps.report import COHORT, METHODS, MODELS, PHASES, STATISTICS, Report, in_report_order


def report_of(study: Study, title: str = "Shape study", sections: Iterable[str] | None = None) -> Report:
    """Gather what a study's report holds.

    Parameters
    ----------
    study : Study
        Every structure must be in correspondence.
    title : str
    sections : iterable of str, optional
        Their titles. By default the cohort, its models, the methods, and every analysis that the study holds.

    Returns
    -------
    Report
        For ``write_report``. It has the study's current results, and none that is out of date.
    """
    cohort_status = cohort_status_of(study)
    if cohort_status.obstacles:
        raise ShapeStudioError(next(iter(cohort_status.obstacles.values())))
    answers = [result.value for result in ANSWER.current(study, cohort_status)]
    return Report(
        cohorts=cohort_status.of(study.structures).cohorts,
        title=title,
        quality=quality_table(made) if (made := included_correspondence(study, cohort_status)) else (),
        settings=study.settings,
        comparison=study.comparison,
        covariates=offers_of(study, cohort_status).covariates,
        questions=tuple(each.association.question for each in answers),
        evaluations={each.structure: each for each in EVALUATION.current_value(study, cohort_status) or ()},
        model_qualities={each.task.scope: each.value for each in MODEL_QUALITY.current(study, cohort_status)},
        associations={each.association.question: each.association for each in answers},
        classifications={each.association.question: each.classification for each in answers if each.classification},
        results=[result for kind in result_kinds() for result in kind.current(study, cohort_status)],
        phases=list(study.phases.values()),
        sections=sections_of(study, cohort_status) if sections is None else in_report_order(sections),
    )


def sections_of(study: Study, status: CohortStatus) -> list[str]:
    """The titles of the sections that a study can fill without an analysis that the user never ran."""
    of_results = [STATISTICS] if ANSWER.current(study, status) else []
    of_results += [PHASES] if study.phases else []
    of_results += [kind.section for kind in result_kinds() if kind.section and kind.current(study, status)]
    return in_report_order([*([COHORT, MODELS] if study.shapes else []), *of_results, METHODS])
