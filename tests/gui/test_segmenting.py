import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt

import shapestudio as ss
from shapestudio.formats.volumes.files import read_label_map, write_mask
from shapestudio.geometry.closest import distances_to
from shapestudio.geometry.voxelise import voxelise
from tests import trained_hearts as hearts
from tests.raw_inputs import save_labels


def write_scans(folder, cases):
    for case in cases:
        image = hearts.scan(case).image
        save_labels(folder / f"case{case}.nii.gz", image, image.values.astype(np.float32))
    return folder


def test_scans_are_segmented_corrected_undone_saved_and_reported(user, new_user, tmp_path):
    ss.save_trained_model(tmp_path / "heart.stm", hearts.model())
    user.drop(tmp_path / "heart.stm")
    panel = user.panel
    user.drop(write_scans(tmp_path / "scans", hearts.UNSEEN[:2]))
    user.click(panel.run_all)
    assert [row.cells[1] in ("ok", "doubtful") for row in panel.scans.table.rows] == [True, True]
    scan = hearts.scan(8)
    write_mask(tmp_path / "case8_gt.nii.gz", voxelise(scan.truth["lv"], scan.image))
    user.drop(tmp_path / "case8_gt.nii.gz")
    assert (float(panel.volumes.rows[0].cells[3]) > 0.88, bool(panel.slices.references)) == (True, True)
    assert "slice" in panel.axial.title

    user.choose(panel.placing, "Corrects lv")
    view, before = panel.axial, panel.slices.outlines[0][0]
    places = [QPoint(x, y) for x in range(0, view.width(), 5) for y in range(0, view.height(), 5)]
    points = np.array([view.point_at(QPointF(place), scan.image) for place in places])
    gaps = distances_to(points, before)
    start = int(gaps.argmin())
    end = int(np.where(gaps > 3.5, np.linalg.norm(points - points[start], axis=1), np.inf).argmin())
    user.qtbot.mousePress(view, Qt.MouseButton.LeftButton, pos=places[start])
    user.qtbot.mouseRelease(view, Qt.MouseButton.LeftButton, pos=places[end])
    user.wait()
    assert distances_to(points[[end]], panel.slices.outlines[0][0])[0] < 0.5
    assert "corrected" in [row.cells[1] for row in panel.scans.table.rows]
    user.export("Label map", tmp_path / "case8.seg.nrrd")
    assert {each.name for each in read_label_map(tmp_path / "case8.seg.nrrd").segments} == {"lv", "rv", "epi"}
    user.export("Report", tmp_path / "report.html")
    assert "corrected 1 segmentation" in (tmp_path / "report.html").read_text("utf-8")
    ss.save_project(tmp_path / "p.ssp", user.session.study)
    user.session.undo()
    user.wait()
    assert panel.slices.outlines[0][0] is before

    other = new_user()
    other.drop(tmp_path / "p.ssp")
    assert "corrected" in [row.cells[1] for row in other.go("Segment").scans.table.rows]


def test_a_model_is_trained_on_the_open_cohort(user, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "shapestudio.gui.panels.segment.model_form.train", lambda *given, **more: ss.train(*given, **more, effort=0.05)
    )
    user.begin({"lv": hearts.cohorts()["lv"]})
    panel = user.go("Segment")
    user.answers.waiting = [write_scans(tmp_path / "scans", range(3))]
    user.click(panel.form.train)
    assert "Trained on 3 scans" in panel.form.summary.text()
    user.export("Trained model", tmp_path / "lv.stm")
    assert ss.load_trained_model(tmp_path / "lv.stm").structures == ("lv",)
