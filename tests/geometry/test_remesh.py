import numpy as np
import pytest
import pyvista as pv
from hypothesis import given, settings
from hypothesis import strategies as st

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.geometry.closest import distances_to
from shapestudio.geometry.remesh import remesh
from shapestudio.geometry.topology import area, boundary_loop_count, edges, faces_on_edge, genus, volume
from shapestudio.geometry.triangles import corner_cosines
from tests.correspondence import synthetic
from tests.raw_inputs import ball


def square():
    plane = pv.Plane(i_resolution=20, j_resolution=5).triangulate()
    return Surface(plane.points, plane.regular_faces)


@pytest.mark.parametrize("make", [synthetic.lump, synthetic.ring, synthetic.bowl, synthetic.bone, square, ball])
def test_even_on_the_surface_and_of_the_same_topology(make):
    source = make()
    mesh = remesh(source, 701)
    assert len(mesh.points) == len(np.unique(mesh.faces)) == 701
    assert faces_on_edge(mesh.faces).max() == 2
    for invariant in (genus, boundary_loop_count):
        assert invariant(mesh.faces) == invariant(source.faces)
    assert distances_to(mesh.points, source).max() < 1e-9
    assert area(mesh) == pytest.approx(area(source), rel=0.04)
    sides = np.linalg.norm(np.subtract(*mesh.points[edges(mesh.faces).T]), axis=1)
    assert sides.std() < 0.15 * sides.mean()
    assert corner_cosines(mesh.points, mesh.faces).max() < np.cos(np.radians(15))


@settings(max_examples=8)
@given(st.integers(32, 400))
def test_any_count_is_met_exactly(count):
    mesh = remesh(ball(), count)
    assert (len(mesh.points), len(mesh.faces)) == (count, 2 * count - 4)
    assert volume(mesh) > 0


def test_too_few_points_for_a_handle():
    with pytest.raises(ShapeStudioError, match="too few"):
        remesh(synthetic.ring(), 6)
