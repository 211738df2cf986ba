"""How well a model's scores tell groups apart in people that the model has not seen."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from shapestudio.analysis.statistics.effects import CONFIDENCE, Estimate
from shapestudio.analysis.statistics.question import Question
from shapestudio.analysis.statistics.sample import Cohorts, Sample, sample_for
from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import parallel_map, serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.models.fit import fit
from shapestudio.models.folds import DEFAULT_FOLDS, deal_folds
from shapestudio.models.method import DEFAULT_COMPONENTS
from shapestudio.models.registry import method_named

_MIN_IN_GROUP = 3
_SHAPES_PER_COMPONENT = 3
# Two subjects each help to predict the other, so their likeness counts twice, which can double a result's variance.
_SHARED_TRAINING = 2


@dataclass(frozen=True, eq=False)
class Classification:
    """The held-out predictions of N subjects' groups.

    Attributes
    ----------
    question : Question
    structure, method_name : str
    components : int
    subjects, groups : tuple of str
    labels, folds : array (N,)
        Each subject's true index into ``groups``, and its fold.
    log_odds : array (N, G)
        Of each group against the rest.
    balanced_accuracy : Estimate
    areas : tuple of Estimate
        Under the ROC curve of each group against the rest.
    people : int
        How many the subjects are of; 0 in a version 1 project.
    left_out : dict of str to str
        The reason for each subject that was not used.
    remarks : tuple of str
        Sentences on how the files and the table were read.
    """

    question: Question
    structure: str
    method_name: str
    components: int
    subjects: tuple[str, ...]
    groups: tuple[str, ...]
    labels: Array
    folds: Array
    log_odds: Array
    balanced_accuracy: Estimate
    areas: tuple[Estimate, ...]
    people: int = 0
    left_out: dict[str, str] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()

    @property
    def fold_count(self) -> int:
        """The number of folds."""
        return int(self.folds.max()) + 1

    @property
    def predicted(self) -> Array:
        """(N,) indices into ``groups``."""
        return self.log_odds.argmax(axis=1)

    @property
    def confusion(self) -> Array:
        """(G, G) counts, true groups in rows and predicted groups in columns."""
        count = len(self.groups)
        return np.bincount(self.labels * count + self.predicted, minlength=count**2).reshape(count, count)

    def roc(self, group: int) -> Array:
        """(2, T) false and true positive rates."""
        return _roc(self.log_odds[:, group], self.labels == group)


@serial_blas
def classify(
    cohorts: Cohorts,
    covariates: Covariates | None,
    question: Question,
    method: str = "pca",
    components: int | None = None,
    folds: int = DEFAULT_FOLDS,
    progress: Progress = SILENT,
) -> Classification:
    """Cross-validate a linear discriminant on a shape model's scores.

    The alignment, the model, the adjustment and the classifier come from each fold's training shapes alone.

    Parameters
    ----------
    cohorts : Cohort, or mapping of str to Cohort
    covariates : Covariates
    question : Question
        Its ``variable`` must be groups of at least three people.
    method : str
        The shape model.
    components : int, optional
        By default, one for every three training shapes, up to 15.
    folds : int
        At most as many as the smallest group has people. One person's shapes share a fold.
    progress : Progress

    Returns
    -------
    Classification
    """
    sample = sample_for(cohorts, covariates, question)
    people = _people_in_groups(sample)
    groups, labels = sample.variable.groups, sample.variable.values
    if folds < 2:
        raise ShapeStudioError(f"cross-validation needs at least 2 folds, not {folds}")
    # With more folds than the smallest group has people, the folds would differ in their mix of groups.
    fold_of = np.array(deal_folds(sample.persons, min(folds, int(people.min())), labels, question.seed))
    fewest = len(fold_of) - int(np.bincount(fold_of).max())
    chosen = method_named(method)
    most = chosen.most_components(fewest, sample.cohort.points.shape[1])
    if components is None:
        components = max(1, min(DEFAULT_COMPONENTS, fewest // _SHAPES_PER_COMPONENT, most))
    if not 1 <= components <= most:
        raise ShapeStudioError(
            f"{chosen.label} supports 1 to {most} components with {fewest} training shapes, not {components}"
        )

    def run(fold: int) -> Array:
        return _held_out_log_odds(sample, fold_of != fold, chosen.name, components, progress.quiet())

    log_odds = np.empty((len(fold_of), len(groups)))
    for fold, found in enumerate(parallel_map(run, range(fold_of.max() + 1), progress, "Cross-validating")):
        log_odds[fold_of == fold] = found
    members = [labels == group for group in range(len(groups))]
    recall = float(np.mean([np.mean(log_odds[rows].argmax(axis=1) == group) for group, rows in enumerate(members)]))
    effective = min(len(people) ** 2 / np.sum(1 / people), sample.persons.max() + 1)
    return Classification(
        question=question,
        structure=sample.cohort.structure,
        method_name=chosen.name,
        components=components,
        subjects=sample.cohort.subjects,
        groups=groups,
        labels=labels,
        folds=fold_of,
        log_odds=log_odds,
        balanced_accuracy=_share_interval(recall, lambda share: share * (1 - share) / effective),
        areas=tuple(_area(log_odds[:, group], rows, sample.persons) for group, rows in enumerate(members)),
        people=int(sample.persons.max()) + 1,
        left_out=sample.left_out,
        remarks=sample.remarks,
    )


def _people_in_groups(sample: Sample) -> Array:
    variable = sample.variable
    if not sample.question.has_one_variable or sample.response:
        raise ShapeStudioError("classification predicts one variable from shapes, so it takes no formula or response")
    if not variable.groups:
        raise ShapeStudioError(f"{sample.question.variable} is a number, and classification needs groups")
    people = np.array([len(set(sample.persons[variable.values == group])) for group in range(len(variable.groups))])
    if people.min() < _MIN_IN_GROUP:
        smallest = variable.groups[people.argmin()]
        raise ShapeStudioError(
            f"classification needs {_MIN_IN_GROUP} subjects in each group, and '{smallest}' has {people.min()}"
        )
    return people


def _held_out_log_odds(sample: Sample, training: Array, method: str, components: int, progress: Progress) -> Array:
    variable = sample.variable
    if len(set(variable.values[training])) < len(variable.groups):
        raise ShapeStudioError("one fold holds a whole group; use more folds or another seed")
    shapes = sample.shapes(training)
    names = tuple(np.array(sample.cohort.subjects)[training])
    cohort = Cohort(names, shapes[training], structure=sample.cohort.structure)
    model = fit(cohort, method, components, sample.alignment, progress=progress)
    scores = np.array([model.coefficients(shape) for shape in shapes])
    if sample.adjustments:
        nuisance = sample.matrix.of_terms(sample.adjustments)
        spreads = nuisance[training].std(axis=0)
        varies = np.ptp(nuisance[training], axis=0) > 0
        nuisance = (nuisance - nuisance[training].mean(axis=0))[:, varies] / spreads[varies]
        scores -= nuisance @ np.linalg.lstsq(nuisance[training], scores[training], rcond=1e-7)[0]
    return group_log_odds(scores[training], variable.values[training], scores[~training])


def _roc(scores: Array, positive: Array) -> Array:
    rank = np.unique(-scores, return_inverse=True)[1]
    counts = np.cumsum([np.bincount(rank + 1, side) for side in (~positive, positive)], axis=1)
    return counts / counts[:, -1:]


def _area(scores: Array, positive: Array, persons: Array) -> Estimate:
    """With Hanley and McNeil's variance, made symmetric in the two groups and counting people rather than shapes."""
    false, true = _roc(scores, positive)
    m, n = len(set(persons[positive])), len(set(persons[~positive]))

    def variance(area: Array) -> Array:
        return area * (1 - area) * (1 + ((m + n) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))) / (m * n)

    return _share_interval(float(np.clip(np.trapezoid(true, false), 0, 1)), variance)


def _share_interval(share: float, variance: Callable[[Array], Array]) -> Estimate:
    """A score interval, as Wilson's is: it keeps a width even at a perfect result."""
    shares = np.append(np.linspace(0, 1, 100_001), share)
    held = shares[(shares - share) ** 2 <= ndtri((1 + CONFIDENCE) / 2) ** 2 * _SHARED_TRAINING * variance(shares)]
    return Estimate(share, float(held.min()), float(held.max()))


def group_log_odds(training: Array, labels: Array, tests: Array) -> Array:
    """(T, G) the log odds of each group against the rest for ``tests`` (T, K). ``labels`` (N,) count from 0.

    By linear discriminant analysis with equal priors and Ledoit and Wolf's (2004) shrinkage, so nothing is tuned.
    """
    means = np.array([training[labels == group].mean(axis=0) for group in range(labels.max() + 1)])
    deviations = training - means[labels]
    spreads = deviations.std(axis=0)
    spreads = np.maximum(spreads, 1e-9 * max(training.std(axis=0).max(), 1e-290))
    weights = np.linalg.solve(_shrunk_covariance(deviations / spreads), (means / spreads).T)
    evidence = (tests / spreads) @ weights - np.einsum("gk,kg->g", means / spreads, weights) / 2
    rest = [np.logaddexp.reduce(np.delete(evidence, group, axis=1), axis=1) for group in range(len(means))]
    return evidence - np.stack(rest, axis=1)


def _shrunk_covariance(deviations: Array) -> Array:
    count, size = deviations.shape
    covariance = deviations.T @ deviations / count
    target = np.eye(size) * max(np.trace(covariance) / size, 1e-12)
    gap = np.sum((covariance - target) ** 2)
    noise = (np.mean((deviations**2).sum(axis=1) ** 2) - np.sum(covariance**2)) / count
    shrinkage = np.clip(noise / gap, 1e-9, 1.0) if gap > 0 else 1.0
    return (1 - shrinkage) * covariance + shrinkage * target
