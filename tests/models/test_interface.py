"""What every method in the registry must do."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.geometry.procrustes import align_shapes
from shapestudio.models.fit import fit, most_components
from shapestudio.models.registry import METHODS
from shapestudio.study.storage.models import load_model, save_model

pytestmark = pytest.mark.parametrize("method", METHODS)


def scattered(points, seed):
    rng = np.random.default_rng(seed)
    return Rotation.random(rng=rng).apply(np.array(points)) + rng.normal(0, 300, 3)


def test_results_repeat_to_the_byte_and_survive_a_file(method, livers, tmp_path):
    for name in "ab":
        save_model(tmp_path / name, model := fit(livers, method, 4))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert livers.subjects[0].encode() not in (tmp_path / "a").read_bytes()
    shape = livers.points[0]
    np.testing.assert_array_equal(load_model(tmp_path / "a").coefficients(shape), model.coefficients(shape))


@pytest.mark.parametrize("align", ["rigid", "similarity"])
def test_a_reconstruction_lies_in_the_shapes_own_frame(method, align, livers):
    model, shape = fit(livers.without("synthetic_01"), method, 4, align), livers.points[0]
    size = 2.5 if align == "similarity" else 1.0
    moved = model.reconstruct(scattered(size * shape, 1)).surface.points
    np.testing.assert_allclose(moved, scattered(size * model.reconstruct(shape).surface.points, 1), atol=1e-6)


def test_the_cohorts_poses_and_order_do_not_matter(method, livers):
    posed = np.array([scattered(points, seed) for seed, points in enumerate(livers.points)])
    tidy, untidy = fit(livers, method, 3), fit(Cohort(livers.subjects[::-1], posed[::-1], livers.faces), method, 3)
    shape = livers.points[0]
    np.testing.assert_allclose(untidy.reconstruct(shape).errors, tidy.reconstruct(shape).errors, atol=1e-4)


def test_a_reconstruction_is_a_projection(method, livers):
    model = fit(livers, method, 4, "none")
    once = model.reconstruct(livers.points[0])
    assert model.reconstruct(once.surface).errors.max() < 1e-4
    assert model.reconstruct(model.mean).errors.max() < 1e-6
    assert len(once.coefficients) == len(model.mode_names)


def test_explained_variance_is_what_reconstruction_removes(method, livers):
    model = fit(livers, method, 5)
    if model.method.multilinear:  # its shares are those of its linear modes
        model = replace(model, method_name="tucker")
    total = align_shapes(livers.points).var(axis=0).sum() * len(livers)
    for count in (2, 5):
        left = sum((model.truncated(count).reconstruct(shape).errors ** 2).sum() for shape in livers.points)
        assert model.explained_variance[:count].sum() == pytest.approx(1 - left / total, abs=1e-6)


def test_modes_and_samples_are_in_the_cohorts_standard_deviations(method, livers):
    model = fit(livers, method, 3, "none")
    scores = model.scores(livers)
    expected = np.corrcoef(scores.T)
    if model.mode_variances is None:
        np.testing.assert_allclose(model.standard_deviations, scores.std(axis=0, ddof=1), rtol=1e-6)
    else:  # the method brings independent modes with variances of its own
        expected = np.eye(len(expected))
    assert model.standardised(model.coefficients(model.mode(1, 2.0)))[1] == pytest.approx(2.0)
    np.testing.assert_allclose(np.cov(model.sample_deviations(20_000).T), expected, atol=0.05)
    np.testing.assert_array_equal(model.sample(2, seed=7)[1].points, model.sample(2, seed=7)[1].points)


def test_the_smallest_cohort_and_one_of_low_rank(method, livers):
    assert fit(livers.select(livers.subjects[:2]), method).components >= 1
    line = livers.points[0] + np.linspace(-1, 1, 6)[:, None, None] * (livers.points[1] - livers.points[0])
    model = fit(Cohort(tuple("abcdef"), line, livers.faces), method, 4, "none")
    assert model.reconstruct(line[0]).errors.mean() < 0.5 * np.linalg.norm(line[0] - line.mean(axis=0), axis=1).mean()


def test_refusals(method, livers):
    with pytest.raises(ShapeStudioError, match="components"):
        fit(livers, method, most_components(livers, method) + 1)
    with pytest.raises(ShapeStudioError, match="at least 2 subjects"):
        fit(livers.select(livers.subjects[:1]), method)
    with pytest.raises(ShapeStudioError, match="all alike"):
        fit(replace(livers, points=np.repeat(livers.points[:1], len(livers), axis=0)), method)
    with pytest.raises(NotCorrespondedError):
        fit(livers, method, 2).reconstruct(Surface(livers.points[0], livers.faces[1:]))
