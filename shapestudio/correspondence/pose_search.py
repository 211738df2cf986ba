"""The pose that lays one set of structures on another, found from any starting orientation.

Sixty starts are improved at once by closest points, and the best go on with more points. Meanwhile the moving side
may stretch and bend a little: held rigid, a bowed bone often fits better end over end.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import Array
from shapestudio.core.pose import Pose
from shapestudio.correspondence.matching import nearest_rows
from shapestudio.correspondence.target import Samples
from shapestudio.geometry.procrustes import nearest_rotation
from shapestudio.geometry.vectors import dots, principal_frame, unit

NO_PAIRS = np.empty((0, 2, 3))

_STARTS = Rotation.create_group("I").as_matrix()
_ROUNDS = ((64, 3, 20), (128, 4, 8), (256, 2, 8))  # points, iterations, and how many poses go on
_DISTINCT_DEGREES = 40
_HOPELESS = 2.5  # times the best cost
_NORMAL_WEIGHT = 0.2  # a unit difference of normals counts as this many radii
_LANDMARK_WEIGHT = 1.0  # of all the landmarks, against all the surfaces
_ALONG_SURFACE = 0.1  # a gap along the surface is mostly the spacing of the samples, so it counts for little


@dataclass(frozen=True, eq=False)
class Candidate:
    """``cost`` is the remaining mismatch of position and normal, and the bending that it took, in squared radii."""

    pose: Pose
    cost: float


def candidate_poses(
    moving: Sequence[Samples],
    fixed: Sequence[Samples],
    pairs: Array = NO_PAIRS,
    stiffness: float = 0.1,
    keep_unturned: bool = False,
) -> list[Candidate]:
    """Distinct poses that lay ``moving[i]`` on ``fixed[i]`` for all i at once, the best first.

    ``pairs`` (K, 2, 3) are landmarks on the moving and the fixed side. Scale comes from the overall sizes.
    ``stiffness`` weighs the bending against the mismatch.
    """
    shares = np.array([part.radius for part in moving])
    shares /= shares.sum()
    moving_to_unit, fixed_to_unit = _unit_pose(moving, shares), _unit_pose(fixed, shares)
    marks = moving_to_unit.apply(pairs[:, 0]), fixed_to_unit.apply(pairs[:, 1])

    def clouds(count: int) -> tuple[_Cloud, _Cloud, Array]:
        counts = np.maximum(count * shares, count / 3).astype(int)
        source = _Cloud.of(moving, moving_to_unit, counts, marks[0])
        return source, _Cloud.of(fixed, fixed_to_unit, counts, marks[1]), counts

    source, sink, _ = clouds(_ROUNDS[-1][0])
    turns = principal_frame(sink.points) @ _STARTS @ principal_frame(source.points).T
    if keep_unturned:
        turns = np.concatenate([turns, [np.eye(3)]])
    state = turns, np.zeros((len(turns), 3)), np.zeros((len(turns), 9, 3))
    for count, iterations, kept in _ROUNDS:
        state, costs = _improved(*clouds(count), shares, state, iterations, stiffness)
        best = _distinct(state[0], costs)[:kept]
        if keep_unturned:
            best = [*(index for index in best if index < len(costs) - 1), len(costs) - 1]
        state, costs = (state[0][best], state[1][best], state[2][best]), costs[best]
    back = fixed_to_unit.inverse()
    scale = moving_to_unit.scale * back.scale
    return [
        Candidate(Pose(rotation, back.apply(rotation @ moving_to_unit.translation + shift), scale), float(cost))
        for rotation, shift, cost in zip(state[0], state[1], costs, strict=True)
    ]


def degrees_turned(rotations: Array) -> Array:
    return np.degrees(np.arccos(np.clip((np.trace(rotations, axis1=-2, axis2=-1) - 1) / 2, -1, 1)))


@dataclass(frozen=True, eq=False)
class _Cloud:
    """Samples of each structure in turn, then the landmarks, whose normals are zero."""

    points: Array
    normals: Array

    @classmethod
    def of(cls, parts: Sequence[Samples], to_unit: Pose, counts: Array, marks: Array) -> "_Cloud":
        points = [to_unit.apply(part.points[:count]) for part, count in zip(parts, counts, strict=True)]
        normals = [part.normals[:count] for part, count in zip(parts, counts, strict=True)]
        return cls(np.vstack([*points, marks]), np.vstack([*normals, np.zeros_like(marks)]))


def _unit_pose(parts: Sequence[Samples], shares: Array) -> Pose:
    centres = np.array([part.centre for part in parts])
    centre = shares @ centres
    radius = np.sqrt(shares @ (np.square([part.radius for part in parts]) + ((centres - centre) ** 2).sum(axis=1)))
    return Pose(np.eye(3), -centre / radius, float(1 / radius))


def _improved(
    source: _Cloud,
    sink: _Cloud,
    counts: Array,
    shares: Array,
    state: tuple[Array, Array, Array],
    iterations: int,
    stiffness: float,
) -> tuple[tuple[Array, Array, Array], Array]:
    """Two-way closest-point steps for all the rotations, shifts and bends in ``state`` at once, and their costs."""
    rotations, shifts, bends = state
    size, marks = len(source.points), len(source.points) - counts.sum()
    weights = np.append(np.repeat(shares / counts, counts), np.full(marks, _LANDMARK_WEIGHT / max(marks, 2))) / 2
    weights = np.tile(weights, 2)
    terms, slopes = quadratic_terms(source.points)
    own = np.tile(np.arange(size), (len(rotations), 1))
    forward, backward = own.copy(), own.copy()
    rows = np.arange(len(rotations))[:, None] * size
    theirs = np.hstack([sink.points, _NORMAL_WEIGHT * sink.normals])
    for _ in range(iterations):
        points = source.points + terms @ bends
        tilts = (source.normals @ bends.mT).transpose(1, 0, 2) @ slopes
        normals = _NORMAL_WEIGHT * unit(source.normals - tilts.transpose(1, 0, 2))
        ours = np.concatenate([points @ rotations.mT + shifts[:, None], normals @ rotations.mT], axis=2)
        for stop, count in zip(np.cumsum(counts), counts, strict=True):
            part = slice(stop - count, stop)
            forward[:, part] = part.start + nearest_rows(ours[:, part], theirs[part])
            backward[:, part] = part.start + nearest_rows(theirs[part], ours[:, part])
        left, right = np.hstack([own, backward]), np.hstack([forward, own])
        matched = np.concatenate([points, normals], axis=2).reshape(-1, 6).take(left + rows, axis=0)
        goals = theirs.take(right, axis=0)
        centres, goal_centres = (weights @ side / weights.sum() for side in (matched, goals))
        overlaps = (goals.mT * weights) @ matched
        about_centres = overlaps[:, :3, :3] - weights.sum() * goal_centres[:, :3, None] * centres[:, None, :3]
        rotations = nearest_rotation(about_centres + overlaps[:, 3:, 3:])
        shifts = goal_centres[:, :3] - (rotations @ centres[:, :3, None])[..., 0]

        wanted = (goals[..., :3] - shifts[:, None]) @ rotations - source.points.take(left, axis=0)
        design = terms.take(left, axis=0)
        weighted = design.mT * weights
        bends = np.linalg.solve(weighted @ design + stiffness * np.eye(9), weighted @ wanted)
    gaps, facing = wanted - design @ bends, goals[..., 3:] @ rotations
    heights, turns = dots(gaps, facing) / _NORMAL_WEIGHT, facing - matched[..., 3:]
    along = np.where(np.tile(np.arange(size) < counts.sum(), 2), _ALONG_SURFACE, 1.0)
    costs = (heights**2 + along * dots(gaps, gaps) + dots(turns, turns)) @ weights
    return (rotations, shifts, bends), costs + stiffness * (bends**2).sum(axis=(1, 2))


def quadratic_terms(points: Array) -> tuple[Array, Array]:
    """(K, 9) the linear and quadratic terms at each point, scaled to favour no direction, and their gradients."""
    first, second = np.triu_indices(3)
    scales = np.where(first == second, 1, np.sqrt(2))
    products = scales * (points[:, first] * points[:, second] - (first == second) / 3)
    axes = np.eye(3)
    slopes = scales[:, None] * (points[:, first, None] * axes[second] + points[:, second, None] * axes[first])
    return np.hstack([points, products]), np.hstack([np.broadcast_to(axes, (len(points), 3, 3)), slopes])


def _distinct(rotations: Array, costs: Array) -> list[int]:
    hopeful = np.count_nonzero(costs <= _HOPELESS * costs.min())
    alike = degrees_turned(rotations[:, None] @ rotations.mT) < _DISTINCT_DEGREES
    kept: list[int] = []
    for index in np.argsort(costs, kind="stable")[:hopeful]:
        if not alike[index, kept].any():
            kept.append(int(index))
    return kept
