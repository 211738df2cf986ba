import numpy as np
import pytest

from shapestudio.core.errors import NotCorrespondedError
from shapestudio.core.shapes import Surface
from shapestudio.geometry.mesh import welded
from shapestudio.geometry.numbering import cohort_from, points_numbered_like


def test_triangle_order_and_winding_do_not_matter(livers):
    shape = livers.surface(livers.subjects[0])
    assert points_numbered_like(Surface(shape.points, shape.faces[::-1, ::-1]), shape) is not None


def test_numbers_lost_in_a_triangle_soup_are_recovered(livers):
    shape = livers.surface(livers.subjects[0])
    soup = welded(Surface(shape.points[shape.faces].reshape(-1, 3), np.arange(shape.faces.size).reshape(-1, 3)))
    assert not np.array_equal(soup.points, shape.points)
    np.testing.assert_array_equal(points_numbered_like(soup, shape), shape.points)


def test_equal_counts_with_other_faces_are_not_corresponded_and_the_odd_one_is_named(livers):
    surfaces = {name: livers.surface(name) for name in livers.subjects}
    rng = np.random.default_rng(0)
    order = rng.permutation(livers.points.shape[1])
    surfaces["synthetic_01"] = Surface(livers.points[0][np.argsort(order)], rng.permutation(order[livers.faces]))
    with pytest.raises(NotCorrespondedError, match="of synthetic_01 differ"):
        cohort_from(surfaces)
