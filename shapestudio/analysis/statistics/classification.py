"""How well a model's scores tell groups apart in people that the model has not seen."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from shapestudio.analysis.statistics.discriminant import group_log_odds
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
from shapestudio.models.method import DEFAULT_COMPONENTS
from shapestudio.models.registry import method_named

DEFAULT_FOLDS = 10
_MIN_IN_GROUP = 3
_SHAPES_PER_COMPONENT = 3
# Two subjects each help to predict the other, so their likeness counts twice, which can double a result's variance.
_SHARED_TRAINING = 2


@dataclass(frozen=True, eq=False)
class Classification:
    """Each subject's true group ``labels`` (N,), its fold ``folds`` (N,), and its held-out ``log_odds`` (N, G).

    ``areas`` holds the area under the ROC curve of each group against the rest.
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

    @property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def predicted(self) -> Array:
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
    covariates: Covariates,
    question: Question,
    method: str = "pca",
    components: int | None = None,
    folds: int = DEFAULT_FOLDS,
    progress: Progress = SILENT,
) -> Classification:
    """Cross-validate. The alignment, the model, the adjustment and the classifier come from training shapes alone.

    ``components`` defaults to one for every three training shapes, up to 15.
    """
    sample = sample_for(cohorts, covariates, question)
    people = _people_in_groups(sample)
    if folds < 2:
        raise ShapeStudioError(f"cross-validation needs at least 2 folds, not {folds}")
    # With more folds than the smallest group has people, the folds would differ in their mix of groups.
    fold_of = _deal(sample, min(folds, int(people.min())))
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

    log_odds = np.empty((len(fold_of), len(sample.groups)))
    for fold, found in enumerate(parallel_map(run, range(fold_of.max() + 1), progress, "Cross-validating")):
        log_odds[fold_of == fold] = found
    members = [sample.values == group for group in range(len(sample.groups))]
    recall = float(np.mean([np.mean(log_odds[rows].argmax(axis=1) == group) for group, rows in enumerate(members)]))
    effective = min(len(people) ** 2 / np.sum(1 / people), sample.persons.max() + 1)
    return Classification(
        question=question,
        structure=sample.cohort.structure,
        method_name=chosen.name,
        components=components,
        subjects=sample.cohort.subjects,
        groups=sample.groups,
        labels=sample.values,
        folds=fold_of,
        log_odds=log_odds,
        balanced_accuracy=_share_interval(recall, lambda share: share * (1 - share) / effective),
        areas=tuple(_area(log_odds[:, group], rows, sample.persons) for group, rows in enumerate(members)),
    )


def _people_in_groups(sample: Sample) -> Array:
    if not sample.groups:
        raise ShapeStudioError(f"{sample.question.variable} is a number, and classification needs groups")
    people = np.array([len(set(sample.persons[sample.values == group])) for group in range(len(sample.groups))])
    if people.min() < _MIN_IN_GROUP:
        smallest = sample.groups[people.argmin()]
        raise ShapeStudioError(
            f"classification needs {_MIN_IN_GROUP} subjects in each group, and '{smallest}' has {people.min()}"
        )
    return people


def _deal(sample: Sample, folds: int) -> Array:
    """(N,) folds. Each person goes, whole, to the fold that has the least of that person's groups so far."""
    holdings = np.zeros((sample.persons.max() + 1, len(sample.groups)))
    np.add.at(holdings, (sample.persons, sample.values), 1)
    rarity = 1 / holdings.sum(axis=0) ** 2
    order = np.random.default_rng(sample.question.seed).permutation(len(holdings))
    order = order[np.argsort(-(holdings[order] @ rarity), kind="stable")]
    filled, fold_of = np.zeros((folds, len(rarity))), np.empty(len(holdings), int)
    for person in order:
        fold_of[person] = np.lexsort([filled.sum(axis=1), filled @ (holdings[person] * rarity)])[0]
        filled[fold_of[person]] += holdings[person]
    return fold_of[sample.persons]


def _held_out_log_odds(sample: Sample, training: Array, method: str, components: int, progress: Progress) -> Array:
    if len(set(sample.values[training])) < len(sample.groups):
        raise ShapeStudioError("one fold holds a whole group; use more folds or another seed")
    shapes = sample.shapes(training)
    names = tuple(np.array(sample.cohort.subjects)[training])
    cohort = Cohort(names, shapes[training], structure=sample.cohort.structure)
    model = fit(cohort, method, components, sample.question.alignment, progress=progress)
    scores = np.array([model.coefficients(shape) for shape in shapes])
    if sample.nuisance:
        nuisance = np.hstack(list(sample.nuisance.values()))
        spreads = nuisance[training].std(axis=0)
        varies = np.ptp(nuisance[training], axis=0) > 0
        nuisance = (nuisance - nuisance[training].mean(axis=0))[:, varies] / spreads[varies]
        scores -= nuisance @ np.linalg.lstsq(nuisance[training], scores[training], rcond=1e-7)[0]
    return group_log_odds(scores[training], sample.values[training], scores[~training])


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
