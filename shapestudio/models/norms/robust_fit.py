"""The likeliest normal shape for a subject, fitted so that a lesion does not draw it."""

from typing import NamedTuple

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.geometry.vectors import radius_of

_MAX_FITTED = 650  # patches; several times the number of unknowns
_INDEPENDENT_RESIDUALS = 50  # neighbouring residuals are alike, so a surface tells no more than this many
_MIN_NOISE = 1e-3  # in radii
_ROUNDS = 5
_TUKEY = 4.685  # standard deviations; the usual constant, 95% efficient for Gaussian noise
MEDIAN_TO_DEVIATION = 1.4826


class RobustFit(NamedTuple):
    """``residuals`` (P,) in mm are positive outward; ``distance`` is Mahalanobis's, of the modes' weights."""

    residuals: Array
    distance: float


def robust_fit(points: Array, normals: Array | None, mean: Array, modes: Array, scaled: bool) -> RobustFit:
    """Fit pose and modes by iteratively reweighted least squares, with Tukey's biweight.

    Only gaps across the surface count, so it does not matter where along it a registration has put the points.

    Parameters
    ----------
    points : array (P, 3)
        Aligned with the mean.
    normals : array (P, 3) or None
        The subject's. Landmarks have none: all three coordinates count, and a residual is a length.
    mean : array (P, 3)
    modes : array (K, P, 3)
        In mm per standard deviation.
    scaled : bool
        Whether size is part of the pose.
    """
    count, radius = len(points), radius_of(mean)
    rows = np.random.default_rng(0).permutation(count)[:_MAX_FITTED]
    arms = mean - mean.mean(axis=0)
    motions = [np.broadcast_to(radius * axis, arms.shape) for axis in np.eye(3)]
    motions += [arms @ np.cross(axis, np.eye(3)) for axis in np.eye(3)] + ([arms] if scaled else [])
    fields = np.concatenate([modes, motions])
    gaps = points - mean
    if normals is None:
        design, wanted = fields[:, rows].reshape(len(fields), -1), gaps[rows].ravel()
    else:
        design = np.einsum("kpi,pi->kp", fields.take(rows, axis=1), normals[rows])
        wanted = np.einsum("pi,pi->p", gaps[rows], normals[rows])

    # The pose has a prior of a radius or a radian, which only settles what the surface leaves open.
    prior = np.eye(len(fields)) * max(len(wanted) / _INDEPENDENT_RESIDUALS, 1.0)
    residuals, weights = wanted, np.ones(len(wanted))
    for step in range(_ROUNDS):
        noise = max(MEDIAN_TO_DEVIATION * float(np.median(np.abs(residuals))), _MIN_NOISE * radius)
        if step > 1:  # until then, a residual may be large for want of a fit
            weights = np.maximum(1 - (residuals / (_TUKEY * noise)) ** 2, 0) ** 2
        weighted = design * weights
        solution = np.linalg.solve(weighted @ design.T + noise**2 * prior, weighted @ wanted)
        residuals = wanted - solution @ design
    left = gaps - np.tensordot(solution, fields, 1)
    across = lengths(left) if normals is None else np.einsum("pi,pi->p", left, normals)
    return RobustFit(across, float(np.linalg.norm(solution[: len(modes)])))
