import numpy as np
import pytest
import pyvista as pv
from matplotlib import colormaps

from shapestudio.core.shapes import Surface
from shapestudio.figures.rendering.painter import ViewWindow, paint
from shapestudio.figures.scenes.scene import Cell, ColourScale, Layer

WINDOW = ViewWindow(100, 80, 2.0)


def ball(radius, centre=(0, 0, 0)):
    sphere = pv.Icosphere(radius, nsub=4)
    return Surface(np.asarray(sphere.points) + centre, sphere.regular_faces)


def painted(*layers, view="Anterior", scale=None):
    return paint(Cell(layers, centre=np.zeros(3)), view, WINDOW, scale).astype(float)


def test_a_ball_covers_its_true_area_with_no_cracks():
    cover = painted(Layer(ball(15)))[..., 3] / 255
    assert cover.sum() == pytest.approx(np.pi * 30**2, rel=0.005)
    assert (cover[20:60, 30:70] == 1).all()


@pytest.mark.parametrize(
    ("view", "place"), [("Anterior", (65.5, 29.5)), ("Posterior", (33.5, 29.5)), ("Left", (55.5, 29.5))]
)
def test_the_patients_left_and_head_are_where_a_viewer_expects(view, place):
    rows, columns = np.nonzero(painted(Layer(ball(2, (8, 3, 5))), view=view)[..., 3])
    assert (columns.mean(), rows.mean()) == pytest.approx(place, abs=0.2)


@pytest.mark.parametrize("order", [1, -1])
def test_the_nearer_layer_hides_the_farther_unless_it_is_clear(order):
    blue = Layer(ball(10, (0, 30, 0)), "#0000ff")
    red, _, hidden, _ = painted(*[Layer(ball(10), "#ff0000"), blue][::order])[40, 50]
    assert red > 200 > 30 > hidden
    red, _, seen, _ = painted(*[Layer(ball(10), "#ff0000", 0.5), blue][::order])[40, 50]
    assert red == pytest.approx(seen, abs=2)


def test_values_take_the_colours_of_the_scale():
    surface = ball(15)
    picture = painted(Layer(surface, values=surface.points[:, 0]), scale=ColourScale("x", -10, 10))
    for column, share in ((40, 0.26), (60, 0.76)):
        colour, expected = picture[45, column, :3], np.array(colormaps["viridis"](share)[:3])
        np.testing.assert_allclose(colour / colour.max(), expected / expected.max(), atol=0.05)


def test_points_and_arrows_are_drawn_and_what_lies_outside_is_clipped():
    points = Surface([[-15, 0, 0], [15, 0, 0], [60, 0, 0]])
    plain, with_arrows = (
        painted(Layer(points, arrows=arrows))[..., 3] for arrows in (None, np.tile([0, 0, 15.0], (3, 1)))
    )
    assert (plain[40, 20], plain[40, 50], plain[40, 80], plain[20, 20]) == (255, 0, 255, 0)
    assert with_arrows[20, 20] > 0
    assert (painted(Layer(ball(200)))[..., 3] == 255).all()
