import numpy as np
import pytest
import pyvista as pv
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.geometry.topology import volume
from shapestudio.geometry.voxelise import dice, encloses, grid_around, voxelise


def surface_of(mesh):
    return Surface(mesh.points, mesh.triangulate().regular_faces)


@given(st.integers(0, 10**6), st.booleans())
def test_a_convex_mesh_on_a_sheared_or_mirrored_grid_matches_its_hull(seed, inside_out):
    rng = np.random.default_rng(seed)
    ball = surface_of(pv.Icosphere(nsub=1))
    points = ball.points @ rng.normal(0, 6, (3, 3)) + rng.normal(0, 5, 3)
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.random(rng=rng).as_matrix() @ (np.diag([1, -1.3, 2.5]) + rng.normal(0, 0.1, (3, 3)))
    matrix[:3, 3] = -matrix[:3, :3] @ (9, 8, 4)
    grid = Volume(np.zeros((18, 16, 8)), matrix)
    expected = Delaunay(points).find_simplex(grid.to_world(np.moveaxis(np.indices((18, 16, 8)), 0, -1))) >= 0
    assert np.array_equal(voxelise(Surface(points, ball.faces[:, :: 1 - 2 * inside_out]), grid).values, expected)


def test_a_concave_mesh_matches_vtk(organs):
    kidney = organs["kidney"].surface("synthetic_01")
    grid = grid_around(kidney.points, 2.0)
    mesh = pv.PolyData.from_regular_faces(grid.to_index(kidney.points), kidney.faces)
    mask = mesh.voxelize_binary_mask(reference_volume=pv.ImageData(dimensions=grid.values.shape))
    found = voxelise(kidney, grid).values
    assert dice(found, np.reshape(mask.active_scalars, found.shape, order="F") > 0) > 0.999
    assert found.sum() * grid.voxel_volume == pytest.approx(volume(kidney), rel=0.01)


def test_rays_through_edges_count_once_and_overlapping_pieces_unite():
    box = surface_of(pv.Box((0.5, 4.5, 0.5, 4.5, 0.5, 4.5)))
    grid = Volume(np.zeros((9, 9, 9)), np.eye(4))
    both = Surface(np.vstack([box.points, box.points + 2]), np.vstack([box.faces, box.faces + len(box.points)]))
    assert voxelise(box, grid).values.sum() == 64
    assert voxelise(both, grid).values.sum() == 2 * 64 - 8
    assert not voxelise(box.with_points(box.points + 50), grid).values.any()
    assert encloses(box, np.array([2.5, 2.5, 2.5]))
    assert not encloses(box, np.array([2.5, 2.5, 4.6]))


def test_dice():
    assert dice(np.array([1, 1, 1, 0]), np.array([0, 0, 1, 1])) == 0.4
    assert dice(np.zeros(3), np.zeros(3)) == 1
    with pytest.raises(ShapeStudioError, match="cannot be compared"):
        dice(np.zeros(3), np.zeros(1))
