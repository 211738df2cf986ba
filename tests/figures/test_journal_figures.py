import re
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import pyvista as pv
from PIL import Image
from scipy import ndimage
from vtkmodules.vtkRenderingCore import vtkRenderer

import shapestudio as ss
from shapestudio.core.volume import Volume
from shapestudio.figures.rendering import painter
from shapestudio.figures.rendering.renderer import SceneRenderer
from shapestudio.figures.scenes.scene import Cell, Layer, Scene


def ball(radius, centre=(0, 0, 0)):
    sphere = pv.Icosphere(radius, nsub=3)
    return ss.Surface(np.asarray(sphere.points) + centre, sphere.regular_faces)


def balls(radii, name="ball"):
    shapes = [ball(radius) for radius in radii]
    return ss.Cohort([f"s{n}" for n in range(len(radii))], [each.points for each in shapes], shapes[0].faces, name)


def words(path):
    return [each.text for each in ElementTree.parse(path).iterfind(".//{*}text")]


@pytest.fixture
def model_file(livers, tmp_path):
    ss.save_model(path := tmp_path / "liver.ssm", ss.fit(livers, components=4))
    return path


@pytest.mark.parametrize(("width", "dpi"), [(85, 150), (170, 100)])
def test_the_page_has_its_size_and_the_scale_bar_is_true(width, dpi, tmp_path):
    chart = ss.scene_chart(Scene((Cell((Layer(ball(20), "#ff0000"),)),)))
    style = ss.FigureStyle(width, dpi, transparent=True)
    for name in ("a.png", "a.svg"):
        ss.save_chart(tmp_path / name, chart, style)
    pixels = np.asarray(Image.open(tmp_path / "a.png")).astype(int)
    assert pixels.shape[1] == int(width / 25.4 * dpi)
    assert pixels[0, 0, 3] == 0
    red = (pixels[..., 0] > pixels[..., 2] + 60) & (pixels[..., 3] > 127)
    pixels_per_mm = np.sqrt(red.sum() / np.pi) / 20
    bar = ElementTree.parse(tmp_path / "a.svg").find(".//*[@id='scale-bar']/{*}path").get("d").split()
    (length,) = (float(text.split()[0]) for text in words(tmp_path / "a.svg") if text.endswith(" mm"))
    assert (float(bar[4]) - float(bar[1])) / 72 * dpi / pixels_per_mm == pytest.approx(length, rel=0.01)


@pytest.mark.parametrize("anatomical", [True, False])
def test_a_view_has_an_anatomical_name_only_if_that_is_known(anatomical, tmp_path):
    scene = Scene((Cell((Layer(ball(20)),), "$x$ <b>"),), anatomical=anatomical)
    ss.save_chart(tmp_path / "a.svg", ss.scene_chart(scene, ["Anterior", "Left"]))
    assert {"$x$ <b>", *(["Anterior", "Left"] if anatomical else ["From −y", "From +x"])} <= set(
        words(tmp_path / "a.svg")
    )


@pytest.mark.parametrize("winding", [1, -1])
def test_mode_colours_are_positive_outward_however_the_mesh_is_wound(winding):
    cohort = balls([18, 20, 22])
    scene = ss.mode_scene(ss.fit(replace(cohort, faces=cohort.faces[:, ::winding])), [0])
    for (layer,) in (cell.layers for cell in scene.cells):
        np.testing.assert_allclose(layer.values, np.linalg.norm(layer.surface.points, axis=1) - 20, atol=0.01)
    assert scene.scale.low == -scene.scale.high


def test_structures_keep_their_colours_and_the_outer_one_is_see_through():
    scene = ss.mode_scene(ss.fit(ss.combine([balls([30, 31, 35], "liver"), balls([10, 12, 11], "spleen")])))
    outer, inner = scene.cells[0].layers
    assert (
        scene.legend
        == (("liver", "#dd8265"), ("spleen", "#9d6ca2"))
        == (("liver", outer.colour), ("spleen", inner.colour))
    )
    assert outer.opacity < inner.opacity == 1


def test_painting_in_bands_changes_no_pixel(monkeypatch):
    cell, window = Cell((Layer(ball(15)), Layer(ball(20), opacity=0.4))), painter.ViewWindow(90, 101, 2.0)
    whole = painter.paint(cell, "Left", window).astype(int)
    monkeypatch.setattr(painter, "_BAND_SAMPLES", 3000)
    assert abs(painter.paint(cell, "Left", window) - whole).max() <= 1


def test_links_join_their_points():
    layer = Layer(ss.Surface([[-90, 0, 0], [90, 0, 0], [0, 0, 40]]), links=np.array([[0, 1]]), dots=False)
    picture = painter.paint(Cell((layer,), centre=np.zeros(3)), "Anterior", painter.ViewWindow(200, 100, 1.0))
    rows, columns = np.nonzero(picture[..., 3])
    assert (set(rows), columns.min(), columns.max()) == ({49, 50}, 10, 189)


@pytest.mark.parametrize("size", [(980, 600), (400, 620), (900, 250)])
@pytest.mark.parametrize("count", [2, 3, 12, 20])
def test_in_the_view_no_label_touches_a_shape_and_all_of_them_show(count, size):
    renderer = SceneRenderer(vtkRenderer())
    renderer.resize(*size)
    renderer.show(Scene(tuple(Cell((Layer(ball(7)),), f"subject_{n}") for n in range(count))))
    pixels_per_mm = renderer.view_per_mm() * size[1]
    centres, labels = renderer._places * pixels_per_mm, renderer.label_places() * size[1]
    gaps = np.linalg.norm(labels[:, None] - centres, axis=2) - 7 * pixels_per_mm
    assert gaps.min() >= 7  # half a line
    assert (abs(centres) + 7 * pixels_per_mm <= np.array(size) / 2).all()


def test_a_slice_draws_the_outline_on_the_bright_ball(tmp_path):
    matrix = np.diag([1.0, 1, 2, 1])
    places = np.moveaxis(np.indices((60, 60, 30)), 0, -1) * (1, 1, 2)
    image = Volume((np.linalg.norm(places - (25, 35, 30), axis=-1) < 12).astype(float), matrix)
    chart = ss.slice_chart(image, {"ball": ball(12, (25, 35, 30))}, views=["coronal"], colours={"ball": "#ff0000"})
    ss.save_chart(tmp_path / "a.png", chart, ss.FigureStyle(dpi=80))
    pixels = np.asarray(Image.open(tmp_path / "a.png")).astype(int)[:-30]
    inside = ndimage.binary_fill_holes(pixels[..., 0] > pixels[..., 1] + 60)
    assert inside.mean() > 0.1
    assert (pixels[ndimage.binary_erosion(inside, iterations=10), 1] > 127).mean() > 0.99
    assert (
        pixels[ndimage.binary_dilation(inside, iterations=18) & ~ndimage.binary_dilation(inside, iterations=10), 1]
        < 127
    ).mean() > 0.99


def test_the_command_writes_vector_text(command, model_file, tmp_path):
    for name in ("a.svg", "a.PDF"):
        assert command("figure", model_file, "-o", tmp_path / name, "--modes", "1,3", "--sd", 3, "--dpi", 60)[0] == 0
    text = " ".join(words(tmp_path / "a.svg"))
    assert re.findall(r"Mode (\d)", text) == ["1", "3"]
    assert text.count("+3 SD") == 2
    assert b"/FontFile2" in (tmp_path / "a.PDF").read_bytes()


def test_the_command_films_a_swing(command, model_file, tmp_path):
    for name in ("ü.mp4", "a.gif"):
        assert command("figure", model_file, "-o", tmp_path / name, "--modes", 1, "--width", 60, "--dpi", 70)[0] == 0
    film = cv2.VideoCapture(str((tmp_path / "ü.mp4").rename(tmp_path / "a.mp4")))
    with Image.open(tmp_path / "a.gif") as gif:
        assert film.get(cv2.CAP_PROP_FRAME_COUNT) == gif.n_frames == 48
        first = film.read()[1][..., ::-1].astype(int)
        assert abs(first - np.asarray(gif.convert("RGB"))[: len(first), : first.shape[1]]).mean() < 4
    film.release()


def test_the_command_draws_a_coupled_model(command, organs, tmp_path):
    ss.save_coupled_model(tmp_path / "a.scm", ss.couple(organs, "liver", ["spleen"]))
    assert command("figure", tmp_path / "a.scm", "-o", tmp_path / "a.svg", "--dpi", 50)[0] == 0
    assert {"Mode 1", "liver", "spleen"} <= set(words(tmp_path / "a.svg"))


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.jpg", [], "not a figure format"),
        ("a.png", ["--modes", "5"], "has 4 modes, and no mode 5"),
        ("a.png", ["--views", "front"], "no view called Front"),
        ("a.png", ["--width", "nan"], "40 to 1200 mm"),
        ("a.png", ["--width", "1000", "--dpi", "2400"], "million pixels"),
        ("a.mp4", ["--transparent"], "clear background"),
    ],
)
def test_refusals(command, model_file, tmp_path, name, options, cause):
    status, _, message = command("figure", model_file, "-o", tmp_path / name, *options)
    assert (status, cause in message, (tmp_path / name).exists()) == (1, True, False)
