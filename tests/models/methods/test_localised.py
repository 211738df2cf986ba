import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from shapestudio.analysis.evaluation.reconstruction import evaluate
from shapestudio.core.shapes import Cohort
from shapestudio.geometry.procrustes import align_shapes
from shapestudio.models.fit import fit
from shapestudio.models.training import Training
from shapestudio.samples.organs import synthetic_organs
from shapestudio.study.loading.cohorts import load_cohort
from shapestudio.study.storage.models import load_model, save_model


def left_out_share(shapes):
    rows = shapes.reshape(len(shapes), -1)
    missed = 0.0
    for index, row in enumerate(rows):
        others = np.delete(rows, index, axis=0)
        centre = others.mean(axis=0)
        weights = np.linalg.lstsq((others - centre).T, row - centre, rcond=1e-9)[0]
        missed += ((row - centre - weights @ (others - centre)) ** 2).sum()
    return missed / sum(((row - np.delete(rows, n, axis=0).mean(axis=0)) ** 2).sum() for n, row in enumerate(rows))


def full_covariance(shapes):
    """The documented formula as a 3M × 3M matrix."""
    mean, cohort = shapes.mean(axis=0), np.cov(shapes.reshape(len(shapes), -1).T)
    scaled = np.sqrt(3) * cdist(mean, mean) / np.sqrt(mean.var(axis=0).sum())
    near, share = (1 + scaled) * np.exp(-scaled), min(left_out_share(shapes), 0.3)
    damped = cohort * np.kron(1 - 3 * share + 2 * share * near, np.ones((3, 3)))
    return damped + share * np.diag(cohort).mean() * np.kron(near, np.eye(3))


def aligned(cohort):
    return Cohort(cohort.subjects, align_shapes(cohort.points), cohort.faces)


def test_novelty_is_what_the_other_shapes_leave_unexplained(livers):
    assert Training(livers.points, "rigid").leave_one_out_residual() == pytest.approx(
        left_out_share(aligned(livers).points), 1e-5
    )


def test_a_cohort_of_two_traits_has_no_novelty_and_the_modes_of_pca(livers):
    random = np.random.default_rng(0)
    points = livers.points[0] + np.tensordot(random.normal(size=(10, 2)), livers.points[1:3] - livers.points[0], 1) / 9
    cohort = Cohort(livers.subjects, points, livers.faces)
    model = fit(cohort, "localised", 20, "none")
    assert Training(points, "none").leave_one_out_residual() < 1e-6
    assert model.components == 20
    assert model.explained_variance[:2].sum() > 0.9999


def test_modes_are_the_eigenvectors_of_the_full_covariance(livers):
    cohort = aligned(livers)
    model = fit(cohort, "localised", 40, "none")
    values, vectors = np.linalg.eigh(full_covariance(cohort.points))
    np.testing.assert_allclose(model.standard_deviations**2, values[:-41:-1], rtol=1e-5)
    np.testing.assert_allclose(np.abs(model.basis.reshape(40, -1) @ vectors[:, :-41:-1]), np.eye(40), atol=1e-3)


def test_with_more_points_than_anchors_little_of_the_covariance_is_lost():
    cohort = aligned(synthetic_organs(7, 3)["kidney"])
    cohort = Cohort(cohort.subjects, cohort.points[:, :400])
    rows, covariance = fit(cohort, "localised", 30, "none").basis.reshape(30, -1), full_covariance(cohort.points)
    np.testing.assert_allclose(rows @ rows.T, np.eye(30), atol=1e-10)
    assert np.trace(rows @ covariance @ rows.T) > 0.995 * np.linalg.eigvalsh(covariance)[-30:].sum()


@pytest.mark.parametrize("align", ["rigid", "similarity"])
def test_all_the_modes_together_give_any_shape(livers, align):
    model = fit(livers.without("synthetic_01"), "localised", 3 * 162 - 7, align)
    assert model.reconstruct(livers.surface("synthetic_01")).errors.mean() < 0.01


def test_errors_fall_past_the_limit_of_pca_in_any_pose_and_unit(livers):
    errors = evaluate(livers, ["pca", "localised"], [8, 45]).errors
    assert errors["localised"].euclidean_mean[:, 1].mean() < 0.75 * errors["pca"].euclidean_mean.mean()
    turned = livers.points @ Rotation.random(len(livers), rng=1).as_matrix() / 1000 + 3
    again = evaluate(Cohort(livers.subjects, turned, livers.faces), ["localised"], [8, 45]).errors["localised"]
    np.testing.assert_allclose(again.euclidean_mean * 1000, errors["localised"].euclidean_mean, rtol=1e-6)


def test_samples_leave_the_span_of_the_cohort_also_after_saving(livers, tmp_path):
    save_model(tmp_path / "liver.ssm", fit(livers, "localised"))
    draws = load_model(tmp_path / "liver.ssm").truncated(30).sample_deviations(4000)
    np.testing.assert_allclose(np.cov(draws.T), np.eye(30), atol=0.08)


def test_real_livers_beat_both_pca_and_2dpca(shared_data):
    cohort = load_cohort(shared_data / "chaos/corresponded/liver")
    errors = evaluate(cohort, ["pca", "2dpca", "localised"], [*range(1, 19), 45]).errors
    pca, twod, localised = (each.euclidean_mean.mean(axis=0) for each in errors.values())
    assert (localised[:15] < 1.1 * pca[:15]).all()
    assert localised[-1] < min(0.95 * twod[14], 0.75 * pca.min())
