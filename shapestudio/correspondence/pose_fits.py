"""A subject's plausible poses and sides, each with a rough fit by which it can be judged.

A warp can lay almost any shape closely on another, so the remaining distance says little about the pose. What does
tell is whether the places that it matched face the same way.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.pose import Pose
from shapestudio.core.progress import Progress
from shapestudio.correspondence.matching import nearest_rows
from shapestudio.correspondence.pose_search import NO_PAIRS, candidate_poses, degrees_turned
from shapestudio.correspondence.target import Samples
from shapestudio.correspondence.warp import ROUGH, SmoothWarp
from shapestudio.geometry.procrustes import best_pose, nearest_rotation
from shapestudio.geometry.vectors import dots, unit

_MAX_POSES = 5  # of each side; a kidney has two that deserve a look, and a few more near them
_HOPELESS = 2.5  # a pose whose search cost is this many times the best one's is not fitted
_HOPELESS_UNTURNED = 5.0  # the same for the pose in which the subject lies, which a shared frame favours
# Normals are compared patch by patch, so that a bowed shaft does not count against its ends. The width, in radii, is
# this share of the area in squared radii: about a sixth of a femur's length, and the whole of a kidney.
_PATCHES, _PATCH_WIDTH = 12, 0.15
_MATCH_POOL = 2048
_NORMAL_WEIGHT = 0.15  # in radii, the distance that a unit difference of normals counts as
# The weight of the search's cost is small for one structure, where the normals tell more, and grows with each further
# one, since only the search sees how they lie against each other.
_SEARCH_WEIGHT, _ARRANGEMENT_WEIGHT = 0.2, 0.5
_NORMAL_NOISE = 0.02  # sampling alone makes normals differ by this much, even on equal shapes
# What a quarter turn or more costs where subjects lay alike in the scanner. It is more than chance gives a kidney
# upside down, and less than a shape with a clear top loses.
_TURN_COST = 0.5


@dataclass(frozen=True, eq=False)
class Reference:
    """The shapes that subjects are posed against: ``parts[structure]``, all in one frame."""

    parts: dict[str, Samples]

    @cached_property
    def warps(self) -> dict[str, SmoothWarp]:
        """Each structure's rough warp, about its own centre and in its own radius."""
        return {name: SmoothWarp(part.normalised(), ROUGH) for name, part in self.parts.items()}

    @cached_property
    def patches(self) -> dict[str, Array]:
        """For each structure, (P, K) the weights of its warp's points in a few wide, overlapping patches."""
        weights = {}
        for name, part in self.parts.items():
            points, width = self.warps[name].points, _PATCH_WIDTH * part.area / part.radius**2
            weights[name] = np.exp(-cdist(points[:_PATCHES], points, "sqeuclidean") / width**2)
        return weights

    def mirrored(self) -> "Reference":
        """The other side's reference."""
        return Reference({name: part.mirrored() for name, part in self.parts.items()})


class PoseFits(NamedTuple):
    """One subject in C poses.

    Attributes
    ----------
    mirrored : ndarray of shape (C,)
        Whether the subject was first mirrored in x.
    rotations : ndarray of shape (C, 3, 3)
        From the reference's frame to the subject's.
    search_costs : ndarray of shape (C,)
    points, normals : dict of ndarray of shape (C, K, 3)
        By structure, the places that match the reference's points, turned onto them. Points are in radii.
    """

    mirrored: Array
    rotations: Array
    search_costs: Array
    points: dict[str, Array]
    normals: dict[str, Array]

    def mismatches(self, expected: Mapping[str, Array]) -> dict[str, Array]:
        """By structure, (C,) how badly each pose agrees with the ``expected`` normals (K, 3).

        It is the logarithm of a squared difference, so a gap of 0.1 is a tenth more. The differences are averaged by
        their square roots, so that a local defect, such as a tumour's crater, counts for little.
        """
        return {
            name: 4 * np.log(np.sqrt(lengths(self.normals[name] - expected[name]) + _NORMAL_NOISE).mean(axis=1))
            for name in sorted(self.normals.keys() & expected.keys())
        }

    def costs(self, mismatches: Mapping[str, Array]) -> Array:
        """(C,) the structures' votes together: their ``mismatches``, and the search's view of their arrangement."""
        weight = _SEARCH_WEIGHT + _ARRANGEMENT_WEIGHT * (len(self.normals) - 1)
        return sum(mismatches.values(), weight * np.log(self.search_costs))

    def turn_costs(self, usual: Array) -> Array:
        """(C,) what each pose costs for being turned from the ``usual`` rotation (3, 3)."""
        return _TURN_COST * np.minimum(degrees_turned(self.rotations @ usual.T) / 90, 1) ** 2


def fit_poses(
    reference: Reference,
    targets: Mapping[str, Samples],
    progress: Progress,
    *,
    both_sides: bool,
    landmarks: Array = NO_PAIRS,
) -> PoseFits:
    """Search for a subject's poses, and fit the reference roughly in each.

    Parameters
    ----------
    reference : Reference
    targets : mapping of str to Samples
        The subject's structures, which turn together.
    progress : Progress
    both_sides : bool
        Whether its mirror image is tried too.
    landmarks : ndarray of shape (K, 2, 3)
        Points on the reference and on the subject, which guide the search.

    Returns
    -------
    PoseFits
    """
    names = sorted(targets)
    parts = [reference.parts[name] for name in names]
    sides = {False: [targets[name] for name in names]}
    if both_sides:
        sides[True] = [target.mirrored() for target in sides[False]]
    found = {side: candidate_poses(parts, own, landmarks, keep_unturned=True) for side, own in sides.items()}
    limit = _HOPELESS * min(each.cost for candidates in found.values() for each in candidates)
    rows = []
    for side, candidates in found.items():
        ranked = sorted(candidates, key=lambda each: each.cost)
        chosen = ranked[:1] + [each for each in ranked[1:_MAX_POSES] if each.cost <= limit]
        if candidates[-1] not in chosen and candidates[-1].cost <= _HOPELESS_UNTURNED * ranked[0].cost:
            chosen.append(candidates[-1])
        for candidate in chosen:
            rotation, points, normals = _rough_fit(reference, names, sides[side], candidate.pose.rotation, progress)
            rows.append((side, rotation, candidate.cost, points, normals))
    mirrored, rotations, costs, points, normals = map(np.array, zip(*rows, strict=True))
    by_name = (dict(zip(names, each.swapaxes(0, 1), strict=True)) for each in (points, normals))
    return PoseFits(mirrored, rotations, costs, *by_name)


def _rough_fit(
    reference: Reference, names: list[str], targets: list[Samples], rotation: Array, progress: Progress
) -> tuple[Array, Array, Array]:
    """The rotation that the fit suggests, which is steadier than the search's, and each structure's matches."""
    all_points, all_normals, ours, theirs = [], [], [], []
    for name, target in zip(names, targets, strict=True):
        part, warp, frame = reference.parts[name], reference.warps[name], Pose(rotation, target.centre, target.radius)
        posed = target.moved(frame.inverse())
        points, normals = warp.warped(warp.fit(posed, NO_PAIRS, progress))
        pool = np.hstack([posed.points, _NORMAL_WEIGHT * posed.normals])[:_MATCH_POOL]
        matches = nearest_rows(np.hstack([points, _NORMAL_WEIGHT * normals]), pool)
        directions = unit(normals + posed.normals[matches])
        points += dots(posed.points[matches] - points, directions)[:, None] * directions
        onto_reference = best_pose(points, warp.points, "similarity")
        all_points.append(onto_reference.apply(points))
        all_normals.append(_turned_locally(posed.normals[matches], points, warp.points, reference.patches[name]))
        ours.append(part.points[: len(points)])
        theirs.append(frame.apply(points))
    refined = best_pose(np.vstack(ours), np.vstack(theirs)).rotation
    return refined, np.array(all_points, np.float32), np.array(all_normals, np.float32)


def _turned_locally(normals: Array, points: Array, reference: Array, patches: Array) -> Array:
    """The ``normals`` at ``points``, turned as the patches around each must turn to lie on the ``reference``."""
    shares = patches / patches.sum(axis=1, keepdims=True)
    ours, theirs = (each - (shares @ each)[:, None] for each in (points, reference))
    rotations = nearest_rotation((theirs.mT * shares[:, None]) @ ours)
    return unit(np.einsum("pk,pki->ki", patches**2, normals @ rotations.mT))
