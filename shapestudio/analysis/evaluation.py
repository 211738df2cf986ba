"""Leave-one-out reconstruction errors: the experiment of Chen and Shapiro."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import parallel_map, serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.geometry.hausdorff import hausdorff_distances
from shapestudio.geometry.procrustes import Alignment, best_pose
from shapestudio.models.method import USUAL_COMPONENTS, Method, Subspace
from shapestudio.models.multilinear import project_multilinearly
from shapestudio.models.registry import COMPARED_BY_DEFAULT, method_named
from shapestudio.models.training import Training

METRICS = {"euclidean_sum": "Euclidean distance, summed", "euclidean_mean": "Mean distance", "hausdorff": "Hausdorff"}
# Folds are stacked up to this many bytes of shapes. It does not depend on the cores, so neither does the result.
_STACK_BYTES = 16 * 2**20


@dataclass(frozen=True, eq=False)
class MethodErrors:
    """Errors in mm, each (subjects, counts), and the seconds that one fit with the most components takes."""

    method_name: str
    counts: tuple[int, ...]
    euclidean_sum: Array
    euclidean_mean: Array
    hausdorff: Array
    fit_seconds: float

    @property
    def method(self) -> Method:
        return method_named(self.method_name)

    @property
    def coefficients(self) -> tuple[int, ...]:
        """How many numbers describe one shape at each count."""
        return tuple(map(self.method.coefficient_count, self.counts))

    def along(self, by_coefficients: bool) -> tuple[int, ...]:
        return self.coefficients if by_coefficients else self.counts

    def metric(self, name: str) -> Array:
        return getattr(self, name)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """``errors`` by method name. ``notes`` say which counts were left out."""

    structure: str
    subjects: tuple[str, ...]
    alignment: Alignment
    centred: bool
    errors: dict[str, MethodErrors]
    notes: tuple[str, ...] = ()


def evaluate(
    cohort: Cohort,
    methods: Iterable[str] = COMPARED_BY_DEFAULT,
    components: int | Iterable[int] | None = None,
    align: Alignment = "rigid",
    centred: bool = True,
    progress: Progress = SILENT,
) -> Evaluation:
    """Reconstruct each subject from a model of all the others, for every method and number of components.

    The alignment, the mean and the basis of a fold come from its training shapes alone. ``components`` defaults to
    1 to 15, or as many as every method supports.
    """
    return evaluate_parts(cohort, [cohort.structure], methods, components, align, centred, progress)[0]


@serial_blas
def evaluate_parts(
    cohort: Cohort,
    parts: Sequence[str],
    methods: Iterable[str | Method],
    components: int | Iterable[int] | None,
    align: Alignment,
    centred: bool,
    progress: Progress,
) -> list[Evaluation]:
    """``evaluate`` for shapes that join equally large ``parts``, which are modelled together and measured apart."""
    if len(cohort) < 3:
        raise ShapeStudioError(f"leave-one-out needs at least 3 subjects, and {cohort.structure} has {len(cohort)}")
    plan, notes = _plan(cohort, methods, components)
    stacks = np.array_split(np.arange(len(cohort)), _stack_count(cohort))
    shares = progress.part(0.0, 0.97).concurrent(len(stacks))
    progress.update(0.0, f"Leave-one-out on {cohort.structure}")

    def run(index: int) -> list[Array]:
        return _fold_errors(cohort.points, len(parts), stacks[index], plan, align, centred, shares[index])

    by_stack = list(parallel_map(run, range(len(stacks)), progress.quiet()))
    errors: list[dict[str, MethodErrors]] = [{} for _ in parts]
    size = cohort.points.shape[1] // len(parts)
    for (method, counts), folds in zip(plan, zip(*by_stack, strict=True), strict=True):
        seconds = _fit_seconds(cohort.points[1:], method, counts[-1], align, centred, progress.quiet())
        for own, (sums, hausdorff) in zip(errors, np.concatenate(folds, axis=2), strict=True):
            own[method.name] = MethodErrors(method.name, counts, sums, sums / size, hausdorff, seconds)
    progress.update(1.0)
    return [
        Evaluation(name, cohort.subjects, align, centred, own, notes) for name, own in zip(parts, errors, strict=True)
    ]


Plan = list[tuple[Method, tuple[int, ...]]]


def _plan(
    cohort: Cohort, names: Iterable[str | Method], components: int | Iterable[int] | None
) -> tuple[Plan, tuple[str, ...]]:
    methods = list(dict.fromkeys(map(method_named, [names] if isinstance(names, str) else names)))
    if not methods:
        raise ShapeStudioError("choose at least one method")
    limits = [method.most_components(len(cohort) - 1, cohort.points.shape[1]) for method in methods]
    if components is None:
        components = range(1, min(USUAL_COMPONENTS, *limits) + 1)
    wanted = sorted({int(count) for count in (components if isinstance(components, Iterable) else [components])})
    if not wanted or wanted[0] < 1:
        raise ShapeStudioError("the numbers of components must be 1 or more")
    plan, notes = [], []
    for method, limit in zip(methods, limits, strict=True):
        if counts := tuple(count for count in wanted if count <= limit):
            plan.append((method, counts))
        if wanted[-1] > limit:
            notes.append(
                f"{method.label} supports at most {limit} components with {len(cohort) - 1} training shapes; "
                "larger counts are left out."
            )
    if not plan:
        raise ShapeStudioError(f"{len(cohort)} subjects support at most {max(limits)} components, not {wanted[0]}")
    return plan, tuple(notes)


def _stack_count(cohort: Cohort) -> int:
    return min(len(cohort), math.ceil(len(cohort) * cohort.points.nbytes / _STACK_BYTES))


def _fold_errors(
    shapes: Array, parts: int, held_out: Array, plan: Plan, align: Alignment, centred: bool, progress: Progress
) -> list[Array]:
    """For each method, the summed and the Hausdorff distances as (parts, 2, folds, counts)."""
    trainings: dict[bool, list[Training]] = {}
    results = []
    for (method, counts), part in progress.split(plan):
        is_centred = centred or not method.may_be_uncentred
        if is_centred not in trainings:
            trainings[is_centred] = [Training(np.delete(shapes, n, axis=0), align, is_centred) for n in held_out]
        folds = trainings[is_centred]
        by_fold = list(zip(*method.subspaces_by_count(folds, counts, part.part(0.0, 0.7)), strict=True))
        tests = list(zip(shapes[held_out], folds, by_fold, strict=True))
        results.append(np.stack([_errors(*test, method, parts) for test in part.part(0.7, 1.0).track(tests)], axis=2))
    return results


def _errors(shape: Array, training: Training, subspaces: Sequence[Subspace], method: Method, parts: int) -> Array:
    pose = best_pose(shape, training.mean, training.alignment)
    aligned = pose.apply(shape)
    offset = np.ascontiguousarray((aligned - training.origin).T)
    project = project_multilinearly if method.multilinear else Subspace.project
    gaps = np.stack([project(subspace, offset) for subspace in subspaces])
    gaps -= offset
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
