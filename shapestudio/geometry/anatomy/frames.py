"""Stand a cohort's mean shape upright."""

from collections.abc import Mapping

import numpy as np

from shapestudio.core.anatomical_frame import AnatomicalFrame, FrameSource
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.words import listed
from shapestudio.geometry.procrustes import Alignment, align_shapes, nearest_rotation
from shapestudio.geometry.vectors import principal_frame, unit

DIRECTIONS = {
    "superior": (0, 0, 1),
    "inferior": (0, 0, -1),
    "anterior": (0, -1, 0),
    "posterior": (0, 1, 0),
    "left": (1, 0, 0),
    "right": (-1, 0, 0),
}

_MIN_ANGLE = np.radians(5)  # between two directions that are to fix a frame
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


def standing_mean(cohort: Cohort) -> AnatomicalFrame:
    """The cohort's rigid Procrustes mean, with what is known about the directions in which it stands."""
    points, source = upright(cohort)
    return AnatomicalFrame(align_shapes(points).mean(axis=0), cohort.faces, source)


def mean_shape(cohort: Cohort, alignment: Alignment = "rigid") -> Surface:
    """The cohort's Procrustes mean, standing as its models' mean does.

    Parameters
    ----------
    cohort : Cohort
    alignment : {"rigid", "similarity", "none"}

    Returns
    -------
    Surface
    """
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


def frame_from_directions(
    mean: Surface, directions: Mapping[str, Array], source: FrameSource = "user"
) -> AnatomicalFrame:
    """Set the anatomical frame by two directions on a mean shape.

    Parameters
    ----------
    mean : Surface
        In a cohort's correspondence.
    directions : mapping of str to array (3,)
        Two of ``DIRECTIONS`` on different axes, such as ``{"superior": up, "left": across}``, in the mean's frame.
        The first holds exactly, and the second is made perpendicular to it.
    source : {"user", "landmarks"}

    Returns
    -------
    AnatomicalFrame
    """
    if unknown := [name for name in directions if name not in DIRECTIONS]:
        raise ShapeStudioError(f"'{unknown[0]}' is no direction; choose {listed(DIRECTIONS, 'or', most=6)}")
    wanted = np.array([DIRECTIONS[name] for name in directions], float)
    if len(wanted) != 2 or wanted[0] @ wanted[1]:
        raise ShapeStudioError("a frame needs two directions on different axes, such as superior and left")
    given = unit(np.array(list(directions.values()), float))
    across = np.cross(*given)
    if not lengths(across) > np.sin(_MIN_ANGLE):
        raise ShapeStudioError(f"the directions given for {listed(directions)} are nearly parallel, or have no length")
    across = unit(across)
    rotation = np.array([*wanted, np.cross(*wanted)]).T @ np.array([given[0], np.cross(across, given[0]), across])
    return AnatomicalFrame(_turned(mean.points[None], rotation)[0], mean.faces, source)
