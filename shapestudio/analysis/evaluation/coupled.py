"""The coupled methods compared by cross-validation: how well each predicts a held-out subject's hidden structures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import parallel_map, serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.fitting.inversion import Prediction, interior_points
from shapestudio.fitting.overlap import Reference
from shapestudio.fitting.surface.predict import SurfaceInversion
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.models.coupled.registry import BASELINE, COUPLED_BY_DEFAULT, coupled_method_named
from shapestudio.models.coupled.training import (
    MIN_SUBJECTS,
    CoupledTraining,
    paired_cohorts,
    usual_coupled_components,
)
from shapestudio.models.folds import (
    deal_folds,
    held_out_rows,
    if_repeated,
    mean_by_person,
    people_of,
    scheme_name,
    training_size,
)

COUPLED_METRICS = {"surface_distance": "Surface distance (mm)", "dice": "Dice"}
_DEFAULT_COUNTS = (1, 3, 6, 12)  # few, because every count costs a fit for each subject and method


@dataclass(frozen=True, eq=False)
class CoupledEvaluation:
    """The cross-validated predictions of several coupled methods.

    Attributes
    ----------
    observed : str
    hidden : tuple of H str
    subjects : tuple of N str
    methods : tuple of P str
    counts : tuple of C int
        The numbers of components.
    folds : int
    with_click : bool
        Whether each prediction was given the middle of the subject's first hidden structure.
    surface_distance : array (N, P, C, H)
        The mean symmetric distance between the predicted and the true surface, in mm.
    dice : array (N, P, C, H)
        NaN for an open surface.
    notes : tuple of str
        Which counts were not possible, and the cohorts' remarks, such as who was left out.
    fold_of : tuple of N int
        Each subject's fold, from 0.
    people : tuple of N str
        Each subject's person; empty if no two shapes are of one person.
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
    fold_of: tuple[int, ...] = ()
    people: tuple[str, ...] = ()

    def values(self, metric: str, structure: str, method: str) -> Array:
        """(N, C) the ``surface_distance`` or the ``dice`` of one hidden structure by one method."""
        if metric not in COUPLED_METRICS or structure not in self.hidden or method not in self.methods:
            raise ShapeStudioError(f"the comparison has no {metric} of {structure} by {method}")
        return getattr(self, metric)[:, self.methods.index(method), :, self.hidden.index(structure)]

    def by_person(self, values: Array) -> Array:
        """``values`` (N, ...) averaged within each person."""
        return mean_by_person(values, self.people) if self.people else values

    @property
    def design(self) -> str:
        """How it was measured, in words for a caption."""
        scheme = scheme_name(self.folds, self.people or self.subjects)
        click = f" and one click in {self.hidden[0]}" if self.with_click else " alone"
        return f"{scheme}, given {self.observed}{click}"


@dataclass(frozen=True, eq=False)
class ScoredPrediction:
    """A prediction beside the truth. Each dictionary goes by structure.

    Attributes
    ----------
    truth : dict of str to Surface
    prediction : Prediction
    errors : dict of str to array (M,)
        Each predicted point's distance from the true surface, in mm.
    surface_distance : dict of str to float
        The mean symmetric distance, in mm.
    dice : dict of str to float
    """

    truth: dict[str, Surface]
    prediction: Prediction
    errors: dict[str, Array]
    surface_distance: dict[str, float]
    dice: dict[str, float]


def scored(prediction: Prediction, truth: Mapping[str, Surface]) -> ScoredPrediction:
    """Measure a prediction against true surfaces.

    Parameters
    ----------
    prediction : Prediction
    truth : mapping of str to Surface
        For any of its structures, in the same frame. They need not be in correspondence.

    Returns
    -------
    ScoredPrediction
    """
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
    people: Mapping[str, str] | None = None,
) -> CoupledEvaluation:
    """Predict each subject's hidden structures from models that have not seen that person.

    The held-out observed structure is fitted as a raw surface. Its correspondence is not used, since that was made
    with its hidden structures in view.

    Parameters
    ----------
    cohorts, observed, hidden
        As for ``couple``.
    methods : iterable of str
        The uncoupled baseline is always added.
    components : int or iterable of int, optional
        By default a few counts, up to that of ``couple``.
    with_click : bool
        Whether each prediction also gets the middle of the subject's first hidden structure.
    folds, progress, people
        As for ``evaluate``.

    Returns
    -------
    CoupledEvaluation
    """
    paired = paired_cohorts(cohorts, observed, hidden)
    subjects, unseen = paired[observed].subjects, tuple(paired)[1:]
    persons = people_of(paired[observed], people)
    fold_of = deal_folds(persons, None if folds is None else min(folds, len(set(persons))))
    held_out, fewest = held_out_rows(fold_of), training_size(fold_of)
    if fewest < MIN_SUBJECTS:
        raise ShapeStudioError(f"each fold needs {MIN_SUBJECTS} training subjects, and has only {fewest}")
    chosen = [*([methods] if isinstance(methods, str) else methods), BASELINE]
    names = tuple(dict.fromkeys(coupled_method_named(name).name for name in chosen))
    counts, notes = _counts(components, fewest)
    notes += paired[observed].remarks

    def run(rows: Array) -> tuple[Array, bool]:
        training = _training(paired, [subjects[row] for row in rows])
        cases = [_HeldOut(paired, subjects[row], training, with_click) for row in rows]
        found = np.empty((2, len(cases), len(names), len(counts), len(unseen)))
        for method, count in np.ndindex(found.shape[2:4]):
            model = training.model(names[method], counts[count], with_uncertainty=False)
            for row, case in enumerate(progress.quiet().track(cases)):
                found[:, row, method, count] = case.measure(model)
        return found, cases[0].inversion.prior.toward is not None

    results = np.empty((2, len(subjects), len(names), len(counts), len(unseen)))
    by_fold = list(parallel_map(run, held_out, progress, "Comparing coupled methods"))
    for rows, (found, _) in zip(held_out, by_fold, strict=True):
        results[:, rows] = found
    clicked = any(used for _, used in by_fold)
    if with_click and not clicked:
        notes += (unused_click_note(observed, unseen[0]),)
    return CoupledEvaluation(
        observed,
        unseen,
        subjects,
        names,
        counts,
        len(held_out),
        clicked,
        results[0],
        results[1],
        notes,
        fold_of,
        if_repeated(persons),
    )


@serial_blas
def coupled_case(
    cohorts: Mapping[str, Cohort], evaluation: CoupledEvaluation, subject: str, method: str, components: int
) -> ScoredPrediction:
    """Make again the prediction behind one number of a comparison.

    Parameters
    ----------
    cohorts : mapping of str to Cohort
        Those that were compared.
    evaluation : CoupledEvaluation
    subject, method : str
    components : int

    Returns
    -------
    ScoredPrediction
    """
    if subject not in evaluation.subjects:
        raise ShapeStudioError(f"the comparison has no subject named {subject}")
    paired = paired_cohorts(cohorts, evaluation.observed, evaluation.hidden)
    paired = {name: cohort.select(evaluation.subjects) for name, cohort in paired.items()}
    fold_of = dict(zip(evaluation.subjects, evaluation.fold_of, strict=True))
    people = dict(zip(evaluation.subjects, evaluation.people or evaluation.subjects, strict=True))
    training = _training(paired, [name for name in fold_of if fold_of[name] == fold_of[subject]], people)
    case = _HeldOut(paired, subject, training, evaluation.with_click)
    return scored(case.inversion.predict(training.model(method, components)), case.truth)


def unused_click_note(observed: str, clicked: str) -> str:
    """Says why a click in the structure ``clicked`` was not used."""
    return f"{clicked} is centred on {observed}, so a point in it shows no direction and is not used."


class _HeldOut:
    """One subject's true structures, prepared for every model of its fold."""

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


def _training(
    paired: Mapping[str, Cohort], held_out: Sequence[str], people: Mapping[str, str] | None = None
) -> CoupledTraining:
    return CoupledTraining({name: cohort.without(*held_out) for name, cohort in paired.items()}, people)


def _counts(components: int | Iterable[int] | None, shapes: int) -> tuple[tuple[int, ...], tuple[str, ...]]:
    if components is None:
        usual = usual_coupled_components(shapes)
        return (*(count for count in _DEFAULT_COUNTS if count < usual), usual), ()
    wanted = sorted(set(components if isinstance(components, Iterable) else [components]))
    counts = tuple(int(count) for count in wanted if 1 <= count < shapes)
    limit = f"{shapes} training subjects support 1 to {shapes - 1} components"
    if not counts:
        raise ShapeStudioError(limit)
    return counts, (f"{limit}; other counts are left out.",) if len(counts) < len(wanted) else ()
