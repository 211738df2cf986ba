import csv
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from shapestudio.analysis.evaluation.model_quality import quality_from
from shapestudio.analysis.evaluation.reconstruction import evaluate
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort
from shapestudio.figures.report.methods import _comparison_sentences
from shapestudio.models.fit import fit
from shapestudio.models.folds import deal_folds
from shapestudio.models.registry import METHODS
from shapestudio.models.training import Training


def random_cohort(subjects, points):
    random = np.random.default_rng(0)
    spreads = random.uniform(0.1, 2, (points, 3))
    shapes = random.normal(0, 30, (points, 3)) + spreads * random.normal(size=(subjects, points, 3))
    return Cohort([f"s{n}" for n in range(subjects)], shapes)


@pytest.fixture
def people(livers):
    return dict(zip(livers.subjects, "abcabdaefc", strict=True))


@pytest.mark.parametrize("method", METHODS)
def test_each_error_is_that_of_a_model_fitted_without_the_fold(livers, people, method):
    found = evaluate(livers, [method], 3, folds=3, people=people)
    for row, subject in enumerate(livers.subjects):
        unseen = found.held_out_with(subject)
        assert {name for name in people if people[name] == people[subject]} <= set(unseen)
        errors = fit(livers.without(*unseen), method, 3).reconstruct(livers.points[row]).errors
        assert found.errors[method].euclidean_mean[row, 0] == pytest.approx(errors.mean(), rel=1e-5)


def test_nothing_of_a_fold_reaches_its_model(livers):
    before = evaluate(livers, components=3, folds=3)
    first, *mates = (livers.subjects.index(name) for name in before.held_out_with(livers.subjects[0]))
    points = livers.points.copy()
    points[mates] *= [2, 1, 0.5]
    after = evaluate(replace(livers, points=points), components=3, folds=3)
    for name, errors in before.errors.items():
        unchanged = np.isclose(errors.euclidean_sum, after.errors[name].euclidean_sum, rtol=1e-9)
        assert np.flatnonzero(unchanged).tolist() == [first]


def test_folds_are_even_and_do_not_depend_on_the_order():
    names = [f"s{n}" for n in range(503)]
    folds = deal_folds(names, None)
    assert sorted(Counter(folds).values()) == [50] * 7 + [51] * 3
    assert deal_folds(names[::-1], None) == folds[::-1]
    assert deal_folds(names[:500], None) == tuple(range(500))


def test_large_cohorts_get_ten_folds_and_the_report_says_so(livers):
    cohort = random_cohort(501, 6)
    found = evaluate(cohort, ["pca"], 2)
    assert found.fold_count == 10
    assert "10-fold" in found.notes[0]
    text = " ".join(_comparison_sentences([quality_from(cohort, found)]))
    assert ("10-fold" in text, "one-out" in text) == (True, False)
    small = evaluate(livers, ["pca"], 2)
    assert (small.scheme, small.notes) == ("Leave-one-out", ())
    assert replace(small, folds=()).held_out_with(livers.subjects[3]) == (livers.subjects[3],)


def test_people_are_left_out_one_at_a_time_and_count_once(livers, people):
    found = evaluate(livers, ["pca"], people=people)
    assert (found.scheme, found.fold_count, found.errors["pca"].counts[-1]) == ("Leave-one-person-out", 6, 6)
    assert found.by_person(np.arange(10.0)).tolist() == [3, 2.5, 5.5, 5, 7, 8]


def test_impossible_folds_are_refused(livers, people):
    first, *others = livers.subjects
    for message, options in {
        "allow 2 to 10 folds, not 1": {"folds": 1},
        "6 people allow 2 to 6 folds": {"folds": 7, "people": people},
        f"not given for {first}": {"people": dict.fromkeys(others, "a")},
        "of one person": {"people": dict.fromkeys(people, "a")},
        "a single shape": {"people": dict.fromkeys(others, "a") | {first: "b"}},
    }.items():
        with pytest.raises(ShapeStudioError, match=message):
            evaluate(livers, **options)


def test_the_command_takes_folds_and_people(livers, people, write_cohort, command, tmp_path):
    table = tmp_path / "people.csv"
    table.write_text("subject,person\n" + "".join(f"{subject},{person}\n" for subject, person in people.items()))
    arguments = ["evaluate", write_cohort(livers), "-o", tmp_path / "out", "--methods", "pca", "--components", 2]
    assert command(*arguments, "--pair-by", "person")[0] == 1
    status, _, notes = command(*arguments, "--folds", 3, "--covariates", table, "--pair-by", "person")
    assert (status, "3-fold" in notes, "6 people" in notes) == (0, True, True)
    with (tmp_path / "out" / "errors.csv").open() as file:
        written = [float(row["euclidean_mean"]) for row in csv.DictReader(file)]
    expected = evaluate(livers, ["pca"], 2, folds=3, people=people).errors["pca"].euclidean_mean
    assert written == pytest.approx(expected[:, 0], rel=1e-4)


@pytest.mark.parametrize("centred", [True, False])
def test_novelty_with_more_subjects_than_coordinates(centred):
    points = random_cohort(40, 6).points.copy()
    points[:, 5] = 1.0
    points[0, 5, 0] = 9.0  # the one thing that no blend of the others explains
    offsets = points - points.mean(axis=0)
    expected = 8.0**2 / np.vdot(offsets, offsets) * (39 / 40) ** 2
    assert Training(points, "none", centred).leave_one_out_residual() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("method", ["parafac", "tucker"])
def test_condensing_many_subjects_changes_no_model(method, monkeypatch):
    cohort = random_cohort(60, 8)
    assert len(Training(cohort.points, "rigid").condensed) == 24
    quick = fit(cohort, method, 3)
    monkeypatch.setattr(Training, "condensed", property(lambda training: training.reduced().tensor))
    np.testing.assert_allclose(quick.basis, fit(cohort, method, 3).basis, atol=1e-7)
