from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from shapestudio.analysis.evaluation.model_quality import SPECIFICITY_SAMPLES, model_quality
from shapestudio.analysis.evaluation.outliers import find_outliers, most_alike
from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.shapes import Cohort
from shapestudio.figures.canvas import render_chart
from shapestudio.figures.charts.quality import quality_chart
from shapestudio.figures.colours import DARK
from shapestudio.geometry.procrustes import align_shapes
from shapestudio.models.fit import fit
from shapestudio.models.methods.tucker import tucker_method
from shapestudio.models.registry import METHODS
from shapestudio.samples.organs import synthetic_organs


def mean_distance(a, b):
    return np.linalg.norm(np.reshape(a - b, (-1, 3)), axis=1).mean()


def test_pca_curves_match_scikit_learn(livers):
    curves = model_quality(livers, ["pca"], [1, 2, 3], "none").curves["pca"]
    rows = livers.points.reshape(10, -1)
    np.testing.assert_allclose(
        curves.compactness, PCA(3, svd_solver="full").fit(rows).explained_variance_ratio_.cumsum()
    )
    folds = [PCA(3, svd_solver="full").fit(np.delete(rows, n, axis=0)) for n in range(10)]
    errors = [mean_distance(f.inverse_transform(f.transform([row])), row) for f, row in zip(folds, rows, strict=True)]
    assert curves.generalisation[2] == pytest.approx(np.mean(errors))


def test_every_methods_specificity_matches_a_plain_search(livers):
    quality, aligned = model_quality(livers, components=[3]), align_shapes(livers.points)
    assert list(quality.curves) == list(METHODS)
    for method, curves in quality.curves.items():
        samples = [surface.points for surface in fit(livers, method, 3).sample(SPECIFICITY_SAMPLES)]
        gaps = [mean_distance(s, aligned[((aligned - s) ** 2).sum(axis=(1, 2)).argmin()]) for s in samples]
        assert curves.specificity[0] == pytest.approx(np.mean(gaps))


def test_a_residual_is_that_of_a_regression_on_the_others(livers):
    found = find_outliers(livers, "none")
    offsets = (livers.points - np.median(livers.points, axis=0)).reshape(10, -1) / np.sqrt(162)
    line = Ridge(0.1 * np.median(found.distance) ** 2, fit_intercept=False).fit(offsets[1:].T, offsets[0])
    assert found.residual[0] == pytest.approx(np.linalg.norm(offsets[0] - line.predict(offsets[1:].T)))


def test_planted_outliers_are_flagged_even_as_twins():
    cohort = synthetic_organs(25, 2)["liver"]
    assert find_outliers(cohort).flagged == ()
    points = cohort.points.copy()
    points[[3, 4]] *= 1.8
    points[9, :4] += 45
    assert set(find_outliers(replace(cohort, points=points)).flagged) == {cohort.subjects[n] for n in (3, 4, 9)}


def test_the_most_alike_subjects_are_found_in_any_pose(livers):
    aligned = align_shapes(livers.points)
    blend = (0.6 * aligned[6] + 0.4 * aligned[2]) @ Rotation.random(rng=0).as_matrix() + 500
    found = most_alike(livers, livers.surface("synthetic_01").with_points(blend), 3)
    assert found[0].subject == "synthetic_07"
    assert found[0].distance == pytest.approx(0.4 * mean_distance(aligned[6], aligned[2]), rel=0.02)
    assert found[0].distance < found[1].distance < found[2].distance
    with pytest.raises(NotCorrespondedError):
        most_alike(livers, synthetic_organs(1, 1)["liver"].surface("synthetic_01"))


def test_a_variant_of_a_method_keeps_its_own_results(livers):
    wide = tucker_method(30)
    both = model_quality(livers, ["tucker", wide], 3)
    assert list(both.curves) == ["tucker", wide.label]
    expected = [fit(livers, method, 3).explained_variance.sum() for method in ("tucker", wide)]
    assert expected[0] < expected[1]
    assert [curves.compactness[0] for curves in both.curves.values()] == pytest.approx(expected)
    assert model_quality(livers, [wide], 3).curves["tucker"].compactness[0] == pytest.approx(expected[1])
    assert len(render_chart(quality_chart(both), 700, 300, 1.0, DARK).values) == 6


@pytest.mark.parametrize("points", [3, 40])
def test_outlier_residuals_are_those_of_a_ridge_regression_on_the_other_people(points):
    shapes = np.random.default_rng(1).normal(size=(21, points, 3))
    people = np.random.default_rng(2).integers(0, 9, 21)
    cohort = Cohort([f"s{n}" for n in range(21)], shapes)
    found = find_outliers(cohort, "none", people=dict(zip(cohort.subjects, people, strict=True)))
    rows = (shapes - np.median(shapes, axis=0)).reshape(21, -1) / np.sqrt(points)
    for row, person, residual in zip(rows, people, found.residual, strict=True):
        others = rows[people != person].T
        ridge = Ridge(0.1 * np.median(found.distance) ** 2, fit_intercept=False).fit(others, row)
        assert residual == pytest.approx(np.linalg.norm(row - ridge.predict(others)))


def test_outliers_check_the_memory_first(livers, monkeypatch):
    monkeypatch.setattr("shapestudio.core.limits.free_memory", lambda: 2**20)
    many = Cohort([f"s{n}" for n in range(300)], np.tile(livers.points, (30, 1, 1)))
    with pytest.raises(ShapeStudioError, match=r"outliers .* of memory"):
        find_outliers(many)
