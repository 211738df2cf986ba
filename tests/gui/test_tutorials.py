"""The tutorials on femurs and hearts, step by step, with fewer subjects and points."""

import csv
import runpy
from dataclasses import replace

import numpy as np
import pytest

import shapestudio as ss
from shapestudio.geometry.measurement.fits import fit_sphere
from shapestudio.study import sample_studies
from shapestudio.study.results.statistics import ANSWER


def corresponded(user, study, people):
    kept = [each.id for each in study.identities if int(each.person[-2:]) <= people]
    user.window.document.begin(replace(study.with_shapes(s for s in study.shapes if s.subject in kept), points=900))
    user.click(user.go("Correspond").run)


def define(user, kind, name, *parts, form=None):
    panel = user.panel.form
    user.choose(panel.kind, kind)
    if form:
        user.choose(panel.form, form)
    for dropdown, part in zip(panel.parts, parts, strict=False):
        user.choose(dropdown, part)
    panel.name.setText(name)
    user.click(panel.add)


def paint(user, name, points, brush):
    user.choose(user.panel.marking.tool, "Paints a region")
    user.panel.marking.entry.setText(name)
    user.panel.marking.brush.set(brush)
    grip = user.window.viewport.grip
    for point in points:
        grip.moved(point)
    grip.released()
    user.wait()


def columns_of(path):
    with path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return {name: [row[name] for row in rows] for name in rows[0]}


def test_proximal_femurs(user, new_user, tmp_path):
    corresponded(user, sample_studies.proximal_femurs(), 16)
    user.go("Measure")
    mean = user.scene.cells[0].layers[0].surface.points
    paint(user, "head", [pole := mean[(mean @ [0.75, -0.15, 0.65]).argmax()]], 28)
    head = mean[np.linalg.norm(mean - pole, axis=1) < 22]
    centre, radius = fit_sphere(head, np.ones(len(head)))
    paint(user, "shaft", mean[np.abs(mean[:, 2] - mean[:, 2].min() - 38) < 3], 12)
    paint(user, "neck", mean[np.abs(np.linalg.norm(mean - centre, axis=1) - 1.15 * radius) < 2.5], 3)
    define(user, "Length", "length", "femur")
    define(user, "Diameter of a fitted sphere", "head diameter", "head")
    define(user, "Build: fitted sphere", "head centre", "head")
    define(user, "Build: axis of a tube", "shaft axis", "shaft", "head centre", form="surface, point")
    define(user, "Build: line", "neck axis", "neck", "head centre")
    define(user, "Angle", "neck-shaft angle", "neck axis", "shaft axis", form="line, line")
    user.export("Measurements…", tmp_path / "measurements.csv")
    found, truth = columns_of(tmp_path / "measurements.csv"), ss.synthetic_femurs().truth
    for name, tolerance in ("length", 0.01), ("head diameter", 0.01), ("neck-shaft angle", 0.04):
        assert np.array(found[name], float) == pytest.approx(truth[name][:16], rel=tolerance), name

    score = user.go("Score")
    user.choose(score.chooser.choice, "synthetic_patient (new)")
    assert score.verdict.text().startswith("Abnormal")
    assert "head diameter" in [row.cells[0] for row in score.measurements.rows]
    user.export("This patient's report", tmp_path / "patient.html")
    assert "neck-shaft angle" in (tmp_path / "patient.html").read_text("utf-8")
    user.choose(score.chooser.choice, "synthetic_femur_03")
    user.click(score.run)
    assert "left out of the model" in score.findings.text()

    sample = user.go("Sample")
    sample.count.setValue(5)
    user.type_in(sample.given.entries["head diameter"], "48")
    user.click(sample.run)
    user.export("Virtual cohort", "STL", tmp_path / "virtual")
    assert np.array(columns_of(tmp_path / "virtual/coefficients.csv")["head diameter"], float) == pytest.approx(
        [48] * 5, abs=0.05
    )

    user.export("Report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(title in page for title in ("Measurements", "Patient scores", "Virtual cohorts"))
    user.export("Python script", tmp_path / "again.py")
    runpy.run_path(str(tmp_path / "again.py"))
    assert (tmp_path / "again_results/virtual_1/coefficients.csv").read_text() == (
        tmp_path / "virtual/coefficients.csv"
    ).read_text()
    user.go("Model")
    user.export("Model…", tmp_path / "femur.ssm")
    ss.write_mesh(tmp_path / "patient.ply", ss.synthetic_femur_patient())
    colleague = new_user()
    colleague.drop(tmp_path / "femur.ssm")
    colleague.go("Score")
    colleague.drop(tmp_path / "patient.ply")
    assert colleague.panel.verdict.text().startswith("Abnormal")


def test_hearts_by_diagnosis(user, tmp_path):
    corresponded(user, sample_studies.hearts_by_diagnosis(), 15)
    user.go("Measure")
    define(user, "Thickness", "wall", "endocardium", "epicardium", form="surface, structure")
    user.export("Measurements by person", tmp_path / "hearts.csv")
    found, truth = columns_of(tmp_path / "hearts.csv"), ss.synthetic_diagnoses().truth
    fractions = np.array(found["endocardium_ejection_fraction_pct"], float)
    assert fractions == pytest.approx(truth["ejection fraction"][:15], abs=1)
    assert np.array(found["wall_ED"], float) == pytest.approx(truth["wall thickness"][:15], rel=0.03)

    user.click(user.go("Surface").run)
    statistics = user.go("Statistics")
    statistics.asking.permutations.setValue(499)
    user.choose(statistics.asking.variable, "diagnosis")
    user.choose(statistics.asking.response, "wall thickness to epicardium")
    user.choose(statistics.asking.phases, "Only ED")
    user.click(statistics.run)
    (answer,) = ANSWER.current(user.session.study, user.session.cohort_status)
    assert answer.value.association.p_value < 0.01
    user.export("Figure", tmp_path / "map.pdf")
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")
