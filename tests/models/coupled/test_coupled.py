from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from sklearn.cross_decomposition import CCA, PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

from shapestudio.core.errors import ShapeStudioError
from shapestudio.geometry.procrustes import best_pose
from shapestudio.models.coupled.registry import COUPLED_METHODS
from shapestudio.models.coupled.training import couple
from shapestudio.samples.hearts import synthetic_hearts

seeds = st.integers(0, 10**6)


@pytest.fixture(scope="module")
def hearts():
    return synthetic_hearts(30, subdivisions=1)


def paired_rows(seed, subjects=40, widths=(9, 7)):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(subjects, widths[0])) * np.geomspace(6, 1, widths[0])
    y = x @ rng.normal(size=widths) * 0.3 + rng.normal(size=(subjects, widths[1])) * np.geomspace(1, 4, widths[1])
    return x - x.mean(axis=0), y - y.mean(axis=0)


def mapping(name, x, y, count):
    coupling = COUPLED_METHODS[name].couple(x, y, count)
    return coupling.readout.T @ coupling.hidden


@given(seeds, st.integers(1, 6), st.sampled_from([(9, 7), (90, 120)]))
def test_the_paired_basis_is_the_least_squares_one(seed, count, widths):
    x, y = paired_rows(seed, widths=widths)
    found = COUPLED_METHODS["dcpca"].couple(x, y, count)
    np.testing.assert_allclose(found.hidden, np.linalg.lstsq(x @ found.observed.T, y)[0], rtol=0, atol=1e-10)
    pca = PCA(count, svd_solver="full").fit(x)
    regression = LinearRegression().fit(pca.transform(x), y)
    np.testing.assert_allclose(mapping("dcpca", x, y, count), (regression.coef_ @ pca.components_).T, atol=1e-10)


@given(seeds, st.integers(1, 5), st.sampled_from([(9, 7), (60, 50)]))
def test_plsr_matches_scikit_learn(seed, count, widths):
    x, y = paired_rows(seed, widths=widths)
    oracle = PLSRegression(count, scale=False, tol=1e-24, max_iter=10**5).fit(x, y)
    found = COUPLED_METHODS["plsr"].couple(x, y, count)
    np.testing.assert_allclose(mapping("plsr", x, y, count), oracle.coef_.T, atol=1e-8)
    np.testing.assert_allclose(np.abs(found.observed), np.abs(oracle.x_loadings_.T), atol=1e-8)
    pca = PCA(count, svd_solver="full").fit(x)
    through_pca = oracle.predict(pca.inverse_transform(pca.transform(x)))
    np.testing.assert_allclose(x @ mapping("plsr-pca", x, y, count), through_pca, atol=1e-7)


@pytest.mark.parametrize(("widths", "count"), [((6, 5), 3), ((6, 6), 4), ((70, 50), 2)])
def test_cca_matches_scikit_learn(widths, count):
    x, y = paired_rows(3, 60, widths)
    reduced = [PCA(min(2 * count, rows.shape[1]), svd_solver="full").fit_transform(rows) for rows in (x, y)]
    expected = CCA(count, tol=1e-24, max_iter=10**5).fit_transform(*reduced)[0]
    found = COUPLED_METHODS["cca"].couple(x, y, count)
    np.testing.assert_allclose(np.abs(found.scores), np.abs(expected / np.linalg.norm(expected, axis=0)), atol=1e-7)
    np.testing.assert_allclose(
        found.scores @ found.hidden, LinearRegression().fit(expected, y).predict(expected), atol=1e-6
    )


def test_joint_pca_is_the_pca_of_both_sides():
    x, y = paired_rows(1)
    found = COUPLED_METHODS["joint"].couple(x, y, 4)
    axes = PCA(4, svd_solver="full").fit(np.hstack([x, y])).components_
    np.testing.assert_allclose(mapping("joint", x, y, 4), np.linalg.pinv(axes[:, :9]) @ axes[:, 9:], atol=1e-10)
    np.testing.assert_allclose(np.abs(np.hstack([found.observed, found.hidden])), np.abs(axes), atol=1e-10)


def test_a_dcpca_model_is_principal_component_regression_in_the_observed_pose(hearts):
    subject = hearts["lv"].subjects[0]
    model = couple({name: cohort.without(subject) for name, cohort in hearts.items()}, "lv", "rv", components=5)
    poses = [best_pose(points, model.observed.mean.points) for points in hearts["lv"].points]
    x, y = (
        np.array([pose.apply(points).ravel() for pose, points in zip(poses, hearts[name].points, strict=True)])
        for name in ("lv", "rv")
    )
    pca = PCA(5, svd_solver="full").fit(x[1:])
    expected = LinearRegression().fit(pca.transform(x[1:]), y[1:]).predict(pca.transform(x[:1]))
    found = model.regress(hearts["lv"].points[0])["rv"].points
    np.testing.assert_allclose(poses[0].apply(found).ravel(), expected[0], atol=1e-6)
    steps = [model.shapes_at(row)["lv"].points - model.observed.mean.points for row in np.eye(5)]
    np.testing.assert_allclose([(step**2).sum() for step in steps], pca.explained_variance_, rtol=1e-7)


@pytest.mark.parametrize("method", COUPLED_METHODS)
def test_a_model_ignores_the_subjects_order_and_follows_a_pose(hearts, method):
    model = couple(hearts, "lv", ["rv", "epi"], method, 4)
    backward = {name: cohort.select(cohort.subjects[::-1]) for name, cohort in hearts.items()}
    for part, other in zip(
        model.parts, couple(backward | {"rv": hearts["rv"]}, "lv", ["rv", "epi"], method, 4).parts, strict=True
    ):
        np.testing.assert_allclose(part.modes, other.modes, atol=1e-6)
        np.testing.assert_allclose(part.spread, other.spread, atol=1e-6)
    turn, points = Rotation.random(rng=0).as_matrix(), hearts["lv"].points[3]
    np.testing.assert_allclose(
        model.regress(points @ turn + 40)["rv"].points, model.regress(points)["rv"].points @ turn + 40, atol=1e-8
    )
    follows = not np.allclose(model.shapes_at([2.0])["rv"].points, model.hidden[0].mean.points)
    assert follows == (method != "independent")


@pytest.mark.parametrize("method", ["dcpca", "joint", "independent"])
def test_the_spread_is_the_error_on_new_subjects(hearts, method):
    model, new = couple(hearts, "lv", "rv", method), synthetic_hearts(60, subdivisions=1, seed=5)
    misses = [model.regress(lv)["rv"].points - rv for lv, rv in zip(new["lv"].points, new["rv"].points, strict=True)]
    assert np.sqrt(3 * np.mean(np.square(misses)) / np.mean(model.hidden[0].spread ** 2)) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("method", COUPLED_METHODS)
def test_three_subjects_and_a_cohort_of_low_rank_are_enough(hearts, method):
    few = {name: cohort.select(cohort.subjects[:3]) for name, cohort in hearts.items()}
    assert couple(few, "lv", "rv", method).components == 1
    repeated = {name: replace(cohort, points=cohort.points[np.arange(30) % 3]) for name, cohort in hearts.items()}
    assert couple(repeated, "lv", "rv", method, 8).components == 2


def test_a_cohort_that_is_inside_out_gives_a_model_that_is_not(hearts):
    flipped = {name: replace(cohort, faces=cohort.faces[:, ::-1]) for name, cohort in hearts.items()}
    assert np.array_equal(couple(flipped, "lv", "rv").observed.mean.faces, hearts["lv"].faces)


def test_subjects_that_lack_a_structure_are_left_out(hearts):
    assert couple(hearts | {"rv": hearts["rv"].without("synthetic_heart_04")}, "lv", "rv").training_size == 29


def test_refusals(hearts):
    alike = hearts | {"lv": replace(hearts["lv"], points=hearts["lv"].points[[0] * 30])}
    bare = hearts | {"rv": replace(hearts["rv"], faces=np.empty((0, 3), int))}
    for arguments, cause in [
        ((hearts, "lv", "la"), "no structure named la"),
        ((hearts, "lv", ["rv", "lv"]), "named twice"),
        ((hearts, "lv", []), "at least one hidden"),
        ((hearts, "lv", "rv", "magic"), "unknown coupled method"),
        ((hearts, "lv", "rv", "dcpca", 30), "1 to 29 components"),
        ((alike, "lv", "rv"), "all alike"),
        ((bare, "lv", "rv"), "triangles"),
    ]:
        with pytest.raises(ShapeStudioError, match=cause):
            couple(*arguments)
