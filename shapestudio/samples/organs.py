"""A synthetic cohort of organ-like shapes, already in correspondence."""

from collections.abc import Callable

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Cohort
from shapestudio.geometry.procrustes import nearest_rotation
from shapestudio.geometry.vectors import radius_of

_BUMPS = 14


def synthetic_organs(subjects: int = 24, subdivisions: int = 4, seed: int = 0) -> dict[str, Cohort]:
    """A liver, a kidney and a spleen for each subject, with 10 × 4^subdivisions + 2 points each.

    Each organ has a few traits of its own, shares its subject's build and pose, and carries smooth random bumps.

    Parameters
    ----------
    subjects, subdivisions, seed : int

    Returns
    -------
    dict of str to Cohort
    """
    import pyvista as pv

    sphere = pv.Icosphere(nsub=subdivisions)
    directions = np.array(sphere.points, float)
    rng = np.random.default_rng(seed)
    organs: dict[str, list[Array]] = {name: [] for name in _ORGANS}
    for _ in range(subjects):
        build = rng.normal()
        rotation, shift = nearest_rotation(np.eye(3) + rng.normal(0, 0.1, (3, 3))), rng.normal(0, 12, 3)
        for name, (form, place) in _ORGANS.items():
            points = form(directions, rng.normal(size=4).clip(-2.5, 2.5)) * (1 + 0.05 * build)
            organs[name].append((points + _bumps(points, rng) + place) @ rotation.T + shift)
    names = tuple(f"synthetic_{n:02d}" for n in range(1, subjects + 1))
    return {name: Cohort(names, np.array(shapes), sphere.regular_faces, name) for name, shapes in organs.items()}


def _liver(directions: Array, traits: Array) -> Array:
    x, y, z = directions.T
    taper = 1 - (0.5 + 0.05 * traits[0]) * x
    tip = np.exp(-((x + 0.55) ** 2 + (y + 0.1) ** 2 + (z + 0.85) ** 2) / 0.45)
    hollow = np.exp(-((x - 0.15) ** 2 + (y - 0.5) ** 2 + (z + 0.75) ** 2) / 0.35)
    return np.stack(
        [
            92 * x + (10 + 9 * traits[1]) * np.maximum(x, 0) ** 2,
            58 * y * (1 - 0.3 * x) - (16 + 5 * traits[2]) * x - 14 * hollow,
            46 * z * taper + 20 * x - 12 * x**2 - (20 + 9 * traits[3]) * tip + 20 * hollow,
        ],
        axis=1,
    )


def _kidney(directions: Array, traits: Array) -> Array:
    x, y, z = directions.T
    hilum = np.exp(-((x + 1) ** 2 + 1.6 * y**2 + 2.6 * z**2) / 0.4)
    width = 1 + 0.35 * z**2 + 0.06 * traits[0] * z
    return np.stack(
        [
            27 * x * width - (13 + 3 * traits[1]) * z**2 + (14 + 2.5 * traits[2]) * hilum,
            21 * y * width,
            (54 + 4 * traits[3]) * z,
        ],
        axis=1,
    )


def _spleen(directions: Array, traits: Array) -> Array:
    x, y, z = directions.T
    return np.stack(
        [
            (20 + 2.5 * traits[0]) * x - (16 + 3 * traits[1]) * (y**2 + z**2),
            40 * y * (1 + (0.2 + 0.07 * traits[2]) * z) + 10 * z,
            (52 + 6 * traits[3]) * z,
        ],
        axis=1,
    )


def _bumps(points: Array, rng: np.random.Generator) -> Array:
    radius = radius_of(points)
    centres = points[rng.choice(len(points), _BUMPS)]
    weights = np.exp(-((points[:, None] - centres) ** 2).sum(axis=2) / (0.55 * radius) ** 2)
    return weights @ rng.normal(0, 0.035 * radius, (_BUMPS, 3))


_ORGANS: dict[str, tuple[Callable[[Array, Array], Array], tuple[float, float, float]]] = {
    "liver": (_liver, (-35, -15, 30)),
    "kidney": (_kidney, (65, 45, -65)),
    "spleen": (_spleen, (112, 40, 25)),
}
