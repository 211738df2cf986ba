"""Synthetic teacups: a flat cross-section of the wall, paired with the whole cup and its handle."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.volume import Volume
from shapestudio.geometry.vectors import unit
from shapestudio.geometry.voxelise import voxelise

TEACUP_STRUCTURES = ("section", "cup")
_PROFILE, _AROUND = 20, 32
_HANDLE_LENGTH, _HANDLE_AROUND = 18, 8
_PIXEL, _PICTURE = 0.5, (360, 1, 280)


@dataclass(frozen=True, eq=False)
class TeacupSilhouette:
    """A one-slice coronal ``image`` of a cup's cross-section, free of noise, with its ``truth``."""

    image: Volume
    truth: dict[str, Surface]


def synthetic_teacups(subjects: int = 40, seed: int = 0) -> dict[str, Cohort]:
    """Each cup's ``section`` in the plane y = 0, and the ``cup`` itself, in correspondence."""
    rng = np.random.default_rng([0, seed])
    cups = [_teacup(rng) for _ in range(subjects)]
    names = tuple(f"synthetic_cup_{n:02d}" for n in range(1, subjects + 1))
    return {
        name: Cohort(names, np.array([cup[name].points for cup in cups]), cups[0][name].faces, name)
        for name in TEACUP_STRUCTURES
    }


def synthetic_teacup_silhouette(case: int = 0) -> TeacupSilhouette:
    """A cup that no synthetic cohort holds."""
    truth = _teacup(np.random.default_rng([1, case]))
    matrix = np.diag([_PIXEL, _PIXEL, _PIXEL, 1.0])
    matrix[:3, 3] = -_PIXEL * (np.array(_PICTURE) - 1) / 2
    inside = voxelise(truth["cup"], Volume(np.zeros(_PICTURE, bool), matrix))
    return TeacupSilhouette(inside.with_values(inside.values.astype(np.uint8)), truth)


def _teacup(rng: np.random.Generator) -> dict[str, Surface]:
    """The cup's depth and its handle follow the section's traits in part, and in part do not."""
    height, width, belly, lip, base, wall, own_depth, own_handle = rng.normal(size=8).clip(-2.3, 2.3)
    along = np.linspace(0, 1, _PROFILE)
    rise = np.clip((along - 0.2) / 0.8, 0, 1) ** 1.5
    bowl = np.sin(np.pi / 2 * np.minimum(along * (1.35 + 0.12 * base), 1))
    radius = (41 + 4 * width) * bowl + 3 * belly * np.sin(np.pi * rise) + (3 + 2.2 * lip) * rise**4
    radius += np.sin(np.pi * np.outer(rise, [2, 3, 4])) @ rng.normal(0, (0.5, 0.3, 0.2))
    middle = np.stack([radius, (66 + 8 * height) * (rise - 0.5)], axis=1)
    outward = unit(np.gradient(middle, axis=0))[:, ::-1] * (1, -1) * (3 + 0.3 * wall)
    outside, inside = middle + outward, middle - outward

    left = [side[:0:-1] * (-1, 1) for side in (outside, inside)]
    section = np.insert(np.vstack([left[0], outside, left[1], inside]), 1, 0.0, axis=1)
    length = 2 * _PROFILE - 1
    strip = _triangles(np.arange(2 * length).reshape(2, length))

    profile, angles = np.vstack([outside, inside[::-1]]), np.linspace(0, 2 * np.pi, _AROUND, endpoint=False)
    depth = 1 + 0.03 * lip + 0.01 * own_depth
    circle = np.stack([np.cos(angles), depth * np.sin(angles), 0 * angles], axis=1)
    body = _closed_tube(profile[:, :1, None] * circle + profile[:, 1:, None] * (0, 0, 1))
    handle = _handle(middle[[-9, -2]] * (depth, 1), 22 + 2.5 * height - 2 * belly + own_handle)
    cup = np.vstack([body.points, handle.points]), np.vstack([body.faces, handle.faces + len(body.points)])

    turn = Rotation.from_rotvec([0, rng.normal(0, 0.06), 0]).as_matrix()
    shift = rng.normal(0, 3, 3) * (1, 0, 1)
    return {"section": Surface(section @ turn.T + shift, strip), "cup": Surface(cup[0] @ turn.T + shift, cup[1])}


def _handle(ends: Array, reach: float) -> Surface:
    """An arch between two places (radius, height) in the wall, behind the section and so not seen in it."""
    sweep = np.linspace(0, np.pi, _HANDLE_LENGTH)[:, None]
    path = np.insert(ends[0] + (ends[1] - ends[0]) * (1 - np.cos(sweep)) / 2 + np.sin(sweep) * (reach, 0), 0, 0.0, 1)
    across = np.cross(unit(np.gradient(path, axis=0)), (1, 0, 0))
    angles = np.linspace(0, 2 * np.pi, _HANDLE_AROUND, endpoint=False)[:, None]
    return _closed_tube(path[:, None] + 5 * np.cos(angles) * (1, 0, 0) + 3.5 * np.sin(angles) * across[:, None])


def _closed_tube(rings: Array) -> Surface:
    """A tube through ``rings`` (R, A, 3), of which the first and the last are drawn to a point."""
    count, around = len(rings) - 2, rings.shape[1]
    numbers = np.vstack(
        [[0] * around, 1 + np.arange(count * around).reshape(-1, around), [1 + count * around] * around]
    )
    faces = _triangles(np.hstack([numbers, numbers[:, :1]]))
    points = np.vstack([rings[0].mean(axis=0), rings[1:-1].reshape(-1, 3), rings[-1].mean(axis=0)])
    return Surface(points, faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)])


def _triangles(numbers: Array) -> Array:
    """Two for each cell of a grid of point numbers."""
    a, b, c, d = numbers[:-1, :-1], numbers[:-1, 1:], numbers[1:, 1:], numbers[1:, :-1]
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
