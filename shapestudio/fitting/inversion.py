"""Pose and coefficients from evidence about where a surface lies: Gauss-Newton steps under the model's prior."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.pose import Pose
from shapestudio.core.shapes import Surface
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.sampling import spread_order
from shapestudio.geometry.topology import centroid, is_closed
from shapestudio.geometry.vectors import unit
from shapestudio.geometry.voxelise import grid_around, voxelise
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.models.relations import Relation

COVERAGE = 0.9  # of every stated interval
NORMAL_90 = 1.645  # standard deviations that hold so much of a normal distribution
POSE_SIZE = 6  # a rotation vector and a translation come before the coefficients
_MIN_TURN = np.radians(3.0)  # even a cohort that was aligned beforehand says no more about a new subject
_TURN_FREEDOM = 8  # of Student's t, whose tails let clear evidence overrule the usual orientation
# Of a click about a structure's middle, as shares of its own spread: aimed there or, as likely, anywhere inside.
_CLICK_SPREADS = (0.25, 1.0)
_MOMENT_VOXELS = 40
# In the hidden structure's radii; a structure that is centred on the observed one shows no direction.
_SHORTEST_LEVER = 0.4


@dataclass(frozen=True, eq=False)
class FitState:
    """A model point p, measured from the observed structure's mean centre, lies at ``rotation @ p + centre``."""

    rotation: Array
    centre: Array
    deviations: Array = field(default_factory=lambda: np.zeros(0))

    def with_modes(self, count: int) -> "FitState":
        """The same pose with ``count`` coefficients, the new ones at zero."""
        kept = self.deviations[:count]
        return FitState(self.rotation, self.centre, np.pad(kept, (0, count - len(kept))))

    def moved(self, step: Array) -> "FitState":
        rotation = Rotation.from_rotvec(step[:3]).as_matrix() @ self.rotation
        return FitState(rotation, self.centre + step[3:POSE_SIZE], self.deviations + step[POSE_SIZE:])

    def offset_from(self, other: "FitState") -> Array:
        """The step that leads here from ``other``."""
        turn = Rotation.from_matrix(self.rotation @ other.rotation.T).as_rotvec()
        return np.concatenate([turn, self.centre - other.centre, self.deviations - other.deviations])


@dataclass(frozen=True, eq=False)
class Deformable:
    """``points`` (M, 3), measured from the observed structure's mean centre, and their ``modes`` (K, M, 3)."""

    points: Array
    modes: Array

    def at(self, state: FitState) -> Array:
        offsets = state.deviations @ self.modes.reshape(len(self.modes), self.points.size)
        return (self.points + offsets.reshape(-1, 3)) @ state.rotation.T + state.centre

    def slopes(self, state: FitState, directions: Array) -> Array:
        """(M, 6 + K) how far each point moves along its direction for a unit step of each parameter."""
        along = np.einsum("kmi,mi->mk", self.modes, directions @ state.rotation)
        return np.hstack([np.cross(self.at(state) - state.centre, directions), directions, along])

    def variances(self, state: FitState, covariance: Array) -> Array:
        """(M,) the mean squared displacement of each point when the parameters have this covariance."""
        slopes = [self.slopes(state, np.broadcast_to(axis, self.points.shape)) for axis in np.eye(3)]
        return np.sum([((each @ covariance) * each).sum(axis=1) for each in slopes], axis=0)


class Probes:
    """The middles of a few triangles, which stand for a whole deformable surface."""

    def __init__(self, shape: Deformable, triangles: Array) -> None:
        self.corners = Deformable(shape.points[triangles.ravel()], shape.modes[:, triangles.ravel()])
        self.middles = Deformable(shape.points[triangles].mean(axis=1), shape.modes[:, triangles].mean(axis=2))
        self._triangles = np.arange(triangles.size).reshape(-1, 3)

    def at(self, state: FitState) -> tuple[Array, Array]:
        """Their places and unit normals."""
        return self.middles.at(state), unit(face_normals(self.corners.at(state), self._triangles))


def spread_triangles(surface: Surface, count: int) -> Array:
    """Up to ``count`` triangles, of which every prefix covers the surface evenly."""
    return surface.faces[spread_order(surface.points[surface.faces].mean(axis=1), count)]


def interior_points(surface: Surface) -> Array:
    """Points that fill a surface evenly; its own points, if it is open or too thin."""
    places = surface.points
    if is_closed(surface.faces):
        grid = grid_around(places, np.ptp(places, axis=0).max() / _MOMENT_VOXELS)
        inside = grid.to_world(np.argwhere(voxelise(surface, grid).values))
        places = inside if len(inside) > _MOMENT_VOXELS else places
    return places


def checked_point(point: ArrayLike, role: str) -> Array:
    values = np.asarray(point, float)
    if values.shape != (3,) or not np.isfinite(values).all():
        raise ShapeStudioError(f"{role} must be three finite numbers, in LPS millimetres")
    return values


class PosePrior:
    """What is known before the data: the cohort's orientations, standard normal coefficients, and any click.

    The click lies in the first hidden structure, and probably near its middle. It turns the model and shifts that
    structure, and changes no shape. It is dropped where that structure lies around the observed one.
    """

    def __init__(self, model: CoupledModel, toward: ArrayLike | None = None) -> None:
        self.origin = centroid(model.observed.mean)
        self._turn_precision = np.linalg.inv(model.rotation_covariance + _MIN_TURN**2 * np.eye(3))
        clicked = (model.hidden or model.parts)[0]
        inside = interior_points(clicked.mean)
        moments = np.cov(inside.T) + 1e-6 * np.ptp(inside, axis=0).max() ** 2 * np.eye(3)
        self._arm = inside.mean(axis=0) - self.origin
        self._place_covariance = model.place_covariance
        covariances = np.array([spread**2 * moments + model.place_covariance for spread in _CLICK_SPREADS])
        self._click_precisions = np.linalg.inv(covariances)
        self._click_floors = np.linalg.slogdet(covariances)[1] / 2
        point = None if toward is None else checked_point(toward, f"the point in {clicked.name}")
        self.shows_direction = bool(model.hidden) and bool(
            lengths(self._arm) > _SHORTEST_LEVER * np.sqrt(np.trace(moments))
        )
        self.toward = point if self.shows_direction else None

    def usual_rotation(self, centre: Array) -> Array:
        """The likeliest rotation of a subject whose observed structure is at ``centre``."""
        if self.toward is None:
            return np.eye(3)
        axes = np.linalg.eigh(self._turn_precision)[1].T
        turns = (np.radians(np.arange(-180, 180, 5))[:, None, None] * axes).reshape(-1, 3)
        rotations = Rotation.from_rotvec(turns).as_matrix()
        misses = (self.toward - centre) @ rotations - self._arm
        return rotations[np.argmin(self._turn_cost(turns) + self._click_terms(misses)[0])]

    def possible_rotations(self, centre: Array) -> Array:
        """(R, 3, 3) spread over all orientations; with a click, over those that point toward it."""
        if self.toward is None:
            return Rotation.create_group("I").as_matrix()
        direction = unit(self.toward - centre)
        spins = Rotation.from_rotvec(np.radians(np.arange(0, 360, 15))[:, None] * direction)
        return (spins * Rotation.align_vectors(direction, self._arm)[0]).as_matrix()

    def turns_in_doubt(self, state: FitState) -> list[FitState]:
        """The state turned in steps about the axis on which the cohort's orientations differed most."""
        precisions, axes = np.linalg.eigh(self._turn_precision)
        angles = np.linspace(-1, 1, 41) * min(np.pi, 3 / np.sqrt(precisions[0]))
        turns = Rotation.from_rotvec(angles[:, None] * axes[:, 0]).as_matrix()
        return [replace(state, rotation=state.rotation @ turn) for turn in turns]

    def click_shift(self, state: FitState, middle_modes: Array) -> Array:
        """How far the click moves the first hidden structure, whose middle has ``middle_modes`` (L, 3)."""
        if self.toward is None:
            return np.zeros(3)
        miss = (self.toward - state.centre) @ state.rotation - self._arm - state.deviations @ middle_modes
        return self._place_covariance @ self._click_terms(miss)[1] @ miss

    def terms(self, state: FitState) -> tuple[float, Array, Array]:
        """The negative log density, and its curvature and downhill slope in the parameters."""
        size = POSE_SIZE + len(state.deviations)
        curvature, slope = np.eye(size), np.concatenate([np.zeros(POSE_SIZE), -state.deviations])
        turn = Rotation.from_matrix(state.rotation).as_rotvec()
        pull = self._turn_precision @ turn
        weight = (_TURN_FREEDOM + 3) / (_TURN_FREEDOM + turn @ pull)
        curvature[:3, :3], slope[:3] = weight * self._turn_precision, -weight * pull
        curvature[3:POSE_SIZE, 3:POSE_SIZE] *= 1e-9
        cost = self._turn_cost(turn) + state.deviations @ state.deviations / 2
        if self.toward is not None:
            seen = (self.toward - state.centre) @ state.rotation
            miss, swings = seen - self._arm, np.cross(seen, state.rotation)
            click_cost, precision = self._click_terms(miss)
            curvature[:3, :3] += swings @ precision @ swings.T
            slope[:3] -= swings @ precision @ miss
            cost += click_cost
        return float(cost), curvature, slope

    def step(self, state: FitState, slopes: Array, gaps: Array, weights: Array) -> tuple[FitState, Array]:
        """The state that best closes ``gaps``, whose inverse variances are ``weights``, and its precision."""
        _, curvature, slope = self.terms(state)
        weighted = slopes.T * weights
        precision = curvature + weighted @ slopes
        return state.moved(np.linalg.solve(precision, slope + weighted @ gaps)), precision

    def _click_terms(self, misses: Array) -> tuple[Array, Array]:
        """The cost of clicks that miss the middle by (..., 3), and their precision: a far miss shows a careless one."""
        costs = np.einsum("...i,kij,...j->...k", misses, self._click_precisions, misses) / 2 + self._click_floors
        total = -np.logaddexp.reduce(-costs, axis=-1)
        return total, np.tensordot(np.exp(total[..., None] - costs), self._click_precisions, 1)

    def _turn_cost(self, turns: Array) -> Array:
        squares = ((turns @ self._turn_precision) * turns).sum(axis=-1)
        return (_TURN_FREEDOM + 3) / 2 * np.log1p(squares / _TURN_FREEDOM)


@dataclass(frozen=True)
class Correction:
    """A ``point`` on a structure's true boundary, and the ``start`` from which it was dragged, if any; in LPS mm."""

    structure: str
    point: tuple[float, ...]
    start: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Prediction:
    """Every structure of a model, fitted to one subject.

    Attributes
    ----------
    surfaces : dict of str to Surface
        In the subject's frame, the observed structure first.
    uncertainty : dict of str to array (M,)
        Each point's expected (root mean square) distance from its true place, in mm.
    baseline : dict of str to Surface
        What independent PCA says in the same pose: the hidden structures' mean shapes.
    deviations : array (L,)
        The fitted coefficients, in standard deviations.
    pose : Pose
        From the model's frame to the subject's.
    used_toward : bool
        Whether a point in the first hidden structure settled the rotation.
    interval : dict of str to array (M,)
        The distance within which each point's true place lies with a probability of 90%, in mm.
    relations : tuple of Relation
        Which structures are kept apart, or inside another.
    labels : dict of str to int
        The structures' numbers in the training data, where the model knows them.
    colours : dict of str to tuple of float
        Likewise their red, green and blue, from 0 to 1.
    corrections : tuple of Correction
        The points that the surfaces have since been refitted through.
    """

    surfaces: dict[str, Surface]
    uncertainty: dict[str, Array]
    baseline: dict[str, Surface]
    deviations: Array
    pose: Pose
    used_toward: bool
    interval: dict[str, Array] = field(default_factory=dict)
    relations: tuple[Relation, ...] = ()
    labels: dict[str, int] = field(default_factory=dict)
    colours: dict[str, tuple[float, ...]] = field(default_factory=dict)
    corrections: tuple[Correction, ...] = ()


def deformables(model: CoupledModel, prior: PosePrior, state: FitState) -> dict[str, Deformable]:
    """Every structure with the model's modes, the first hidden one where the click puts it."""
    shapes = {part.name: Deformable(part.mean.points - prior.origin, part.modes) for part in model.parts}
    clicked = (model.hidden or model.parts)[0]
    shift = prior.click_shift(state, clicked.modes.mean(axis=1))
    return shapes | {clicked.name: Deformable(shapes[clicked.name].points + shift, clicked.modes)}


def placed(model: CoupledModel, shapes: dict[str, Deformable], state: FitState) -> dict[str, Surface]:
    return {part.name: part.mean.with_points(shapes[part.name].at(state)) for part in model.parts}


def prediction_at(
    model: CoupledModel, prior: PosePrior, state: FitState, rivals: Sequence[tuple[FitState, Array]]
) -> Prediction:
    """The fitted coefficients applied to every structure's basis.

    ``rivals`` are fits, with their precisions, that had the residual modes too. Without those, a bump can pass for a
    turn; how far the rivals lie from ``state`` shows how much that matters.
    """
    size, shapes = POSE_SIZE + model.components, deformables(model, prior, state)
    offsets = np.array([rival.with_modes(model.components).offset_from(state) for rival, _ in rivals])
    covariance = np.mean([np.linalg.inv(precision)[:size, :size] for _, precision in rivals], axis=0)
    covariance += offsets.T @ offsets / len(rivals)
    uncertainty = {
        part.name: np.sqrt(part.spread**2 + shapes[part.name].variances(state, covariance)) for part in model.parts
    }
    average = state.with_modes(0).with_modes(model.components)
    baseline = placed(model, deformables(model, prior, average), average)
    del baseline[model.observed.name]
    pose = Pose(state.rotation, state.centre - state.rotation @ prior.origin)
    surfaces = placed(model, shapes, state)
    return Prediction(surfaces, uncertainty, baseline, state.deviations, pose, prior.toward is not None)
