import subprocess
import sys
from dataclasses import replace

import numpy as np

from shapestudio.core.subject import BY_NAME
from shapestudio.samples.covariates import synthetic_study
from shapestudio.samples.phases import synthetic_beats
from shapestudio.study.export.results import write_meshes
from shapestudio.study.storage.project import load_project, save_project


def test_from_a_dropped_table_to_a_report_and_a_script_that_repeats_the_numbers(user, write_cohort, tmp_path):
    cohorts, table = synthetic_study(16, subdivisions=2)
    lines = zip(*([column.name, *column.texts] for column in table.columns), strict=True)
    (tmp_path / "table.csv").write_text("\n".join(map(";".join, lines)))
    user.drop(write_cohort(cohorts["liver"]))
    user.drop(tmp_path / "table.csv")
    panel = user.panel
    user.click(panel.adjust.viewport(), 10, 8)
    user.click(panel.run)
    assert "adjusted for age" in panel.finding.text()
    panel.morph.bar.setValue(50)
    assert "patient" in user.scene.cells[0].label
    user.export("Tables", tmp_path / "window/statistics_1")
    user.click(user.go("Evaluate").run)
    user.export("Errors and tests", tmp_path / "window/evaluation")
    for page in (1, 2):
        user.panel.pages.setCurrentIndex(page)
        user.wait()
        assert user.panel.pages.currentWidget().picture

    user.export("Report", tmp_path / "report.html")
    assert "adjusted for age" in (tmp_path / "report.html").read_text("utf-8")
    user.export("Python script", tmp_path / "again.py")
    subprocess.run([sys.executable, tmp_path / "again.py"], check=True)
    tables = [path.relative_to(tmp_path / "window") for path in tmp_path.glob("window/*/*.csv")]
    assert len(tables) > 4
    for name in tables:
        assert (tmp_path / "again_results" / name).read_bytes() == (tmp_path / "window" / name).read_bytes()

    data = user.go("Data")
    data.filter.setText("group = patient")
    data.filter.editingFinished.emit()
    user.wait()
    assert len(user.session.cohort) == 8
    assert "Out of date" in user.go("Statistics").status.text()


def test_pooled_sides_are_compared_without_a_table(user):
    kidneys = synthetic_study(6, subdivisions=2)[0]["kidney"]
    right = replace(kidneys, points=kidneys.points * (-1.2, 1.2, 1.2), faces=kidneys.faces[:, ::-1], structure="r")
    user.begin({"l": replace(kidneys, structure="l"), "r": right})
    user.answers.waiting += ["l", "r", "kidney"]
    user.click(user.go("Data").pool)
    assert (user.session.structures, len(user.session.cohort)) == (["kidney"], 12)
    panel = user.go("Statistics")
    user.click(panel.run)
    assert "by side" in panel.finding.text()
    assert "within people" in panel.finding.text()
    assert panel.pair_by.currentText() == user.go("Evaluate").pair_by.currentText() == BY_NAME


def test_phases_from_folders_to_a_model_file_that_opens_again(user, new_user, tmp_path):
    beats = synthetic_beats(6, 2, subdivisions=2)
    for position, phase in enumerate(("ed", "es")):
        write_meshes(tmp_path / phase, {name: beats.shape_at(name, position) for name in beats.subjects})
    panel = user.go("Phases")
    user.drop(tmp_path / "ed", tmp_path / "es")
    user.click(panel.folders.build)
    panel.subject.setCurrentIndex(1)
    panel.phase.bar.setValue(25)
    halfway = beats.shape_at(beats.subjects[0], 0.5)
    np.testing.assert_allclose(user.scene.cells[0].layers[0].surface.points, halfway.points, atol=1e-3)
    user.click(panel.run)
    assert "lowest error" in panel.verdict.text()
    save_project(tmp_path / "compared.ssp", user.session.study)

    panel.subject.setCurrentIndex(0)
    mean = user.scene.cells[0].layers[0].surface.points
    user.export("Model", tmp_path / "beat.ssm4")
    other = new_user()
    other.drop(tmp_path / "beat.ssm4")
    other.panel.phase.bar.setValue(25)
    np.testing.assert_allclose(other.scene.cells[0].layers[0].surface.points, mean)
    assert not other.panel.run.isEnabled()
    save_project(tmp_path / "study.ssp", other.session.study)
    assert load_project(tmp_path / "study.ssp").phase_models["beat.ssm4"].phases == ("ed", "es")
