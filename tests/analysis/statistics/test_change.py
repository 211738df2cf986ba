"""A phase, or the change between two, as the subject of a test."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import f_oneway

from shapestudio.analysis.statistics.association import associate
from shapestudio.analysis.statistics.question import Question
from shapestudio.analysis.statistics.response import Response
from shapestudio.analysis.statistics.sentences import sample_notes
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.models.phases.cohort import phase_cohort, stack_phases
from shapestudio.samples.organs import synthetic_organs

COUNT = 20
IS_PATIENT = np.arange(COUNT) % 2 == 1


def ask(**more):
    return Question("group", permutations=199, **more)


@pytest.fixture(scope="module")
def phases():
    """By the second phase the patients have grown a bump of 5 mm on top. The first person misses that phase."""
    before = synthetic_organs(COUNT, 2)["liver"]
    top = before.points[0, :, 2] > np.quantile(before.points[0, :, 2], 0.9)
    normals = np.array([vertex_normals(points, before.faces) for points in before.points])
    noise = np.random.default_rng(0).normal(0, 0.5, before.points.shape)
    after = replace(before, points=before.points + noise + 5 * (IS_PATIENT[:, None] & top)[..., None] * normals)
    table = Covariates.of(subject=before.subjects, group=np.where(IS_PATIENT, "patient", "control").tolist())
    return {"pre": before, "post": after.without(before.subjects[0])}, table, top


def test_one_phase_is_tested_as_if_it_were_the_whole_cohort(phases):
    cohorts, table, _ = phases
    found, alone = associate(stack_phases(cohorts), table, ask(phases="post")), associate(cohorts["post"], table, ask())
    assert (found.f_statistic, found.p_value) == pytest.approx((alone.f_statistic, alone.p_value))
    assert found.left_out == {"synthetic_01_pre": "no shape of the same person with phase post"}


def test_a_change_is_found_where_it_is_though_people_differ_far_more(phases):
    cohorts, table, top = phases
    found = associate(stack_phases(cohorts), table, ask(phases=("pre", "post")))
    assert (found.response, found.pairing, len(found.subjects)) == ("change in shape", "independent", COUNT - 1)
    assert found.significant[top].all()
    assert found.significant[~top].mean() < 0.02
    assert found.contrasts[0].outward[top].mean() == pytest.approx(5, abs=1.5)


def test_the_change_of_a_measurement_is_the_later_less_the_earlier(phases):
    cohorts, table, _ = phases
    stacked = stack_phases(cohorts)
    values = np.random.default_rng(1).normal(size=len(stacked))
    change, patients = values[COUNT:] - values[1:COUNT], IS_PATIENT[1:]
    visits = Covariates.of(
        subject=stacked.subjects, group=[*IS_PATIENT, *patients], visit=[1] * COUNT + [2] * (COUNT - 1), mass=values
    )
    for found in (
        associate(Response(stacked, values, "mass"), table, ask(phases=("pre", "post"))),
        associate(stacked, visits, ask(phases=("1", "2"), phase_column="visit", response="mass")),
    ):
        assert found.f_statistic == pytest.approx(f_oneway(change[patients], change[~patients]).statistic)
        assert found.contrasts[0].difference.value == pytest.approx(change[patients].mean() - change[~patients].mean())


def test_a_subject_that_lacks_a_phase_stays_in_the_tests(phases):
    cohorts, table, _ = phases
    over_time = phase_cohort(cohorts)
    assert len(over_time.subjects) == COUNT - 1
    np.testing.assert_array_equal(over_time.stacked.surface("synthetic_01_pre").points, cohorts["pre"].points[0])
    np.testing.assert_array_equal(over_time.stacked.surface("synthetic_02_post").points, cohorts["post"].points[0])
    found = associate(over_time.stacked, table, Question(formula="group * phase", permutations=99))
    assert (len(found.subjects), found.people, found.left_out) == (2 * COUNT - 1, COUNT, {})
    assert found.term("group:phase").p_value == 0.01


@pytest.mark.parametrize(
    ("more", "cause"),
    [({"phases": "later"}, "it has pre and post"), ({"phases": ("pre", "pre")}, "two different ones")],
)
def test_phases_that_cannot_be_tested_are_refused(phases, more, cause):
    cohorts, table, _ = phases
    with pytest.raises(ShapeStudioError, match=cause):
        associate(stack_phases(cohorts), table, ask(**more))
    with pytest.raises(ShapeStudioError, match="names show no phases"):
        associate(cohorts["pre"], table, ask(phases="pre"))


def test_too_few_people_for_any_significance_are_pointed_out():
    names = [f"p{person}_{phase}" for person in range(5) for phase in ("pre", "post")]
    values = np.tile([0.0, 100.0], 5) + np.random.default_rng(0).normal(size=10)
    table = Covariates.of(subject=names, person=[name[:2] for name in names], when=["pre", "post"] * 5)
    found = associate(Response.of(names, values, "volume"), table, Question("when", pair_by="person"))
    assert found.p_value == pytest.approx(1 / 16, abs=0.01)
    assert "no p-value can be much below 0.06" in " ".join(sample_notes(found))
