"""Synthetic proximal femurs, built from a ball, a neck and a shaft whose sizes and angles are known."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.covariates import Covariates
from shapestudio.core.shapes import Surface
from shapestudio.geometry.measurement.fits import farthest_pair
from shapestudio.geometry.vectors import unit
from shapestudio.samples.raw import RawSample

CAM_MM = 5.0
_CAM_WIDTH_MM = 8.0
_VOXEL_MM = 2.2
_LOW, _HIGH = np.array([-45.0, -55, -140]), np.array([90.0, 40, 85])


@dataclass(frozen=True)
class _Build:
    """Of a right femur whose neck and shaft axes meet at the origin. Lengths are in mm, and angles in degrees."""

    head_radius: float
    neck_length: float
    neck_radius: float
    shaft_length: float
    shaft_radius: float
    trochanter: float
    neck_shaft_angle: float
    anteversion: float


def synthetic_femurs(subjects: int = 24, seed: int = 0) -> RawSample:
    """Right proximal femurs as raw meshes, with a table of ``sex`` and ``age``.

    Men's bones are larger, and the neck-shaft angle falls with age.

    Parameters
    ----------
    subjects, seed : int

    Returns
    -------
    RawSample
        Its structure is ``femur``. Its truth has "length", "head diameter" and "neck-shaft angle".
    """
    rng = np.random.default_rng([0, seed])
    male, age = rng.permutation(subjects) % 2 == 1, rng.uniform(25, 85, subjects).round()
    builds = [_build(rng, *each) for each in zip(male, age, strict=True)]
    surfaces = {f"synthetic_femur_{n:02d}": _femur(build, rng) for n, build in enumerate(builds, 1)}
    table = Covariates.of(subject=surfaces, sex=np.where(male, "male", "female"), age=age)
    truth = {
        "length": np.array([lengths(np.subtract(*farthest_pair(each.points))) for each in surfaces.values()]),
        "head diameter": np.array([2 * each.head_radius for each in builds]),
        "neck-shaft angle": np.array([each.neck_shaft_angle for each in builds]),
    }
    return RawSample({"femur": surfaces}, replace(table, source="synthetic table"), truth)


def synthetic_femur_patient(seed: int = 0) -> Surface:
    """A raw femur that no synthetic cohort holds, with a cam: a bump of 5 mm where its head meets the neck.

    Parameters
    ----------
    seed : int

    Returns
    -------
    Surface
    """
    rng = np.random.default_rng([1, seed])
    return _femur(_build(rng, male=True, age=40), rng, CAM_MM)


def _build(rng: np.random.Generator, male: bool, age: float) -> _Build:
    size, *own, angle, version = rng.normal(size=9).clip(-2.2, 2.2)
    usual, spreads = np.array([23, 49, 15, 95, 14, 18]), np.array([0.03, 0.05, 0.04, 0.04, 0.04, 0.04])
    sizes = usual * (0.95 + 0.1 * male + 0.035 * size) * (1 + spreads * own)
    return _Build(*sizes, 128 + 4 * angle - 0.12 * (age - 55), 12 + 5 * version)  # type: ignore[call-arg]


def _femur(build: _Build, rng: np.random.Generator, cam: float = 0.0) -> Surface:
    import pyvista as pv

    grid = pv.ImageData(
        dimensions=((_HIGH - _LOW) / _VOXEL_MM).astype(int),
        spacing=(_VOXEL_MM,) * 3,
        origin=_LOW + rng.uniform(0, _VOXEL_MM, 3),
    )
    depths = _distances(np.asarray(grid.points), build, cam)
    mesh = grid.contour([0.0], depths, method="flying_edges", compute_scalars=False)
    pose = Rotation.from_rotvec(rng.normal(0, (0.08, 0.08, 0.2)))
    return Surface(pose.apply(np.array(mesh.points, float)) + rng.normal(0, 15, 3), mesh.regular_faces[:, ::-1])


def _distances(points: Array, build: _Build, cam: float) -> Array:
    """From the bone's surface, negative inside it."""

    def rod(start: Array, end: Array, first_radius: float, last_radius: float) -> Array:
        share = ((points - start) @ (end - start) / lengths(end - start) ** 2).clip(0, 1)
        gaps = lengths(points - start - share[:, None] * (end - start))
        return gaps - first_radius - share * (last_radius - first_radius)

    angle, version, size = *np.radians([build.neck_shaft_angle, build.anteversion]), build.trochanter
    along = np.array([np.sin(angle) * np.cos(version), -np.sin(angle) * np.sin(version), -np.cos(angle)])
    head, origin, down = build.neck_length * along, np.zeros(3), np.array([0.0, 0.0, -1.0])
    bone = rod(origin, build.shaft_length * down, 1.15 * build.shaft_radius, 0.95 * build.shaft_radius)
    for part, fillet in (
        (rod(origin, head, 1.2 * build.neck_radius, 0.85 * build.neck_radius), 10),
        (rod(size * np.array([-0.25, 0.1, 0.1]), size * np.array([-0.1, 0.45, 1.35]), size, 0.55 * size), 7),
        (lengths(points - size * np.array([0.65, 0.65, -1.2])) - 0.4 * size, 8),
        (lengths(points - head) - build.head_radius, 4),
    ):
        # Two parts are blended only where they are within a fillet of each other, so the rest keeps its exact form.
        bone = np.minimum(bone, part) - np.maximum(fillet - np.abs(bone - part), 0) ** 2 / (4 * fillet)
    side = unit(np.array([0.0, -1.0, 0.4]) - (np.array([0.0, -1.0, 0.4]) @ along) * along)
    junction = head + build.head_radius * (0.75 * side - 0.75 * along)
    return bone - cam * np.exp(-((lengths(points - junction) / _CAM_WIDTH_MM) ** 2) / 2)
