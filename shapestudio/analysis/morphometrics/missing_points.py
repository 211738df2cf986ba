"""Landmarks that a specimen lacks, estimated from those that it has."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.executor import serial_blas
from shapestudio.geometry.procrustes import align_shapes, best_pose
from shapestudio.geometry.vectors import radius_of

# Four points fix a pose with some to spare. Past half, the specimen would be more estimate than measurement.
MIN_KNOWN, MAX_MISSING_SHARE = 4, 0.5
# The prior counts for as many specimens as this, so it leads in a small cohort and fades in a large one.
_PRIOR_SPECIMENS = 8
# The prior's correlation falls off over this many radii, and this share of its variance is each landmark's own.
_PRIOR_REACH, _PRIOR_NOISE = 1.0, 0.15
_ROUNDS = 3
# The nearest known points carry nearly all that is known, and more would only cost time.
_MAX_PREDICTORS = 150


def can_estimate(missing: Array) -> Array:
    """(N,) the specimens that have enough points, for ``missing`` (N, M). None can unless one is complete."""
    enough = ((~missing).sum(axis=1) >= MIN_KNOWN) & (missing.mean(axis=1) <= MAX_MISSING_SHARE)
    return ~missing.any(axis=1) | (enough & (~missing).all(axis=1).any())


@serial_blas
def estimate_missing(points: Array) -> Array:
    """Fill in missing landmarks with their expected places, given each specimen's other landmarks.

    The covariance is that of the other specimens, blended with a prior under which near landmarks move together. So
    with few specimens this is like a spline from the mean shape, and with many like regression on the known points.

    Parameters
    ----------
    points : array (N, M, 3)
        NaN where a landmark is missing. ``can_estimate`` must hold for every specimen.

    Returns
    -------
    array (N, M, 3)
        In each specimen's own frame. The known points are unchanged.
    """
    missing = np.asarray(np.isnan(points).any(axis=2))
    usable = np.asarray(~missing.any(axis=1))
    hands = np.array([_handedness(own, points[usable.argmax()]) for own in points])[:, None]
    filled = points * hands
    for _ in range(_ROUNDS):
        rows, aligned = np.flatnonzero(usable), align_shapes(filled[usable], "similarity")
        for row in np.flatnonzero(missing.any(axis=1)):
            filled[row, missing[row]] = _expected(filled[row], missing[row], aligned[rows != row])
        usable[:] = True
    return filled * hands


def _handedness(own: Array, reference: Array) -> Array:
    """The factors (3,) that mirror a specimen if it is clearly of the other side than the ``reference``."""
    # This brings scipy, which loading meshes does without.
    from shapestudio.analysis.morphometrics.midplane import CLEARLY_MIRRORED, MIRROR, mirror_evidence

    known = ~np.isnan(own).any(axis=1)
    is_mirrored = mirror_evidence(own[known], reference[known]) > CLEARLY_MIRRORED
    return MIRROR if is_mirrored else np.ones(3)


def _expected(own: Array, missing: Array, others: Array) -> Array:
    mean = others.mean(axis=0)
    known, wanted = np.flatnonzero(~missing), np.flatnonzero(missing)
    nearness = np.linalg.norm(mean[known, None] - mean[wanted], axis=2).min(axis=1)
    known = known[np.argsort(nearness, kind="stable")[:_MAX_PREDICTORS]]
    used, size = np.concatenate([known, wanted]), 3 * len(known)
    # The others are aligned on the same points as the specimen, or its pose would pass for shape.
    posed = np.array([best_pose(each[known], mean[known], "similarity").apply(each[used]) for each in others])
    centre = posed.mean(axis=0)
    deviations = (posed - centre).reshape(len(posed), -1)
    distances = np.linalg.norm(centre[:, None] - centre, axis=2) / (_PRIOR_REACH * radius_of(mean))
    prior = np.kron((1 - _PRIOR_NOISE) * np.exp(-distances) + _PRIOR_NOISE * np.eye(len(used)), np.eye(3))
    variance = max(float(np.mean(deviations**2)), 1e-12 * radius_of(mean) ** 2)
    covariance = deviations.T @ deviations[:, :size] + _PRIOR_SPECIMENS * variance * prior[:, :size]
    pose = best_pose(own[known], centre[: len(known)], "similarity")
    offsets = (pose.apply(own[known]) - centre[: len(known)]).ravel()
    change = covariance[size:] @ np.linalg.solve(covariance[:size], offsets)
    return pose.inverse().apply(centre[len(known) :] + change.reshape(-1, 3))
