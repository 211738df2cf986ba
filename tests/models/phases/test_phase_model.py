import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.spatial.transform import Rotation
from tensorly import cp_tensor, tucker_to_tensor
from tensorly.decomposition import parafac, tucker

from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.shapes import Cohort
from shapestudio.geometry.topology import volume
from shapestudio.models.phases.cohort import PhaseCohort, phase_cohort
from shapestudio.models.phases.methods import PHASE_METHODS
from shapestudio.models.phases.model import fit_phases
from shapestudio.samples.phases import synthetic_beats


@pytest.fixture(scope="module")
def beats():
    return synthetic_beats(subjects=9, phases=4, subdivisions=1)


def with_points(cohort, points):
    return PhaseCohort(cohort.phases, Cohort(cohort.subjects, points.reshape(len(points), -1, 3), cohort.joined.faces))


def centred_tensor(cohort):
    """(N, T, M, 3)."""
    points = cohort.joined.points.reshape(len(cohort.subjects), len(cohort.phases), -1, 3)
    return points - points.mean(axis=0)


def largest_angle(model, fields):
    count = model.joined.components
    return subspace_angles(model.joined.basis.reshape(count, -1).T, fields.reshape(count, -1).T).max()


def test_tucker_spans_what_tensorly_finds(beats):
    core, factors = tucker(centred_tensor(beats), [3, 3, 3, 3], tol=1e-12)
    fields = tucker_to_tensor((core, factors), skip_factor=0)
    assert largest_angle(fit_phases(beats, "tucker", 3, "none"), fields) < 1e-3


def test_parafac_recovers_planted_terms_as_tensorly_does(beats):
    random = np.random.default_rng(0)
    factors = [random.normal(size=(size, 3)) for size in (9, 4, 42, 3)]
    factors[0] -= factors[0].mean(axis=0)
    planted = cp_tensor.cp_to_tensor((None, factors))
    model = fit_phases(with_points(beats, planted + beats.joined.points[0].reshape(4, -1, 3)), "parafac", 3, "none")
    for own in (factors, parafac(planted, 3, tol=1e-12, n_iter_max=500).factors):
        assert largest_angle(model, np.einsum("tl,ml,il->ltmi", *own[1:])) < 1e-3
    for field in model.joined.basis.reshape(3, 4, 42, 3):
        assert [
            np.linalg.matrix_rank(np.moveaxis(field, n, 0).reshape(field.shape[n], -1), 1e-8) for n in range(3)
        ] == [1] * 3


@pytest.mark.parametrize("method", PHASE_METHODS)
def test_a_subjects_pose_and_the_unit_do_not_matter(beats, method):
    turned = with_points(beats, beats.joined.points @ Rotation.random(9, rng=2).as_matrix() * 10 - 40)
    plain, other = (fit_phases(each, method, 4).joined for each in (beats, turned))
    np.testing.assert_allclose(other.explained_variance, plain.explained_variance, atol=1e-6)


def test_motion_between_phases_survives_the_alignment(beats):
    full = beats.joined.points[:, :42]
    cohorts = {"a": Cohort(beats.subjects, full), "b": Cohort(beats.subjects, full + np.array([0, 0, 7.0]))}
    model = fit_phases(phase_cohort(cohorts))
    np.testing.assert_allclose(np.linalg.norm(model.shape_at(1).points - model.shape_at(0).points, axis=1), 7, 0.03)


def test_the_slider_passes_through_every_phase(beats):
    model = fit_phases(beats, "pca")
    volumes = [volume(model.shape_at(position)) for position in np.linspace(0, 3, 13)]
    assert (np.diff(volumes) < 0).all()
    own = beats.joined.points[2].reshape(4, -1, 3)
    np.testing.assert_allclose(beats.shape_at("synthetic_03", 1.25).points, 0.75 * own[1] + 0.25 * own[2])
    np.testing.assert_allclose(model.reconstruct(beats, "synthetic_03")["phase_4"].points, own[3], atol=1e-6)
    with pytest.raises(ShapeStudioError, match="from 0 to 3"):
        model.shape_at(3.01)


def test_subjects_are_matched_by_name(organs, livers):
    later = livers.select(livers.subjects[:0:-1])
    cohort = phase_cohort({"early": livers, "late": later})
    assert cohort.subjects == livers.subjects[1:]
    np.testing.assert_array_equal(cohort.joined.points[:, :162], cohort.joined.points[:, 162:])
    with pytest.raises(NotCorrespondedError, match="late"):
        phase_cohort({"early": livers, "late": Cohort(livers.subjects, livers.points[:, :50])})
    with pytest.raises(ShapeStudioError, match="at least 2 phases"):
        phase_cohort({"early": livers})
