import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.geometry import topology
from shapestudio.geometry.pieces import joined, left_and_right
from shapestudio.geometry.repair import repair_mesh, transformed
from tests.raw_inputs import ball

BALL = ball()
BOWL = Surface(BALL.points, BALL.faces[BALL.points[BALL.faces, 2].max(axis=1) < 3])


def repaired(surface):
    result = repair_mesh(surface)
    (piece,) = result.pieces.sizeable
    return piece, "; ".join(result.repairs)


def assert_is_the_ball(surface):
    assert topology.is_closed(surface.faces)
    assert (topology.faces_on_edge(surface.faces) == 2).all()
    assert topology.face_areas(surface).min() > 0.1
    assert topology.volume(surface) == pytest.approx(topology.volume(BALL), rel=1e-5)


def test_a_sound_mesh_is_untouched():
    piece, report = repaired(BALL)
    assert piece is BALL
    assert not report


@given(st.integers(0, 10_000), st.sampled_from([1e-3, 1.0, 1e3]))
def test_a_soup_of_turned_and_repeated_triangles_becomes_the_mesh_again(seed, unit):
    rng = np.random.default_rng(seed)
    faces = np.where(rng.random((len(BALL.faces), 1)) < rng.random(), BALL.faces, BALL.faces[:, ::-1])
    corners = BALL.points[rng.permutation(np.concatenate([faces, faces[:5], [[0, 0, 1]]]))].reshape(-1, 3)
    corners += rng.normal(0, 1e-7, corners.shape)
    piece, report = repaired(Surface(corners * unit, np.arange(len(corners)).reshape(-1, 3)))
    assert_is_the_ball(piece.with_points(piece.points / unit))
    assert "welded" in report
    assert "6 zero-area or repeated triangles" in report


@pytest.mark.parametrize("surface", [BALL, BOWL])
def test_inside_out_is_turned_and_open_stays_open(surface):
    piece, report = repaired(Surface(surface.points, surface.faces[:, ::-1]))
    assert report == "turned right side out"
    assert topology.volume(piece) == pytest.approx(topology.volume(surface))
    assert len(topology.boundary_edges(piece.faces)) == len(topology.boundary_edges(surface.faces))


def test_a_non_finite_point_takes_its_triangles_with_it():
    points = BALL.points.copy()
    points[0] = np.nan
    piece, report = repaired(BALL.with_points(points))
    assert len(piece.faces) == len(BALL.faces) - 5
    assert report == "1 non-finite point dropped, with 5 triangles"


def test_a_flap_is_cut_off():
    faces = np.vstack([BALL.faces, [*BALL.faces[0, :2], len(BALL.points)]])
    piece, report = repaired(Surface(np.vstack([BALL.points, [30, 30, 30]]), faces))
    assert_is_the_ball(piece)
    assert "non-manifold" in report


@pytest.mark.parametrize("along", [0.0, 0.5])
def test_a_zero_area_triangle_goes_without_leaving_a_crack(along):
    (a, b, c), new = BALL.faces[0], len(BALL.points)
    points = np.vstack([BALL.points, BALL.points[a] + along * (BALL.points[b] - BALL.points[a])])
    piece, report = repaired(Surface(points, np.vstack([BALL.faces[1:], [a, b, new], [a, new, c], [new, b, c]])))
    assert_is_the_ball(piece)
    assert "zero-area" in report


def test_two_bodies_that_share_an_edge_are_two_pieces():
    points = np.array([[0, 0, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0.0]])
    faces = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])
    result = repair_mesh(Surface(points, np.vstack([faces, np.where(faces > 1, faces + 2, faces)])))
    assert [topology.volume(piece) for piece in result.pieces.sizeable] == pytest.approx([1 / 6, 1 / 6])


def test_islands_and_cavities_go_and_organs_stay():
    lining = transformed(ball(6), np.diag([-1.0, 1, 1, 1]))
    pieces = repair_mesh(joined([ball(1, (0, 30, 0)), ball(7, (-30, 0, 0)), lining, BALL])).pieces
    assert [np.ptp(piece.points[:, 0]) for piece in pieces.sizeable] == pytest.approx([20, 14])
    assert pieces.islands == pytest.approx([0.001], rel=1e-3)
    assert pieces.cavities == pytest.approx([0.216], rel=1e-3)
    assert left_and_right(*pieces.sizeable) == (0, 1)
    assert left_and_right(BALL, ball(7, (2, 0, 30))) is None


def test_a_mirror_image_is_still_right_side_out():
    assert topology.volume(transformed(BALL, np.diag([-2.0, 2, 2, 1]))) == pytest.approx(8 * topology.volume(BALL))


@pytest.mark.parametrize("factors", [[0, 0, 0], [1, 0, 0], [np.nan, 1, 1]])
def test_a_mesh_without_area_is_refused(factors):
    with pytest.raises(ShapeStudioError, match="no triangles"):
        repair_mesh(BALL.with_points(BALL.points * factors))
