"""Landmarks that guide a registration, moved from a subject to the template."""

from collections.abc import Mapping

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Surface
from shapestudio.geometry.closest import SurfaceLocator
from shapestudio.geometry.procrustes import best_pose


def transferred(
    landmarks: Mapping[str, Array], fit: Mapping[str, Surface], other: Mapping[str, Surface]
) -> dict[str, Array]:
    """Move landmarks from one set of corresponded meshes to another. Each keeps its offset from the closest one.

    Parameters
    ----------
    landmarks : mapping of str to ndarray of shape (3,)
    fit, other : mapping of str to Surface
        By structure. ``other`` has all that ``fit`` has.

    Returns
    -------
    dict of str to ndarray of shape (3,)
    """
    if not landmarks:
        return {}
    points, places, distances = np.array(list(landmarks.values()), float), [], []
    for structure, mesh in fit.items():
        feet, onto = SurfaceLocator(mesh).closest(points), other[structure].points
        pose = best_pose(mesh.points, onto, "similarity")
        offsets = pose.apply(points) - pose.apply(feet.points)
        places.append(np.einsum("kc,kci->ki", feet.weights, onto[mesh.faces[feet.faces]]) + offsets)
        distances.append(feet.distances)
    return dict(zip(landmarks, np.array(places)[np.argmin(distances, axis=0), np.arange(len(points))], strict=True))
