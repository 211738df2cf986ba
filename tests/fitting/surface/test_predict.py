import numpy as np
import pytest
import pyvista as pv
from scipy.spatial.transform import Rotation

from shapestudio.analysis.evaluation.coupled import scored
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.fitting.inversion import FitState, PosePrior, interior_points
from shapestudio.fitting.overlap import Reference
from shapestudio.fitting.surface.predict import predict
from shapestudio.fitting.surface.silhouette import silhouette_surface
from shapestudio.geometry.polydata import to_polydata
from shapestudio.geometry.topology import area, centroid, volume
from shapestudio.models.coupled.registry import COUPLED_METHODS
from shapestudio.models.coupled.training import couple
from shapestudio.samples.hearts import synthetic_hearts
from shapestudio.samples.teacups import synthetic_teacup_silhouette, synthetic_teacups


@pytest.fixture(scope="module")
def hearts():
    return synthetic_hearts(30, subdivisions=3)


@pytest.fixture(scope="module")
def model(hearts):
    return couple(hearts, "lv", ["rv", "epi"])


@pytest.fixture(scope="module")
def cases():
    new = synthetic_hearts(8, subdivisions=3, seed=9)
    return [{name: cohort.surface(subject) for name, cohort in new.items()} for subject in new["lv"].subjects]


def remeshed(surface):
    mesh = to_polydata(surface).subdivide(1)
    order = np.random.default_rng(0).permutation(mesh.n_points)
    return Surface(mesh.points[order], np.argsort(order)[mesh.regular_faces])


def middle(surface):
    return interior_points(surface).mean(axis=0)


def rms(first, second):
    return np.sqrt(3 * np.mean((first.points - second.points) ** 2))


@pytest.mark.parametrize("method", COUPLED_METHODS)
def test_each_method_recovers_a_shape_of_its_own_basis(hearts, method):
    model = couple(hearts, "lv", "rv", method, 3)
    turn, deviations = Rotation.from_rotvec([0.1, -0.05, 0.2]).as_matrix(), [1.2, -0.8, 0.5]
    truth = {name: each.with_points(each.points @ turn + 30) for name, each in model.shapes_at(deviations).items()}
    found = predict(model, remeshed(truth["lv"]))
    np.testing.assert_allclose(found.deviations, deviations, atol=0.1)
    assert rms(found.surfaces["rv"], truth["rv"]) < 0.7


def test_new_subjects_are_predicted_better_than_by_the_baseline_and_within_the_uncertainty(model, cases):
    pairs = [(predict(model, remeshed(case["lv"]), middle(case["rv"])), case) for case in cases]
    for name in ("rv", "epi"):
        coupled, baseline = (
            np.mean([Reference(case[name]).mean_distance(getattr(each, kind)[name]) for each, case in pairs])
            for kind in ("surfaces", "baseline")
        )
        assert coupled < 0.8 * baseline
    errors = np.array([rms(each.surfaces["rv"], case["rv"]) for each, case in pairs])
    expected = np.mean([each.uncertainty["rv"] ** 2 for each, _ in pairs])
    assert 0.5 < np.sqrt(np.mean(errors**2) / expected) < 1.5


def test_refinement_carries_an_unknown_bulge_to_the_wall_around_it(model, cases):
    tip = cases[0]["lv"].points[:, 0].argmax()
    weights = np.exp(-((cases[0]["lv"].points - cases[0]["lv"].points[tip]) ** 2).sum(axis=1) / 14**2)
    truth = {
        name: cases[0][name].with_points(cases[0][name].points + np.outer(weights, (5, 0, 0))) for name in ("lv", "epi")
    }
    plain, refined = (scored(predict(model, truth["lv"], refine=each), truth).errors for each in (False, True))
    for name in truth:
        assert refined[name][weights > 0.5].mean() < 0.7 * plain[name][weights > 0.5].mean()


@pytest.mark.parametrize("turn", [(0, 0, 2.8), (2.0, -1.0, 0.5), (0, 3.1, 0)])
def test_the_click_settles_any_rotation(model, cases, turn):
    rotation = Rotation.from_rotvec(turn).as_matrix()
    truth = {name: each.with_points(each.points @ rotation - 300) for name, each in cases[0].items()}
    found = predict(model, truth["lv"], middle(truth["rv"]))
    assert found.used_toward
    assert min(scored(found, truth).dice.values()) > 0.85


def test_the_baseline_keeps_the_mean_shape_and_winding_does_not_matter(hearts, cases):
    model, lv = couple(hearts, "lv", "rv", "independent"), cases[1]["lv"]
    found = predict(model, lv, middle(cases[1]["rv"]))
    assert volume(found.surfaces["rv"]) == pytest.approx(volume(model.hidden[0].mean))
    np.testing.assert_allclose(found.baseline["rv"].points, found.surfaces["rv"].points)
    flipped = predict(model, Surface(lv.points, lv.faces[:, ::-1]), middle(cases[1]["rv"]))
    np.testing.assert_allclose(flipped.surfaces["rv"].points, found.surfaces["rv"].points)


def test_a_click_in_a_structure_around_the_observed_one_is_not_used(hearts, cases):
    model, lv = couple(hearts, "lv", ["epi", "rv"]), cases[0]["lv"]
    found = predict(model, lv, lv.points[0])
    assert not found.used_toward
    assert np.array_equal(found.surfaces["rv"].points, predict(model, lv).surfaces["rv"].points)


def test_the_priors_slope_is_that_of_its_cost(model):
    prior = PosePrior(model, (-40, 12, 5))
    state = FitState(Rotation.from_rotvec([0.01, -0.02, 0.03]).as_matrix(), np.ones(3), np.array([0.5, -1.0]))
    free = [0, 1, 2, 6, 7]
    steps = 1e-6 * np.eye(8)[free]
    numeric = [(prior.terms(state.moved(-step))[0] - prior.terms(state.moved(step))[0]) / 2e-6 for step in steps]
    np.testing.assert_allclose(prior.terms(state)[2][free], numeric, rtol=0.02, atol=0.05)


def test_wrong_input_is_refused(model, cases):
    lv, rv = cases[0]["lv"], cases[0]["rv"]
    for arguments, cause in [
        ((rv,), "not like the model's lv"),
        ((lv.with_points(lv.points / 10),), "times the size"),
        ((lv.with_points(lv.points * (1, 1, 0)),), "is a solid, and this shape is flat"),
        ((Surface(lv.points),), "no triangles"),
        ((lv, middle(rv) + 300), "cannot be inside rv"),
        ((lv, middle(lv)), "cannot be inside rv"),
        ((lv, (1, np.nan, 3)), "three finite numbers"),
    ]:
        with pytest.raises(ShapeStudioError, match=cause):
            predict(model, *arguments)


@pytest.mark.parametrize("tones", [(0, 1), (240, 30)])
def test_a_silhouette_is_its_largest_figure_in_either_polarity(tones):
    x, z = np.indices((90, 70))
    figure = (np.hypot(x - 50, z - 30) < 20) | (np.hypot(x - 8, z - 8) < 3)
    found = silhouette_surface(Volume(np.where(figure, tones[1], tones[0])[:, None], np.diag([0.5, 1, 0.5, 1])))
    assert area(found) == pytest.approx(100 * np.pi, rel=0.015)
    np.testing.assert_allclose(centroid(found), (25, 0, 15), atol=0.02)
    with pytest.raises(ShapeStudioError, match="blank"):
        silhouette_surface(Volume(np.ones((9, 9, 1)), np.eye(4)))


def test_a_silhouette_gives_the_whole_cup():
    model, case = couple(synthetic_teacups(), "section", "cup"), synthetic_teacup_silhouette(1)
    found = predict(model, silhouette_surface(case.image))
    assert rms(found.surfaces["cup"], case.truth["cup"]) < 0.2 * rms(found.baseline["cup"], case.truth["cup"])
    assert np.abs(found.surfaces["section"].points[:, 1]).max() < 0.1


def test_overlap_of_concentric_spheres():
    inner, outer = (Surface(m.points, m.regular_faces) for m in (pv.Icosphere(10, nsub=4), pv.Icosphere(12, nsub=4)))
    assert Reference(inner).mean_distance(outer) == pytest.approx(2, abs=0.01)
    assert Reference(inner).dice(outer) == pytest.approx(2 * 10**3 / (10**3 + 12**3), abs=0.003)
    assert np.isnan(Reference(Surface(inner.points, inner.faces[1:])).dice(outer))
