"""Stand a cohort's mean shape upright."""

import numpy as np

from shapestudio.core.anatomical_frame import FrameSource
from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.geometry.procrustes import Alignment, align_shapes, nearest_rotation
from shapestudio.geometry.vectors import principal_frame

# Subjects share a frame if this share of them is turned from their average by less than this. Organs in a scanner
# differ by 10° to 30°, and a random rotation is below 45° once in 40 times.
_AGREEING_SHARE, _MAX_TURN = 0.75, np.radians(45)
_MAX_POINTS = 300  # enough to find a rotation


def upright(cohort: Cohort, alignment: Alignment = "rigid") -> tuple[Array, FrameSource]:
    """Turn the subjects so that their Procrustes mean stands in the cohort's frame.

    That is the anatomical frame if one was set; else the subjects' own, if they share one; else the principal axes,
    with the longest upright. Without alignment nothing may turn.

    Parameters
    ----------
    cohort : Cohort
    alignment : {"rigid", "similarity", "none"}

    Returns
    -------
    points : array (N, M, 3)
        For ``align_shapes``, which keeps the average orientation. Each subject is turned about its centre.
    source : FrameSource
    """
    points = cohort.points
    if not points.size:
        return points, "unknown"
    step = -(-points.shape[1] // _MAX_POINTS)
    if cohort.frame is not None and cohort.frame.points.shape == points.shape[1:] and alignment != "none":
        return _turned(points, _rotations_onto(points, cohort.frame.points)), cohort.frame.source
    rotations = _rotations_onto(points[:, ::step], align_shapes(points[:, ::step]).mean(axis=0))
    if _agree(rotations):
        return points, "scanner" if cohort.oriented else "shared"
    if alignment == "none" or not np.ptp(points[..., 2]):  # 2D landmarks stay in their plane
        return points, "unknown"
    shortest, middle, longest = principal_frame(_turned(points, rotations).mean(axis=0)).T
    return _turned(points, np.array([middle, -shortest, longest]) @ rotations), "principal axes"


def mean_shape(cohort: Cohort, alignment: Alignment = "rigid") -> Surface:
    """The cohort's Procrustes mean, standing as its models' mean does."""
    return Surface(align_shapes(upright(cohort, alignment)[0], alignment).mean(axis=0), cohort.faces)


def _rotations_onto(shapes: Array, target: Array) -> Array:
    return nearest_rotation((target - target.mean(axis=0)).T @ shapes)


def _turned(shapes: Array, rotations: Array) -> Array:
    centres = shapes.mean(axis=1, keepdims=True)
    return (shapes - centres) @ rotations.mT + centres


def _agree(rotations: Array) -> bool:
    """Whether ``rotations`` (N, 3, 3) onto the average orientation are small."""
    angles = np.arccos(np.clip((np.trace(rotations, axis1=1, axis2=2) - 1) / 2, -1, 1))
    # Each subject draws the average toward itself.
    return bool(np.mean(angles * len(angles) / max(len(angles) - 1, 1) < _MAX_TURN) >= _AGREEING_SHARE)
