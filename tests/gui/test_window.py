"""What holds on every step: the way between them, their layout, their notes, and the manual."""

import re
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from PySide6.QtCore import QPoint, QUrl
from PySide6.QtWidgets import QAbstractButton, QComboBox, QWidget

from shapestudio import write_mesh
from shapestudio.core.subject import LeftOut
from shapestudio.gui.app.manual import manual_folder
from shapestudio.gui.panels.registry import GROUPS, STEPS, steps_of
from shapestudio.samples.hearts import synthetic_heart_scan, synthetic_hearts
from shapestudio.samples.phases import synthetic_beats
from shapestudio.study.editing import renamed
from shapestudio.study.observations import Scan
from shapestudio.study.sample_studies import study_of

# What a screen of 1366 x 768 leaves beside a title bar and a task bar.
ROOM = (1366, 690)


@pytest.fixture(scope="module")
def hearts():
    return study_of(synthetic_hearts(6, subdivisions=2))


@pytest.fixture(scope="module")
def phantom():
    return synthetic_heart_scan()


def begin(user, study):
    user.window.document.begin(study)
    user.wait()


def write_series(folder, series, depth):
    folder.mkdir(exist_ok=True)
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for index, grey in enumerate(np.random.default_rng(series).integers(0, 999, (depth, 1, 8, 8), np.int16)):
        image = sitk.GetImageFromArray(grey)
        image.SetMetaData("0008|0060", "CT")
        image.SetMetaData("0020|000e", f"1.2.3.{series}")
        image.SetMetaData("0020|0011", str(series))
        image.SetMetaData("0020|0032", f"0\\0\\{index}")
        writer.SetFileName(str(folder / f"{series}_{index}.dcm"))
        writer.Execute(image)


def heights(user):
    """Of the open panel's buttons and drop-downs, in the window."""
    controls = [each for each in user.panel.findChildren(QWidget) if isinstance(each, QAbstractButton | QComboBox)]
    return {each: each.mapTo(user.window, QPoint()).y() for each in controls if each.isVisible()}


def assert_still(user, before):
    after = heights(user)
    assert {each: after.get(each) for each in before} == before


def test_a_group_opens_on_its_first_step_and_then_on_the_one_used_last(user, hearts):
    assert {step.group for step in STEPS.values()} == set(GROUPS)
    navigation, workspace = user.window.menus.navigation, user.window.workspace
    assert not any(action.isEnabled() for action in navigation.groups.values())
    begin(user, hearts)
    user.go("Evaluate")
    navigation.groups["Apply"].trigger()
    user.wait()
    tabs = [tab.text() for tab in navigation.step_bar.findChildren(QAbstractButton) if tab.isVisibleTo(user.window)]
    assert (workspace.title, tabs) == (steps_of("Apply")[0], steps_of("Apply"))
    navigation.next_step.trigger()
    assert workspace.title == steps_of("Apply")[1]
    navigation.groups["Model"].trigger()
    assert workspace.title == "Evaluate"


def test_every_step_fits_a_small_screen_and_says_who_was_left_out(user, hearts):
    begin(user, replace(hearts, left_out=(LeftOut("case_9", "lv", "it lacks that label"),)))
    user.window.notices.add([f"Notice {number}" for number in range(9)])
    for title in STEPS:
        panel, remarks = user.go(title), user.window.workspace.remarks
        needed = user.window.minimumSizeHint()
        assert (needed.width() <= ROOM[0], needed.height() <= ROOM[1]) == (True, True), title
        assert panel.widget().minimumSizeHint().width() <= panel.viewport().width(), title
        if panel.shows_remarks and title != "Phases":
            assert (remarks.isVisible(), "case_9 (it lacks that label)" in remarks.toPlainText()) == (True, True), title


def test_a_project_reopens_at_its_step_and_structure(user, new_user, hearts, tmp_path):
    begin(user, hearts)
    user.answers.waiting = [tmp_path / "hearts.ssp"]
    user.window.menus.save.trigger()
    user.wait()
    user.go("Reconstruct")
    user.session.choose("epi")
    assert not user.window.document.unsaved
    user.close()
    later = new_user()
    later.drop(tmp_path / "hearts.ssp")
    assert (later.window.workspace.title, later.session.structure) == ("Reconstruct", "epi")
    begin(later, hearts)
    assert (later.window.workspace.title, later.session.structure) == ("Model", "lv")


@pytest.mark.parametrize("step", ["Reconstruct", "Couple"])
def test_opening_a_file_does_what_dropping_it_does(user, hearts, tmp_path, step):
    write_mesh(path := tmp_path / "new.ply", hearts.shapes[0].surface)
    outcomes = []
    for give in (lambda: user.drop(path), user.window.menus.open_files.trigger):
        begin(user, hearts)
        user.go(step)
        user.answers.waiting = [[path]]
        give()
        user.wait()
        study = user.session.study
        outcomes.append((study.subjects, len(study.test_shapes), study.observation is not None))
    assert outcomes == 2 * [(hearts.subjects, int(step == "Reconstruct"), step == "Couple")]


@pytest.mark.parametrize("step", ["Model", "Evaluate", "Couple", "Phases", "Reconstruct"])
def test_no_control_moves_when_a_result_comes_or_goes_out_of_date(user, hearts, step):
    beats = synthetic_beats(4, 2, subdivisions=1)
    quick = replace(hearts.comparison, methods=("pca", "2dpca"), most_components=2)
    begin(user, replace(hearts, comparison=quick, phases={beats.structure: beats}))
    panel = user.go(step)
    before = heights(user)
    if run := getattr(getattr(panel, "comparison", panel), "run", None):
        user.click(run)
        assert_still(user, before)
    user.session.change("alignment", settings=replace(hearts.settings, alignment="similarity"))
    user.window.notices.add(["A notice"])
    user.wait()
    assert_still(user, before)


def test_a_click_on_an_outlier_shows_it_before_any_comparison(user, livers):
    user.begin({"liver": livers})
    pages = user.go("Evaluate").pages
    pages.setCurrentWidget(pages.outliers)
    user.wait()
    user.click_chart(pages.outliers, lambda subject: subject == "synthetic_04")
    assert user.scene.caption == "synthetic_04, left out"
    np.testing.assert_array_equal(user.scene.cells[0].layers[1].surface.points, livers.points[3])


def test_a_notice_goes_with_the_name_that_it_is_about(user, hearts):
    begin(user, hearts)
    user.window.notices.add(["case_9 (lv) is left out", "case_9 (rv) is left out", "Twelve files were solved"])
    user.wait()
    user.window.notices.add(["lv is now called left"])
    user.session.edit("renaming", renamed(hearts, structures={"lv": "left"}))
    user.wait()
    assert user.window.notices.lines == ["lv is now called left", "case_9 (rv) is left out", "Twelve files were solved"]


def test_the_segment_step_holds_still_takes_a_second_scan_and_leaves_nothing_behind(user, hearts, phantom, tmp_path):
    begin(user, replace(hearts, scan=Scan("first", phantom.image)))
    panel = user.go("Segment")
    before = heights(user)
    for point in (phantom.seed, phantom.toward):
        panel.slices.clicked.emit(point)
        user.wait()
        assert_still(user, before)
    panel.refine.set(False)
    user.click(panel.run)
    assert_still(user, before)

    grey = np.random.default_rng(0).normal(size=(12, 12, 12)).astype(np.float32)
    sitk.WriteImage(sitk.GetImageFromArray(grey), tmp_path / "second.nrrd")
    user.drop(tmp_path / "second.nrrd")
    assert (panel.scans.scan.name, panel.status.text(), panel.slices.outlines) == ("second", "", [])
    assert [row.cells[:2] for row in panel.scans.table.rows] == [["first", "ok"], ["second", ""]]
    for move, outlines in ((user.session.undo, 3), (user.session.redo, 0)):
        move()
        user.wait()
        assert (panel.status.text(), len(panel.slices.outlines)) == ("", outlines)

    panel.slices.probed.emit("R 1.0, A 2.0, S 3.0 mm")
    assert user.window.status.probe.text()
    user.go("Model")
    assert not user.window.status.probe.text()


def test_a_folder_with_two_series_is_asked_about_and_the_scan_remembers_its_source(user, hearts, tmp_path):
    for series, depth in ((1, 4), (2, 6)):
        write_series(tmp_path / "dicom", series, depth)
    begin(user, hearts)
    user.go("Segment")
    user.window.dialogs.interpretation = lambda ambiguity: ambiguity.interpretations[-1]
    user.drop(tmp_path / "dicom")
    scan = user.session.study.scan
    assert (scan.source, scan.image.values.shape[2] in (4, 6)) == (tmp_path / "dicom", True)


def test_help_opens_every_page_of_the_manual_and_its_headings(user):
    user.window.menus.help.trigger()
    manual = user.window.menus.manual
    assert (manual.isVisible(), manual.page.toPlainText().startswith("The window")) == (True, True)
    assert {row.key for row in manual.contents.rows} == set(manual_folder().rglob("*.md"))
    manual.follow(QUrl("methods/statistics.md"))
    last = re.findall(r"^## ([\w ]+)$", (manual_folder() / "window.md").read_text("utf-8"), re.MULTILINE)[-1]
    manual.follow(QUrl(f"../window.md#{last.lower().replace(' ', '-')}"))
    assert (manual.contents.key.name, manual.page.verticalScrollBar().value() > 0) == ("window.md", True)
    manual.close()
