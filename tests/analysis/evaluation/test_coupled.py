from dataclasses import replace

import numpy as np
import pytest
import pyvista as pv
from scipy.stats import sem, ttest_rel
from statsmodels.stats.multitest import multipletests

from shapestudio.analysis.evaluation.coupled import coupled_case, evaluate_coupled
from shapestudio.analysis.evaluation.coupled_significance import compare_coupled, coupled_verdict
from shapestudio.core.errors import ShapeStudioError
from shapestudio.figures.canvas import render_chart
from shapestudio.figures.charts.coupled import CoupledResult, coupled_cases_chart, coupled_chart
from shapestudio.figures.colours import DARK
from shapestudio.fitting.inversion import interior_points
from shapestudio.fitting.surface.predict import predict
from shapestudio.geometry.closest import point_tree
from shapestudio.models.coupled.registry import COUPLED_METHODS
from shapestudio.models.coupled.training import couple
from shapestudio.samples.hearts import synthetic_hearts

SUBJECT = "synthetic_heart_01"


@pytest.fixture(scope="module")
def hearts():
    return synthetic_hearts(9, subdivisions=3)


@pytest.fixture(scope="module")
def evaluation(hearts):
    return evaluate_coupled(hearts, "lv", ["rv", "epi"], ["dcpca", "plsr"], [1, 4, 8])


def with_first(cohort, points):
    return replace(cohort, points=np.vstack([points[None], cohort.points[1:]]))


def test_a_case_gives_the_numbers_of_the_comparison_and_is_what_a_user_would_get(hearts, evaluation):
    case = coupled_case(hearts, evaluation, SUBJECT, "plsr", 4)
    for metric in ("dice", "surface_distance"):
        assert getattr(case, metric)["rv"] == evaluation.values(metric, "rv", "plsr")[0, 1]
    model = couple({name: cohort.without(SUBJECT) for name, cohort in hearts.items()}, "lv", ["rv", "epi"], "plsr", 4)
    alone = predict(model, hearts["lv"].surface(SUBJECT), refine=False)
    assert np.array_equal(alone.surfaces["rv"].points, case.prediction.surfaces["rv"].points)


@pytest.mark.parametrize("method", COUPLED_METHODS)
def test_nothing_of_a_held_out_hidden_structure_reaches_its_prediction(hearts, evaluation, method):
    changed = hearts | {name: with_first(hearts[name], hearts[name].points[5] * 1.7 + 25) for name in ("rv", "epi")}
    before, after = (coupled_case(each, evaluation, SUBJECT, method, 4).prediction for each in (hearts, changed))
    for name in before.surfaces:
        assert np.array_equal(before.surfaces[name].points, after.surfaces[name].points)
        assert np.array_equal(before.uncertainty[name], after.uncertainty[name])


def test_with_the_click_only_the_middle_of_the_first_hidden_structure_does(hearts, evaluation):
    clicked, rv = replace(evaluation, with_click=True), hearts["rv"].surface(SUBJECT)
    other = rv.with_points(hearts["epi"].points[4] / 2)
    centred = other.points + interior_points(rv).mean(axis=0) - interior_points(other).mean(axis=0)
    before, same_middle, moved = (
        coupled_case(hearts | {"rv": with_first(hearts["rv"], points)}, clicked, SUBJECT, "dcpca", 4).prediction
        for points in (rv.points, centred, rv.points + 6)
    )
    np.testing.assert_allclose(same_middle.surfaces["rv"].points, before.surfaces["rv"].points, atol=1e-6)
    assert not np.allclose(moved.surfaces["rv"].points, before.surfaces["rv"].points, atol=0.3)


def test_nor_does_it_through_the_observed_structures_correspondence(hearts, evaluation):
    """A shared registration can turn the observed numbering toward the hidden structure. Here it turns by 180°."""
    directions = pv.Icosphere(nsub=3).points
    gaps, renumbered = point_tree(directions).query(directions * (-1, -1, 1))
    assert gaps.max() < 1e-5
    changed = hearts | {"lv": with_first(hearts["lv"], hearts["lv"].points[0, renumbered])}
    before, after = (coupled_case(each, evaluation, SUBJECT, "dcpca", 4).prediction for each in (hearts, changed))
    np.testing.assert_allclose(after.surfaces["rv"].points, before.surfaces["rv"].points, atol=1.5)


def test_the_baseline_is_always_there_and_coupling_beats_it(evaluation):
    assert evaluation.methods == ("dcpca", "plsr", "independent")
    assert evaluation.counts == (1, 4)
    assert "1 to 7 components" in evaluation.notes[0]
    dcpca, baseline = (evaluation.values("dice", "epi", name)[:, -1] for name in ("dcpca", "independent"))
    assert dcpca.mean() > baseline.mean() + 0.03
    assert "closer than Independent PCA" in coupled_verdict(evaluation, "epi")


def test_the_paired_tests_match_scipy_and_statsmodels(evaluation):
    tests = [test for test in compare_coupled(evaluation, "rv", "dice") if test.count == 4]
    expected = [
        ttest_rel(*(evaluation.values("dice", "rv", name)[:, 1] for name in (test.method_a, test.method_b))).pvalue
        for test in tests
    ]
    assert len(tests) == 3
    np.testing.assert_allclose([test.p_paired for test in tests], expected)
    np.testing.assert_allclose([test.p_paired_holm for test in tests], multipletests(expected, method="holm")[1])


def test_a_case_of_a_fold_can_be_made_again(hearts):
    found = evaluate_coupled(hearts, "lv", "rv", "dcpca", 2, with_click=True, folds=3)
    assert found.design == "3-fold cross-validation, given lv and one click in rv"
    case = coupled_case(hearts, found, found.subjects[4], "dcpca", 2)
    assert case.dice["rv"] == found.values("dice", "rv", "dcpca")[4, 0]
    with pytest.raises(ShapeStudioError, match="2 to 9 folds"):
        evaluate_coupled(hearts, "lv", "rv", folds=1)


def test_a_person_is_held_out_whole_and_counts_once(hearts):
    people = {subject: f"p{row // 2}" for row, subject in enumerate(hearts["lv"].subjects)}
    lacking = hearts | {"rv": hearts["rv"].without("synthetic_heart_09")}
    found = evaluate_coupled(lacking, "lv", "rv", "dcpca", 2, people=people)
    assert found.fold_of == (0, 0, 1, 1, 2, 2, 3, 3)
    assert found.design.startswith("Leave-one-person-out")
    assert found.notes == ("Left out of the coupled model: synthetic_heart_09 (it lacks rv).",)
    by_person = found.values("dice", "rv", "dcpca").reshape(4, 2).mean(axis=1)
    labels = render_chart(coupled_chart(found), 700, 500, 1.0, DARK).labels
    assert f"DC-PCA, L = 2: {by_person.mean():.3f} ± {sem(by_person):.3f}" in labels


def test_a_second_copy_of_everyone_does_not_shrink_the_uncertainty(hearts):
    def twice(cohort):
        names = [f"{subject}_{side}" for side in ("left", "right") for subject in cohort.subjects]
        return replace(cohort, subjects=names, points=np.tile(cohort.points, (2, 1, 1)))

    once = couple(hearts, "lv", "rv", components=5)
    doubled = couple({name: twice(cohort) for name, cohort in hearts.items()}, "lv", "rv", components=5)
    np.testing.assert_allclose(doubled.hidden[0].spread, once.hidden[0].spread, rtol=1e-6)


def test_the_charts_lead_to_each_mean_and_each_case(evaluation):
    means = render_chart(coupled_chart(evaluation), 700, 500, 1.0, DARK)
    cases = render_chart(coupled_cases_chart(evaluation, 4), 700, 500, 1.0, DARK)
    assert len(means.values) == 2 * 2 * 3 * 2
    label = cases.labels[cases.values.index(CoupledResult("rv", "plsr", 4, SUBJECT))]
    assert label == f"{SUBJECT}: {evaluation.values('surface_distance', 'rv', 'plsr')[0, 1]:.3f}"
