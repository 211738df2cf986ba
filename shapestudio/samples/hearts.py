"""A synthetic heart phantom: a left ventricle that shows clearly in a noisy image, and its fainter neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.volume import Volume
from shapestudio.geometry.topology import centroid
from shapestudio.geometry.voxelise import voxelise

HEART_STRUCTURES = ("lv", "rv", "epi")
_GREYS = {"epi": 90.0, "rv": 150.0, "lv": 250.0}  # painted in this order
_BACKGROUND, _CLUTTER, _NOISE = 45.0, 18.0, 22.0
_SPACING, _SIZE = (1.6, 1.6, 3.0), (128, 128, 56)
_CLICK_OFFSET = 4.0


@dataclass(frozen=True, eq=False)
class HeartScan:
    """An image with its ``truth``, a ``seed`` in the left ventricle and a point ``toward`` in the right."""

    image: Volume
    truth: dict[str, Surface]
    seed: Array
    toward: Array


def synthetic_hearts(subjects: int = 40, subdivisions: int = 3, seed: int = 0) -> dict[str, Cohort]:
    """The left ventricle ``lv``, the right ventricle ``rv`` and the epicardium ``epi``, in correspondence.

    Parameters
    ----------
    subjects : int
    subdivisions : int
        Each surface has 10 × 4^subdivisions + 2 points.
    seed : int

    Returns
    -------
    dict of str to Cohort
    """
    return _hearts(subjects, subdivisions, np.random.default_rng([0, seed]))


def synthetic_heart_scan(case: int = 0, subdivisions: int = 3) -> HeartScan:
    """A heart that no synthetic cohort holds, in an oblique scan with thick slices, shading, clutter and noise.

    Parameters
    ----------
    case : int
        Each number gives another heart.
    subdivisions : int
        Of the true surfaces, as for ``synthetic_hearts``.

    Returns
    -------
    HeartScan
        Its ``image``, the ``truth`` by structure, and the clicks ``seed`` and ``toward``.
    """
    rng = np.random.default_rng([1, case])
    truth = {name: each.surface(each.subjects[0]) for name, each in _hearts(1, subdivisions, rng).items()}
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(rng.normal(0, 0.12, 3)).as_matrix() * _SPACING
    matrix[:3, 3] = (centroid(truth["lv"]) + centroid(truth["rv"])) / 2 - matrix[:3, :3] @ _SIZE / 2
    clutter = gaussian_filter(rng.normal(size=_SIZE), 7 / np.array(_SPACING), mode="wrap")
    values = _BACKGROUND + _CLUTTER * clutter / clutter.std()
    grid = Volume(values, matrix)
    for name, grey in _GREYS.items():
        values = np.where(voxelise(truth[name], grid).values, grey, values)
    shading = 1 + np.tensordot(rng.normal(0, 0.2, 3) / _SIZE, np.indices(_SIZE), 1)
    values = gaussian_filter(values, 0.6) * shading / shading.mean() + rng.normal(0, _NOISE, _SIZE)
    seed, toward = (centroid(truth[name]) + rng.uniform(-1, 1, 3) * _CLICK_OFFSET / 3**0.5 for name in ("lv", "rv"))
    return HeartScan(grid.with_values(values.astype(np.float32)), truth, seed, toward)


def _hearts(subjects: int, subdivisions: int, rng: np.random.Generator) -> dict[str, Cohort]:
    import pyvista as pv

    sphere = pv.Icosphere(nsub=subdivisions)
    hearts = np.array([_heart(np.array(sphere.points, float), rng) for _ in range(subjects)])
    names = tuple(f"synthetic_heart_{n:02d}" for n in range(1, subjects + 1))
    return {name: Cohort(names, hearts[:, k], sphere.regular_faces, name) for k, name in enumerate(HEART_STRUCTURES)}


def _heart(directions: Array, rng: np.random.Generator) -> Array:
    """(3, M, 3). The wall and the right ventricle follow the left ventricle's traits in part, and in part do not."""
    size, dilation, taper, bend, septum, own_wall, own_width, own_span = rng.normal(size=8).clip(-2.3, 2.3)
    waves, phases, heights = rng.normal(0, 1.8, (3, 8)), rng.uniform(0, 2 * np.pi, 8), rng.normal(0, 0.012, 8)
    wall = 8.5 - 1.1 * dilation + 0.5 * own_wall

    def ventricle(toward: Array, thickness: float) -> Array:
        x, y, z = toward.T
        radius = (
            (25 + 2.6 * dilation) * (1 + (0.1 + 0.05 * taper) * z) * (1 + np.sin(toward @ waves + phases) @ heights)
        )
        flattening = (3 + 1.3 * septum) * np.minimum(x, 0) ** 2
        height = (37 + 0.8 * thickness) * (z - 0.3 * z**3 * (z > 0))
        return np.stack(
            [(radius + thickness) * x + flattening, (radius + thickness) * y + 2.5 * bend * z**2, height], 1
        )

    # The right ventricle is a crescent that lies on the septum.
    x, y, z = directions.T
    around, up = np.pi + (1.1 + 0.07 * bend + 0.04 * own_span) * y, (0.78 + 0.04 * taper) * z + 0.05
    outward = np.stack([np.cos(around), np.sin(around), 0 * x], axis=1)
    depth = (25 + 3.2 * septum - 1.5 * dilation + 1.5 * own_width) * (0.57 * x + 0.4 * x**2 + 0.2)
    right = ventricle(outward * np.cos(up)[:, None] + np.outer(np.sin(up), (0, 0, 1)), wall) + depth[:, None] * outward

    points = np.array([ventricle(directions, 0), right, ventricle(directions, wall)]) * (1 + 0.07 * size)
    return points @ Rotation.from_rotvec(rng.normal(0, (0.08, 0.08, 0.3))).as_matrix().T + rng.normal(0, 10, 3)
