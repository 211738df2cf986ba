"""The paper's four methods against scikit-learn, tensorly and the printed equations."""

import numpy as np
import pytest
from sklearn.decomposition import PCA
from tensorly.decomposition import parafac, tucker

from shapestudio.core.shapes import Cohort
from shapestudio.models.fit import fit
from shapestudio.models.methods.tucker import tucker_method

pytestmark = pytest.mark.filterwarnings("ignore:Trying to compute SVD")


@pytest.fixture
def split(livers):
    return livers.without("synthetic_01"), livers.points[0]


def least_squares(basis, offset):
    return (basis @ np.linalg.lstsq(basis, offset.ravel())[0]).reshape(-1, 3)


def test_pca(split):
    training, shape = split
    oracle = PCA(5, svd_solver="full").fit(training.points.reshape(len(training), -1))
    model = fit(training, "pca", 5, "none")
    expected = oracle.inverse_transform(oracle.transform(shape.reshape(1, -1))).reshape(-1, 3)
    np.testing.assert_allclose(model.reconstruct(shape).surface.points, expected, atol=1e-8)
    np.testing.assert_allclose(model.explained_variance, oracle.explained_variance_ratio_)
    np.testing.assert_allclose(model.standard_deviations**2, oracle.explained_variance_)


def test_2dpca_from_the_image_scatter_matrix(split):
    training, shape = split
    mean = training.points.mean(axis=0)
    axes = np.linalg.eigh(sum((each - mean) @ (each - mean).T for each in training.points))[1][:, -5:]
    found = fit(training, "2dpca", 5, "none").reconstruct(shape)
    np.testing.assert_allclose(found.surface.points, mean + axes @ axes.T @ (shape - mean), atol=1e-8)
    assert len(found.coefficients) == 15


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("count", [1, 3, 6])
def test_parafac_and_tucker(split, count, centred):
    training, shape = split
    origin = training.points.mean(axis=0) * centred
    tensor = np.ascontiguousarray((training.points - origin).T)
    _, (a, b, _) = parafac(tensor, count, random_state=0)
    core, (c, d, _) = tucker(tensor, [3, count, count], random_state=0)
    bases = {"parafac": np.einsum("il,ml->mil", a, b), "tucker": np.einsum("pqr,ip,mq->mir", core, c, d)}
    for method, basis in bases.items():
        found = fit(training, method, count, "none", centred).reconstruct(shape).surface.points
        np.testing.assert_allclose(found, origin + least_squares(basis.reshape(-1, count), shape - origin), atol=1e-3)


def test_tucker_with_a_full_point_mode_is_pca(split):
    training, shape = split
    full = fit(training, tucker_method(point_rank=3 * len(training)), 4).reconstruct(shape)
    np.testing.assert_allclose(full.errors, fit(training, "pca", 4).reconstruct(shape).errors, atol=1e-7)


def test_parafac_in_single_precision_steps_agrees_with_tensorly():
    random = np.random.default_rng(4)
    points = random.normal(size=(111, 260, 3)) * np.geomspace(10, 0.1, 260)[:, None] + random.normal(0, 50, (260, 3))
    training, mean = Cohort(tuple(map(str, range(110))), points[1:]), points[1:].mean(axis=0)
    _, (a, b, _) = parafac(np.ascontiguousarray((points[1:] - mean).T), 3, random_state=0)
    expected = mean + least_squares(np.einsum("il,ml->mil", a, b).reshape(-1, 3), points[0] - mean)
    np.testing.assert_allclose(
        fit(training, "parafac", 3, "none").reconstruct(points[0]).surface.points, expected, atol=1e-3
    )
