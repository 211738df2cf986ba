"""What goes into a report, and the computing of whatever is still missing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from shapestudio.analysis.evaluation.model_quality import ModelQuality, quality_from
from shapestudio.analysis.evaluation.outliers import MIN_FOR_OUTLIERS, Outliers, find_outliers
from shapestudio.analysis.evaluation.reconstruction import MIN_TO_EVALUATE, Evaluation, evaluate
from shapestudio.analysis.statistics.association import Association
from shapestudio.analysis.statistics.classification import Classification
from shapestudio.analysis.statistics.question import Question
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import LeftOut
from shapestudio.core.words import listed
from shapestudio.models.folds import deal_folds, if_repeated, training_size
from shapestudio.models.phases.cohort import PhaseCohort
from shapestudio.models.registry import method_named
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.results.kind import CurrentResult
from shapestudio.study.results.registry import result_kinds
from shapestudio.study.settings import ComparisonSettings, Settings
from shapestudio.study.steps.statistics import Answer, answer

QualityRows = Sequence[Mapping[str, object]]
COHORT, MODELS, COMPARISON, STATISTICS, METHODS = "Cohort", "Shape models", "Method comparison", "Statistics", "Methods"
PHASES = "Phases"
# Those that cohorts alone can fill. A kind of result adds its own.
DEFAULT_SECTIONS = (COHORT, MODELS, COMPARISON, METHODS)


@dataclass(frozen=True, eq=False)
class Report:
    """What ``write_report`` is to write. Only the cohorts are needed; whatever is missing is computed.

    Attributes
    ----------
    cohorts : mapping of str to Cohort
        By structure.
    title : str
    quality : sequence of mappings
        The rows of ``quality.csv``, by its headings.
    settings : Settings
        Of the models.
    comparison : ComparisonSettings
    covariates : Covariates, optional
    where : tuple of str
        Conditions on the covariates, such as ``age >= 40``, that the subjects must meet.
    questions : tuple of Question
    models, evaluations, model_qualities, outliers, associations, classifications : mapping
        Results that are already at hand, by structure or by question. They must be those of these cohorts, this filter
        and these settings.
    results : sequence of CurrentResult
        A study's current results. Each whose kind declares a chapter adds it.
    phases : sequence of PhaseCohort
        Shapes over time.
    sections : sequence of str, optional
        The titles of the sections to write, such as "Cohort" and "Methods". By default all that have something to say.
    """

    cohorts: Mapping[str, Cohort]
    title: str = "Shape study"
    quality: QualityRows = ()
    settings: Settings = field(default_factory=Settings)
    comparison: ComparisonSettings = field(default_factory=ComparisonSettings)
    covariates: Covariates | None = None
    where: tuple[str, ...] = ()
    questions: tuple[Question, ...] = ()
    models: Mapping[str, ShapeModel] = field(default_factory=dict)
    evaluations: Mapping[str, Evaluation] = field(default_factory=dict)
    model_qualities: Mapping[str, ModelQuality] = field(default_factory=dict)
    outliers: Mapping[str, Outliers] = field(default_factory=dict)
    associations: Mapping[Question, Association] = field(default_factory=dict)
    classifications: Mapping[Question, Classification] = field(default_factory=dict)
    results: Sequence[CurrentResult[Any, Any]] = ()
    phases: Sequence[PhaseCohort] = ()
    sections: Sequence[str] | None = None

    def holds(self, section: str) -> bool:
        """Whether the section with this title is to be written."""
        return self.sections is None or section in self.sections


@dataclass(frozen=True, eq=False)
class StructureResults:
    """What a report says of one structure. What too few subjects cannot give is None."""

    cohort: Cohort
    model: ShapeModel
    quality: ModelQuality | None
    outliers: Outliers | None


def all_sections() -> list[str]:
    """The titles of the sections that a report can have, in their order."""
    of_results = (kind.section for kind in result_kinds() if kind.section)
    return list(dict.fromkeys([COHORT, MODELS, COMPARISON, STATISTICS, *of_results, METHODS]))


def in_report_order(words: Iterable[str]) -> list[str]:
    """The titles of the sections that these name, by the whole title or one word of it, in any letter case."""
    titles, chosen = all_sections(), set()
    for word in words:
        wanted = word.casefold()
        named = [title for title in titles if title.casefold() == wanted]
        named = named or [title for title in titles if wanted in title.casefold().split()]
        if not named:
            raise ShapeStudioError(f"a report has no section '{word}'; it has {listed(titles, most=len(titles))}")
        chosen.add(named[0])
    return [title for title in titles if title in chosen]


def report_answers(report: Report, progress: Progress = SILENT) -> list[Answer]:
    """The answer to each of the report's questions."""
    if not (report.questions and report.holds(STATISTICS)):
        return []
    return [
        answer(
            report.cohorts,
            report.covariates,
            replace(question, where=report.where + question.where),
            report.settings.method,
            progress=part,
            association=report.associations.get(question),
            classification=report.classifications.get(question),
        )
        for question, part in progress.split(report.questions)
    ]


def report_structures(report: Report, progress: Progress = SILENT) -> list[StructureResults]:
    """The model, the comparison and the outliers of each of the report's structures."""
    if not (report.cohorts or report.phases or report.results):
        raise ShapeStudioError("a report needs a corresponded cohort")
    return [_results(report, name, part) for name, part in progress.split(report.cohorts)]


def _results(report: Report, name: str, progress: Progress) -> StructureResults:
    cohort, settings = _with_people(report, _filtered(report, report.cohorts[name])), report.settings
    model = report.models.get(name) or settings.fit(cohort, progress.part(0.0, 0.05))
    quality, outliers = report.model_qualities.get(name), report.outliers.get(name)
    evaluation = quality.evaluation if quality else report.evaluations.get(name)
    repeated = if_repeated(cohort.people)
    if evaluation and repeated and evaluation.people != repeated:
        quality = evaluation = None  # its folds took no account of these people
    head_count = len(set(cohort.people))
    if not report.holds(COMPARISON):
        quality = None
    elif not quality and (evaluation or head_count >= MIN_TO_EVALUATE):
        evaluation = evaluation or _evaluation(report, cohort, progress.part(0.05, 0.8))
        quality = quality_from(cohort, evaluation, progress.part(0.8, 1.0))
    if not outliers and (report.holds(COHORT) or report.holds(MODELS)) and head_count >= MIN_FOR_OUTLIERS:
        outliers = find_outliers(cohort, settings.alignment, progress.quiet())
    return StructureResults(cohort, model, quality, outliers)


def _with_people(report: Report, cohort: Cohort) -> Cohort:
    """The cohort with the people that a column of the table names, if one does."""
    pair_by = next((question.pair_by for question in report.questions if question.pair_by), report.comparison.pair_by)
    if not (pair_by and report.covariates):
        return cohort
    people = report.covariates.join(cohort.identities).people(pair_by)
    unknown = [LeftOut(name, cohort.structure, f"it has no {pair_by}") for name in people if not people[name]]
    known = cohort.without(*(each.subject for each in unknown))
    identities = tuple(replace(each, person=people[each.id]) for each in known.identities)
    return replace(known, identities=identities, left_out=(*known.left_out, *unknown))


def _evaluation(report: Report, cohort: Cohort, progress: Progress) -> Evaluation:
    methods, size = report.comparison.methods, (training_size(deal_folds(cohort.people)), cohort.points.shape[1])
    most = min(report.comparison.most_components, *(method_named(name).most_components(*size) for name in methods))
    return evaluate(cohort, methods, range(1, most + 1), report.settings.alignment, report.settings.centred, progress)


def _filtered(report: Report, cohort: Cohort) -> Cohort:
    if not report.where:
        return cohort
    if report.covariates is None:
        raise ShapeStudioError("a filter needs a covariate table")
    kept = report.covariates.join(cohort.identities).where(*report.where)
    if not kept:
        raise ShapeStudioError(f"no subject of {cohort.structure} has {listed(report.where)}")
    return cohort.select(kept)
