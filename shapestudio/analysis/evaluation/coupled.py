"""The coupled methods compared by cross-validation: how well each predicts a held-out subject's hidden structures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import parallel_map, serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.subject import identify
from shapestudio.core.words import listed
from shapestudio.fitting.inversion import Prediction, interior_points
from shapestudio.fitting.overlap import Reference
from shapestudio.fitting.surface.predict import SurfaceInversion
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.models.coupled.registry import BASELINE, COUPLED_BY_DEFAULT, coupled_method_named
from shapestudio.models.coupled.training import (
    MIN_SUBJECTS,
    CoupledTraining,
    paired_cohorts,
    unpaired_subjects,
    usual_coupled_components,
)

COUPLED_METRICS = {"surface_distance": "Surface distance (mm)", "dice": "Dice"}
_DEFAULT_COUNTS = (1, 3, 6, 12)


@dataclass(frozen=True, eq=False)
class CoupledEvaluation:
    """``surface_distance`` (mm) and ``dice`` are (subjects, methods, counts, hidden); an open surface's Dice is NaN.

    ``with_click`` says whether each prediction was given the middle of the subject's first hidden structure.
    Person n is held out in fold ``n % folds``.
    """

    observed: str
    hidden: tuple[str, ...]
    subjects: tuple[str, ...]
    methods: tuple[str, ...]
    counts: tuple[int, ...]
    folds: int
    with_click: bool
    surface_distance: Array
    dice: Array
    notes: tuple[str, ...] = ()

    def values(self, metric: str, structure: str, method: str) -> Array:
        """(subjects, counts)."""
        if metric not in COUPLED_METRICS or structure not in self.hidden or method not in self.methods:
            raise ShapeStudioError(f"the comparison has no {metric} of {structure} by {method}")
        return getattr(self, metric)[:, self.methods.index(method), :, self.hidden.index(structure)]

    @property
    def people(self) -> Array:
        return _people(self.subjects)

    @property
    def design(self) -> str:
        """How it was measured, in words for a caption."""
        scheme = "Leave-one-out" if self.folds == self.people.max() + 1 else f"{self.folds}-fold cross-validation"
        click = f" and one click in {self.hidden[0]}" if self.with_click else " alone"
        return f"{scheme}, given {self.observed}{click}"


@dataclass(frozen=True, eq=False)
class ScoredPrediction:
    """A prediction beside the ``truth``. ``errors`` are each predicted point's distance from the true surface."""

    truth: dict[str, Surface]
    prediction: Prediction
    errors: dict[str, Array]
    surface_distance: dict[str, float]
    dice: dict[str, float]


def scored(prediction: Prediction, truth: Mapping[str, Surface]) -> ScoredPrediction:
    pairs = {name: (Reference(truth[name]), prediction.surfaces[name]) for name in truth}
    return ScoredPrediction(
        dict(truth),
        prediction,
        {name: true.distances_from(found.points) for name, (true, found) in pairs.items()},
        {name: true.mean_distance(found) for name, (true, found) in pairs.items()},
        {name: true.dice(found) for name, (true, found) in pairs.items()},
    )


@serial_blas
def evaluate_coupled(
    cohorts: Mapping[str, Cohort],
    observed: str,
    hidden: str | Sequence[str],
    methods: Iterable[str] = COUPLED_BY_DEFAULT,
    components: int | Iterable[int] | None = None,
    with_click: bool = False,
    folds: int | None = None,
    progress: Progress = SILENT,
) -> CoupledEvaluation:
    """Predict each subject from models without it; by default leave-one-out. The baseline is always included.

    The held-out observed structure is fitted as a raw surface. Its correspondence is not used, since that was made
    with its hidden structures in view.
    """
    paired = paired_cohorts(cohorts, observed, hidden)
    subjects, unseen = paired[observed].subjects, tuple(paired)[1:]
    people = _people(subjects)
    folds = len(set(people)) if folds is None else min(folds, len(set(people)))
    fold_of = people % max(folds, 1)
    training_size = len(subjects) - int(np.bincount(fold_of).max())
    if training_size < MIN_SUBJECTS:
        raise ShapeStudioError(f"each fold needs {MIN_SUBJECTS} training subjects, and has only {training_size}")
    chosen = [*([methods] if isinstance(methods, str) else methods), BASELINE]
    names = tuple(dict.fromkeys(coupled_method_named(name).name for name in chosen))
    counts, notes = _counts(components, training_size)
    if unpaired := unpaired_subjects(cohorts, tuple(paired)):
        notes += (f"Left out, for lack of a structure: {listed(unpaired)}.",)

    def run(fold: int) -> tuple[Array, bool]:
        held_out = list(compress(subjects, fold_of == fold))
        training = _training(paired, held_out)
        cases = [_HeldOut(paired, subject, training, with_click) for subject in held_out]
        found = np.empty((2, len(cases), len(names), len(counts), len(unseen)))
        for method, count in np.ndindex(found.shape[2:4]):
            model = training.model(names[method], counts[count], with_uncertainty=False)
            for row, case in enumerate(progress.quiet().track(cases)):
                found[:, row, method, count] = case.measure(model)
        return found, cases[0].inversion.prior.toward is not None

    results = np.empty((2, len(subjects), len(names), len(counts), len(unseen)))
    by_fold = list(parallel_map(run, range(folds), progress, "Comparing coupled methods"))
    for fold, (found, _) in enumerate(by_fold):
        results[:, fold_of == fold] = found
    clicked = any(used for _, used in by_fold)
    if with_click and not clicked:
        notes += (unused_click_note(observed, unseen[0]),)
    return CoupledEvaluation(observed, unseen, subjects, names, counts, folds, clicked, results[0], results[1], notes)


@serial_blas
def coupled_case(
    cohorts: Mapping[str, Cohort], evaluation: CoupledEvaluation, subject: str, method: str, components: int
) -> ScoredPrediction:
    """The prediction behind one number of the comparison, made again."""
    if subject not in evaluation.subjects:
        raise ShapeStudioError(f"the comparison has no subject named {subject}")
    paired = paired_cohorts(cohorts, evaluation.observed, evaluation.hidden)
    paired = {name: cohort.select(evaluation.subjects) for name, cohort in paired.items()}
    fold_of = evaluation.people % evaluation.folds
    together = fold_of == fold_of[evaluation.subjects.index(subject)]
    training = _training(paired, list(compress(evaluation.subjects, together)))
    case = _HeldOut(paired, subject, training, evaluation.with_click)
    return scored(case.inversion.predict(training.model(method, components)), case.truth)


def unused_click_note(observed: str, clicked: str) -> str:
    return f"{clicked} is centred on {observed}, so a point in it shows no direction and is not used."


class _HeldOut:
    def __init__(self, paired: Mapping[str, Cohort], subject: str, training: CoupledTraining, with_click: bool) -> None:
        self.truth = {name: cohort.surface(subject) for name, cohort in paired.items()}
        observed, *hidden = self.truth.values()
        click = interior_points(hidden[0]).mean(axis=0) if with_click else None
        self.inversion = SurfaceInversion(training.model(BASELINE, 1, with_uncertainty=False), observed, click)
        self._references = list(map(Reference, hidden))

    def measure(self, model: CoupledModel) -> Array:
        """(2, hidden) surface distances and Dice."""
        _, *found = self.inversion.surfaces(model).values()
        pairs = zip(self._references, found, strict=True)
        return np.transpose([(true.mean_distance(surface), true.dice(surface)) for true, surface in pairs])


def _people(subjects: Sequence[str]) -> Array:
    """Each subject's person, counted from 0 in their order."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(subject.person, len(numbers)) for subject in identify(subjects)])


def _training(paired: Mapping[str, Cohort], held_out: Sequence[str]) -> CoupledTraining:
    return CoupledTraining({name: cohort.without(*held_out) for name, cohort in paired.items()})


def _counts(components: int | Iterable[int] | None, training_size: int) -> tuple[tuple[int, ...], tuple[str, ...]]:
    if components is None:
        usual = usual_coupled_components(training_size)
        return (*(count for count in _DEFAULT_COUNTS if count < usual), usual), ()
    wanted = sorted(set(components if isinstance(components, Iterable) else [components]))
    counts = tuple(int(count) for count in wanted if 1 <= count < training_size)
    limit = f"{training_size} training subjects support 1 to {training_size - 1} components"
    if not counts:
        raise ShapeStudioError(limit)
    return counts, (f"{limit}; other counts are left out.",) * (len(counts) < len(wanted))
