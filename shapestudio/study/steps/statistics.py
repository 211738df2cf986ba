"""From questions to their answers, for every structure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from shapestudio.analysis.statistics.association import Association, associate
from shapestudio.analysis.statistics.classification import Classification, classify
from shapestudio.analysis.statistics.question import Question
from shapestudio.analysis.statistics.sentences import association_finding, classification_finding, sample_notes
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import folded


@dataclass(frozen=True, eq=False)
class Answer:
    """The tests, and the classification if the question is about groups. Otherwise ``note`` may say why not."""

    association: Association
    classification: Classification | None = None
    note: str = ""

    @property
    def sentences(self) -> tuple[str, ...]:
        predicted = classification_finding(self.classification) if self.classification else self.note
        return *sample_notes(self.association), association_finding(self.association), *filter(None, [predicted])


def answer(
    cohorts: Mapping[str, Cohort],
    covariates: Covariates,
    question: Question,
    method: str = "pca",
    components: int | None = None,
    progress: Progress = SILENT,
    association: Association | None = None,
    classification: Classification | None = None,
) -> Answer:
    """Compute whichever of the two results is not given.

    ``method`` and ``components`` are those of the model whose scores are classified; the tests use no model.
    """
    association = association or associate(cohorts, covariates, question, progress.part(0.0, 0.7))
    if classification or not association.groups:
        return Answer(association, classification)
    try:
        found = classify(cohorts, covariates, question, method, components, progress=progress.part(0.7, 1.0))
    except ShapeStudioError as error:
        return Answer(association, note=f"The groups were not classified: {error}.")
    return Answer(association, found)


def for_each_structure(question: Question, structures: Iterable[str]) -> tuple[Question, ...]:
    return tuple(replace(question, structures=(name,)) for name in structures)


def with_size_understood(question: Question, covariates: Covariates) -> Question:
    """Among the adjustments "size" means the shape's own, unless the table has a column of that name."""
    adjust = tuple(name for name in question.adjust if folded(name) != "size")
    if adjust == question.adjust or any(folded(column.name) == "size" for column in covariates.columns):
        return question
    return replace(question, adjust=adjust, size=True)
