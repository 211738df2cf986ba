import numpy as np
import pytest
import pyvista as pv

from shapestudio.core.shapes import Surface
from shapestudio.geometry import topology


def surface_of(mesh):
    mesh = mesh.triangulate().clean(tolerance=1e-6)
    return Surface(mesh.points, mesh.regular_faces)


BOX = surface_of(pv.Box((0, 2, 0, 3, 0, 4)))


def test_a_box_has_its_textbook_measures():
    assert len(topology.edges(BOX.faces)) == 18
    assert topology.is_closed(BOX.faces)
    assert topology.genus(BOX.faces) == 0
    assert topology.area(BOX) == pytest.approx(52)
    assert topology.volume(BOX) == pytest.approx(24)
    assert topology.centroid(BOX) == pytest.approx([1, 1.5, 2])


def test_an_inside_out_mesh_has_negative_volume_wherever_it_lies():
    assert topology.volume(Surface(BOX.points + 1e6, BOX.faces[:, ::-1])) == pytest.approx(-24)


def test_a_box_without_its_lid_is_open_and_holds_as_much():
    cup = Surface(BOX.points, BOX.faces[BOX.points[BOX.faces, 2].min(axis=1) < 4])
    assert len(topology.boundary_edges(cup.faces)) == 4
    assert topology.boundary_loop_count(cup.faces) == 1
    assert not topology.is_closed(cup.faces)
    assert topology.genus(cup.faces) == 0
    assert topology.volume(cup) == pytest.approx(24)


def test_pieces_and_handles_are_counted_and_unused_points_are_not():
    torus = surface_of(pv.ParametricTorus(u_res=12, v_res=12))
    faces = np.concatenate([BOX.faces, torus.faces + 20])
    assert np.bincount(topology.piece_labels(faces)).tolist() == [12, len(torus.faces)]
    assert topology.genus(faces) == 1


def test_a_point_set_has_no_extent():
    points = Surface(np.eye(3))
    assert (topology.area(points), topology.volume(points), topology.genus(points.faces)) == (0, 0, 0)
    assert not topology.is_closed(points.faces)
