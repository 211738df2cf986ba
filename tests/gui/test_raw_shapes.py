from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from shapestudio import Surface, load_cohort, load_project, save_project, write_mesh
from shapestudio.geometry.closest import distances_to
from shapestudio.geometry.polydata import to_polydata
from shapestudio.geometry.voxelise import grid_around, voxelise
from shapestudio.gui.panels.data.label_chooser import LabelChooser


def write_label_map(path, surface, top=None):
    """Label 4 on a 4 mm grid. ``top`` is the share of the slices that is kept."""
    grid = grid_around(surface.points, 4.0)
    values = np.pad(voxelise(surface, grid).values, 2).astype(np.uint8) * 4
    image = sitk.GetImageFromArray(values[..., : top and round(top * values.shape[2])].T)
    image.SetSpacing([4.0] * 3)
    image.SetOrigin(grid.to_world([-2, -2, -2]).tolist())
    path.parent.mkdir(exist_ok=True)
    sitk.WriteImage(image, path)


def few_points(user):
    user.session.change("points", points=300)
    user.wait()


def test_raw_meshes_from_the_check_to_a_model_and_a_mended_subject(user, livers, tmp_path):
    for number, name in enumerate(livers.subjects[:5]):
        mesh = to_polydata(livers.surface(name)).subdivide(1).decimate(0.1 + 0.05 * number)
        write_mesh(
            tmp_path / "raw" / f"{name}.stl", Surface(mesh.points / (10 if number == 2 else 1), mesh.regular_faces)
        )
    user.drop(tmp_path / "raw")
    panel = user.panel
    assert panel.findings.table.rows[0].cells[:4] == ["synthetic_03", "raw", "wrong unit", "Rescale × 10"]
    panel.findings.table.selectRow(0)
    user.click(panel.findings.fix)
    assert not panel.findings.table.rows
    few_points(user)
    user.click(panel.run)
    assert user.session.cohort.points.shape == (5, 300, 3)
    assert len(user.scene.cells) == len(panel.quality.rows) == 5
    assert distances_to(user.session.cohort.points[2], livers.surface("synthetic_03")).mean() < 1
    user.export("Cohort", "PLY", tmp_path / "cohort")
    np.testing.assert_allclose(load_cohort(tmp_path / "cohort").points, user.session.cohort.points, atol=1e-3)

    before = user.session.cohort.points
    panel.quality.select("synthetic_02")
    panel.picked("synthetic_02", None)
    user.click(panel.landmarks.placing)
    template = user.session.study.corresponded.correspondence.templates["raw"]
    neighbour = np.argsort(np.linalg.norm(before[1] - before[1, 7], axis=1))[2]
    panel.picked("template", template.points[7])
    panel.picked("subject", before[1, neighbour])
    user.click(panel.landmarks.mend)
    after = user.session.cohort.points
    np.testing.assert_array_equal(np.delete(after, 1, axis=0), np.delete(before, 1, axis=0))
    assert np.linalg.norm(after[1, 7] - before[1, neighbour]) < np.linalg.norm(before[1, 7] - before[1, neighbour])

    save_project(tmp_path / "p.ssp", user.session.study)
    user.window.document.begin(load_project(tmp_path / "p.ssp"))
    user.wait()
    np.testing.assert_array_equal(user.session.cohort.points, after)
    first, *others = user.session.study.shapes
    moved = replace(first, surface=first.surface.with_points(first.surface.points + 1))
    user.session.edit("a change", user.session.study.with_shapes([moved, *others]))
    user.wait()
    assert "out of date: synthetic_01" in user.scene.caption


def test_label_maps_are_named_and_a_cut_off_organ_is_completed(user, livers, tmp_path, monkeypatch):
    for name in livers.subjects:
        write_label_map(
            tmp_path / "maps" / f"{name}.nii.gz", livers.surface(name), 0.75 if name.endswith("04") else None
        )
    user.drop(tmp_path / "maps")
    monkeypatch.setattr(LabelChooser, "exec", lambda self: self.rows[0][0].setText("liver") or True)
    user.click(user.panel.labels)
    assert user.session.structures == ["liver"]
    few_points(user)
    user.click(user.panel.run)
    truth, findings = livers.surface("synthetic_04"), user.panel.findings
    missed = distances_to(
        truth.points, user.session.study.corresponded.registered.cohorts["liver"].surface("synthetic_04")
    ).max()
    assert [each.subject for each in user.session.cohort.left_out] == ["synthetic_04"]
    findings.table.selectRow(next(n for n, row in enumerate(findings.table.rows) if "cut off" in row.cells))
    user.click(findings.complete)
    assert "estimated" in user.session.cohort.left_out[0].reason
    data = user.go("Data")
    assert data.subjects.rows[3].cells == ["synthetic_04", "liver"]
    data.subjects.selectRow(3)
    user.click(data.for_structure)
    assert distances_to(truth.points, user.session.cohort.surface("synthetic_04")).max() < 0.7 * missed
    assert "Partly estimated, and used: synthetic_04." in user.session.cohort.remarks


@pytest.mark.parametrize("through_file", [False, True])
def test_a_fragment_is_completed(user, livers, tmp_path, through_file):
    user.begin({"liver": livers.without("synthetic_01")})
    if through_file:
        user.export("Model", tmp_path / "liver.ssm")
        user.window.document.new()
        user.drop(tmp_path / "liver.ssm")
    whole = to_polydata(livers.surface("synthetic_01")).subdivide(1)
    whole.clip("x", origin=np.quantile(whole.points, 0.75, axis=0)).triangulate().save(tmp_path / "part.ply")
    panel = user.go("Complete")
    user.drop(tmp_path / "part.ply")
    assert "of the surface is estimated" in panel.finding.text()
    assert user.scene.caption == "part (estimated)"
    assert distances_to(whole.points, user.scene.cells[1].layers[0].surface).mean() < 2.5
