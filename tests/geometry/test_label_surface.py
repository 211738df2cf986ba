import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import lengths
from shapestudio.geometry import topology
from shapestudio.geometry.label_surface import label_surface
from shapestudio.geometry.mask_pieces import solid_pieces
from shapestudio.geometry.mesh import vertex_normals
from tests.raw_inputs import grid, in_ellipsoid


def surface_of(volume, inside):
    surface = label_surface(volume.with_values(inside))
    assert topology.is_closed(surface.faces)
    assert topology.volume(surface) == pytest.approx(inside.sum() * volume.voxel_volume, rel=0.005)
    return surface


@given(st.integers(0, 10_000))
def test_a_ball_lands_in_its_place_on_any_grid(seed):
    rng = np.random.default_rng(seed)
    spacing = rng.permutation([rng.uniform(1.2, 1.6), rng.uniform(1.2, 1.6), rng.uniform(1.2, 5)])
    axes = Rotation.random(rng=rng).as_matrix() * rng.choice([-1, 1], 3)
    axes[:, 2] += rng.uniform(0, 0.2) * axes[:, 0]
    volume, centre = grid(tuple((56 / spacing).astype(int)), spacing, axes), rng.uniform(-3, 3, 3)
    surface = surface_of(volume, in_ellipsoid(volume, 16, centre))
    errors = np.abs(lengths(surface.points - centre) - 16)
    assert errors.mean() < 0.3
    assert errors.max() < 0.6 * spacing.max()
    assert topology.genus(surface.faces) == 0


@pytest.mark.parametrize("spacing", [(1, 1, 8), (8, 1, 1)])
def test_thick_slices_leave_no_terraces(spacing):
    volume = grid(tuple(96 // size for size in spacing), spacing)
    surface = surface_of(volume, in_ellipsoid(volume, 40, (1, 1, 1)))
    outward = (surface.points - 1) / lengths(surface.points - 1)[:, None]
    angles = np.degrees(np.arccos((vertex_normals(surface.points, surface.faces) * outward).sum(axis=1).clip(-1, 1)))
    assert angles.mean() < 4  # the voxels' own faces are 40 degrees off
    assert np.percentile(angles, 95) < 10


def test_finer_voxels_and_other_units_do_not_multiply_the_triangles():
    counts = []
    for size, spacing in ((80, 1.0), (160, 0.5), (80, 0.001)):
        volume = grid((size,) * 3, (spacing,) * 3)
        counts.append(len(surface_of(volume, in_ellipsoid(volume, 0.48 * size * spacing)).faces))
    assert max(counts) < 1.05 * min(counts) < 35_000


def test_a_thin_fin_on_a_thick_body_stays_whole():
    volume = grid((90, 90, 50))
    surface = surface_of(volume, in_ellipsoid(volume, 22) | in_ellipsoid(volume, (42, 42, 1.2), (0, 0, 0.5)))
    assert surface.points[:, 0].max() > 40
    assert topology.genus(surface.faces) == 0


def test_a_narrowing_wall_does_not_tear_between_thick_slices():
    volume = grid((70, 70, 6), (1, 1, 10))
    radii = np.hypot(*(np.indices((70, 70)) - 34.5))[..., None]
    wall = np.abs(radii - [-9, 28, 24, 19, 14, -9]) < 3
    assert topology.genus(surface_of(volume, wall).faces) == 1


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1, 1, 6)])
@pytest.mark.parametrize("box", [(1, 1, 1), (9, 9, 1), (1, 1, 9), (9, 9, 9)])
def test_the_smallest_masks_and_one_that_fills_the_image_have_their_volume(spacing, box):
    assert topology.genus(surface_of(grid(box, spacing), np.ones(box, bool)).faces) == 0


def test_pieces_islands_cavities_and_cuts_are_told_apart():
    volume = grid((120, 60, 40))
    hollow = in_ellipsoid(volume, 14, (30, 0, 0)) & ~in_ellipsoid(volume, 7, (30, 0, 0))
    cut = in_ellipsoid(volume, 12, (-30, 0, 19.5))
    solids, islands = solid_pieces(volume.with_values(hollow | cut | in_ellipsoid(volume, 2, (0, 25, 0))))
    assert [solid.cavity_share for solid in solids] == pytest.approx([1 / 8, 0], abs=0.01)
    assert [solid.edge_shares for solid in solids] == [(), (1.0,)]
    assert islands == pytest.approx([(2 / 14) ** 3], rel=0.2)
    assert solids[0].mask.to_world(np.argwhere(solids[0].mask.values)).mean(axis=0) == pytest.approx([30, 0, 0])
