from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.covariance import ledoit_wolf
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from shapestudio.analysis.statistics.classification import classify
from shapestudio.analysis.statistics.question import Question
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.shapes import Cohort
from shapestudio.models.registry import METHODS
from shapestudio.samples.covariates import synthetic_study


@pytest.fixture(scope="module")
def study():
    return synthetic_study(30, 2)


def noise_study(rng, count, **columns):
    names = [f"s{n:03d}" for n in range(count)]
    return Cohort(names, rng.normal(size=(count, 10, 3))), Covariates.of(subject=names, **columns)


class PooledShrinkage:
    """Makes scikit-learn's discriminant use one covariance, shrunk after pooling."""

    def __init__(self, deviations):
        spreads = deviations.std(axis=0)
        self.covariance_ = ledoit_wolf(deviations / spreads, assume_centered=True)[0] * np.outer(spreads, spreads)

    def fit(self, _):
        return self


@pytest.mark.parametrize("groups", [2, 3])
def test_predictions_and_measures_match_scikit_learn(groups):
    labels = np.arange(36) % groups
    cohort, table = noise_study(np.random.default_rng(0), 36, g=labels)
    cohort = replace(cohort, points=(cohort.points + 0.4 * labels[:, None, None]) * (1, 2, 1))
    found = classify(cohort, table, Question("g", categorical=("g",), align="none"), components=4, folds=4)
    rows = cohort.points.reshape(36, -1)
    for fold in range(4):
        training = found.folds != fold
        scores = PCA(4, svd_solver="full").fit(rows[training]).transform(rows)
        means = np.array([scores[training & (labels == group)].mean(axis=0) for group in range(groups)])
        pooled = PooledShrinkage((scores - means[labels])[training])
        oracle = LinearDiscriminantAnalysis("lsqr", priors=[1 / groups] * groups, covariance_estimator=pooled)
        chances = oracle.fit(scores[training], labels[training]).predict_proba(scores[~training])
        np.testing.assert_allclose(1 / (1 + np.exp(-found.log_odds[~training])), chances, atol=1e-8)
    np.testing.assert_array_equal(found.confusion, metrics.confusion_matrix(labels, found.predicted))
    assert found.balanced_accuracy.value == pytest.approx(metrics.balanced_accuracy_score(labels, found.predicted))
    assert found.areas[1].value == pytest.approx(metrics.roc_auc_score(labels == 1, found.log_odds[:, 1]))
    curve = metrics.roc_curve(labels == 1, found.log_odds[:, 1], drop_intermediate=False)
    np.testing.assert_allclose(found.roc(1), curve[:2])


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_bulge(study, method):
    found = classify(*study, Question("group", structures=("liver",)), method, 8, folds=3)
    assert found.areas[1].low > 0.5
    assert found.areas[1].low < found.areas[1].value <= found.areas[1].high


def test_a_held_out_shape_has_no_say_in_its_folds_predictions(study):
    cohorts, table = study
    question = Question("group", ("age",), size=True, relative_pose=False)
    before = classify(cohorts, table, question, folds=3)
    points = cohorts["liver"].points.copy()
    points[0] *= (2, 1, 0.5)
    after = classify(cohorts | {"liver": replace(cohorts["liver"], points=points)}, table, question, folds=3)
    unchanged = (before.log_odds == after.log_odds).all(axis=1)
    np.testing.assert_array_equal(unchanged[1:], (before.folds == before.folds[0])[1:])


@given(st.integers(0, 10**6), st.integers(2, 10))
def test_a_persons_shapes_share_a_fold_and_folds_share_the_groups(seed, folds):
    rng = np.random.default_rng(seed)
    person = rng.permutation(np.arange(40) // 2)
    cohort, table = noise_study(rng, 40, person=person, g=person < 6)
    found = classify(cohort, table, Question("g", pair_by="person", seed=seed, align="none"), components=2, folds=folds)
    assert all(len(set(found.folds[person == each])) == 1 for each in range(20))
    assert found.fold_count == min(folds, 6)
    assert np.ptp(np.bincount(found.folds[person < 6], minlength=found.fold_count)) <= 2


@serial_blas
def test_with_nothing_to_find_the_intervals_hold_chance():
    rng, held = np.random.default_rng(0), []
    for _ in range(100):
        study = noise_study(rng, 30, g=np.arange(30) % 2)
        found = classify(*study, Question("g", align="none"), components=4, folds=5)
        held.append([estimate.low <= 0.5 <= estimate.high for estimate in (found.balanced_accuracy, found.areas[1])])
    assert np.mean(held, axis=0).min() > 0.9


def test_a_confounder_predicts_nothing_once_it_is_adjusted_for():
    rng, areas = np.random.default_rng(0), []
    for _ in range(12):
        group = np.arange(60) % 2
        age = 2 * group + rng.normal(size=60)
        cohort, table = noise_study(rng, 60, g=group, age=age)
        cohort = replace(cohort, points=cohort.points + age[:, None, None])
        questions = (Question("g", adjust, align="none") for adjust in ((), ("age",)))
        areas.append(
            [classify(cohort, table, question, components=3, folds=5).areas[1].value for question in questions]
        )
    plain, adjusted = np.mean(areas, axis=0)
    assert plain > 0.85
    assert adjusted == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(
    ("variable", "more", "cause"),
    [
        ("age", {}, "needs groups"),
        ("sex", {"components": 29}, "supports 1 to"),
        ("sex", {"folds": 1}, "2 folds"),
    ],
)
def test_what_cannot_be_classified_is_refused(study, variable, more, cause):
    with pytest.raises(ShapeStudioError, match=cause):
        classify(*study, Question(variable), **more)
