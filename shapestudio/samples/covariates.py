"""A synthetic study: the synthetic organs, a table about their subjects, and effects to find."""

from dataclasses import replace

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.covariates import Covariates
from shapestudio.core.shapes import Cohort
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.samples.organs import synthetic_organs

BULGE_MM = 12.0
_BULGE_WIDTH_MM = 24.0
_KIDNEY_SHRINKAGE_PER_YEAR = 0.004


def synthetic_study(subjects: int = 40, subdivisions: int = 4, seed: int = 0) -> tuple[dict[str, Cohort], Covariates]:
    """Cohorts, and a table of ``group``, ``age`` and ``sex``.

    The patients' livers bulge at the front, and kidneys shrink with age. Patients are older than controls, so their
    kidneys differ until age is adjusted for. The spleen depends on nothing, and nothing depends on sex.

    Parameters
    ----------
    subjects : int
    subdivisions : int
        Each surface has 10 × 4^subdivisions + 2 points.
    seed : int

    Returns
    -------
    cohorts : dict of str to Cohort
    covariates : Covariates
    """
    cohorts = synthetic_organs(subjects, subdivisions, seed)
    rng = np.random.default_rng([seed, 1])
    patient = rng.permutation(subjects) % 2 == 1
    age = np.clip(rng.normal(46 + 18 * patient, 11), 18, 92).round()
    sex = np.where(rng.permutation(subjects) % 2, "male", "female")

    liver, kidney = cohorts["liver"], cohorts["kidney"]
    heights = BULGE_MM * np.outer(patient, bulge_profile(liver))
    normals = np.array([vertex_normals(points, liver.faces) for points in liver.points])
    cohorts["liver"] = replace(liver, points=liver.points + heights[..., None] * normals)
    centres = kidney.points.mean(axis=1, keepdims=True)
    scales = 1 - _KIDNEY_SHRINKAGE_PER_YEAR * (age - 55)
    cohorts["kidney"] = replace(kidney, points=centres + scales[:, None, None] * (kidney.points - centres))
    table = Covariates.of(subject=liver.subjects, group=np.where(patient, "patient", "control"), age=age, sex=sex)
    return cohorts, replace(table, source="synthetic table")


def bulge_profile(liver: Cohort) -> Array:
    """(M,) from 0 to 1: the share of the bulge's height at each point of livers that do not have it yet."""
    mean = liver.points.mean(axis=0)
    front = mean[np.argmin(mean[:, 1])]
    return np.exp(-((lengths(mean - front) / _BULGE_WIDTH_MM) ** 2) / 2)
