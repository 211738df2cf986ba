"""From questions to their answers, for every structure."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from shapestudio.analysis.statistics.association import associate
from shapestudio.analysis.statistics.classification import Classification, classify
from shapestudio.analysis.statistics.question import SIZE, Question
from shapestudio.analysis.statistics.response import Response
from shapestudio.analysis.statistics.results import Association
from shapestudio.analysis.statistics.sample import Cohorts
from shapestudio.analysis.statistics.sentences import classification_finding, findings, sample_notes
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.words import Displayed, folded


@dataclass(frozen=True, eq=False)
class Answer(Displayed):
    """All that is found for one question.

    Attributes
    ----------
    association : Association
    classification : Classification or None
        Where the question is about the shapes of one variable's groups.
    note : str
        Why such groups were not classified.
    """

    association: Association
    classification: Classification | None = None
    note: str = ""

    @property
    def sentences(self) -> tuple[str, ...]:
        """Who was compared, and what was found."""
        predicted = classification_finding(self.classification) if self.classification else self.note
        return *sample_notes(self.association), *findings(self.association), *filter(None, [predicted])


def answer(
    cohorts: Cohorts | Response,
    covariates: Covariates | None,
    question: Question,
    method: str = "pca",
    components: int | None = None,
    progress: Progress = SILENT,
    association: Association | None = None,
    classification: Classification | None = None,
) -> Answer:
    """Test a question, and classify its groups if it has any.

    Parameters
    ----------
    cohorts, covariates, question
        As for ``associate``.
    method : str
    components : int, optional
        Of the shape model whose scores are classified; the tests use no such model.
    progress : Progress
    association, classification : optional
        Results that are already at hand.

    Returns
    -------
    Answer
    """
    association = association or associate(cohorts, covariates, question, progress.part(0.0, 0.7))
    if classification or not (association.groups and association.is_shape) or isinstance(cohorts, Response):
        return Answer(association, classification)
    try:
        found = classify(cohorts, covariates, question, method, components, progress=progress.part(0.7, 1.0))
    except ShapeStudioError as error:
        return Answer(association, note=f"The groups were not classified: {error}.")
    return Answer(association, found)


def for_each_structure(question: Question, structures: Iterable[str]) -> tuple[Question, ...]:
    """The same question, asked of each structure on its own."""
    return tuple(replace(question, structures=(name,)) for name in structures)


def with_size_understood(question: Question, covariates: Covariates | None) -> Question:
    """Among the adjustments "size" means the shape's own, unless the table has a column of that name."""
    adjust = tuple(name for name in question.adjust if folded(name) != SIZE)
    columns = covariates.columns if covariates else ()
    if adjust == question.adjust or any(folded(column.name) == SIZE for column in columns):
        return question
    return replace(question, adjust=adjust, size=True)
