"""A prior's pose and weights fitted to a fragment by closest points, from coarse to fine, or to known landmarks."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import Array
from shapestudio.core.pose import Pose
from shapestudio.core.progress import Progress
from shapestudio.fitting.completion.fragment import Fragment
from shapestudio.fitting.completion.poses import distinct, nearest_rows, rough_poses
from shapestudio.fitting.completion.prior import MAX_SITES, MODES, ShapePrior
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.topology import area
from shapestudio.geometry.vectors import dots, unit
from shapestudio.models.methods.localised_covariance import pose_fields
from shapestudio.models.posterior import Posterior, posterior

MOTIONS = 6  # three shifts and three turns come before the weights


class _Level(NamedTuple):
    """One stage of the search: so many poses are fitted, with so many modes, triangles, points and steps."""

    poses: int
    modes: int
    sites: int
    points: int
    steps: int


# Many poses are fitted coarsely and a few finely, so that each stage takes about as long.
_SEARCH = (
    _Level(poses=28, modes=24, sites=256, points=96, steps=6),
    _Level(poses=8, modes=64, sites=512, points=200, steps=7),
)
_FINISH = _Level(poses=3, modes=MODES, sites=MAX_SITES, points=400, steps=6)
_MAX_BREADTH = 5  # times as many poses are tried for a few bare points
_NORMAL_WEIGHT = 0.12  # a unit difference of normals counts as this many radii
_POSE_STEP = 0.3  # radii or radians; holds back a motion that the fragment hardly fixes
_OUTLYING = 3.0  # standard deviations, past which a match loses weight
_DISTINCT = 0.2  # radii; fits that are closer count as one pose
_SLIDE_DAMPING = 0.05  # the cost of sliding, against that of an equal gap
_LANDMARK_STEPS = 12  # the matches are known, so only the rotation needs iterating
# Costs rest on a rough count of the evidence, so they overstate how much likelier one pose is than another.
_TEMPERATURE = 3.0
# A pose that costs this much more than the best has under 2% of its probability, and is dropped.
_MAX_COST_GAP = 25.0
# With all the modes even a wrong pose fits closely, so the last level's cost counts for little.
_FINISH_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class FragmentFit:
    """``pose`` leads from the input to the prior. ``belief`` is about six small motions and then the ``weights``.

    ``misfit`` is the root mean square gap, and ``cost`` twice the negative log probability, up to a constant.
    """

    pose: Pose
    weights: Array
    belief: Posterior
    misfit: float = np.inf
    cost: float = np.inf

    def placed(self, prior: ShapePrior) -> Array:
        """The shape's points where the input lies."""
        return self.pose.inverse().apply(prior.points(self.weights))

    def moved(self, step: Array) -> "FragmentFit":
        """With these motions made and these weights taken."""
        shift, turn, weights = np.split(step, [3, MOTIONS])
        # The shape is to move by this much; the input moves the other way instead.
        back = Rotation.from_rotvec(-turn).as_matrix()
        return replace(
            self, pose=Pose(back @ self.pose.rotation, back @ (self.pose.translation - shift)), weights=weights
        )

    def drawn(self, random: np.random.Generator) -> "FragmentFit":
        """A random fit from the posterior."""
        step = random.standard_normal(len(self.belief.mean)) @ self.belief.root()
        step[MOTIONS:] += self.weights
        return self.moved(step)


def fit_fragment(prior: ShapePrior, fragment: Fragment, progress: Progress) -> tuple[list[FragmentFit], Array]:
    """The plausible fits in distinct poses, the most likely first, and their probabilities."""
    # A few points leave many poses open, and cost little to fit.
    breadth = int(np.clip(_SEARCH[-1].points // len(fragment.points), 1, _MAX_BREADTH))

    def leading(fits: list[FragmentFit], level: _Level) -> list[FragmentFit]:
        return [fits[n] for n in distinct([fit.pose for fit in fits], fragment, breadth * level.poses, _DISTINCT)]

    fits = [_start(pose, 0) for pose in rough_poses(prior, fragment, breadth * _SEARCH[0].poses)]
    for level, part in progress.part(0.0, 0.7).split(_SEARCH):
        matcher = _Matcher(prior, fragment, level)
        fits = sorted(map(matcher.refined, part.track(leading(fits, level))), key=lambda fit: fit.cost)
    fits = leading(fits, _FINISH)
    fits = [fit for fit in fits if fit.cost - fits[0].cost < _MAX_COST_GAP]
    finished = list(map(_Matcher(prior, fragment, _FINISH).refined, progress.part(0.7, 1.0).track(fits)))
    costs = np.array([fit.cost + _FINISH_WEIGHT * final.cost for fit, final in zip(fits, finished, strict=True)])
    order = np.argsort(costs, kind="stable")
    odds = np.exp((costs.min() - costs[order]) / (2 * _TEMPERATURE))
    return [finished[n] for n in order], odds / odds.sum()


def fit_landmarks(prior: ShapePrior, indices: Array, places: Array) -> FragmentFit:
    """The fit that takes the prior's points ``indices`` to ``places``."""
    mean, fields = prior.mean.points[indices], prior.fields[:, indices]
    noise = np.sqrt(prior.remainders[-1])
    fit = _start(best_pose(places, mean), len(fields))
    for _ in range(_LANDMARK_STEPS):
        points = mean + np.tensordot(fit.weights, fields, 1)
        gaps = fit.pose.apply(places) - points
        design = np.concatenate([pose_fields(points, "rigid"), fields]).reshape(-1, gaps.size)
        belief = _updated(fit, design / noise, gaps.ravel() / noise)
        fit = replace(fit.moved(belief.mean), belief=belief)
    return replace(fit, misfit=float(np.sqrt(dots(gaps, gaps).mean())), cost=0.0)


def _start(pose: Pose, modes: int) -> FragmentFit:
    return FragmentFit(pose, np.zeros(modes), Posterior(np.zeros(MOTIONS + modes), np.diag(_precisions(modes))))


def _precisions(modes: int) -> Array:
    return np.append(np.full(MOTIONS, _POSE_STEP**-2), np.ones(modes))


def _updated(fit: FragmentFit, design: Array, gaps: Array) -> Posterior:
    """One Gauss-Newton step. ``design`` (6 + K, R) acts on ``gaps`` (R,), and both are in units of the noise."""
    return posterior(design, gaps + fit.weights @ design[MOTIONS:], _precisions(len(fit.weights)))


class _Matches(NamedTuple):
    """For each of the fragment's points: its triangle, that triangle's corners, a normal, and the gap along it."""

    triangles: Array
    corners: Array
    normals: Array
    gaps: Array


class _Matcher:
    """Only gaps along the normal are evidence: nothing shows where a point has slid along the surface."""

    def __init__(self, prior: ShapePrior, fragment: Fragment, level: _Level) -> None:
        used, self._triangles = np.unique(prior.sites[: level.sites], return_inverse=True)
        self._mean = prior.mean.points[used]
        self._fields = np.ascontiguousarray(prior.fields[: level.modes, used].transpose(1, 2, 0))
        self._modes, self._steps = self._fields.shape[2], level.steps
        self._points, self._normals = fragment.points[: level.points], fragment.normals[: level.points]
        self._variance = prior.remainders[self._modes]
        self._normal_weight = _NORMAL_WEIGHT if fragment.area else 0.0
        # What the modes leave out is smooth too, so a surface holds about one separate measurement for each mode.
        share = fragment.area / area(prior.mean) if fragment.area else 1.0
        self._evidence = min(level.modes * share, len(self._points))

    def refined(self, fit: FragmentFit) -> FragmentFit:
        """The fit after this level's steps, with its misfit and cost."""
        fit = replace(fit, weights=np.pad(fit.weights, (0, self._modes - len(fit.weights))))
        for _ in range(self._steps):
            fit = self._stepped(fit)
        square = float(np.mean(self._matches(fit).gaps ** 2))
        data_cost = self._evidence * np.log(self._variance + square)
        return replace(fit, misfit=square**0.5, cost=float(fit.weights @ fit.weights + data_cost))

    def _stepped(self, fit: FragmentFit) -> FragmentFit:
        triangles, corners, normals, gaps = self._matches(fit)
        spread = np.maximum(self._variance, np.mean(gaps**2))
        weights = np.sqrt(self._evidence / len(gaps) / (spread + (gaps / _OUTLYING) ** 2))
        motions = pose_fields(corners.reshape(-1, 3), "rigid").transpose(1, 2, 0).reshape(-1, 3, 3, MOTIONS)
        parts = motions, self._fields[triangles]
        weighted = (normals * weights[:, None])[:, None, None]
        slopes = np.concatenate([(weighted @ part)[:, :, 0] for part in parts], axis=2)
        design = slopes.mean(axis=1)
        belief = _updated(fit, design.T, gaps * weights)
        if not self._normal_weight:
            # A few bare points would slide far along their tangent planes and off the surface, so steps are damped.
            moves = np.concatenate([part.mean(axis=1) for part in parts], axis=2) * weights[:, None, None]
            moves, now = moves.reshape(-1, len(belief.mean)), np.append(np.zeros(MOTIONS), fit.weights)
            damped = belief.precision + _SLIDE_DAMPING * moves.T @ moves
            step = np.linalg.solve(damped, belief.precision @ (belief.mean - now))
            return replace(fit.moved(now + step), belief=belief)
        # The more of the model lies over the fragment, the more modes can explain its detail. So a plain fit slides too
        # much of the model there, and the missing part comes out short. The log determinant in the marginal likelihood
        # penalises that, and ``force`` is its gradient.
        covariance = np.linalg.inv(belief.precision)
        pulls = np.tile(_gradients(corners, np.matvec(slopes, design @ covariance)), 3).ravel() / 3
        force = np.concatenate([pulls @ part.reshape(len(pulls), -1) for part in parts])
        return replace(fit.moved(belief.mean + covariance @ force), belief=belief)

    def _matches(self, fit: FragmentFit) -> _Matches:
        shape = self._mean + (self._fields.reshape(-1, self._modes) @ fit.weights).reshape(-1, 3)
        corners, normals = shape[self._triangles], unit(face_normals(shape, self._triangles))
        places = (corners[:, 0] + corners[:, 1] + corners[:, 2]) / 3
        points, seen = fit.pose.apply(self._points), self._normals @ fit.pose.rotation.T
        sites = nearest_rows(
            np.hstack([points, self._normal_weight * seen]), np.hstack([places, self._normal_weight * normals])
        )
        # Along the mean of their two normals, neighbours on one curved surface have no gap.
        between = unit(normals[sites] + seen * (dots(normals[sites], seen) > 0)[:, None])
        return _Matches(self._triangles[sites], corners[sites], between, dots(points - places[sites], between))


def _gradients(corners: Array, values: Array) -> Array:
    """(R, 3) within each of the triangles ``corners`` (R, 3, 3), of the ``values`` (R, 3) at its corners."""
    sides = corners[:, [2, 0, 1]] - corners[:, [1, 2, 0]]
    across = np.cross(sides[:, 0], sides[:, 1])
    return np.cross(across, np.vecmat(values, sides)) / np.maximum(dots(across, across), 1e-300)[:, None]
