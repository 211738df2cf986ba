"""Where a cut shape lies on one that has more of the anatomy, from any pose and on either side.

Only the part's own anatomy is matched, and only one way, so nothing draws its cut to the other shape's end. The fit is
point-to-plane ICP with normal-space weights (Rusinkiewicz and Levoy, "Efficient variants of the ICP algorithm", 2001).
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import Array
from shapestudio.core.pose import Pose
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.cuts import Cut
from shapestudio.correspondence.matching import nearest_rows
from shapestudio.correspondence.pose_search import degrees_turned, quadratic_terms
from shapestudio.correspondence.survey import samples_of
from shapestudio.correspondence.target import MIRROR
from shapestudio.geometry.procrustes import nearest_rotation
from shapestudio.geometry.vectors import dots, principal_frame, radius_of, unit


@dataclass(frozen=True, kw_only=True)
class _Stage:
    """So many poses are improved in so many steps, with so many points of the part and of the whole."""

    poses: int
    steps: int
    points: int
    pool: int


_SEARCH = _Stage(poses=400, steps=4, points=48, pool=256)
_REFINEMENTS = _Stage(poses=8, steps=5, points=128, pool=768), _Stage(poses=2, steps=6, points=400, pool=2048)
_SPINS = 10  # starts about each direction; closest points recover from half of such a step
# The axes and the diagonals of a cube, as directions in which a cut may face on the whole shape.
_DIRECTIONS = unit(np.array([each for each in product((-1.0, 0.0, 1.0), repeat=3) if np.count_nonzero(each) in (1, 3)]))
_DISTINCT_DEGREES = 30
_UNTURNED_DEGREES, _UNTURNED_FAVOUR = 45, 0.75  # shapes often share a scanner's frame, which settles a near tie
_NORMAL_WEIGHT = 0.25  # in radii of the part, the distance that a unit difference of normals counts as
_ALONG_SURFACE = 0.03  # the weight of a gap along the surface, which is mostly the spacing of the samples
_NORMAL_SPREAD = 0.08  # one less the cosine between normals that count as alike
_INDEPENDENT_MATCHES = 12  # neighbouring gaps are alike, so many matches tell no more than this many
_MIN_NOISE = 0.005  # in radii
# The standard deviations of one step's shift and turn; and in all, of the size's logarithm, the girth and each bend.
_STEP_SD, _SIZE_SD, _GIRTH_SD, _BEND_SD = 0.5, 0.04, 0.03, 0.015


@dataclass(frozen=True, eq=False)
class CutShape:
    """A surface with the ends at which it may be cut off, the largest first."""

    surface: Surface
    cuts: tuple[Cut, ...] = ()

    @cached_property
    def intact(self) -> Array:
        """Which of its samples lie short of every cut."""
        points = samples_of(self.surface).points
        return np.all([np.ones(len(points), bool), *(cut.heights(points) < 0 for cut in self.cuts)], axis=0)

    @property
    def area(self) -> float:
        """Less its caps."""
        return float(samples_of(self.surface).area * self.intact.mean())

    @property
    def main_cut(self) -> Cut:
        """The largest."""
        return self.cuts[0]

    @property
    def length(self) -> float:
        """From the main cut to the far end."""
        return float(-self.main_cut.heights(samples_of(self.surface).points).min())


@dataclass(frozen=True, eq=False)
class PartialMatch:
    """``pose`` leads from the part to the whole, and may reflect. ``cost`` is in squared radii of the part."""

    pose: Pose
    cost: float


def match_part(part: CutShape, whole: CutShape, cuts_face_alike: bool = False) -> PartialMatch:
    """Lay a cut shape on one of about the same size that has all of its anatomy.

    Parameters
    ----------
    part : CutShape
        With at least one cut.
    whole : CutShape
        In the same unit.
    cuts_face_alike : bool
        Whether the part's largest cut is known to face the way of one of the whole's, which shortens the search.

    Returns
    -------
    PartialMatch
    """
    ours, theirs = samples_of(part.surface), samples_of(whole.surface)
    points, normals = ours.points[part.intact], ours.normals[part.intact]
    frame = Pose(translation=points.mean(axis=0), scale=radius_of(points))
    # A cap that is only blunt may be anatomy, which the part may have too.
    shown = CutShape(whole.surface, tuple(cut for cut in whole.cuts if cut.certain)).intact
    goal = np.hstack([(theirs.points[shown] - theirs.centre) / frame.scale, _NORMAL_WEIGHT * theirs.normals[shown]])
    points = frame.inverse().apply(points)

    directions = [cut.normal for cut in whole.cuts]
    if not (cuts_face_alike and whole.cuts and whole.main_cut.certain):
        directions += list(_DIRECTIONS @ principal_frame(theirs.points).T)
    rotations, shifts = _starts(points, part.main_cut.normal, goal[:, :3], np.array(directions))
    rotations, shifts, costs = _searched(points, normals, goal, rotations, shifts)
    fits = _Fits(rotations, shifts, np.zeros((len(costs), len(_PRIOR_SDS) - _MOTIONS)), costs)
    for stage in _REFINEMENTS:
        fits = _refined(
            points[: stage.points], normals[: stage.points], goal[: stage.pool], fits.best(stage.poses), stage
        )
    best = fits.best(1)
    rotation, size = best.rotations[0], float(np.exp(best.changes[0, 0]))
    shift = theirs.centre + frame.scale * best.shifts[0] - size * rotation @ frame.translation
    return PartialMatch(Pose(rotation, shift, size), float(best.costs[0]))


_MOTIONS = 6
_PRIOR_SDS = np.repeat([_STEP_SD, _SIZE_SD, _GIRTH_SD, _BEND_SD], [_MOTIONS, 1, 1, 27])


@dataclass(frozen=True, eq=False)
class _Fits:
    """C poses. ``changes`` (C, 29) are the logarithm of the size, the girth, and nine bends along each axis."""

    rotations: Array
    shifts: Array
    changes: Array
    costs: Array

    def best(self, count: int) -> "_Fits":
        """The best that are turned differently."""
        unturned = (degrees_turned(self.rotations) < _UNTURNED_DEGREES) & (np.linalg.det(self.rotations) > 0)
        left, kept = np.argsort(self.costs * np.where(unturned, _UNTURNED_FAVOUR, 1), kind="stable"), list[int]()
        while len(left) and len(kept) < count:
            kept.append(left[0])
            left = left[degrees_turned(self.rotations[left] @ self.rotations[left[0]].T) > _DISTINCT_DEGREES]
        return _Fits(self.rotations[kept], self.shifts[kept], self.changes[kept], self.costs[kept])


def _starts(points: Array, normal: Array, goal: Array, directions: Array) -> tuple[Array, Array]:
    """Rotations and reflections that turn the cut's ``normal`` each way, with shifts that make the far ends meet."""
    spins = Rotation.from_rotvec(np.outer(np.arange(_SPINS) * 2 * np.pi / _SPINS, [0, 0, 1])).as_matrix()
    spins = np.concatenate([spins, spins * MIRROR])
    frames = np.array([_frame_about(direction, goal) for direction in directions])
    rotations = np.concatenate(
        [(frames[:, None] @ spins @ _frame_about(normal, points).T).reshape(-1, 3, 3), [np.eye(3)]]
    )
    facing, goal, own = rotations @ normal, goal[: _SEARCH.pool], points @ normal
    levels = facing @ goal.T
    lowest = levels.min(axis=1)
    slabs = levels <= (lowest + np.ptp(own))[:, None]
    middles = slabs @ goal / slabs.sum(axis=1, keepdims=True)
    return rotations, middles + (lowest - own.min() - dots(middles, facing))[:, None] * facing


def _frame_about(direction: Array, points: Array) -> Array:
    """(3, 3) axes, as columns, that end with ``direction`` and turn with the shape."""
    across = np.cross(direction, points - points.mean(axis=0))
    first = unit(across[dots(across, across).argmax()])
    return np.stack([first, np.cross(direction, first), direction], axis=1)


def _searched(
    points: Array, normals: Array, goal: Array, rotations: Array, shifts: Array
) -> tuple[Array, Array, Array]:
    """Rigid closest-point steps from all the starts at once, and their costs."""
    points, normals, goal = points[: _SEARCH.points], _NORMAL_WEIGHT * normals[: _SEARCH.points], goal[: _SEARCH.pool]
    sides = np.where(np.linalg.det(rotations)[:, None, None] < 0, MIRROR, 1.0)
    centre = points.mean(axis=0)
    for _ in range(_SEARCH.steps):
        moved = np.concatenate([points @ rotations.mT + shifts[:, None], normals @ rotations.mT], axis=2)
        matched = goal[nearest_rows(moved, goal)]
        overlaps = matched[..., :3].mT @ (points - centre) + matched[..., 3:].mT @ normals
        rotations = nearest_rotation(overlaps * sides) * sides
        shifts = matched[..., :3].mean(axis=1) - rotations @ centre
    return rotations, shifts, ((matched - moved) ** 2).sum(axis=2).mean(axis=1)


def _refined(points: Array, normals: Array, goal: Array, fits: _Fits, stage: _Stage) -> _Fits:
    """Gauss-Newton steps. The part may swell and bend a little, so that a thin or bowed shaft is not taken as short."""
    rotations, shifts, changes = fits.rotations, fits.shifts, fits.changes
    # Places that face a rare way fix the position; a shaft's sides, however large, do not.
    rarity = 1 / np.exp((normals @ normals.T - 1) / _NORMAL_SPREAD).sum(axis=1)
    rarity /= rarity.sum()
    terms = quadratic_terms(points)[0]
    for _ in range(stage.steps):
        sizes, girths, bends = np.exp(changes[:, :1, None]), changes[:, 1:2, None], changes[:, 2:].reshape(-1, 9, 3)
        shaped = sizes * points + girths * normals + terms @ bends
        moved = np.concatenate(
            [shaped @ rotations.mT + shifts[:, None], _NORMAL_WEIGHT * normals @ rotations.mT], axis=2
        )
        matched = goal[nearest_rows(moved, goal)]
        gaps, turns = (matched - moved)[..., :3] @ rotations, (matched - moved)[..., 3:]
        facing = unit(normals + matched[..., 3:] @ rotations / _NORMAL_WEIGHT)
        heights = dots(gaps, facing)
        noise = (heights**2 @ rarity + _MIN_NOISE**2)[:, None]
        weights = rarity * _INDEPENDENT_MATCHES / (noise + heights**2 / 4)  # Cauchy's, at two standard deviations
        columns = [
            facing,
            np.cross(shaped, facing),
            dots(sizes * points, facing)[..., None],
            dots(normals, facing)[..., None],
        ]
        design = np.concatenate([*columns, (terms[..., None] * facing[:, :, None]).reshape(*heights.shape, -1)], axis=2)
        weighted = design.mT * weights[:, None]
        right = np.matvec(weighted, heights) - np.pad(changes, ((0, 0), (_MOTIONS, 0))) / _PRIOR_SDS**2
        step = np.linalg.solve(weighted @ design + np.diag(_PRIOR_SDS**-2.0), right[..., None])[..., 0]
        shifts = shifts + np.matvec(rotations, step[:, :3])
        rotations = rotations @ Rotation.from_rotvec(step[:, 3:_MOTIONS]).as_matrix()
        changes = changes + step[:, _MOTIONS:]
    costs = (heights**2 + _ALONG_SURFACE * dots(gaps, gaps) + dots(turns, turns)) @ rarity
    return _Fits(rotations, shifts, changes, costs)
