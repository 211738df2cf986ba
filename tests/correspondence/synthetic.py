"""Synthetic cohorts whose true correspondence is known."""

import numpy as np
import pyvista as pv
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from shapestudio.core.pose import Pose
from shapestudio.core.shapes import Surface
from shapestudio.geometry.closest import SurfaceLocator
from shapestudio.geometry.mesh import without_unused_points
from tests.raw_inputs import ball


def bumped(points, bumps):
    return (
        points * (1 + sum(height * np.exp(-((points - at) ** 2).sum(axis=1) / 0.25) for at, height in bumps))[:, None]
    )


def lump():
    """An organ with no symmetry, about 50 across each way from its centre."""
    sphere = ball(1.0, subdivisions=4)
    bumps = [((0.8, 0.6, 0), 0.6), ((0, 0.6, 0.8), 0.9), ((-0.6, -0.8, 0), -0.3), ((-0.8, 0, -0.6), 0.4)]
    return sphere.with_points(bumped(sphere.points, bumps) * [60, 42, 30])


def bowl():
    """The lump with its bottom cut away."""
    whole = lump()
    return without_unused_points(Surface(whole.points, whole.faces[(whole.points[whole.faces, 2] > -14).all(axis=1)]))


def implicit(field, half_sizes, step):
    counts = 2 * (np.array(half_sizes) / step).astype(int) + 1
    grid = pv.ImageData(dimensions=counts, spacing=[step] * 3, origin=-np.array(half_sizes) + 0.013)
    grid["field"] = field(np.asarray(grid.points))
    mesh = grid.contour([0.0], method="flying_edges").clean()
    outward = np.linalg.det(mesh.points[mesh.regular_faces]).sum() > 0
    return Surface(mesh.points, mesh.regular_faces if outward else mesh.regular_faces[:, ::-1])


def union(points, shell, balls):
    depths = [shell, *(np.linalg.norm(points - at, axis=1) - radius for at, radius in balls)]
    return -3 * np.logaddexp.reduce(-np.array(depths) / 3)


def ring():
    """One handle, and knobs that fix its pose."""

    def field(points):
        tube = np.hypot(np.hypot(*points[:, :2].T) - 30, points[:, 2]) - 10
        return union(points, tube, [((42, 0, 0), 17), ((-10, 30, 12), 11)])

    return implicit(field, (66, 50, 30), 2.5)


def bone():
    """A long shaft with a head on one end and two condyles on the other."""

    def field(points):
        shaft = np.linalg.norm(points - np.clip(points, (0, 0, -130), (0, 0, 130)), axis=1) - 12
        return union(points, shaft, [((24, 0, 146), 20), ((16, 8, -138), 19), ((-16, 8, -138), 17)])

    return implicit(field, (54, 36, 174), 3.0)


def random_pose(seed, scale=1.0):
    return Pose(Rotation.random(random_state=seed).as_matrix(), np.random.default_rng(seed).normal(0, 80, 3), scale)


def posed(surface, pose):
    return surface.with_points(pose.apply(surface.points))


def mirrored(surface):
    return Surface(surface.points * [-1, 1, 1], surface.faces[:, ::-1])


def warped(surface, seed, strength=0.03):
    """Smoothly warped, with the numbering kept, so that vertex i is the same place on every copy."""
    random, points = np.random.default_rng(seed), surface.points
    radius = np.sqrt(points.var(axis=0).sum())
    for _ in range(3):
        weights = np.exp(-cdist(points, random.permutation(points)[:8], "sqeuclidean") / (0.8 * radius) ** 2)
        points = points + weights @ random.normal(0, strength * radius, (8, 3))
    return surface.with_points(points)


def copies(surface, count, strength=0.03):
    return {f"s{seed}": posed(warped(surface, seed, strength), random_pose(seed)) for seed in range(count)}


def as_subjects(surfaces):
    """With points and faces shuffled, so that the numbering gives nothing away."""
    subjects = {}
    for name, surface in surfaces.items():
        random = np.random.default_rng(list(name.encode()))
        order = random.permutation(len(surface.points))
        subjects[name] = {"organ": Surface(surface.points[order], random.permutation(np.argsort(order)[surface.faces]))}
    return subjects


def true_error(cohort, truths):
    """How far the first subject's points, carried to the others through the cohort, land from their true places."""
    first, *others = cohort.subjects
    found = SurfaceLocator(cohort.surface(first)).closest(truths[first].points[::7])
    errors = []
    for name in others:
        carried = np.einsum("kc,kci->ki", found.weights, cohort.surface(name).points[cohort.faces[found.faces]])
        errors.append(np.linalg.norm(carried - truths[name].points[::7], axis=1).mean())
    return max(errors)
