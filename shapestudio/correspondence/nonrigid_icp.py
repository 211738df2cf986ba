"""The fine part of a registration: the warped template settles onto the surface as a sheet of falling stiffness.

This is non-rigid ICP with a stiffness schedule (after Amberg, Romdhani and Vetter, 2007). The stiffness acts along the
mesh, so parts that are close but unconnected move independently. Everything is in the template's unit frame.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from shapestudio.core.arrays import Array
from shapestudio.core.progress import Progress
from shapestudio.correspondence.matching import Matcher
from shapestudio.correspondence.target import Samples
from shapestudio.correspondence.template import Template
from shapestudio.geometry.closest import point_tree
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.triangles import corner_cosines
from shapestudio.geometry.vectors import dots, sums_by, unit

_STEPS = 2  # at each stiffness
_SAMPLES_PER_VERTEX = 3
_NORMAL_WEIGHT = 1.3  # the distance that a unit difference of normals counts as, in lengths over which the sheet bends
_MAX_MATCHES = 4  # a vertex with more takes their mean, so that a step cannot overshoot
_LANDMARK_SLACK = 0.05  # so that landmarks which contradict each other meet half way
_SETTLING_STEPS = 4
_SETTLING_NORMAL_WEIGHT = 0.3  # in edge lengths
# Untangling starts a little before a crease counts as a fold, or a corner as a sliver.
_CREASE_COSINE, _SHARP_COSINE = np.cos(np.radians([115, 12]))
_UNTANGLING_STEP = 0.3
_DRAFT_UNTANGLING_ROUNDS, _FINAL_UNTANGLING_ROUNDS = 4, 40


@dataclass(frozen=True, eq=False)
class LandmarkConstraints:
    """``blend @ points`` belongs at ``goals`` (K, 3)."""

    blend: csr_array
    goals: Array


def nonrigid_icp(
    template: Template, points: Array, target: Samples, landmarks: LandmarkConstraints, progress: Progress
) -> Array:
    """Move a template's vertices onto a surface that they are already near.

    Parameters
    ----------
    template : Template
    points : ndarray of shape (M, 3)
        Where the vertices start.
    target : Samples
    landmarks : LandmarkConstraints
    progress : Progress

    Returns
    -------
    ndarray of shape (M, 3)
    """
    count = len(points)
    theirs, pool = np.arange(min(count, len(target.points))), slice(_SAMPLES_PER_VERTEX * count)
    boundary = _BoundaryMatcher(template, target)
    for stiffness, solver in template.sheets:
        weight = _NORMAL_WEIGHT * template.edge_length * stiffness**0.25
        matcher = Matcher(target.points[pool], target.normals[pool], weight)
        rest = points
        for _ in range(_STEPS):
            progress.check()
            normals = template.normals(points)[0]
            forward = matcher.nearest(points, normals)
            backward = Matcher(points, normals, weight).nearest(target.points[theirs], target.normals[theirs])
            vertices, samples = np.concatenate([np.arange(count), backward]), np.concatenate([forward, theirs])
            gaps = target.points[samples] - points[vertices]
            directions = unit(normals[vertices] + target.normals[samples])
            across = dots(gaps, directions)[:, None] * directions
            # A short gap along the surface is only the spacing of the samples; a long one is a feature to reach.
            far = (dots(gaps, gaps) / template.edge_length**2)[:, None] ** 2
            pulls = sums_by(vertices, across + far / (1 + far) * (gaps - across), count) / 2
            pulls /= np.maximum(np.bincount(vertices, minlength=count) / _MAX_MATCHES, 1)[:, None]
            pulls[boundary.vertices] = boundary.goals(points) - points[boundary.vertices]
            points = rest + solver.solve(points + pulls - rest)
        if len(landmarks.goals):
            reach = solver.solve(landmarks.blend.T.toarray())
            coupling = landmarks.blend @ reach
            coupling += _LANDMARK_SLACK * np.diag(coupling.diagonal())
            points = points + reach @ np.linalg.solve(coupling, landmarks.goals - landmarks.blend @ points)
        points = _untangled(template, points, _DRAFT_UNTANGLING_ROUNDS)
    progress.check()
    points = _settled(template, points, target)
    points[boundary.vertices] = boundary.goals(points)
    return _untangled(template, points, _FINAL_UNTANGLING_ROUNDS)


class _BoundaryMatcher:
    """Draws the template's openings to the target's. With no openings on either side it has no ``vertices``."""

    def __init__(self, template: Template, target: Samples) -> None:
        self.vertices = template.boundary if len(target.boundary) else template.boundary[:0]
        self._boundary = target.boundary
        self._tree = point_tree(target.boundary)

    def goals(self, points: Array) -> Array:
        return self._boundary[self._tree.query(points[self.vertices])[1]]


def _settled(template: Template, points: Array, target: Samples) -> Array:
    """The triangles, not only their corners, on the surface: corners on a convex surface enclose too little."""
    matcher = Matcher(target.points, target.normals, _SETTLING_NORMAL_WEIGHT * template.edge_length)
    matches = matcher.nearest(template.probes @ points, np.vstack(template.normals(points)))
    goals, normals = target.points[matches], target.normals[matches]
    for _ in range(_SETTLING_STEPS):
        points = points + template.probe_shares @ (dots(goals - template.probes @ points, normals)[:, None] * normals)
    return points


def _untangled(template: Template, points: Array, rounds: int) -> Array:
    """Folds and slivers smoothed away. Only the corners of faulty triangles move, and only until the fault is gone."""
    points, faces = points.copy(), template.faces
    normals = np.empty(faces.shape)
    changed = np.arange(len(faces))
    for _ in range(rounds):
        corners, adjacent = faces[changed], template.adjacent_faces[changed]
        normals[changed] = unit(face_normals(points, corners))
        creased = dots(normals[changed, None], normals[adjacent]) < _CREASE_COSINE
        thin = corner_cosines(points, corners) > _SHARP_COSINE
        loose = np.zeros(len(points))
        loose[faces[np.concatenate([changed[np.nonzero(creased | thin)[0]], adjacent[creased]])]] = 1
        moving = np.flatnonzero(loose)
        if not len(moving):
            break
        points[moving] += _UNTANGLING_STEP * ((template.neighbour_mean @ points)[moving] - points[moving])
        changed = np.flatnonzero(template.face_mean @ loose)
    return points
