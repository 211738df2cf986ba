"""Smoothing away the few folds and slivers that a fit leaves at sharp edges."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.correspondence.template import Template
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.triangles import corner_cosines
from shapestudio.geometry.vectors import dots, unit

_CREASE, _SHARP = np.cos(np.radians(115)), np.cos(np.radians(12))
_STEP = 0.3


def untangled(template: Template, points: Array, rounds: int) -> Array:
    """Only the corners of faulty triangles move, and only until the fault is gone."""
    points, faces = points.copy(), template.faces
    normals = np.empty(faces.shape)
    changed = np.arange(len(faces))
    for _ in range(rounds):
        corners, across = faces[changed], template.across[changed]
        normals[changed] = unit(face_normals(points, corners))
        creased = dots(normals[changed, None], normals[across]) < _CREASE
        thin = corner_cosines(points, corners) > _SHARP
        loose = np.zeros(len(points))
        loose[faces[np.concatenate([changed[np.nonzero(creased | thin)[0]], across[creased]])]] = 1
        moving = np.flatnonzero(loose)
        if not len(moving):
            break
        points[moving] += _STEP * ((template.neighbour_mean @ points)[moving] - points[moving])
        changed = np.flatnonzero(template.face_mean @ loose)
    return points
