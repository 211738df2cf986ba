"""A synthetic cohort of beating ventricles, already in correspondence."""

import numpy as np

from shapestudio.core.shapes import Cohort
from shapestudio.geometry.procrustes import nearest_rotation
from shapestudio.models.phases.cohort import PhaseCohort, phase_cohort


def synthetic_beats(subjects: int = 16, phases: int = 5, subdivisions: int = 3, seed: int = 0) -> PhaseCohort:
    """A ventricle from full to contracted. Subjects differ in form, in how hard they contract, and in a weak wall.

    Parameters
    ----------
    subjects, phases : int
    subdivisions : int
        Each surface has 10 × 4^subdivisions + 2 points.
    seed : int

    Returns
    -------
    PhaseCohort
    """
    import pyvista as pv

    sphere = pv.Icosphere(nsub=subdivisions)
    x, y, z = np.array(sphere.points, float).T
    squeeze = (1 - np.cos(np.linspace(0, np.pi, phases)))[:, None] / 2
    rng = np.random.default_rng(seed)
    beats = []
    for _ in range(subjects):
        width, length, taper, bend, strength, twist = rng.normal(size=6).clip(-2.5, 2.5)
        side = rng.uniform(0, 2 * np.pi)
        weak = rng.uniform(0, 0.8) * np.exp(-((x - np.cos(side)) ** 2 + (y - np.sin(side)) ** 2 + z**2) / 0.6)
        radius = (
            (27 + 2.5 * width) * (1 + (0.22 + 0.04 * taper) * z) * (1 - (0.3 + 0.05 * strength) * (1 - weak) * squeeze)
        )
        around = radius * (x + 0.85j * y) * np.exp(1j * (0.1 + 0.03 * twist) * z * squeeze) + (7 + 2 * bend) * z**2
        height = (45 + 4 * length) * (z - 0.15 * z**2 - 0.07 * (z + 1) * squeeze)
        rotation, shift = nearest_rotation(np.eye(3) + rng.normal(0, 0.1, (3, 3))), rng.normal(0, 12, 3)
        beats.append(np.stack([around.real, around.imag, height], axis=2) @ rotation.T + shift)
    names = tuple(f"synthetic_{n:02d}" for n in range(1, subjects + 1))
    by_phase = enumerate(np.stack(beats, axis=1), 1)
    return phase_cohort(
        {f"phase_{n}": Cohort(names, points, sphere.regular_faces, "ventricle") for n, points in by_phase}
    )
