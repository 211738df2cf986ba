from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from PySide6.QtCore import QPointF

from shapestudio import write_mesh
from shapestudio.formats.volumes.files import write_mask
from shapestudio.geometry.voxelise import dice, voxelise
from shapestudio.samples.hearts import synthetic_heart_scan, synthetic_hearts
from shapestudio.study import sample_studies
from shapestudio.study.observations import Scan
from shapestudio.study.storage.project import load_project, save_project


def test_hidden_structures_follow_a_mode_and_a_case_can_be_opened(user, tmp_path):
    hearts = synthetic_hearts(8, subdivisions=2)
    user.begin(hearts)
    panel = user.go("Couple")
    before = user.scene.cells[0].layers[1].surface.points
    panel.modes.sliders[0].bar.setValue(100)
    assert np.abs(user.scene.cells[0].layers[1].surface.points - before).max() > 1
    user.click(panel.comparison.run)
    user.click_chart(panel.comparison.curves, lambda result: result.method == "independent")
    assert user.scene.cells[-1].label == "Truth"
    write_mesh(tmp_path / "lv.ply", hearts["lv"].surface(hearts["lv"].subjects[0]))
    user.drop(tmp_path / "lv.ply")
    assert [cell.label for cell in user.scene.cells] == ["As given", "DC-PCA", "Baseline: the mean shape"]
    user.export("Predicted", "PLY", tmp_path / "out")
    assert {path.stem for path in (tmp_path / "out").glob("*.ply")} == {"lv", "rv", "epi"}
    save_project(tmp_path / "p.ssp", user.session.study)
    assert load_project(tmp_path / "p.ssp").results.keys() == user.session.study.results.keys()


def test_two_clicks_in_a_slice_segment_a_scan(user, tmp_path):
    case = synthetic_heart_scan()
    user.window.document.begin(replace(sample_studies.study_of(synthetic_hearts(20)), scan=Scan("scan", case.image)))
    panel = user.go("Segment")
    assert not panel.run.isEnabled()
    view = panel.axial
    for point in (case.seed, case.toward):
        panel.slices.move_to(point)
        places = [(x, y) for x in range(0, view.width(), 4) for y in range(0, view.height(), 4)]
        user.click(
            view, *min(places[::3], key=lambda at: np.linalg.norm(view.point_at(QPointF(*at), case.image) - point))
        )
    assert np.linalg.norm(user.session.study.scan.seed - case.seed) < 5
    user.click(panel.run)
    assert len(panel.slices.outlines) == 3

    truth = voxelise(case.truth["lv"], case.image)
    write_mask(tmp_path / "truth.nii.gz", truth)
    user.drop(tmp_path / "truth.nii.gz")
    assert float(panel.volumes.rows[0].cells[3]) > 0.9
    user.export("Label map", tmp_path / "labels.nii.gz")
    assert dice(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "labels.nii.gz")).T == 1, truth.values) > 0.9
    save_project(tmp_path / "p.ssp", user.session.study)
    user.window.document.begin(load_project(tmp_path / "p.ssp"))
    assert len(user.go("Segment").slices.outlines) == 3


def test_the_teacups_show_both_methods_beside_the_truth(user):
    user.window.document.begin(sample_studies.teacups())
    user.go("Couple")
    labels = [cell.label.split(":")[0] for cell in user.scene.cells]
    assert labels == ["As given", "DC-PCA", "PLSR", "Independent PCA", "Truth"]
