"""Learn what normal subjects are like, by scoring each training subject against the others."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.words import counted, listed
from shapestudio.geometry.measurement.protocol import MeasurementProtocol, with_sizes
from shapestudio.geometry.procrustes import align_shapes
from shapestudio.geometry.topology import is_closed, surface_radius
from shapestudio.models.folds import deal_folds, held_out_rows
from shapestudio.models.norms.design import SIZE, Covariate, Design, NormalRange, Values
from shapestudio.models.norms.maps import MIN_PEAK, Described, alignment_of, described, least_spread, standardised
from shapestudio.models.norms.reference import MIN_PEOPLE, Norms, Reference
from shapestudio.models.norms.relief import PatchGraph, patches_of
from shapestudio.models.norms.robust_fit import robust_fit
from shapestudio.models.shape_model import ShapeModel
from shapestudio.models.training import principal_axes

# More held-out subjects hardly move a 5% threshold, and more modes hardly lessen the residual. Both cost time.
_MAX_HELD_OUT, _MAX_MODES, _MAX_FOLDS = 80, 24, 20
_MAX_REGRESSED = 500
# Of the residuals' degrees of freedom. With all of them, the modes would span the training shapes themselves.
_MODE_SHARE = 0.75
_MIN_GROUP = 3  # people; the effect of a smaller group would be little but their own shapes
_POOLING_STEPS = 2  # a variance from few subjects is steadied by its neighbours'


@serial_blas
def calibrate(
    model: ShapeModel,
    cohort: Cohort,
    measurements: MeasurementProtocol | None = None,
    covariates: Covariates | None = None,
    adjust: Sequence[str] = (),
    size: bool = False,
    categorical: Iterable[str] = (),
    numeric: Iterable[str] = (),
    progress: Progress = SILENT,
) -> ShapeModel:
    """Give a model the normal ranges that ``score`` needs. It still holds no subject's name or shape.

    Parameters
    ----------
    model : ShapeModel
    cohort : Cohort
        Normal subjects in the model's correspondence, usually those it was fitted to: at least 6 people, and better 15.
        A person's shapes are held out together.
    measurements : MeasurementProtocol, optional
        Kept with the model, as far as its structures allow. Volume and area are added.
    covariates : Covariates, optional
    adjust : sequence of str
        The columns to allow for. A subject that lacks one has no part in the adjusted ranges.
    size : bool
        Whether to allow for the size of the shape too. Size alone is then never abnormal.
    categorical, numeric : iterable of str
        The columns that are groups, and quantities, where their values leave that open.
    progress : Progress

    Returns
    -------
    ShapeModel
        With ``norms`` and ``measurements``.
    """
    if cohort.points.shape[1:] != model.mean.points.shape or not np.array_equal(cohort.faces, model.mean.faces):
        raise NotCorrespondedError("the cohort is not in correspondence with the model: its points or faces differ")
    if obstacle := calibration_obstacle(cohort):
        raise ShapeStudioError(obstacle)
    if adjust and covariates is None:
        raise ShapeStudioError(f"allowing for {listed(adjust)} needs a table of covariates")
    given = _table_values(cohort, covariates, adjust, list(categorical), list(numeric)) if covariates else {}
    model = with_measurements(model, measurements)
    cohort = cohort.select(cohort.subjects[row] for row in _some_people(cohort.people, _MAX_REGRESSED))
    sizes = np.array([surface_radius(Surface(points, cohort.faces)) for points in cohort.points])
    if size:
        given[SIZE] = dict(zip(cohort.subjects, np.log(sizes).tolist(), strict=True))

    aligned = align_shapes(cohort.points, alignment_of(model))
    patches = patches_of(model.mean)
    measured = _measured(model, cohort, progress.part(0.0, 0.2))
    people = np.unique(cohort.people, return_inverse=True)[1]

    def reference(rows: Array, design: Design, values: Sequence[Values], part: Progress) -> Reference:
        matrix = np.array([design.row(each) for each in values])
        shape = np.tensordot(np.linalg.pinv(matrix), aligned[rows], 1)
        graph = PatchGraph(model.mean.with_points(shape[0]), patches)
        tested = _some_people(people[rows], _MAX_HELD_OUT)
        if np.linalg.matrix_rank(matrix[tested]) < matrix.shape[1]:  # a small group was missed
            tested = np.arange(len(rows))
        shapes = described(graph, aligned[rows[tested]])
        held_out = _held_out(graph, shapes, matrix[tested], people[rows[tested]], model, part)
        ranges = [
            _range(name, model.measurements.units[name], own[rows], matrix, people[rows])
            for name, own in measured.items()
        ]
        return Reference(
            design,
            len(set(people[rows].tolist())),
            shape,
            size=NormalRange.of("radius", "mm", sizes[rows], matrix, people[rows], logarithmic=True),
            ranges=tuple(filter(None, ranges)),
            **held_out,
        )

    middle = 0.6 if given else 1.0
    everyone = np.arange(len(cohort))
    plain = reference(everyone, Design(len(cohort)), [{}] * len(cohort), progress.part(0.2, middle))
    adjusted = reference(*_design(cohort, given), progress.part(middle, 1.0)) if given else None
    return replace(model, norms=Norms(patches, plain, adjusted))


def calibration_obstacle(cohort: Cohort) -> str:
    """Why a cohort cannot be calibrated on; empty if it can."""
    people = len(set(cohort.people))
    if people < MIN_PEOPLE:
        return f"normal ranges need at least {MIN_PEOPLE} people, and {cohort.structure} has {people}"
    return ""


def with_measurements(model: ShapeModel, measurements: MeasurementProtocol | None = None) -> ShapeModel:
    """The model with volume and area, and those of the ``measurements`` (by default its own) that it allows."""
    means = model.structures_of(model.mean.points)
    kept = (measurements or model.measurements).within(means, model.relative_pose)
    whole = with_sizes(replace(kept, means={**means, **kept.means}))
    # The volume of an open surface is seldom what anyone means.
    unasked = [each for each in whole.definitions if each not in kept.definitions]
    open_volumes = [each for each in unasked if each.kind == "volume" and not is_closed(means[each.of[0]].faces)]
    definitions = tuple(each for each in whole.definitions if each not in open_volumes)
    return replace(model, measurements=replace(whole, definitions=definitions))


def _measured(model: ShapeModel, cohort: Cohort, progress: Progress) -> dict[str, Array]:
    rows = [model.measure(points) for points in progress.track(list(cohort.points), "Measuring")]
    return {name: np.array([row[name] for row in rows]) for name in model.measurements.units}


def _range(name: str, unit: str, values: Array, matrix: Array, people: Array) -> NormalRange | None:
    known = np.isfinite(values)
    if len(set(people[known].tolist())) < MIN_PEOPLE + matrix.shape[1] - 1:
        return None
    # Lengths, areas and volumes are skewed, unless they come so near zero that their logarithm is more so.
    logarithmic = unit not in ("°", "degrees") and 5 * values[known].min() > np.median(values[known]) > 0
    return NormalRange.of(name, unit, values[known], matrix[known], people[known], bool(logarithmic))


def _some_people(people: Sequence[str] | Array, most: int) -> Array:
    """The rows of about ``most`` shapes, with all those of each person among them."""
    if len(people) <= most:
        return np.arange(len(people))
    _, persons, counts = np.unique(people, return_inverse=True, return_counts=True)
    order = np.random.default_rng(0).permutation(len(counts))
    enough = max(int(np.searchsorted(np.cumsum(counts[order]), most, side="right")), 2 * MIN_PEOPLE)
    return np.flatnonzero(np.isin(persons, order[:enough]))


def _table_values(
    cohort: Cohort, table: Covariates, names: Sequence[str], categorical: list[str], numeric: list[str]
) -> dict[str, Mapping[str, float | str]]:
    """By column, the values of the subjects that have one."""
    joined, found = table.join(cohort.identities), {}
    for name in names:
        column = joined.resolve(name, categorical=categorical, numeric=numeric)
        cells: list[float | str] = list(column.texts) if column.numbers is None else column.numbers.tolist()
        own = zip(cohort.subjects, column.texts, cells, strict=True)
        found[column.name] = {subject: cell for subject, text, cell in own if text}
    return dict(found)


def _design(cohort: Cohort, given: Mapping[str, Mapping[str, float | str]]) -> tuple[Array, Design, list[Values]]:
    """The rows of the subjects that have every covariate, their design, and their values."""
    rows = [row for row, subject in enumerate(cohort.subjects) if all(subject in own for own in given.values())]
    values: list[Values] = [{name: own[cohort.subjects[row]] for name, own in given.items()} for row in rows]
    people = [cohort.people[row] for row in rows]
    covariates = [_covariate(name, [each[name] for each in values], people) for name in given] if rows else []
    needed = MIN_PEOPLE + 2 * max(sum(each.width for each in covariates), len(given))
    if len(set(people)) < needed:
        raise ShapeStudioError(
            f"allowing for {listed(given)} needs at least {needed} people with values, and there are {len(set(people))}"
        )
    design = Design.of(covariates, values)
    if np.linalg.cond(design.covariance) > 1e8:
        raise ShapeStudioError(f"one of {listed(given)} follows from the others; leave it out")
    return np.array(rows), design, values


def _covariate(name: str, values: Sequence[float | str], people: Sequence[str]) -> Covariate:
    if len(set(values)) < 2:
        raise ShapeStudioError(f"{name} is the same for all subjects, so there is nothing to allow for")
    if not isinstance(values[0], str):
        return Covariate(name, (), float(np.mean(values)), float(np.std(values, ddof=1)))  # type: ignore[arg-type]
    levels = sorted(map(str, set(values)))
    for level in levels:
        members = len({person for person, value in zip(people, values, strict=True) if value == level})
        if members < _MIN_GROUP:
            raise ShapeStudioError(
                f"{name} is '{level}' in only {counted(members, 'subject')}; each group needs {_MIN_GROUP} people"
            )
    return Covariate(name, tuple(levels))


def _held_out(
    graph: PatchGraph, shapes: Described, matrix: Array, people: Array, model: ShapeModel, progress: Progress
) -> dict[str, Array]:
    """The fields of a ``Reference`` that come from scoring each subject against the other people."""
    count, fitting = len(matrix), np.linalg.pinv(matrix)
    filters = graph.matched_filters(shapes.bands - shapes.bands @ (matrix @ fitting).T)
    heights = np.einsum("sb,bpn->nsp", filters, shapes.bands)
    points = np.ascontiguousarray(shapes.points.transpose(1, 0, 2))
    excesses, distances = np.empty((count, len(filters) + 1, graph.count)), np.empty(count)
    persons = len(set(people.tolist()))
    folds = held_out_rows(deal_folds(people, min(persons, _MAX_FOLDS if persons <= 2 * _MAX_FOLDS else 10)))
    for fold in progress.track(folds, "Calibrating"):
        others = np.delete(np.arange(count), fold)
        solver = np.linalg.pinv(matrix[others])
        modes = _modes(points[others], matrix[others], solver)
        for row in fold:
            weights = np.zeros(count)
            weights[others] = matrix[row] @ solver
            normals = shapes.normals[:, row] if graph.is_surface else None
            mean = np.tensordot(weights, points, 1)
            fit = robust_fit(points[row], normals, mean, modes, model.alignment == "similarity")
            widening = np.sqrt(1 + weights @ weights)
            excesses[row] = np.vstack([heights[row] - np.tensordot(weights, heights, 1), fit.residuals]) / widening
            distances[row] = fit.distance / widening

    # Each subject's own share is taken out of the spreads that it is judged by.
    squares = graph.smoothed((excesses**2).transpose(2, 0, 1), _POOLING_STEPS).transpose(1, 2, 0)
    total, least = squares.sum(axis=0), least_spread(graph)
    peaks = np.empty(excesses.shape[:2])
    for person in np.unique(people):
        own = people == person
        spreads = np.sqrt(np.maximum((total - squares[own].sum(axis=0)) / (count - own.sum()), least**2))
        peaks[own] = np.abs(standardised(excesses[own], spreads, least)).max(axis=-1)
    usual = np.log(np.maximum(peaks, MIN_PEAK)).mean(axis=0)
    gains = np.exp(usual.mean() - usual)
    return {
        "modes": _modes(points, matrix, fitting).astype(np.float32),
        "filters": filters,
        "heights": np.tensordot(fitting, heights, 1).astype(np.float32),
        "spreads": np.sqrt(np.maximum(total / count, least**2)).astype(np.float32),
        "gains": gains,
        "peaks": np.sort(np.maximum((peaks * gains).max(axis=1), MIN_PEAK)),
        "distances": np.sort(distances),
    }


def _modes(points: Array, matrix: Array, solver: Array) -> Array:
    """(K, P, 3) the principal modes of ``points`` (N, P, 3) about their regression, in mm per standard deviation."""
    rows = points.reshape(len(points), -1)
    freedom = len(rows) - matrix.shape[1]
    count = max(min(int(_MODE_SHARE * freedom), _MAX_MODES, rows.shape[1]), 1)
    scores, axes = principal_axes(rows - matrix @ (solver @ rows), count)
    deviations = np.linalg.norm(scores, axis=0) / np.sqrt(freedom)
    return (axes * deviations[:, None]).reshape(len(axes), -1, 3)
