"""How unusual one corresponded shape is, and where. docs/scores.md has the method and its measured errors."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.shapes import Surface
from shapestudio.core.words import Displayed, folded, listed
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.topology import surface_radius
from shapestudio.geometry.vectors import radius_of
from shapestudio.models.norms.design import SIZE, RangedValue, Values
from shapestudio.models.norms.maps import described, laid_on, least_spread, standardised
from shapestudio.models.norms.reference import ENOUGH_PEOPLE, MIN_PEOPLE, Norms, Reference
from shapestudio.models.norms.relief import BUMP_WIDTHS, PatchGraph
from shapestudio.models.norms.robust_fit import robust_fit
from shapestudio.models.shape_model import ShapeModel

LEVEL = 0.05
# How the level is shared among the tests. The map has the most, because it has the most places to look at.
SHARES = {"map": 0.7, "form": 0.15, "size": 0.15}
_MIN_LOG_SPREAD = 0.1  # of the held-out statistics; less is chance, even without noise
_MIN_DISTANCE = 0.5
# A registration may put a point this many patches from where the training correspondence has it, and a surface made of
# voxels may have false bumps of this share of a voxel. Neither matters where the training shapes vary by more.
_SLIP, _VOXEL_ERROR = 0.5, 0.15
# Slips have no heavy tails, so they need no more than the threshold of a Gaussian map, however high the cohort's is.
_GAUSSIAN_THRESHOLD = 5.0
_FILTER_REACH = 4.0  # in widths of the widest bump
_MAX_FINDINGS = 12
# In standard deviations. Past the first a covariate is extrapolated, and past the second it is in another unit.
_UNUSUAL_COVARIATE, _MAX_COVARIATE = 3.0, 8.0


@dataclass(frozen=True, eq=False)
class Score(Displayed):
    """A shape against the normal subjects of a model.

    Attributes
    ----------
    surface : Surface
        The shape with the model's M points, in its own frame and size.
    z : array (M,)
        The map, in standard deviations of normal subjects; positive outward. Landmarks have no sign.
    deviation : array (M,)
        How far the shape lies outside the likeliest normal one, in mm.
    threshold : float
        The |z| past which the map is significant, corrected for all its points and for the other tests.
    p_values : mapping of str to float
        For "map", "form" and, unless it is allowed for or aligned away, "size". Each is corrected for the others.
    mode_z : mapping of str to float
        By the names of the model's modes, in standard deviations.
    size : RangedValue
        The root mean square radius.
    measurements : tuple of RangedValue
    allowed_for : mapping of str to str
        The covariates that were allowed for, with this subject's values.
    people : int
        How many it was compared with.
    notes : tuple of str
        Sentences that must be shown with it.
    """

    surface: Surface
    z: Array
    deviation: Array
    threshold: float
    p_values: Mapping[str, float]
    mode_z: Mapping[str, float]
    size: RangedValue
    measurements: tuple[RangedValue, ...] = ()
    allowed_for: Mapping[str, str] = field(default_factory=dict)
    people: int = 0
    notes: tuple[str, ...] = ()

    @property
    def p(self) -> float:
        """The share of normal subjects that are at least as unusual, by any of the tests."""
        return min(self.p_values.values())

    @property
    def abnormal(self) -> bool:
        """Whether it is more unusual than 95% of normal subjects."""
        return self.p < LEVEL

    @property
    def percentile(self) -> float:
        """The percentage of normal subjects that are less unusual."""
        return 100 * (1 - self.p)

    @property
    def reasons(self) -> list[str]:
        """The tests by which it is abnormal."""
        return [name for name, p in self.p_values.items() if p < LEVEL]

    @property
    def significant(self) -> Array:
        """(M,) 1 where the map is significantly outward, -1 where inward, and 0 elsewhere."""
        return (np.sign(self.z) * (np.abs(self.z) > self.threshold)).astype(np.int8)

    @property
    def peak(self) -> int:
        """The point with the highest |z|."""
        return int(np.abs(self.z).argmax())


def norms_of(model: ShapeModel) -> Norms:
    """The model's calibration, or the refusal that says how to get one."""
    if model.norms is not None:
        return model.norms
    if model.training_size < MIN_PEOPLE:
        raise ShapeStudioError(
            f"the model has no normal ranges, which need at least {MIN_PEOPLE} people; it has {model.training_size}"
        )
    raise ShapeStudioError(
        "the model has no normal ranges: those of earlier versions and of other programs have none. Make it again from "
        "its cohort with `shapestudio fit`, the window's Export, or `calibrate`; it can still reconstruct and sample"
    )


def known_values(norms: Norms, given: Values) -> dict[str, float | str]:
    """The ``given`` covariates by the model's own names. One that the model does not have is refused."""
    names = {folded(each.name): each.name for each in norms.covariates}
    if strangers := [name for name in given if folded(name) not in names]:
        has = f"it has {listed(names.values(), most=12)}" if names else "it was fitted without any"
        raise ShapeStudioError(f"the model has no covariate named {listed(strangers, 'or')}; {has}")
    return {names[folded(name)]: value for name, value in given.items()}


@serial_blas
def score(
    model: ShapeModel,
    shape: Surface | Array,
    covariates: Values | None = None,
    registered: bool = False,
    voxel: Array | None = None,
) -> Score:
    """Score one shape against a model's normal subjects. ``score_shapes`` also takes raw meshes and label maps.

    Parameters
    ----------
    model : ShapeModel
        As ``calibrate`` gives it.
    shape : Surface or array (M, 3)
        In the model's correspondence, in mm and in any pose. It must not be one of the training shapes.
    covariates : mapping, optional
        The subject's values of the model's covariates. Unless all are given, none is allowed for, and a note says so.
    registered : bool
        Whether its points were placed by a registration of its own, not together with the training shapes.
    voxel : array (3, 3), optional
        The edges of a voxel as rows, in mm, if the shape comes from a label map.

    Returns
    -------
    Score

    References
    ----------
    Crawford and Howell, "Comparing an individual's test score against norms derived from small samples", The Clinical
    Neuropsychologist, 1998. Nichols and Holmes, "Nonparametric permutation tests for functional neuroimaging", Human
    Brain Mapping, 2002.
    """
    norms, own = norms_of(model), model.corresponded(shape)
    radius = surface_radius(own)
    reference, values, notes = _reference_for(norms, known_values(norms, covariates or {}), radius)
    row = reference.design.row(values)
    widening = reference.design.widening(row)
    mean = np.tensordot(row, reference.shape, 1)
    aligned = laid_on(reference.shape[0], own.points, model)
    model.shape_range.check_points(own.points if model.relative_pose else aligned)
    to_own_size = radius_of(own.points) / radius_of(aligned) if model.alignment == "similarity" else 1.0

    graph = PatchGraph(own.with_points(reference.shape[0]), norms.patches)
    found = described(graph, aligned[None])
    normals = found.normals[:, 0] if graph.is_surface else None
    fit = robust_fit(found.points[:, 0], normals, graph.reduced(mean), reference.modes, model.alignment == "similarity")
    heights = reference.filters @ found.bands[..., 0] - np.tensordot(row, reference.heights, 1)
    shares = dict(SHARES)
    if model.alignment == "similarity" or SIZE in values:
        shares["form"] += shares.pop("size")
    threshold = _critical(reference.peaks, 1 - (1 - LEVEL) ** shares["map"], reference.people)
    floors = np.full(reference.spreads.shape, least_spread(graph))
    if registered and graph.is_surface:
        slips = _SLIP * np.array([graph.steepness(each) for each in reference.heights[0]])
        slips *= min(_GAUSSIAN_THRESHOLD / threshold, 1.0)
        floors = np.maximum(floors, np.vstack([slips, slips.max(axis=0)]))
    if voxel is not None and graph.is_surface:
        across = np.linalg.norm(graph.normals(own.points) @ np.asarray(voxel).T, axis=1)
        floors = np.maximum(floors, _VOXEL_ERROR * across / to_own_size)
    excesses = np.vstack([heights, fit.residuals])
    maps = standardised(excesses, reference.spreads * widening, floors) * reference.gains[:, None]

    z = graph.expanded(_without_rings(graph, maps, threshold))
    if peak := np.abs(z).max():  # smoothing over a fine mesh must not undo a finding
        z *= np.abs(maps).max() / peak
    size = reference.size.judge(radius, row, widening)
    alone = {
        "map": _tail(reference.peaks, float(np.abs(maps).max()), reference.people),
        "form": _tail(np.maximum(reference.distances, _MIN_DISTANCE), fit.distance / widening, reference.people),
        "size": size.p,
    }
    p_values = {name: float(-np.expm1(np.log1p(-min(alone[name], 1 - 1e-12)) / shares[name])) for name in shares}

    deviation = graph.expanded(fit.residuals)
    lesion = (deviation * (np.abs(z) > threshold))[:, None] * vertex_normals(aligned, graph.faces)
    healed = own.points if model.alignment == "none" else aligned - lesion
    measured = model.measure(own.points)
    return Score(
        own,
        z,
        deviation * to_own_size,
        threshold,
        p_values,
        dict(zip(model.mode_names, _mode_z(model, reference, row, healed).tolist(), strict=True)),
        size,
        tuple(each.judge(measured[each.name], row, widening) for each in reference.ranges if each.name in measured),
        {name: _text(np.exp(value) if name == SIZE else value, name) for name, value in values.items()},
        reference.people,
        tuple(notes),
    )


def mode_effects(model: ShapeModel, reference: Reference) -> Array:
    """(Q, K) how the model's coefficients change with each column of the reference's design, in mm."""
    fields = reference.shape[1:]
    if model.alignment != "none" and len(fields):
        pose = model.pose_of(model.mean.with_points(reference.shape[0]))
        fields = fields @ (pose.scale * pose.rotation.T)
    return np.array([model.coefficients_of_change(each) for each in fields]).reshape(len(fields), len(model.basis))


def check_covariates(reference: Reference, values: Values) -> list[str]:
    """Refuse a quantity that is far outside the training subjects', and return notes on those that are unusual."""
    notes = []
    for each in reference.design.covariates:
        if each.name in values and not each.levels and each.name != SIZE:
            distance = abs(each.encoded(values[each.name])[0])
            usual = f"the model's subjects have {each.mean:.3g} ± {each.deviation:.2g}"
            if distance > _MAX_COVARIATE:
                raise ShapeStudioError(f"{each.name} is {_text(values[each.name])}, but {usual}; check its unit")
            if distance > _UNUSUAL_COVARIATE:
                notes.append(f"Its {each.name} of {_text(values[each.name])} is extrapolated: {usual}.")
    return notes


def _reference_for(norms: Norms, given: Values, radius: float) -> tuple[Reference, Values, list[str]]:
    reference, values, notes = norms.plain, {}, []
    if norms.adjusted:
        notes = check_covariates(norms.adjusted, given)
        for each in norms.covariates:
            each.encoded(given[each.name]) if each.name in given else None
        if lacking := [each.name for each in norms.covariates if each.name not in given]:
            notes = [f"No value was given for {listed(lacking, 'or')}, so no covariate is allowed for."]
        else:
            reference = norms.adjusted
            values = {name: given.get(name, float(np.log(radius))) for name in reference.design.names}
    if reference.people < ENOUGH_PEOPLE:
        notes.append(f"The model has only {reference.people} people; with under {ENOUGH_PEOPLE} the verdict is rough.")
    return reference, values, notes


def _mode_z(model: ShapeModel, reference: Reference, row: Array, points: Array) -> Array:
    """Each mode's coefficient, against what the covariates predict and what they leave open."""
    effects = mode_effects(model, reference)
    explained = np.einsum("qk,qr,rk->k", effects, reference.design.covariance, effects)
    variances, count = model.standard_deviations**2, reference.design.count
    left = np.maximum(variances - explained, 0.01 * variances) * (count - 1) / (count - 1 - len(effects))
    offsets = model.coefficients(points) - model.coefficient_mean - row[1:] @ effects
    return offsets / np.where(left > 0, np.sqrt(left), np.inf)


def _without_rings(graph: PatchGraph, maps: Array, threshold: float) -> Array:
    """(P,) the strongest of the ``maps`` at each patch.

    A filter answers a bump with rings of both signs around it. Near a significant peak, a lesser value therefore stands
    only as far as the last map, the robust fit's residual, agrees with it.
    """
    z = np.take_along_axis(maps, np.abs(maps).argmax(axis=0)[None], axis=0)[0]
    settled = np.zeros(len(z), bool)
    width = BUMP_WIDTHS[-1] * graph.extent
    for _ in range(_MAX_FINDINGS if graph.is_surface else 0):
        peak = int(np.abs(z * ~settled).argmax())
        if settled[peak] or abs(z[peak]) <= threshold:
            break
        distances = graph.distances_from(peak, _FILTER_REACH * width)
        near = np.isfinite(distances) & ~settled
        against = near & (z * z[peak] <= 0)
        ring = near & (distances >= distances[against].min(initial=np.inf)) & (against | (distances > 1.5 * width))
        z[ring] = maps[-1, ring]
        settled |= near
    return z


def _spread_of(null: Array, people: int) -> tuple[float, float, int]:
    """Student's prediction for the logarithm of a new subject's statistic: middle, scale and degrees of freedom."""
    logs, count = np.log(null), min(len(null), people)
    return float(logs.mean()), max(float(logs.std(ddof=1)), _MIN_LOG_SPREAD) * np.sqrt(1 + 1 / count), count - 1


def _tail(null: Array, value: float, people: int) -> float:
    """The chance that a normal subject's statistic passes ``value``.

    Its rank among the held-out ones ``null`` (H,) confines that to a step of 1 / (H + 1), whatever their distribution.
    A log-normal fit places it within the step, and so also beyond the largest.
    """
    from scipy.special import stdtr

    middle, scale, freedom = _spread_of(null, people)
    fitted = stdtr(freedom, (middle - np.log(max(value, np.finfo(float).tiny))) / scale)
    higher = np.count_nonzero(null >= value)
    return float(np.clip(fitted, higher / (len(null) + 1), (higher + 1) / (len(null) + 1)))


def _critical(null: Array, level: float, people: int) -> float:
    """The statistic past which ``_tail`` is below ``level``."""
    from scipy.special import stdtrit

    middle, scale, freedom = _spread_of(null, people)
    falling, higher = np.append(np.inf, null[::-1]), int(level * (len(null) + 1))
    return float(np.clip(np.exp(middle - scale * stdtrit(freedom, level)), falling[higher + 1], falling[higher]))


def _text(value: float | str, name: str = "") -> str:
    return value if isinstance(value, str) else f"radius {value:.3g} mm" if name == SIZE else f"{value:g}"
