"""Where on the mean shape a fragment might lie, found from any starting pose."""

import numpy as np
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.pose import Pose
from shapestudio.fitting.completion.fragment import Fragment
from shapestudio.fitting.completion.prior import ShapePrior
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.procrustes import nearest_rotation
from shapestudio.geometry.vectors import dots, unit

# Hundreds of starts are improved at once, so each gets only a few of the fragment's points and the mean's triangles.
_POINTS, _SITES = 48, 192
# The starts: places on the mean, and turns about the normal at each. Closest points recover from half of such a step.
_PLACES, _SPINS = 48, 8
_STEPS = 6  # of rigid closest-point matching
_NORMAL_WEIGHT = 0.5  # a unit difference of normals counts as this many radii
_DISTINCT = 0.3  # radii between the places that two poses tolerance a point, on average


def rough_poses(prior: ShapePrior, fragment: Fragment, count: int) -> list[Pose]:
    """Up to ``count`` distinct poses from the fragment to the mean, the best first."""
    sites = prior.sites[:_SITES]
    target = np.stack([prior.mean.points[sites].mean(axis=1), unit(face_normals(prior.mean.points, sites))], axis=1)
    source = np.stack([fragment.points[:_POINTS], fragment.normals[:_POINTS]], axis=1)
    rotations, shifts = _starts(source, target)
    source[:, 1] *= _NORMAL_WEIGHT
    target[:, 1] *= _NORMAL_WEIGHT if fragment.area else 0.0
    centre = source[:, 0].mean(axis=0)
    centred = (source - [centre, np.zeros(3)]).reshape(-1, 3)
    for _ in range(_STEPS):
        moved = (source.reshape(-1, 3) @ rotations.mT).reshape(len(rotations), -1, 2, 3)
        moved[:, :, 0] += shifts[:, None]
        matched = target[np.array([nearest_rows(each.reshape(-1, 6), target.reshape(-1, 6)) for each in moved])]
        middles = matched[:, :, 0].mean(axis=1)
        matched[:, :, 0] -= middles[:, None]
        matched = matched.reshape(len(moved), -1, 3)
        rotations = nearest_rotation(matched.mT @ centred)
        shifts = middles - rotations @ centre
    costs = ((centred @ rotations.mT - matched) ** 2).sum(axis=(1, 2))
    poses = [Pose(rotations[index], shifts[index]) for index in np.argsort(costs.astype(np.float32), kind="stable")]
    return [poses[index] for index in distinct(poses, fragment, count, _DISTINCT)]


def distinct(poses: list[Pose], fragment: Fragment, count: int, gap: float) -> list[int]:
    """The indices of the first ``count`` poses that put the fragment somewhere else than any before them."""
    places = np.array([pose.apply(fragment.points[:_POINTS]) for pose in poses])
    left, kept = np.arange(len(poses)), list[int]()
    while len(left) and len(kept) < count:
        kept.append(int(left[0]))
        left = left[lengths(places[left] - places[left[0]]).mean(axis=1) > gap]
    return kept


def nearest_rows(rows: Array, candidates: Array) -> Array:
    """For a few hundred of each, a matrix product beats a k-d tree."""
    scores = rows @ candidates.T
    scores -= dots(candidates, candidates) / 2
    return scores.argmax(axis=1)


def _starts(source: Array, target: Array) -> tuple[Array, Array]:
    """Poses that lay the fragment's middle on places all over the mean, at several turns about the normal."""
    points = source[:, 0]
    outward = source[:, 1].mean(axis=0)
    middle = (points @ outward).argmax() if outward.any() else 0
    point, normal = source[middle]
    if not normal.any():
        normal = unit(point - points.mean(axis=0))
    places, normals = target[:_PLACES].transpose(1, 0, 2)
    spins = Rotation.from_rotvec(np.outer(np.arange(_SPINS) * 2 * np.pi / _SPINS, [0, 0, 1])).as_matrix()
    rotations = _frames(places, normals, target[:, 0])[:, None] @ spins @ _frames(point[None], normal[None], points).mT
    return rotations.reshape(-1, 3, 3), (places[:, None] - rotations @ point).reshape(-1, 3)


def _frames(places: Array, normals: Array, points: Array) -> Array:
    """(K, 3, 3) axes that end with the normal and turn with the shape, so that no start depends on its pose."""
    across = np.cross(normals[:, None], points - places[:, None])
    first = unit(across[np.arange(len(places)), lengths(across).argmax(axis=1)])
    return np.stack([first, np.cross(normals, first), normals], axis=2)
