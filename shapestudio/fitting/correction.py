"""A segmentation refitted through points on the true boundary."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.shapes import Surface
from shapestudio.core.words import listed
from shapestudio.fitting.inversion import Correction, Prediction, checked_point
from shapestudio.fitting.plausibility import point_text
from shapestudio.fitting.separation import separated
from shapestudio.geometry.closest import closest_weights
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.topology import surface_radius

Found = TypeVar("Found", bound=Prediction)

# In radii of the largest structure: a point farther from the surface is a slip of the hand.
_FARTHEST = 3.0
# How far a correction spreads, in radii. A contour that is wrong at one place is wrong for about this far.
_WIDTH = 0.35
# The same for the difference of two unit normals, which keeps the far face of a thin part still.
_TURN = 0.8
# The nearest place lies on one of so many triangles with the nearest corners.
_NEAR_FACES = 24


@serial_blas
def correct(found: Found, point: ArrayLike, structure: str | None = None, start: ArrayLike | None = None) -> Found:
    """Refit a segmentation so that it passes through a point, and still through the earlier ones.

    Parameters
    ----------
    found : Prediction
        From `segment`, or from an earlier correction.
    point : array (3,)
        On the true boundary, in LPS millimetres.
    structure : str, optional
        By default, the one whose surface is nearest.
    start : array (3,), optional
        The place on the surface that was dragged to the point. By default, the nearest one.

    Returns
    -------
    Prediction
        Its neighbours have given way, so that structures which never overlap still do not.
    """
    point = checked_point(point, "a correction")
    grip = point if start is None else checked_point(start, "the start of a correction")
    if structure is None:
        structure = nearest_structure(found, grip)
    elif structure not in found.surfaces:
        raise ShapeStudioError(
            f"there is no structure named {structure}; choose from {listed(found.surfaces, most=20)}"
        )
    surface = found.surfaces[structure]
    radius = surface_radius(surface)
    corners, weights, foot = _foot(surface, grip)
    if lengths(point - foot) > _FARTHEST * max(map(surface_radius, found.surfaces.values())):
        raise ShapeStudioError(f"{point_text(point)} is too far from {structure} to lie on its boundary")
    earlier = [each.point for each in found.corrections if each.structure == structure]
    feet = [*(_foot(surface, np.array(each)) for each in earlier), (corners, weights, foot)]
    normals = vertex_normals(surface.points, surface.faces)
    places = np.hstack([surface.points / (_WIDTH * radius), normals / _TURN])
    kernel = np.exp(-cdist(places, [share @ places[own] for own, share, _ in feet], "sqeuclidean") / 2)
    among = np.array([share @ kernel[own] for own, share, _ in feet])
    gaps = np.array([*earlier, point]) - [each[2] for each in feet]
    moved = surface.with_points(surface.points + kernel @ np.linalg.solve(among + 1e-3 * np.eye(len(feet)), gaps))
    surfaces = separated(found.surfaces | {structure: moved}, found.relations, structure)
    made = Correction(structure, tuple(point.tolist()))
    return replace(found, surfaces=surfaces, corrections=(*found.corrections, made))


def nearest_structure(found: Prediction, point: Array) -> str:
    """The structure whose surface passes nearest to a point."""
    return min(found.surfaces, key=lambda name: lengths(_foot(found.surfaces[name], point)[2] - point))


def _foot(surface: Surface, point: Array) -> tuple[Array, Array, Array]:
    """The corners of the triangle nearest to a point, their weights, and the nearest place itself."""
    distances = lengths(surface.points - point)[surface.faces].min(axis=1)
    faces = surface.faces[np.argsort(distances)[:_NEAR_FACES]]
    weights = closest_weights(np.broadcast_to(point, (len(faces), 3)), surface.points[faces])
    feet = np.einsum("kc,kci->ki", weights, surface.points[faces])
    best = lengths(feet - point).argmin()
    return faces[best], weights[best], feet[best]
