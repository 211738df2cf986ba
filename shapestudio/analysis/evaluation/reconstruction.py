"""Reconstruction errors of held-out subjects: the experiment of Chen and Shapiro."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas, spread
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import Displayed
from shapestudio.geometry.hausdorff import hausdorff_distances
from shapestudio.geometry.procrustes import Alignment, best_pose
from shapestudio.models.folds import (
    MAX_FOR_LEAVE_ONE_OUT,
    deal_folds,
    held_out_rows,
    if_repeated,
    mean_by_person,
    people_of,
    scheme_name,
    training_size,
)
from shapestudio.models.method import DEFAULT_COMPONENTS, Method, Subspace, project
from shapestudio.models.methods.multilinear import project_multilinearly
from shapestudio.models.registry import COMPARED_BY_DEFAULT, METHODS, method_named
from shapestudio.models.training import Training, room_to_train

METRICS = {"euclidean_sum": "Euclidean distance, summed", "euclidean_mean": "Mean distance", "hausdorff": "Hausdorff"}
# Folds are stacked up to this many bytes of shapes. It does not depend on the cores, so neither does the result.
_STACK_BYTES = 16 * 2**20
# Large cohorts get a few folds to a stack all the same, within three times that, as they then share Python's overhead.
_FEW_FOLDS, _LARGE_STACK = 4, 3
_ROUNDING = 1e-11  # of a shape's size; a smaller error is an exact reconstruction
MIN_TO_EVALUATE = 3  # two to learn from, and one to hold out


@dataclass(frozen=True, eq=False)
class MethodErrors:
    """One method's errors on held-out subjects.

    Attributes
    ----------
    method_name : str
    counts : tuple of C int
        The numbers of components, rising.
    euclidean_sum, euclidean_mean, hausdorff : array (N, C)
        In mm: the distances between corresponding points, summed and averaged, and the Hausdorff distance.
    fit_seconds : float
        The time of one fit with the most components.
    variant : Method, optional
        The method itself, if it is not the listed one of that name, as with ``tucker_method(30)``.
    """

    method_name: str
    counts: tuple[int, ...]
    euclidean_sum: Array
    euclidean_mean: Array
    hausdorff: Array
    fit_seconds: float
    variant: Method | None = None

    @property
    def method(self) -> Method:
        """The method that was evaluated."""
        return self.variant or method_named(self.method_name)

    @property
    def coefficients(self) -> tuple[int, ...]:
        """How many numbers describe one shape at each count."""
        return tuple(map(self.method.coefficient_count, self.counts))

    def along(self, by_coefficients: bool) -> tuple[int, ...]:
        """A chart's x values: the counts, or the coefficients."""
        return self.coefficients if by_coefficients else self.counts

    def metric(self, name: str) -> Array:
        """(N, C) the errors of that name in ``METRICS``."""
        return getattr(self, name)


@dataclass(frozen=True, eq=False)
class Evaluation(Displayed):
    """The cross-validated errors of several methods on one cohort.

    Attributes
    ----------
    structure : str
    subjects : tuple of N str
    alignment : {"rigid", "similarity", "none"}
    centred : bool
    errors : dict of str to MethodErrors
        By the method's name; for a variant of another method in the comparison, by its label.
    notes : tuple of str
        How the folds were made, which counts were not possible, and the cohort's remarks, such as who was left out.
    folds : tuple of N int
        Each subject's fold, from 0. If it is empty, each subject is a fold.
    people : tuple of N str
        Each subject's person; empty if no two shapes are of one person.
    """

    structure: str
    subjects: tuple[str, ...]
    alignment: Alignment
    centred: bool
    errors: dict[str, MethodErrors]
    notes: tuple[str, ...] = ()
    folds: tuple[int, ...] = ()
    people: tuple[str, ...] = ()

    @property
    def fold_count(self) -> int:
        """How many models were fitted for each method and count."""
        return len(set(self.folds or self.subjects))

    @property
    def scheme(self) -> str:
        """How subjects were held out, as a title."""
        return scheme_name(self.fold_count, self.people or self.subjects)

    def held_out_with(self, subject: str) -> tuple[str, ...]:
        """All that the subject's model did not see, the subject included: it is that of ``cohort.without(*these)``."""
        if subject not in self.subjects:
            raise ShapeStudioError(f"{self.structure} has no subject named {subject}")
        if not self.folds:
            return (subject,)
        own = self.folds[self.subjects.index(subject)]
        return tuple(name for name, fold in zip(self.subjects, self.folds, strict=True) if fold == own)

    @property
    def independent_count(self) -> int:
        """How many people there are: the sample size of every test and standard error."""
        return len(set(self.people or self.subjects))

    def by_person(self, values: Array) -> Array:
        """``values`` (N, ...) averaged within each person."""
        return mean_by_person(values, self.people) if self.people else values


def evaluate(
    cohort: Cohort,
    methods: Iterable[str | Method] = COMPARED_BY_DEFAULT,
    components: int | Iterable[int] | None = None,
    align: Alignment = "rigid",
    centred: bool = True,
    progress: Progress = SILENT,
    folds: int | None = None,
    people: Mapping[str, str] | None = None,
) -> Evaluation:
    """Reconstruct each subject from a model that has not seen that person, for every method and count.

    The alignment, the mean and the basis of a fold come from its training shapes alone.

    Parameters
    ----------
    cohort : Cohort
    methods : iterable of str or Method
        By default the four of Chen and Shapiro: pca, 2dpca, parafac and tucker.
    components : int or iterable of int, optional
        By default 1 to 15, or as many as every method supports. A count that a method cannot support gets a note.
    align : {"rigid", "similarity", "none"}
    centred : bool
        If false, PARAFAC and Tucker subtract no mean.
    progress : Progress
    folds : int, optional
        By default each person is a fold, and more than 500 shapes make 10 folds.
    people : mapping of subject to person, optional
        The shapes of one person share a fold. By default, ``cohort.people``.

    Returns
    -------
    Evaluation

    References
    ----------
    Chen and Shapiro, "PCA vs. tensor-based dimension reduction methods: an empirical comparison on active shape models
    of organs", IEEE Engineering in Medicine and Biology Conference, 2009.
    """
    return evaluate_parts(cohort, [cohort.structure], methods, components, align, centred, progress, folds, people)[0]


@serial_blas
def evaluate_parts(
    cohort: Cohort,
    parts: Sequence[str],
    methods: Iterable[str | Method],
    components: int | Iterable[int] | None,
    align: Alignment,
    centred: bool,
    progress: Progress,
    folds: int | None = None,
    people: Mapping[str, str] | None = None,
) -> list[Evaluation]:
    """``evaluate`` for shapes that join equally large ``parts``, which are modelled together and measured apart."""
    if len(cohort) < MIN_TO_EVALUATE:
        raise ShapeStudioError(
            f"leave-one-out needs at least {MIN_TO_EVALUATE} subjects, and {cohort.structure} has {len(cohort)}"
        )
    persons = people_of(cohort, people)
    fold_of = deal_folds(persons, folds)
    outline = Evaluation(cohort.structure, cohort.subjects, align, centred, {}, (), fold_of, if_repeated(persons))
    held_out = held_out_rows(fold_of)
    plan, notes = _plan(cohort, training_size(fold_of), methods, components)
    stacks = _stacks(held_out, cohort.points.nbytes)
    most_fields = max(method.width * (counts[-1] if method.nested else sum(counts)) for method, counts in plan)
    # A fold copies its shapes, and an uncentred method needs a training of its own.
    at_once = room_to_train(cohort.points, most_fields, f"evaluating {cohort.structure}", 1 if centred else 3)

    shared = _Folding(np.ascontiguousarray(cohort.points), len(parts), plan, align, centred)
    message = f"{outline.scheme} on {cohort.structure}"
    by_stack = list(spread(_fold_errors, shared, stacks, progress.part(0.0, 0.97), message, at_once, long_tasks=True))
    rows = np.argsort(np.concatenate([fold for stack in stacks for fold in stack]))
    errors: list[dict[str, MethodErrors]] = [{} for _ in parts]
    size = cohort.points.shape[1] // len(parts)
    timed = np.delete(cohort.points, held_out[0], axis=0)
    keys = _keys([method for method, _ in plan])
    for key, (method, counts), found in zip(keys, plan, zip(*by_stack, strict=True), strict=True):
        variant = None if method is METHODS.get(method.name) else method
        seconds = _fit_seconds(timed, method, counts[-1], align, centred, progress.quiet())
        for own, (sums, hausdorff) in zip(errors, np.concatenate(found, axis=2).take(rows, axis=2), strict=True):
            own[key] = MethodErrors(method.name, counts, sums, sums / size, hausdorff, seconds, variant)
    progress.update(1.0)
    notes = (*_scheme_notes(outline, chosen=folds is not None), *notes, *cohort.remarks)
    return [replace(outline, structure=name, errors=own, notes=notes) for name, own in zip(parts, errors, strict=True)]


def _keys(methods: Sequence[Method]) -> list[str]:
    """A method goes by its name or, if it is a variant of another in the comparison, by its label."""
    names = [method.name for method in methods]
    keys = [
        method.name if names.count(method.name) == 1 or method is METHODS.get(method.name) else method.label
        for method in methods
    ]
    if len(set(keys)) < len(keys):
        raise ShapeStudioError("two different methods have the same name and label")
    return keys


def _scheme_notes(outline: Evaluation, chosen: bool) -> list[str]:
    notes = []
    if outline.fold_count < outline.independent_count:
        why = "" if chosen else f", as there are more than {MAX_FOR_LEAVE_ONE_OUT} subjects"
        notes.append(f"The errors come from {outline.scheme}, not leave-one-out{why}.")
    if outline.people:
        notes.append(f"The shapes of each of the {len(set(outline.people)):,} people were held out together.")
    return notes


Plan = list[tuple[Method, tuple[int, ...]]]


@dataclass(frozen=True, eq=False)
class _Folding:
    """What all folds share."""

    shapes: Array
    parts: int
    plan: Plan
    align: Alignment
    centred: bool


def _plan(
    cohort: Cohort, training: int, names: Iterable[str | Method], components: int | Iterable[int] | None
) -> tuple[Plan, tuple[str, ...]]:
    methods = list(dict.fromkeys(map(method_named, [names] if isinstance(names, str | Method) else names)))
    if not methods:
        raise ShapeStudioError("choose at least one method")
    if training < 2:
        raise ShapeStudioError(f"one fold of {cohort.structure} leaves a single shape to learn from; use more folds")
    limits = [method.most_components(training, cohort.points.shape[1]) for method in methods]
    if components is None:
        components = range(1, min(DEFAULT_COMPONENTS, *limits) + 1)
    wanted = sorted({int(count) for count in (components if isinstance(components, Iterable) else [components])})
    if not wanted or wanted[0] < 1:
        raise ShapeStudioError("the numbers of components must be 1 or more")
    plan, notes = [], []
    for method, limit in zip(methods, limits, strict=True):
        if counts := tuple(count for count in wanted if count <= limit):
            plan.append((method, counts))
        if wanted[-1] > limit:
            notes.append(
                f"{method.label} supports at most {limit} components with {training} training shapes; "
                "larger counts are left out."
            )
    if not plan:
        among = f", with {training} to learn from," if training < len(cohort) - 1 else ""
        raise ShapeStudioError(
            f"{len(cohort)} subjects{among} support at most {max(limits)} components, not {wanted[0]}"
        )
    return plan, tuple(notes)


def _stacks(held_out: Sequence[Array], cohort_bytes: int) -> list[Array]:
    """Each is (folds, subjects): only folds of one size can be fitted as a stack."""
    stacks = []
    fitting = _STACK_BYTES / cohort_bytes
    in_stack = max(fitting, min(_FEW_FOLDS, _LARGE_STACK * fitting), 1)
    for size in sorted(set(map(len, held_out))):
        alike = np.array([fold for fold in held_out if len(fold) == size])
        stacks += np.array_split(alike, math.ceil(len(alike) / in_stack))
    return stacks


def _fold_errors(job: _Folding, stack: Array, progress: Progress) -> list[Array]:
    """For each method, the summed and the Hausdorff distances as (parts, 2, held-out subjects, counts)."""
    trainings: dict[bool, list[Training]] = {}
    results = []
    for (method, counts), part in progress.split(job.plan):
        centred = job.centred or not method.may_be_uncentred
        if centred not in trainings:
            trainings[centred] = [Training(np.delete(job.shapes, fold, axis=0), job.align, centred) for fold in stack]
        by_fold = zip(*method.subspaces_by_count(trainings[centred], counts, part.part(0.0, 0.7)), strict=True)
        models = zip(stack, trainings[centred], by_fold, strict=True)
        tests = [(job.shapes[row], training, subspaces) for fold, training, subspaces in models for row in fold]
        found = [_errors(*test, method, job.parts) for test in part.part(0.7, 1.0).track(tests)]
        results.append(np.stack(found, axis=2))
    return results


def _errors(shape: Array, training: Training, subspaces: Sequence[Subspace], method: Method, parts: int) -> Array:
    pose = best_pose(shape, training.mean, training.alignment)
    aligned = pose.apply(shape)
    offset = np.ascontiguousarray((aligned - training.origin).T)
    projected, reduced = project_multilinearly if method.multilinear else project, subspaces[0].reduce(offset)
    gaps = subspaces[0].expand(np.stack([projected(subspace.core, reduced) for subspace in subspaces]))
    gaps -= offset
    # An exact reconstruction leaves only rounding, by which no method should be said to beat another.
    gaps[np.einsum("cim,cim->c", gaps, gaps) <= _ROUNDING**2 * np.vdot(aligned, aligned)] = 0.0
    sums = np.sqrt(np.einsum("cim,cim->cm", gaps, gaps)).reshape(len(gaps), parts, -1).sum(axis=2)
    gaps += aligned.T
    hausdorff = list(map(hausdorff_distances, np.split(aligned, parts), np.split(gaps.mT, parts, axis=1)))
    return np.stack([sums.T, hausdorff], axis=1) / pose.scale


def _fit_seconds(
    shapes: Array, method: Method, count: int, align: Alignment, centred: bool, progress: Progress
) -> float:
    """Timed apart, because the folds share work between methods."""
    training = Training(shapes, align, centred or not method.may_be_uncentred)
    start = time.perf_counter()
    method.subspaces([training], count, progress)
    return time.perf_counter() - start
