"""Synthetic left ventricles of three diagnoses, at end-diastole and end-systole."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Covariates
from shapestudio.core.shapes import Surface
from shapestudio.geometry.measurement.meshes import Mesh
from shapestudio.samples.raw import RawSample


class _Diagnosis(NamedTuple):
    """The usual values: in mm, and the ejection fraction in %. The ``septum`` is that much thicker than the wall."""

    radius: float
    wall: float
    septum: float
    ejection_fraction: float


_DIAGNOSES = {
    "normal": _Diagnosis(26, 7.5, 0.5, 60),
    "hypertrophic": _Diagnosis(24.5, 8.5, 7.0, 68),
    "dilated": _Diagnosis(31, 7.0, 0.0, 30),
}
_POINT_COUNTS = (1800, 2200)
# This many rounds settle the systolic wall's volume to a thousandth.
_ROUNDS = 6
_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


def synthetic_diagnoses(people: int = 18, seed: int = 0) -> RawSample:
    """Normal, hypertrophic and dilated left ventricles as raw meshes, with a table of ``diagnosis`` and ``age``.

    A hypertrophic heart has a thick septum, and a dilated one a low ejection fraction. The wall keeps its volume.

    Parameters
    ----------
    people, seed : int

    Returns
    -------
    RawSample
        Its structures are ``endocardium`` and ``epicardium``, and its subjects' names end in ``_ED`` and ``_ES``.
        Its truth has each person's "ejection fraction", and the mean "wall thickness" at end-diastole.
    """
    rng = np.random.default_rng(seed)
    names = [f"synthetic_heart_{n:02d}" for n in range(1, people + 1)]
    diagnoses = [list(_DIAGNOSES)[n % len(_DIAGNOSES)] for n in range(people)]
    surfaces: dict[str, dict[str, Surface]] = {"endocardium": {}, "epicardium": {}}
    truths = []
    for name, diagnosis in zip(names, diagnoses, strict=True):
        phases, *truth = _beat(_DIAGNOSES[diagnosis], rng)
        truths.append(truth)
        for phase, walls in phases.items():
            for structure, surface in zip(surfaces, walls, strict=True):
                surfaces[structure][f"{name}_{phase}"] = surface
    table = Covariates.of(subject=names, diagnosis=diagnoses, age=rng.uniform(30, 80, people).round())
    fractions, thicknesses = np.transpose(truths)
    return RawSample(
        surfaces,
        replace(table, source="synthetic table"),
        {"ejection fraction": fractions, "wall thickness": thicknesses},
    )


def _beat(usual: _Diagnosis, rng: np.random.Generator) -> tuple[dict[str, list[Surface]], float, float]:
    """The inner and the outer surface at each phase, the ejection fraction, and the mean diastolic thickness."""
    size, width, bend, wall, septum, strength = rng.normal(size=6).clip(-2, 2)
    ball = _ball(int(rng.integers(*_POINT_COUNTS)), rng)
    x, y, z = ball.points.T
    # The septum, on the right, is flat, and the base is tilted, so that a heart has only one way to lie.
    radius = usual.radius * (1 + 0.05 * width) * (1 + 0.22 * z)
    height = 44 * (z - 0.22 * z**3 * (z > 0)) + 4 * y * (1 + z)
    points = np.column_stack([radius * (x + 0.2 * np.minimum(x, 0) ** 2), radius * y + (6 + bend) * z**2, height])
    diastole = Mesh.of(ball.with_points(points * (1 + 0.04 * size)))
    thickness = usual.wall * (1 + 0.08 * wall) * (1 - 0.3 * z**2)
    thickness += usual.septum * (1 + 0.2 * septum) * np.exp(-((x + 1) ** 2 + y**2 + (z - 0.2) ** 2) / 0.6)
    fraction = usual.ejection_fraction + 4 * strength
    systole = diastole.at(diastole.points * (1 - fraction / 100) ** np.array([0.4, 0.4, 0.2]))

    def outer(inner: Mesh, thickening: float) -> Mesh:
        return inner.at(inner.points + (thickening * thickness)[:, None] * inner.normals)

    muscle, thickening = outer(diastole, 1).volume - diastole.volume, 1.0
    for _ in range(_ROUNDS):
        thickening *= (muscle / (outer(systole, thickening).volume - systole.volume)) ** 0.8
    pose, shift = Rotation.from_rotvec(rng.normal(0, (0.08, 0.08, 0.15))).as_matrix(), rng.normal(0, 10, 3)
    phases = {"ED": (diastole, outer(diastole, 1)), "ES": (systole, outer(systole, thickening))}
    placed = {phase: [ball.with_points(each.points @ pose + shift) for each in own] for phase, own in phases.items()}
    return placed, fraction, float(np.average(thickness, weights=diastole.point_areas))


def _ball(count: int, rng: np.random.Generator) -> Surface:
    """An even mesh of the unit sphere, unlike any other subject's."""
    z, around = 1 - (2 * np.arange(count) + 1) / count, _GOLDEN_ANGLE * np.arange(count)
    spiral: Array = np.column_stack([np.sqrt(1 - z**2) * np.cos(around), np.sqrt(1 - z**2) * np.sin(around), z])
    points = Rotation.from_quat(rng.normal(size=4)).apply(spiral)
    faces = ConvexHull(points).simplices
    return Surface(points, np.where(np.linalg.det(points[faces])[:, None] > 0, faces, faces[:, ::-1]))
