from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from shapestudio.analysis.evaluation.model_quality import SPECIFICITY_SAMPLES, model_quality
from shapestudio.analysis.evaluation.outliers import find_outliers, most_alike
from shapestudio.core.errors import NotCorrespondedError
from shapestudio.geometry.procrustes import align_shapes
from shapestudio.models.fit import fit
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
