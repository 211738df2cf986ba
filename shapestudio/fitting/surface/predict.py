"""A coupled model fitted to a raw surface or outline of its observed structure."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.matching import Matcher
from shapestudio.correspondence.pose_search import candidate_poses
from shapestudio.correspondence.target import sampled
from shapestudio.fitting.inversion import (
    Deformable,
    FitState,
    PosePrior,
    Prediction,
    Probes,
    deformables,
    placed,
    prediction_at,
    spread_triangles,
)
from shapestudio.fitting.plausibility import check_surface_fit, check_toward
from shapestudio.fitting.shape_check import check_shape
from shapestudio.fitting.surface.flat import plane_normal, ribbon
from shapestudio.geometry.topology import surface_radius, volume
from shapestudio.geometry.vectors import dots, unit
from shapestudio.models.coupled.model import CoupledModel

# Triangles that stand for the surface, and Gauss-Newton steps: in the final fit, and while poses are compared.
_PROBES, _SEARCH_PROBES = 400, 160
_STEPS, _SEARCH_STEPS = 14, 8
_NORMAL_WEIGHT = 0.25  # a unit difference of normals counts as this many radii
# Neighbouring points miss alike, so a whole surface is worth only so many independent measurements.
_MEASUREMENTS = 30
_OUTLIER = 3.0  # root mean square gaps
_STRETCH = 0.15  # the spread of the stand-in modes with which the pose is searched
_CLEARLY_BETTER = 12.0  # nats by which an unusual pose must beat the usual one
_GAP_FLOOR = 1e-3  # radii; keeps an exact fit from getting infinite weight
_POOLING_WIDTH = 0.15  # radii: how far along the observed surface the refinement pools its gaps
_FOLLOWING_RANGE = 0.8  # radii: how far from the observed surface they are felt
_POINTS_AT_ONCE = 4096  # bounds the memory of the distances to the probes


@serial_blas
def predict(
    model: CoupledModel,
    surface: Surface,
    toward: ArrayLike | None = None,
    refine: bool = True,
    progress: Progress = SILENT,
) -> Prediction:
    """Predict every structure from a surface of the observed one.

    Parameters
    ----------
    model : CoupledModel
    surface : Surface
        The observed structure in LPS millimetres, in any pose. It need not be in correspondence.
    toward : array (3,), optional
        A point inside the first hidden structure. It settles the rotation of a nearly round structure.
    refine : bool
        Whether the fit is then drawn onto the surface, taking along what lies against it.
    progress : Progress

    Returns
    -------
    Prediction
        In the surface's frame.

    Raises
    ------
    ShapeStudioError
        If the surface cannot be of the observed structure, or the point cannot be in the hidden one.

    References
    ----------
    Dahiya, Fan, Bignardi, Sandhu and Yezzi, "Dependently Coupled Principal Component Analysis for Bivariate Inversion
    Problems".
    """
    progress.update(0.0, f"Fitting {model.observed.name}")
    inversion = SurfaceInversion(model, surface, toward)
    check_shape(model, surface)
    progress.update(0.6)
    prediction = inversion.predict(model)
    check_toward(model, prediction, inversion.prior.toward)
    check_surface_fit(model, prediction, surface)
    progress.update(1.0)
    return inversion.refined(model, prediction) if refine else prediction


class SurfaceInversion:
    """A surface and the rough pose of a model's mean on it, which serve every model of the same training subjects.

    Only the surface's geometry is used, never the order of its points.
    """

    def __init__(self, model: CoupledModel, surface: Surface, toward: ArrayLike | None = None) -> None:
        self.prior = PosePrior(model, toward)
        self._mean, self._normal = model.observed.mean, plane_normal(model.observed.mean)
        self._target = sampled(surface)
        normal = plane_normal(surface)
        if (normal is None) != (self._normal is None):
            kinds = ("flat", "a solid") if normal is None else ("a solid", "flat")
            raise ShapeStudioError(f"the model's {model.observed.name} is {kinds[0]}, and this shape is {kinds[1]}")
        if normal is not None and self._normal is not None:
            self._mean, self._target = ribbon(self._mean, self._normal), sampled(ribbon(surface, normal))
        elif volume(surface) < 0:
            self._target = sampled(Surface(surface.points, surface.faces[:, ::-1]))
        self._triangles = spread_triangles(self._mean, _PROBES)
        self._matcher = Matcher(self._target.points, self._target.normals, _NORMAL_WEIGHT * self._target.radius)
        self._start = self._rough_pose()

    def predict(self, model: CoupledModel) -> Prediction:
        """The unrefined fit of this model, with its uncertainty."""
        state, modes = self._solve(model), model.observed.all_modes
        probes, turns = self._probes(modes), self.prior.turns_in_doubt(state.with_modes(len(modes)))
        starts = [turns[quarter * (len(turns) // 4)] for quarter in (1, 2, 3)]
        alternatives = [self._fit(probes, start, _SEARCH_STEPS) for start in starts]
        least = min(cost for cost, _, _ in alternatives)
        likely = [(pose, precision) for cost, pose, precision in alternatives if cost < least + _CLEARLY_BETTER]
        return prediction_at(model, self.prior, state, likely)

    def refined(self, model: CoupledModel, prediction: Prediction) -> Prediction:
        """The prediction with the gaps that it leaves to the observed surface closed."""
        pose, target, probes = prediction.pose, self._target, self._probes(model.observed.all_modes)
        state = FitState(pose.rotation, pose.apply(self.prior.origin), prediction.deviations)
        points, normals = probes.at(state.with_modes(len(probes.middles.modes)))
        nearest = self._matcher.nearest(points, normals)
        gaps = dots(target.points[nearest] - points, unit(normals + target.normals[nearest]))
        sites, misses = probes.middles.points + self.prior.origin, probes.middles.modes[model.components :]
        moves = _carried_gaps(model, sites, normals @ pose.rotation, misses, gaps)
        surfaces = prediction.surfaces.items()
        moved = {name: each.with_points(each.points + moves[name] @ pose.rotation.T) for name, each in surfaces}
        return replace(prediction, surfaces=moved)

    def surfaces(self, model: CoupledModel) -> dict[str, Surface]:
        """Those of ``predict``, without the cost of their uncertainty."""
        state = self._solve(model)
        return placed(model, deformables(model, self.prior, state), state)

    def _solve(self, model: CoupledModel) -> FitState:
        return self._fit(self._probes(model.observed.modes), self._start.with_modes(model.components), _STEPS)[1]

    def _probes(self, modes: Array) -> Probes:
        modes = modes if self._normal is None else np.tile(modes, (1, 2, 1))
        return Probes(Deformable(self._mean.points - self.prior.origin, modes), self._triangles)

    def _rough_pose(self) -> FitState:
        points, mean, target = self._mean.points - self.prior.origin, sampled(self._mean), self._target
        rows, columns = np.triu_indices(3)
        stretches = np.eye(3)[rows, :, None] * np.eye(3)[columns, None, :]
        modes = _STRETCH * points @ (stretches + stretches.mT) / 2
        probes = Probes(Deformable(points, np.vstack([points[None], modes])), self._triangles[:_SEARCH_PROBES])
        scale = target.radius / mean.radius

        def tried(rotation: Array) -> tuple[float, FitState, Array]:
            centre = target.centre - scale * rotation @ (mean.centre - self.prior.origin)
            start = FitState(rotation, centre, np.array([scale - 1])).with_modes(1 + len(modes))
            return self._fit(probes, start, _SEARCH_STEPS)

        usual = tried(self.prior.usual_rotation(target.centre))
        other = min((tried(each.pose.rotation) for each in candidate_poses([mean], [target])), key=lambda fit: fit[0])
        return (other if other[0] < usual[0] - _CLEARLY_BETTER else usual)[1].with_modes(0)

    def _fit(self, probes: Probes, state: FitState, steps: int) -> tuple[float, FitState, Array]:
        """Match closest points both ways and step, so many times. Returns the cost, the state and its precision."""
        count, target = len(probes.middles.points), self._target
        places, facing = target.points, target.normals
        for _ in range(steps):
            points, normals = probes.at(state)
            forward = self._matcher.nearest(points, normals)
            backward = Matcher(points, normals, _NORMAL_WEIGHT * target.radius).nearest(places[:count], facing[:count])
            own, other = np.concatenate([np.arange(count), backward]), np.concatenate([forward, np.arange(count)])
            # Along the mean of both normals, two samples of one curved surface have no gap.
            directions = unit(normals[own] + facing[other])
            if self._normal is not None:
                directions = np.vstack([directions, np.broadcast_to(state.rotation @ self._normal, directions.shape)])
                own, other = np.tile(own, 2), np.tile(other, 2)
            gaps = dots(places[other] - points[own], directions)
            variance = np.mean(gaps[: 2 * count] ** 2) + (_GAP_FLOOR * target.radius) ** 2
            weights = _MEASUREMENTS / (2 * count) / (variance + (gaps / _OUTLIER) ** 2)
            cost = _MEASUREMENTS / 2 * np.log(variance) + self.prior.terms(state)[0]
            matched = Deformable(probes.middles.points[own], probes.middles.modes[:, own])
            state, precision = self.prior.step(state, matched.slopes(state, directions), gaps, weights)
        return float(cost), state, precision


def _carried_gaps(model: CoupledModel, sites: Array, normals: Array, misses: Array, gaps: Array) -> dict[str, Array]:
    """Each structure's displacement (M, 3) in the model's frame, for ``gaps`` (P,) along ``normals`` at ``sites``.

    ``misses`` (K, P, 3) are the residual modes at the sites. A hidden structure follows by the share by which it
    did in the cross-validation, and an uncoupled one not at all.
    """
    radius = surface_radius(model.observed.mean)
    fields = np.vstack([gaps[None], dots(misses, normals)])[..., None] * normals
    columns = fields.transpose(1, 0, 2).reshape(len(sites), -1)
    moves = {}
    for part in model.parts:
        blocks = np.array_split(part.mean.points, 1 + len(part.mean.points) // _POINTS_AT_ONCE)
        spread = np.vstack([_pooling_weights(block / radius, sites / radius) @ columns for block in blocks])
        move, *expected = spread.reshape(len(spread), -1, 3).transpose(1, 0, 2)
        share = np.vdot(expected, part.residual_modes) / (np.vdot(expected, expected) + 1e-12)
        moves[part.name] = move * (1 if part is model.observed else np.clip(share, 0, 1) * part.modes.any())
    return moves


def _pooling_weights(points: Array, sites: Array) -> Array:
    """(P, S) how much each point follows each site; both are in radii."""
    squares = cdist(points, sites, "sqeuclidean")
    nearest = squares.min(axis=1, keepdims=True)
    weights = np.exp((nearest - squares) / (2 * _POOLING_WIDTH**2))
    return weights * np.exp(-nearest / _FOLLOWING_RANGE**2) / weights.sum(axis=1, keepdims=True)
