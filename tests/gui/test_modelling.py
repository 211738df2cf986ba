import csv

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt

from shapestudio import Covariates, evaluate, fit, load_model, read_mesh, synthetic_organs, write_mesh
from shapestudio.figures.charts.errors import ErrorPoint
from shapestudio.geometry.mesh import welded
from shapestudio.geometry.polydata import to_polydata


def organ_share(pixels):
    """The sky is blue-grey and the words are grey; only a drawn liver is red."""
    red, _, blue = pixels.astype(int).transpose(2, 0, 1)
    return (red > blue + 40).mean()


def drawn(user, cell=0):
    return user.scene.cells[cell].layers[0].surface.points


def test_from_a_drop_to_an_exported_reconstruction(user, write_cohort, livers, tmp_path):
    user.drop(write_cohort(livers))
    assert "ShapeStudio" in user.window.windowTitle()
    before = user.window.viewport.pixels()
    assert organ_share(before) > 0.04
    np.testing.assert_allclose(drawn(user), fit(livers).mean.points, atol=1e-3)

    user.panel.modes.sliders[0].bar.setValue(100)
    np.testing.assert_allclose(drawn(user), fit(livers).mode(0, 2).points, atol=1e-2)
    assert (user.window.viewport.pixels() != before).any(axis=2).mean() > 0.01

    panel = user.go("Reconstruct")
    panel.chooser.choice.setCurrentIndex(2)
    user.wait()
    assert "in the training set" in user.scene.caption
    user.click(panel.leave_out)
    panel.count.bar.setValue(4)
    assert "left out" in user.scene.caption
    user.export("Reconstruction", tmp_path / "out.vtk")
    expected = fit(livers.without("synthetic_03"), "pca", 4).reconstruct(livers.points[2])
    np.testing.assert_allclose(read_mesh(tmp_path / "out.vtk").points, expected.surface.points, atol=1e-2)


def test_a_bad_file_is_named_and_the_others_load_wherever_they_are_dropped(user, write_cohort, organs):
    folder = write_cohort(organs["liver"])
    (folder / "<b>bad.ply").write_bytes((folder / "synthetic_01.ply").read_bytes()[:900])
    user.drop(folder)
    assert "<b>bad.ply: is cut short" in user.notices
    assert len(user.session.cohort) == 10
    user.drop(write_cohort(organs["spleen"]), on=user.window.viewport)
    user.drop(write_cohort(organs["kidney"]), on=user.panel.form.components)
    assert user.session.structures == ["liver", "spleen", "kidney"]


def test_the_start_screen_opens_a_synthetic_cohort(user):
    user.click(next(iter(user.window.start.samples.cards.values())))
    assert organ_share(user.window.viewport.pixels()) > 0.04


def test_the_model_panel(user, livers, tmp_path):
    user.begin({"liver": livers})
    panel = user.panel
    user.click_chart(panel.scores, lambda subject: subject == "synthetic_05")
    assert user.scene.caption.startswith("synthetic_05")
    user.click_chart(panel.scree, lambda component: component == 1)
    assert [cell.label for cell in user.scene.cells] == ["−2 SD", "Mean", "+2 SD"]
    np.testing.assert_allclose(drawn(user, 0), fit(livers).mode(1, -2).points)
    panel.form.method.setCurrentIndex(1)
    user.wait()
    assert len(panel.modes.deviations) == 45

    user.export("Model", tmp_path / "m.ssm")
    assert load_model(tmp_path / "m.ssm").method_name == "2dpca"
    user.export("Mean and modes", "STL", tmp_path / "modes")
    assert len(list((tmp_path / "modes").glob("*.stl"))) == 91
    for kind, opening in (("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")):
        user.export("Scree", tmp_path / f"chart.{kind}")
        assert (tmp_path / f"chart.{kind}").read_bytes().startswith(opening)
    user.export("Screenshot", tmp_path / "shot.png")
    assert organ_share(np.asarray(Image.open(tmp_path / "shot.png"))) > 0.04
    user.export("Animation", tmp_path / "mode.gif")
    assert Image.open(tmp_path / "mode.gif").n_frames > 30


def test_a_dragged_point_follows_the_pointer(user, livers):
    user.begin({"liver": livers})
    user.click(user.panel.drag)
    view, before = user.window.viewport, drawn(user)
    start = view.rect().center() - QPoint(10, 40)
    user.qtbot.mousePress(view, Qt.MouseButton.LeftButton, pos=start)
    user.qtbot.mouseMove(view, start + QPoint(0, -12))
    user.qtbot.mouseRelease(view, Qt.MouseButton.LeftButton, pos=start + QPoint(0, -12))
    (held,) = user.scene.cells[0].layers[1].surface.points
    index = np.linalg.norm(drawn(user) - held, axis=1).argmin()
    upward = 12 / (view.height() * view.scene_renderer.view_per_mm())
    np.testing.assert_allclose(drawn(user)[index] - before[index], (0, 0, upward), atol=0.2 * upward)


def test_the_comparison_its_click_through_and_staleness(user, organs, tmp_path):
    user.begin(organs)
    panel = user.go("Evaluate")
    user.click(panel.run)
    assert "lowest error" in panel.verdict.text()
    user.click_chart(panel.chart, lambda result: result == ErrorPoint("spleen", "2dpca", 12))
    expected = evaluate(organs["spleen"], ["2dpca"], 12)
    error = expected.errors["2dpca"].euclidean_mean[expected.subjects.index(panel.subjects.key), 0]
    assert f"2DPCA, L = 12: mean {error:.2f} mm" in user.scene.cells[0].label
    user.export("Errors and tests", tmp_path)
    assert len(list(csv.reader((tmp_path / "spleen/errors.csv").read_text().splitlines()))) == 1 + 10 * (3 * 8 + 15)

    table = user.go("Data").subjects
    user.click(table.viewport(), 10, table.rowViewportPosition(0) + 8)
    assert user.session.study.excluded == {"synthetic_01"}
    assert "Out of date" in user.go("Evaluate").status.text()
    user.window.menus.undo.trigger()
    user.wait()
    assert not panel.status.text()


def test_a_dropped_mesh_is_new_unless_it_is_a_training_shape_in_disguise(user, livers, tmp_path):
    user.begin({"liver": livers.without("synthetic_01")})
    panel = user.go("Reconstruct")
    raw = to_polydata(livers.surface("synthetic_01")).subdivide(1)
    raw.save(tmp_path / "raw.ply")
    user.drop(tmp_path / "raw.ply")
    assert (user.scene.caption, len(user.session.cohort)) == ("raw, a new shape", 9)
    write_mesh(tmp_path / "copy.stl", welded(livers.surface("synthetic_02")))
    user.drop(tmp_path / "copy.stl")
    assert "as synthetic_02" in panel.membership.text()
    user.click(panel.all_methods)
    assert len(user.scene.cells) == 4


def test_an_export_never_replaces_an_input(user, write_cohort, livers):
    folder = write_cohort(livers)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    user.drop(folder)
    user.export("Shape at", folder / "synthetic_01.ply")
    user.go("Reconstruct")
    user.export("All subjects' reconstructions", "PLY", folder, "Export here")
    assert "is an input" in user.notices
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("key", [Qt.Key.Key_3, Qt.Key.Key_Q, Qt.Key.Key_W])
def test_vtks_own_keys_do_nothing(user, livers, key):
    user.begin({"liver": livers})
    before = user.window.viewport.pixels()
    user.qtbot.keyClick(user.window.viewport, key)
    np.testing.assert_array_equal(user.window.viewport.pixels(), before)


def test_structures_modelled_together(user, organs):
    user.begin(organs)
    data = user.go("Data")
    user.click(data.combine)
    user.click(data.picker.structures.viewport(), 10, 30)
    user.click(data.picker.ok)
    assert (user.window.workspace.title, user.session.structure) == ("Model", "liver+spleen")
    layers = user.scene.cells[0].layers
    assert [layer.colour for layer in layers] == [user.session.colour("liver"), user.session.colour("spleen")]
    user.click(user.panel.see_through)
    assert all(layer.opacity < 1 for layer in user.scene.cells[0].layers)


def test_one_persons_shapes_are_held_out_together_in_the_case_shown(user, livers):
    table = Covariates.of(subject=livers.subjects, person=[f"p{n // 2}" for n in range(10)])
    user.begin({"liver": livers})
    user.session.change("table", covariates=table)
    panel = user.go("Evaluate")
    panel.pair_by.setCurrentIndex(1)
    user.wait()
    user.click(panel.run)
    user.click_chart(panel.chart, lambda result: result == ErrorPoint("liver", "2dpca", 10))
    number = livers.subjects.index(panel.subjects.key)
    others = livers.without(livers.subjects[number], livers.subjects[number ^ 1])
    np.testing.assert_allclose(drawn(user), fit(others, "2dpca", 10).reconstruct(livers.points[number]).surface.points)
    assert panel.verdict.text().startswith("Leave-one-person-out")


def test_a_very_fine_mesh_is_drawn_with_fewer_triangles_but_exported_whole(user, tmp_path):
    user.begin({"liver": synthetic_organs(3, 6)["liver"]})
    (actor,) = (each for each in user.window.viewport.renderer.GetActors() if each.GetVisibility())
    assert actor.GetMapper().GetInput().GetNumberOfCells() < 70_000
    assert organ_share(user.window.viewport.pixels()) > 0.04
    user.export("Shape at", tmp_path / "mean.ply")
    assert len(read_mesh(tmp_path / "mean.ply").faces) == 81_920
