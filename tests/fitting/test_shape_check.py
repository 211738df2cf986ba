import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.fitting.completion.complete import complete
from shapestudio.fitting.shape_check import check_shape
from shapestudio.fitting.surface.predict import predict
from shapestudio.models.coupled.training import couple
from shapestudio.models.fit import fit
from shapestudio.samples.organs import synthetic_organs


@pytest.fixture(scope="module")
def cohorts():
    return synthetic_organs(subjects=14, subdivisions=3)


def trained(cohort, subjects=8, **settings):
    return fit(cohort.select(cohort.subjects[:subjects]), **settings)


def raw(points, faces, seed=0):
    """In a random pose, with its points in a random order."""
    order = np.random.default_rng(seed).permutation(len(points))
    return Surface(points[order] @ Rotation.random(rng=seed).as_matrix() + 40, np.argsort(order)[faces])


@pytest.mark.parametrize(("subjects", "align"), [(2, "rigid"), (8, "none"), (8, "similarity")])
def test_sound_unseen_subjects_pass_even_a_poor_model(cohorts, subjects, align):
    for cohort in cohorts.values():
        model = trained(cohort, subjects, components=1, align=align)
        for seed, (points, size) in enumerate(zip(cohort.points[-3:], (0.7, 1.0, 1.4), strict=True)):
            check_shape(model, raw(points * size, cohort.faces[:, :: (-1) ** seed], seed))
            assert np.isfinite(model.reconstruct(points * size).errors).all()


@pytest.mark.parametrize("unit", [0.001, 0.1, 1 / 25.4, 1000])
def test_another_unit_is_refused_unless_the_model_has_no_size(cohorts, unit):
    livers = cohorts["liver"]
    model, points = trained(livers), livers.points[-1] * unit
    for attempt in (lambda: model.reconstruct(points), lambda: check_shape(model, raw(points, livers.faces))):
        with pytest.raises(ShapeStudioError, match="times the size"):
            attempt()
    sizeless = trained(livers, align="similarity")
    check_shape(sizeless, raw(points, livers.faces))
    assert sizeless.reconstruct(points).errors == pytest.approx(unit * sizeless.reconstruct(points / unit).errors)


def test_another_organ_is_refused_wherever_a_model_meets_a_shape(cohorts):
    model, coupled = trained(cohorts["liver"]), couple(cohorts, "liver", "spleen")
    kidney = raw(cohorts["kidney"].points[-1], cohorts["kidney"].faces)
    for attempt, which in ((check_shape, model), (predict, coupled), (complete, model)):
        with pytest.raises(ShapeStudioError, match="model's liver"):
            attempt(which, kidney)


def test_the_other_side_is_refused(cohorts):
    livers = cohorts["liver"]
    model, mirrored = trained(livers), livers.points[-1] * (1, -1, 1)
    for attempt in (lambda: model.reconstruct(mirrored), lambda: check_shape(model, raw(mirrored, livers.faces))):
        with pytest.raises(ShapeStudioError, match="mirror image"):
            attempt()


def test_landmarks_in_another_order_are_refused(cohorts):
    landmarks = Cohort(cohorts["liver"].subjects, cohorts["liver"].points[:, :12])
    with pytest.raises(ShapeStudioError, match="another correspondence"):
        trained(landmarks).reconstruct(np.roll(landmarks.points[-1], 3, axis=0))
