"""What goes into a report, and the computing of whatever is still missing."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from shapestudio.analysis.evaluation.model_quality import ModelQuality, quality_from
from shapestudio.analysis.evaluation.outliers import MIN_FOR_OUTLIERS, Outliers, find_outliers
from shapestudio.analysis.evaluation.reconstruction import Evaluation, evaluate
from shapestudio.analysis.statistics.association import Association
from shapestudio.analysis.statistics.classification import Classification
from shapestudio.analysis.statistics.question import Question
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import listed
from shapestudio.formats.tables.delimited import read_text
from shapestudio.models.fit import most_components
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.settings import ComparisonSettings, Settings
from shapestudio.study.steps.statistics import Answer, answer

QualityRows = Sequence[Mapping[str, object]]


@dataclass(frozen=True, eq=False)
class Report:
    """``quality`` has the rows of ``quality.csv``, by its headings. ``where`` filters the cohorts by the covariates.

    The fields from ``models`` on hold results that are already at hand, by structure or by question. They must be
    those of these cohorts, this filter and these settings.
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


@dataclass(frozen=True, eq=False)
class StructureResults:
    """What too few subjects cannot give is None."""

    cohort: Cohort
    model: ShapeModel
    quality: ModelQuality | None
    outliers: Outliers | None


def read_quality_rows(path: Path) -> QualityRows:
    """The table as ``correspond`` writes it. Its notes hold bars and semicolons, so the separator is not guessed."""
    try:
        rows = list(csv.DictReader(read_text(path).splitlines(keepends=True), restval=""))
    except csv.Error as error:
        raise FileError(path, f"is damaged: {error}") from None
    if rows and not {"subject", "structure", "status"} <= set(rows[0]):
        raise FileError(path, "is not as `shapestudio correspond` writes it")
    return rows


def report_answers(report: Report, progress: Progress = SILENT) -> list[Answer]:
    if not report.questions:
        return []
    if report.covariates is None:
        raise ShapeStudioError("a comparison needs a covariate table")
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
    if not report.cohorts:
        raise ShapeStudioError("a report needs a corresponded cohort")
    return [_results(report, name, part) for name, part in progress.split(report.cohorts)]


def _results(report: Report, name: str, progress: Progress) -> StructureResults:
    cohort, settings = _filtered(report, report.cohorts[name]), report.settings
    model = report.models.get(name) or settings.fit(cohort, progress.part(0.0, 0.05))
    quality, outliers = report.model_qualities.get(name), report.outliers.get(name)
    unrelated = _one_shape_each(report, cohort)
    evaluation = quality.evaluation if quality else report.evaluations.get(name)
    if (
        evaluation
        and len(unrelated) < len(cohort)
        and not evaluation.people
        and evaluation.subjects != unrelated.subjects
    ):
        quality = evaluation = None  # its folds took no account of people
    if not quality and len(unrelated) > 2:
        evaluation = evaluation or _evaluation(report, unrelated, progress.part(0.05, 0.8))
        if evaluation.subjects == unrelated.subjects != cohort.subjects:
            note = f"The comparison uses one shape from each of {len(unrelated)} people."
            evaluation = replace(evaluation, notes=(*evaluation.notes, note))
        quality = quality_from(cohort, evaluation, progress.part(0.8, 1.0))
    if not outliers and len(cohort) >= MIN_FOR_OUTLIERS:
        outliers = find_outliers(cohort, settings.alignment, progress.quiet())
    return StructureResults(cohort, model, quality, outliers)


def _one_shape_each(report: Report, cohort: Cohort) -> Cohort:
    """Left out alone, a shape would be reconstructed by a model that has seen the same person."""
    pair_by = next((question.pair_by for question in report.questions if question.pair_by), report.comparison.pair_by)
    if not (pair_by and report.covariates):
        return cohort
    shapes: dict[str, list[str]] = {}
    for subject, person in zip(
        cohort.subjects, report.covariates.join(cohort.subjects).column(pair_by).texts, strict=True
    ):
        if person:
            shapes.setdefault(person, []).append(subject)
    # Taken in turn, so that neither side or visit is favoured.
    return cohort.select(own[turn % len(own)] for turn, own in enumerate(shapes.values()))


def _evaluation(report: Report, cohort: Cohort, progress: Progress) -> Evaluation:
    fold, methods = cohort.without(cohort.subjects[0]), report.comparison.methods
    most = min(report.comparison.most_components, *(most_components(fold, method) for method in methods))
    return evaluate(cohort, methods, range(1, most + 1), report.settings.alignment, report.settings.centred, progress)


def _filtered(report: Report, cohort: Cohort) -> Cohort:
    if not report.where:
        return cohort
    if report.covariates is None:
        raise ShapeStudioError("a filter needs a covariate table")
    kept = report.covariates.join(cohort.subjects).where(*report.where)
    if not kept:
        raise ShapeStudioError(f"no subject of {cohort.structure} has {listed(report.where)}")
    return cohort.select(kept)
