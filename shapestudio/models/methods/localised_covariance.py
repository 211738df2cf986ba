"""A cohort's covariance damped with distance, plus a smooth prior, in low rank by the Nyström method."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.geometry.procrustes import Alignment
from shapestudio.geometry.sampling import spread_order
from shapestudio.geometry.vectors import radius_of
from shapestudio.models.training import NEGLIGIBLE_VARIANCE

_ANCHORS = 200  # points at which the eigenvectors are found; 600 coordinates take a few hundredths of a second
_POINTS_AT_ONCE = 128  # bounds the memory
# The smooth prior's share of the variance. The floor gives further modes even to a cohort that needs none.
_MIN_SHARE, _MAX_SHARE = 1e-3, 0.3


def localised_fields(
    mean: Array,
    factors: Array,
    leave_one_out_residual: float,
    count: int,
    alignment: Alignment,
    lost_variance: float = 0.0,
) -> Array:
    """(count, M, 3) fields, strongest first, whose outer products sum to the localised covariance.

    The outer products of ``factors`` (R, M, 3) sum to the cohort's own covariance, less ``lost_variance`` (mm² over
    all points). The larger its ``leave_one_out_residual``, a share from 0 to 1, the less that covariance is trusted
    over long distances. Fields past the rank of the result are zero.
    """
    places = (mean - mean.mean(axis=0)) / radius_of(mean)
    anchors = spread_order(places, max(_ANCHORS, count // 2))
    smooth_share = float(np.clip(leave_one_out_residual, _MIN_SHARE, _MAX_SHARE))
    damped_share = 2 * smooth_share
    smooth_variance = (smooth_share * np.vdot(factors, factors) + lost_variance) / mean.size
    anchored = factors[:, anchors].reshape(len(factors), -1)
    gaps = _distances(places, places[anchors])

    def covariance_with_anchors(rows: Array | slice) -> Array:
        block = (factors[:, rows].reshape(len(factors), -1).T @ anchored).reshape(-1, 3, len(anchors), 3)
        nearness = _matern(gaps[rows])
        damping = 1 - damped_share - smooth_share + damped_share * nearness
        block.reshape(len(block), 3, -1)[...] *= damping.repeat(3, axis=1)[:, None]
        np.einsum("piai->pia", block)[...] += smooth_variance * nearness[:, None]
        return block.reshape(-1, 3 * len(anchors))

    # Each anchor stands for the points nearest to it.
    weights = np.sqrt(np.bincount(gaps.argmin(axis=1), minlength=len(anchors))).repeat(3)
    motions = pose_fields(places, alignment)
    removed = np.linalg.qr(motions[:, anchors].reshape(len(motions), len(weights)).T * weights[:, None])[0]
    matrix = covariance_with_anchors(anchors) * weights * weights[:, None]
    matrix -= removed @ (removed.T @ matrix)
    matrix -= (matrix @ removed) @ removed.T
    values, vectors = np.linalg.eigh(matrix)
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    real = values > NEGLIGIBLE_VARIANCE * values[0]
    vectors = vectors * weights[:, None] * real / np.sqrt(np.where(real, values, 1.0))
    blocks = (slice(start, start + _POINTS_AT_ONCE) for start in range(0, len(mean), _POINTS_AT_ONCE))
    fields = np.concatenate([covariance_with_anchors(rows) @ vectors for rows in blocks]).T
    return without_motions(fields.reshape(len(fields), -1, 3), motions)


def pose_fields(places: Array, alignment: Alignment) -> Array:
    """(0, 6 or 7, M, 3) the small shifts, turns and growth of centred ``places`` that an alignment removes."""
    axes = np.broadcast_to(np.eye(3)[:, None], (3, *places.shape))
    fields = np.concatenate([axes, np.cross(axes, places), places[None]])
    return fields[: {"none": 0, "rigid": 6, "similarity": 7}[alignment]]


def without_motions(fields: Array, motions: Array) -> Array:
    """``fields`` (K, M, 3) less whatever the ``motions`` of ``pose_fields`` explain."""
    rows = fields.reshape(len(fields), -1)
    removed = np.linalg.qr(motions.reshape(len(motions), rows.shape[1]).T)[0]
    return (rows - (rows @ removed) @ removed.T).reshape(fields.shape)


def _distances(first: Array, second: Array) -> Array:
    return np.sqrt(sum(np.subtract.outer(a, b) ** 2 for a, b in zip(first.T, second.T, strict=True)))


def _matern(distances: Array) -> Array:
    """The Matérn 3/2 correlation. Unlike a Gaussian's, its spectrum has a long tail, so fine modes stay usable."""
    scaled = np.sqrt(3) * distances
    return (1 + scaled) * np.exp(-scaled)
