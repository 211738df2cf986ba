"""Whether, where and by how much shape differs between groups or changes with a number."""

from dataclasses import dataclass

import numpy as np

from shapestudio.analysis.evaluation.significance import SIGNIFICANCE, holm
from shapestudio.analysis.statistics.design import CouplingSettings, Design, Layout, design_of, layout_of
from shapestudio.analysis.statistics.effects import Estimate, coefficient_intervals, shape_distance, variance_explained
from shapestudio.analysis.statistics.permutation import PointTests, global_test, has_uneven_spread, point_tests
from shapestudio.analysis.statistics.question import Question
from shapestudio.analysis.statistics.resampling import Draws, null_draws
from shapestudio.analysis.statistics.sample import Cohorts, Sample, sample_for
from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.procrustes import align_shapes
from shapestudio.geometry.topology import is_closed, volume
from shapestudio.geometry.vectors import unit
from shapestudio.models.combined import CombinedPart
from shapestudio.models.training import principal_axes

# Mesh files hold 32-bit coordinates; with no variation but their rounding, a test would be a test of that.
_ROUNDING = 2e-7


@dataclass(frozen=True, eq=False)
class Contrast:
    """The adjusted change from the reference to one group, or for one ``step`` of a numeric variable.

    ``displacement`` (M, 3) and its ``outward`` part (M,), with that part's pointwise interval, are in mm, as is the
    root mean square ``distance``. ``volumes`` is in mL for each closed structure, unless size is adjusted for.
    ``p_value`` is of the whole shape, with Holm's correction over the contrasts.
    """

    label: str
    displacement: Array
    outward: Array
    outward_low: Array
    outward_high: Array
    distance: Estimate
    volumes: dict[str, Estimate]
    p_value: float


@dataclass(frozen=True, eq=False)
class Association:
    """The answer to a question. ``values`` (N,) is each subject's number, or its index into ``groups``.

    ``origin`` (M, 3) is the adjusted shape of the reference group, or the shape at the variable's lowest value.
    """

    question: Question
    structure: str
    parts: tuple[CombinedPart, ...]
    subjects: tuple[str, ...]
    left_out: dict[str, str]
    pairing: CouplingSettings
    people: int
    groups: tuple[str, ...]
    values: Array
    step: float
    mean: Surface
    origin: Array
    f_statistic: float
    freedom: tuple[int, int]
    p_value: float
    uneven_spread: bool
    r_squared: float
    omega_squared: Estimate
    points: PointTests
    contrasts: tuple[Contrast, ...]

    @property
    def significant(self) -> Array:
        """(M,) the points that differ, with a 5% chance of any false one."""
        return self.points.p_corrected <= SIGNIFICANCE

    @property
    def group_sizes(self) -> dict[str, int]:
        return {group: int(np.sum(self.values == index)) for index, group in enumerate(self.groups)}

    def morph(self, position: float, contrast: int = 0) -> Surface:
        """From 0 to 1: the reference to a group, or the lowest value to the highest. Beyond that exaggerates."""
        steps = position if self.groups else position * np.ptp(self.values) / self.step
        return self.mean.with_points(self.origin + steps * self.contrasts[contrast].displacement)

    def morph_label(self, position: float, contrast: int = 0) -> str:
        if not self.groups:
            return f"{self.question.variable} = {self.values.min() + position * np.ptp(self.values):.4g}"
        start, end = self.groups[0], self.groups[contrast + 1]
        return {0.0: start, 1.0: end}.get(position, f"{position:.0%} from {start} to {end}")


@serial_blas
def associate(cohorts: Cohorts, covariates: Covariates, question: Question, progress: Progress = SILENT) -> Association:
    """Fit shape ~ variable + adjustments, and test the variable over the whole shape and at each point."""
    progress.update(0.0, f"Comparing {question}")
    sample = sample_for(cohorts, covariates, question)
    layout = layout_of(sample)
    used = layout.rows >= 0
    step, tested = _tested_columns(sample, used)
    design = design_of(sample, layout, tested)
    aligned = np.zeros(sample.cohort.points.shape)
    aligned[used] = align_shapes(sample.shapes(used)[used], question.alignment)
    rows = layout.gather(aligned.reshape(len(aligned), -1))
    shapes = rows.reshape(len(rows), -1, 3)
    mean = shapes.mean(axis=0)

    adjusted = design.adjusted(rows)
    noise = _ROUNDING * float(np.sqrt(np.mean(sample.cohort.points**2)))
    if np.mean(adjusted**2) <= noise**2:
        raise ShapeStudioError(f"the {sample.cohort.structure} shapes are all alike once aligned and adjusted")
    scores = principal_axes(adjusted, min(adjusted.shape))[0]
    draws = null_draws(design, question.permutations, question.seed)
    f_statistic, p_value = global_test(design, scores, draws, progress.part(0.05, 0.1))
    contrasts = _contrasts(sample, layout, design, shapes, scores, draws, step, progress.part(0.1, 0.2))
    freedom = (tested.shape[1], design.freedom)
    shift = design.tested.mean(axis=0) @ np.array([contrast.displacement.ravel() for contrast in contrasts])
    names = np.array(sample.cohort.subjects)
    return Association(
        question=question,
        structure=sample.cohort.structure,
        parts=sample.parts,
        subjects=tuple(names[used].tolist()),
        left_out=sample.left_out | dict.fromkeys(names[~used].tolist(), "no other shape of the same person"),
        pairing=layout.pairing,
        people=len(set(sample.persons[used])),
        groups=sample.groups,
        values=sample.values[used],
        step=step,
        mean=Surface(mean, sample.cohort.faces),
        origin=mean - shift.reshape(-1, 3),
        f_statistic=f_statistic,
        freedom=freedom,
        p_value=p_value,
        uneven_spread=has_uneven_spread(design, scores, draws[0].rows),
        r_squared=f_statistic * freedom[0] / (f_statistic * freedom[0] + freedom[1]),
        omega_squared=variance_explained(design, scores),
        points=point_tests(design, shapes, draws, noise, progress.part(0.2, 1.0)),
        contrasts=contrasts,
    )


def _tested_columns(sample: Sample, used: Array) -> tuple[float, Array]:
    """The step, and (N, q) columns that are zero at the reference. A step is the power of ten nearest to one SD."""
    if sample.groups:
        return 1.0, (sample.values[:, None] == np.arange(1, len(sample.groups))).astype(float)
    step = float(10 ** np.round(np.log10(sample.values[used].std())))
    return step, (sample.values[:, None] - sample.values[used].min()) / step


def _contrasts(
    sample: Sample,
    layout: Layout,
    design: Design,
    shapes: Array,
    scores: Array,
    draws: tuple[Draws, ...],
    step: float,
    progress: Progress,
) -> tuple[Contrast, ...]:
    labels = [f"{group} − {sample.groups[0]}" for group in sample.groups[1:]]
    labels = labels or [f"per {step:g} of {sample.question.variable}"]
    singles = [design.only(index) for index in range(len(labels))]
    p_values = holm(np.array([global_test(one, scores, draws, part)[1] for one, part in progress.split(singles)]))
    displacements = np.tensordot(design.estimator, shapes, 1)
    mean = shapes.mean(axis=0)
    normals = np.concatenate([_outward_directions(part.of(mean)) for part in sample.parts])
    outward = coefficient_intervals(design, np.einsum("rmi,mi->rm", shapes, normals))
    volumes = {
        part.structure: coefficient_intervals(design, layout.gather(_millilitres(sample, part)))[..., 0]
        for part in sample.parts
        if is_closed(part.faces) and not sample.question.size
    }
    return tuple(
        Contrast(
            label=label,
            displacement=displacements[index],
            outward=outward[0, index],
            outward_low=outward[1, index],
            outward_high=outward[2, index],
            distance=shape_distance(singles[index], scores, len(mean)),
            volumes={name: Estimate(*interval[:, index].tolist()) for name, interval in volumes.items()},
            p_value=float(p_values[index]),
        )
        for index, label in enumerate(labels)
    )


def _outward_directions(surface: Surface) -> Array:
    """The normals; a point set has none, so there it is the direction from its centre."""
    if len(surface.faces):
        return vertex_normals(surface.points, surface.faces) * (-1 if volume(surface) < 0 else 1)
    return unit(surface.points - surface.points.mean(axis=0))


def _millilitres(sample: Sample, part: CombinedPart) -> Array:
    return np.array([[abs(volume(part.of(points))) / 1000] for points in sample.cohort.points])
