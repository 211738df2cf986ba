"""Procrustes alignment of corresponding points."""

from typing import Literal, get_args

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.pose import Pose

Alignment = Literal["rigid", "similarity", "none"]
ALIGNMENTS: tuple[Alignment, ...] = get_args(Alignment)

_TOLERANCE = 1e-11
_MAX_ROUNDS = 200
_FLAT = 1e-13


def nearest_rotation(matrices: Array) -> Array:
    """The proper rotation closest to each of ``matrices`` (..., 3, 3).

    2D landmarks lie at z = 0, where turning a specimen over would be a reflection, so they turn about z only.
    """
    sizes = np.abs(matrices)
    flat = sizes[..., 2, :].sum(axis=-1) + sizes[..., 2].sum(axis=-1) <= _FLAT * sizes.sum(axis=(-2, -1))
    left, _, right = np.linalg.svd(matrices + (flat * sizes.sum(axis=(-2, -1)))[..., None, None] * np.diag([0, 0, 1]))
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def best_pose(points: Array, target: Array, alignment: Alignment = "rigid") -> Pose:
    """The pose that lays ``points`` (M, 3) on ``target``.

    The rotation is least squares. Similarity scales until the target is the shape's projection on it (the tangent
    space), which unlike least squares does not shrink a shape for being unusual.
    """
    if alignment == "none":
        return Pose()
    centre, target_centre = points.mean(axis=0), target.mean(axis=0)
    points, target = points - centre, target - target_centre
    overlap = target.T @ points
    rotation = nearest_rotation(overlap)
    scale = float(_tangent_scales(rotation, overlap, target)) if alignment == "similarity" else 1.0
    return Pose(rotation, target_centre - scale * rotation @ centre, scale)


def align_shapes(shapes: Array, alignment: Alignment = "rigid") -> Array:
    """Generalised Procrustes analysis of ``shapes`` (N, M, 3).

    The result keeps the cohort's average position, orientation and size, so it is still anatomical and in
    millimetres. Each aligned shape is where ``best_pose`` would put it on their mean.
    """
    if alignment not in ALIGNMENTS:
        raise ShapeStudioError(f"unknown alignment {alignment}; choose from {', '.join(ALIGNMENTS)}")
    if alignment == "none":
        return shapes
    # Points last: each round is then two matrix products over the whole cohort.
    rows = np.array(shapes.transpose(0, 2, 1), np.float64, order="C")
    centres = rows.mean(axis=2, keepdims=True)
    rows -= centres
    stacked = rows.reshape(-1, rows.shape[2])
    mean = rows[0]
    scales = np.ones((len(rows), 1, 1))
    for _ in range(_MAX_ROUNDS):
        overlaps = (stacked @ mean.T).reshape(-1, 3, 3).mT
        rotations = nearest_rotation(overlaps)
        if alignment == "similarity":
            scales = _tangent_scales(rotations, overlaps, mean)[:, None, None]
            scales *= np.mean(1 / scales)
        previous, mean = mean, np.hstack(list(scales * rotations)) @ stacked / len(rows)
        if np.linalg.norm(mean - previous) <= _TOLERANCE * np.linalg.norm(mean):
            break
    aligned = (nearest_rotation(rotations.mean(axis=0)).T @ (scales * rotations)) @ rows
    aligned += centres.mean(axis=0)
    return aligned.transpose(0, 2, 1)


def _tangent_scales(rotations: Array, overlaps: Array, target: Array) -> Array:
    projections = (rotations * overlaps).sum(axis=(-2, -1))
    if not np.all(projections > 0):
        raise ShapeStudioError("a shape whose points all coincide cannot be scaled")
    return np.vdot(target, target) / projections
