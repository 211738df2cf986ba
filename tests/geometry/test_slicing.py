import numpy as np
import pytest
import pyvista as pv
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.geometry.slicing import VIEWS, Plane, contour, plane_bounds, resampled, slice_step, view_plane

SLOPE = np.array([0.5, -2.0, 1.25])


def ramp(axes):
    """A volume whose value is a linear function of the place in the world."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = axes * (1.0, 1.5, 4.0), (3, -20, 7)
    grid = Volume(np.zeros((20, 16, 9)), matrix)
    return grid.with_values(grid.to_world(np.moveaxis(np.indices((20, 16, 9)), 0, -1)) @ SLOPE)


@given(st.integers(0, 10**6), st.sampled_from(list(VIEWS)), st.booleans())
def test_an_oblique_scan_is_resampled_where_it_lies(seed, view, along_scan):
    image = ramp(Rotation.random(rng=seed).as_matrix())
    plane = view_plane(image, view, along_scan)
    pixels = resampled(image, plane, [(-3, -2), (3, 2)], (6, 4))
    places = np.stack(np.meshgrid(np.arange(-2.5, 3), np.arange(-1.5, 2)), axis=-1)
    np.testing.assert_allclose(pixels, plane.to_world(places) @ SLOPE, atol=1e-4)
    low, high = plane_bounds(image, plane)
    framed = resampled(image, plane, [low - 9, high + 9], (12, 12))
    assert np.isnan(framed[[0, -1]]).all()
    assert np.isnan(framed[:, [0, -1]]).all()


def test_views_face_the_same_way_however_the_voxels_are_stored():
    tilt = Rotation.from_rotvec([0.2, 0.1, -0.15]).as_matrix()
    image = ramp(tilt @ np.array([[0, 0, -1], [-1, 0, 0], [0, -1, 0]]))
    for view, step in (("axial", 1.5), ("sagittal", 4.0), ("coronal", 1.0)):
        plane = view_plane(image, view)
        np.testing.assert_allclose([plane.right, plane.down], np.array(VIEWS[view]) @ tilt.T, atol=1e-12)
        assert slice_step(image, plane) == pytest.approx(step)


def test_a_view_along_the_scan_shows_its_own_voxels():
    image = ramp(Rotation.from_rotvec([0.2, 0.1, -0.15]).as_matrix())
    plane = view_plane(image, "axial").through(image.to_world((5, 1, 2)))
    pixels = resampled(image, plane, plane_bounds(image, plane), (20, 16), smooth=False)
    np.testing.assert_allclose(pixels, image.values[..., 2].T, atol=1e-4)


def test_a_sphere_is_cut_in_its_circle():
    sphere = pv.Icosphere(radius=10, center=(1, 2, 3), nsub=4)
    right, down, normal = Rotation.random(rng=1).as_matrix().T
    plane = Plane(np.array([1, 2, 3]) + 6 * normal, right, down)
    segments = contour(Surface(sphere.points, sphere.regular_faces), plane)
    np.testing.assert_allclose(np.linalg.norm(segments, axis=2), 8, atol=0.03)
    assert np.linalg.norm(segments[:, 0] - segments[:, 1], axis=1).sum() == pytest.approx(16 * np.pi, rel=0.003)
    assert contour(Surface(sphere.points + 99 * normal, sphere.regular_faces), plane).shape == (0, 2, 2)
