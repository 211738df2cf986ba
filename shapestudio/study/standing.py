"""Which of a study's structures can be modelled as it stands."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort
from shapestudio.study.cohorts import cohort_of
from shapestudio.study.shapes import by_structure
from shapestudio.study.state import Study


@dataclass(frozen=True, eq=False)
class Standing:
    """Each structure has a cohort of its included subjects and a fingerprint of that cohort, or else an obstacle."""

    cohorts: dict[str, Cohort] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)
    obstacles: dict[str, str] = field(default_factory=dict)


def standing_inputs(study: Study) -> object:
    """Equal for two studies with the same standing."""
    return study.shapes, study.excluded


def standing_of(study: Study) -> Standing:
    standing = Standing()
    included = by_structure(study.included)
    for structure in study.structures:
        try:
            if structure not in included:
                raise ShapeStudioError(f"every subject with a {structure} is excluded")
            cohort = standing.cohorts[structure] = cohort_of(included[structure])
            standing.fingerprints[structure] = fingerprint(cohort.points, cohort.faces, np.array(cohort.subjects))
        except ShapeStudioError as error:
            standing.obstacles[structure] = str(error)
    return standing


def fingerprint(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).view(np.uint8))
    return digest.hexdigest()[:32]
