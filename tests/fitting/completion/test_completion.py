import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shapestudio.core.errors import Cancelled, ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.fitting.completion.caps import cap_faces
from shapestudio.fitting.completion.complete import complete, complete_from_landmarks
from shapestudio.geometry.closest import SurfaceLocator, distances_to
from shapestudio.geometry.mesh import vertex_normals, without_unused_points
from shapestudio.geometry.polydata import to_polydata
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.sampling import spread_order
from shapestudio.geometry.topology import boundary_edges, face_areas
from shapestudio.models.fit import fit
from shapestudio.samples.organs import synthetic_organs


@pytest.fixture(scope="module")
def cohort():
    return synthetic_organs(subjects=20, subdivisions=3)["liver"]


@pytest.fixture(scope="module")
def training(cohort):
    return cohort.select(cohort.subjects[6:])


@pytest.fixture(scope="module")
def model(training):
    return fit(training)


def cut(cohort, index, kind="open"):
    """A subject in a random pose, what is left when a plane takes 30% of its points, and which those are."""
    turn = Rotation.random(rng=index).as_matrix()
    truth = Surface(cohort.points[index] @ turn + 50, cohort.faces)
    level = np.quantile(truth.points[:, 2], 0.7)
    missing = truth.points[:, 2] > level
    if kind == "capped":
        mesh = to_polydata(truth).clip_closed_surface("-z", origin=(0, 0, level)).triangulate()
        return truth, Surface(mesh.points, mesh.regular_faces), missing
    fragment = without_unused_points(Surface(truth.points, truth.faces[~missing[truth.faces].any(axis=1)]))
    if kind == "stitched":
        rim = boundary_edges(fragment.faces)
        fan = np.column_stack([rim[:, ::-1], np.full(len(rim), len(fragment.points))])
        points = np.vstack([fragment.points, fragment.points[rim[:, 0]].mean(axis=0)])
        fragment = Surface(points, np.vstack([fragment.faces, fan]))
    return truth, fragment, missing


def error_and_coverage(found, points):
    closest = SurfaceLocator(found.surface).closest(points)
    intervals = found.uncertainty[found.surface.faces[closest.faces]].mean(axis=1)
    return closest.distances.mean(), (closest.distances < intervals).mean()


def error_of_the_mean(model, truth, known, missing):
    placed = best_pose(model.mean.points[known], truth.points[known]).apply(model.mean.points)
    return distances_to(truth.points[missing], truth.with_points(placed)).mean()


@pytest.mark.parametrize("kind", ["open", "capped", "stitched"])
def test_the_missing_part_beats_the_mean_and_lies_within_its_interval(cohort, model, kind):
    rows = []
    for index in range(5):
        truth, fragment, missing = cut(cohort, index, kind)
        found = complete(model, fragment)
        rows.append(
            [*error_and_coverage(found, truth.points[missing]), error_of_the_mean(model, truth, ~missing, missing)]
        )
        assert distances_to(found.surface.points[found.observed], truth).mean() < 0.4
        assert 0.2 < (~found.observed).mean() < 0.5
        assert found.uncertainty[~found.observed].mean() > 2 * found.uncertainty[found.observed].mean()
    error, coverage, baseline = np.mean(rows, axis=0)
    assert error < 0.7 * baseline
    assert 0.8 < coverage < 0.995


@pytest.mark.parametrize(
    "settings", [{"method": "localised"}, {"method": "2dpca", "align": "none"}, {"method": "parafac", "centred": False}]
)
def test_any_model_completes(cohort, training, settings):
    model, rows = fit(training, **settings), []
    for truth, fragment, missing in (cut(cohort, index) for index in range(5)):
        error, _ = error_and_coverage(complete(model, fragment), truth.points[missing])
        rows.append([error, error_of_the_mean(model, truth, ~missing, missing)])
    error, baseline = np.mean(rows, axis=0)
    assert error < 0.7 * baseline


def test_pose_unit_and_winding_do_not_matter(cohort, training, model):
    fragment, turn = cut(cohort, 2)[1], Rotation.random(rng=9).as_matrix()
    plain = complete(model, fragment)
    in_metres = fit(Cohort(training.subjects, training.points / 1000, training.faces))
    moved = complete(in_metres, fragment.with_points(fragment.points @ turn / 1000 + 2))
    np.testing.assert_allclose((moved.surface.points - 2) @ turn.T * 1000, plain.surface.points, atol=1e-4)
    np.testing.assert_allclose(moved.uncertainty * 1000, plain.uncertainty, atol=1e-4)
    np.testing.assert_array_equal(complete(model, fragment).surface.points, plain.surface.points)
    inverted = complete(model, Surface(fragment.points, fragment.faces[:, ::-1]))
    assert distances_to(inverted.surface.points, plain.surface).mean() < 0.5


def test_only_a_model_without_size_takes_another_unit(cohort, training, model):
    truth, fragment, missing = cut(cohort, 3)
    small = fragment.with_points(fragment.points / 10)
    found = complete(fit(training, align="similarity"), small)
    error, _ = error_and_coverage(found, truth.points[missing] / 10)
    assert 10 * error < error_of_the_mean(model, truth, ~missing, missing)
    with pytest.raises(ShapeStudioError, match="in mm"):
        complete(model, small)


def test_samples_spread_as_the_interval_says(cohort, model):
    truth = cut(cohort, 0)[0]
    found = complete_from_landmarks(model, {index: truth.points[index] for index in range(12)}, samples=150)
    offsets = np.array([sample.points - found.surface.points for sample in found.samples])
    across = np.abs((offsets * vertex_normals(found.surface.points, truth.faces)).sum(axis=2))
    assert (across < found.uncertainty)[:, 12:].mean() == pytest.approx(0.9, abs=0.03)
    np.testing.assert_allclose(found.surface.points[:12], truth.points[:12], atol=0.3)
    assert error_and_coverage(found, truth.points)[0] < 0.6 * error_of_the_mean(model, truth, slice(12), slice(None))


def test_bare_points_need_no_order(cohort, model):
    truth = cut(cohort, 4)[0]
    error, coverage = error_and_coverage(complete(model, truth.points[spread_order(truth.points, 40)]), truth.points)
    assert error < 0.6 * error_of_the_mean(model, truth, slice(None), slice(None))
    assert coverage > 0.8


def test_the_shape_passes_through_a_few_bare_points(cohort, model):
    for index in range(2):
        points = cut(cohort, index)[0].points[::70]
        found = complete(model, points)
        assert np.sqrt(np.mean(distances_to(points, found.surface) ** 2)) == pytest.approx(found.misfit)
        assert found.misfit < 1


def test_both_caps_of_a_slab_are_found_and_nothing_else(cohort):
    mesh = to_polydata(cohort.surface("synthetic_01"))
    for sign in (-1, 1):
        mesh = mesh.clip_closed_surface((sign, 0, 0), origin=np.array(mesh.center) - np.array([40 * sign, 0, 0]))
    slab = Surface(mesh.points, mesh.triangulate().regular_faces)
    flat = np.ptp(slab.points[slab.faces, 0], axis=1) < 1e-4
    assert face_areas(slab)[cap_faces(slab) != flat].sum() < 0.01 * face_areas(slab)[flat].sum()


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.eye(3) * 50, "at least 4"),
        (np.outer(range(9), [9.0, 8.0, 7.0]), "one line"),
        (np.full((5, 3), np.nan), "finite"),
        (np.random.default_rng(0).uniform(0, 200, (300, 3)), "does not look like"),
    ],
)
def test_bad_input_is_refused(model, points, cause):
    with pytest.raises(ShapeStudioError, match=cause):
        complete(model, points)


def test_it_can_be_cancelled(cohort, model):
    progress = Progress(lambda fraction, _: fraction > 0.3 and progress.cancel())
    with pytest.raises(Cancelled):
        complete(model, cut(cohort, 0)[1], progress=progress)
