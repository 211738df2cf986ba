from dataclasses import replace

import numpy as np
import pytest

from shapestudio.core.errors import ShapeStudioError
from shapestudio.geometry.topology import volume
from shapestudio.models.combined import combine, parts_of
from shapestudio.models.fit import fit


def test_the_parts_come_apart_again_and_only_complete_subjects_count(organs):
    cohorts = [organs["liver"], organs["kidney"].select(organs["kidney"].subjects[:0:-1])]
    whole = combine(cohorts)
    assert (whole.structure, whole.subjects) == ("liver+kidney", organs["liver"].subjects[1:])
    for part, cohort in zip(parts_of(cohorts), cohorts, strict=True):
        np.testing.assert_array_equal(part.of(whole.points[0]).points, cohort.surface(whole.subjects[0]).points)
    assert volume(whole.surface("synthetic_02")) == pytest.approx(
        sum(volume(c.surface("synthetic_02")) for c in cohorts)
    )


def test_relative_pose_is_modelled_only_on_request(organs):
    shifts = np.linspace(-60, 60, 10)[:, None, None] * (1, 0, 0)
    cohorts = [organs["liver"], replace(organs["kidney"], points=organs["kidney"].points + shifts)]
    apart = sum(fit(cohort).total_variance for cohort in cohorts)
    assert fit(combine(cohorts, relative_pose=False)).total_variance == pytest.approx(apart)
    assert fit(combine(cohorts)).total_variance > 3 * apart


def test_structures_with_no_subject_in_common_are_refused(organs):
    names = organs["liver"].subjects
    with pytest.raises(ShapeStudioError, match="no subject has all of liver and kidney"):
        combine([organs["liver"].select(names[:5]), organs["kidney"].select(names[5:])])
