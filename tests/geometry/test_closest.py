import numpy as np
import pytest
import pyvista as pv
from hypothesis import given
from hypothesis import strategies as st

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.geometry.closest import SurfaceLocator, distances_to
from shapestudio.geometry.polydata import to_polydata
from shapestudio.geometry.sampling import spread_order, surface_samples


@given(st.integers(0, 10**6))
def test_triangles_of_very_different_sizes_agree_with_vtk(seed):
    random = np.random.default_rng(seed)
    corners = random.normal(0, 5, (60, 1, 3)) + random.normal(size=(60, 3, 3)) * random.lognormal(0, 1.2, (60, 1, 1))
    soup = Surface(corners.reshape(-1, 3), np.arange(180).reshape(-1, 3))
    queries = random.normal(size=(80, 3)) * random.choice([3, 40], (80, 1))
    found = SurfaceLocator(soup).closest(queries)
    theirs = to_polydata(soup).find_closest_cell(queries, return_closest_point=True)[1]
    assert (found.distances <= np.linalg.norm(theirs - queries, axis=1) + 1e-9).all()
    assert found.weights.min() > -1e-12
    np.testing.assert_allclose(np.einsum("kc,kci->ki", found.weights, corners[found.faces]), found.points, atol=1e-9)
    np.testing.assert_allclose(np.linalg.norm(found.points - queries, axis=1), found.distances)


def test_distances_to_a_cube():
    cube = pv.Cube().triangulate().clean()
    queries = np.random.default_rng(0).normal(0, 0.6, (500, 3))
    beyond = np.abs(queries) - 0.5
    truth = np.linalg.norm(np.maximum(beyond, 0), axis=1) - np.minimum(beyond.max(axis=1), 0)
    np.testing.assert_allclose(distances_to(queries, Surface(cube.points, cube.regular_faces)), truth, atol=1e-12)


def test_triangles_without_area_and_no_queries():
    line = Surface([[0, 0, 0], [1, 0, 0], [2, 0, 0]], [[0, 1, 2], [1, 1, 1]])
    np.testing.assert_allclose(distances_to(np.array([[1.5, 2, 0], [5, 0, 4]]), line), [2, 5])
    assert distances_to(np.empty((0, 3)), line).shape == (0,)
    with pytest.raises(ShapeStudioError, match="triangles"):
        SurfaceLocator(Surface(line.points))


def test_samples_follow_area_and_spread_out():
    pair = Surface([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 5], [3, 0, 5], [0, 3, 5]], [[0, 1, 2], [3, 4, 5]])
    points, normals = surface_samples(pair, 1000)
    assert (points[:, 2] < 1).sum() == pytest.approx(100, abs=1)
    np.testing.assert_allclose(normals, np.tile([0, 0, 1], (1000, 1)))
    assert list(spread_order(np.arange(9.0)[:, None] * [1, 0, 0], 3)) == [0, 8, 4]
