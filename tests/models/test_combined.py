from dataclasses import replace

import numpy as np
import pytest

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.subject import LeftOut, Subject
from shapestudio.geometry.topology import volume
from shapestudio.models.combined import combine, parts_of, parts_of_version_1
from shapestudio.models.coupled.training import paired_cohorts
from shapestudio.models.fit import fit
from shapestudio.models.phases.cohort import phase_cohort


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


def test_joining_cohorts_keeps_who_is_who_and_who_was_left_out(organs):
    livers = organs["liver"]
    identities = tuple(Subject(name, f"p{row // 2}") for row, name in enumerate(livers.subjects))
    first = replace(livers, identities=identities, notes=("Read as metres.",))
    second = replace(livers.without("synthetic_01"), structure="b", left_out=(LeftOut("x", "b", "it is cut off"),))
    named = {"liver": first, "b": second}
    for whole in (combine([first, second]), phase_cohort(named).joined, paired_cohorts(named, "liver", "b")["b"]):
        assert whole.identities == identities[1:]
        assert whole.notes == first.notes
        assert [(each.subject, each.reason) for each in whole.left_out] == [
            ("x", "it is cut off"),
            ("synthetic_01", "it lacks b"),
        ]


def test_the_parts_of_a_version_1_model_come_from_its_meshes(organs):
    whole = combine(list(organs.values()))
    mean = whole.surface("synthetic_01")
    parts, relative_pose = parts_of_version_1(f"{whole.structure} (each aligned)", mean)
    assert not relative_pose
    for found, part in zip(parts, whole.parts, strict=True):
        assert (found.structure, found.span, found.faces.tolist()) == (part.structure, part.span, part.faces.tolist())
    assert parts_of_version_1("2+3", organs["liver"].surface("synthetic_01")) == ((), True)
