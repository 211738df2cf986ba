import runpy
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt

from shapestudio.analysis.statistics.association import associate
from shapestudio.analysis.statistics.question import Question
from shapestudio.core.shapes import Cohort
from shapestudio.formats.tables.delimited import write_csv
from shapestudio.samples.covariates import synthetic_study
from shapestudio.samples.phases import synthetic_beats
from shapestudio.study.export.results import write_meshes
from shapestudio.study.results.statistics import ANSWER
from shapestudio.study.storage.project import save_project


def drop_table(user, path, **columns):
    write_csv(path, list(columns), zip(*columns.values(), strict=True))
    user.drop(path)
    panel = user.go("Statistics")
    panel.asking.permutations.setValue(99)
    return panel


def shown_points(user):
    return user.scene.cells[0].layers[0].surface.points


@pytest.fixture
def panel(user, tmp_path):
    cohorts, table = synthetic_study(24, subdivisions=2)
    user.begin({"liver": cohorts["liver"]})
    columns = {column.name: column.texts for column in table.columns}
    return drop_table(user, tmp_path / "table.csv", **columns, site=["north", "south", "west"] * 8)


def test_ticks_build_a_formula_whose_answer_is_kept_in_the_project(user, new_user, panel, tmp_path):
    form = panel.asking
    form.terms_section.unfold()
    for label in ("age", "site", "age as a curve", "group × site"):
        user.tick(form.terms, label)
    assert form.formula.text() == "group + spline(age) + site + group:site"
    user.choose(form.grouping, "site")
    user.tick(form.groups, "north", Qt.CheckState.Unchecked)
    user.choose(form.reference, "west")
    user.click(panel.run)
    question = Question(formula=form.formula.text(), levels={"site": ("west", "south")}, sums="marginal")
    expected = associate(user.session.cohort, user.session.study.covariates, replace(question, permutations=99))
    assert [row.cells[4] for row in panel.terms.rows] == [f"{term.f_statistic:.2f}" for term in expected.terms]
    assert not panel.finding.visibleRegion().isEmpty()
    user.choose(panel.term, "site")
    assert "south − west" in user.scene.caption

    user.choose(panel.view, "Predicted at chosen values")
    user.choose(panel.prediction.controls["group"], "patient")
    user.type_in(panel.prediction.controls["age"], "120")
    np.testing.assert_allclose(shown_points(user), expected.predict(group="patient", age=120))
    assert "extrapolation" in user.scene.caption

    save_project(tmp_path / "study.ssp", user.session.study)
    other = new_user()
    other.drop(tmp_path / "study.ssp")
    reopened = other.go("Statistics")
    assert (reopened.asking.formula.text(), reopened.status.text()) == (form.formula.text(), "")
    assert reopened.finding.text() == panel.finding.text()


def test_allometry_gives_a_structure_that_no_longer_changes_with_size(user, panel):
    user.type_in(panel.asking.formula, "size + nothing")
    user.click(panel.run)
    assert "nothing" in panel.status.text()
    user.type_in(panel.asking.formula, "size * group")
    user.click(panel.run)
    assert "allometric slope" in panel.finding.text()
    panel.tabs.setCurrentWidget(panel.trend.parentWidget())
    user.wait()
    assert len(panel.trend.picture.values) == len(panel.spread.picture.values) == 24
    user.click(panel.correct)
    sizes = np.sqrt(user.session.cohort_status.cohorts["liver corrected for size"].points.var(axis=1).sum(axis=1))
    before = np.sqrt(user.session.cohort_status.cohorts["liver"].points.var(axis=1).sum(axis=1))
    assert sizes.std() < 0.1 * before.std()


def test_growth_follows_a_person_and_the_script_repeats_it(user, livers, tmp_path):
    rng, person = np.random.default_rng(0), np.repeat(np.arange(10), [4, 3, 1, 4, 2] * 2)
    years = rng.uniform(0, 5, len(person)).round(1)
    scales = 1 + years * rng.normal(0.02 + 0.04 * (np.arange(10) % 2), 0.005)[person]
    points = livers.points[person] * scales[:, None, None] + rng.normal(0, 0.2, livers.points[person].shape)
    names = tuple(f"scan{number:02}" for number in range(len(person)))
    user.begin({"liver": Cohort(names, points, livers.faces, "liver")})
    columns = {"arm": ["ab"[n % 2] for n in person], "years": years.tolist(), "child": [f"c{n}" for n in person]}
    panel = drop_table(user, tmp_path / "visits.csv", subject=names, **columns)
    user.choose(panel.pair_by, "child")
    user.choose(panel.asking.time, "years")
    user.click(panel.run)
    assert "The effect of years on the shape of liver differs significantly by arm" in panel.finding.text()
    user.choose(panel.view, "Predicted at chosen values")
    user.choose(panel.prediction.person, "c3")
    user.type_in(panel.prediction.controls["years"], "4")
    found = user.session.result(ANSWER, "liver").current.association
    np.testing.assert_allclose(shown_points(user), found.predict("c3", years=4))
    user.export("Tables", tmp_path / "window")
    user.export("Python script", tmp_path / "again.py")
    runpy.run_path(str(tmp_path / "again.py"), run_name="__main__")
    for name in ("terms.csv", "people.csv"):
        assert (tmp_path / "again_results/statistics_1" / name).read_bytes() == (
            tmp_path / "window" / name
        ).read_bytes()


def test_the_change_between_phases_is_tested_though_a_subject_lacks_one(user, tmp_path):
    beats = synthetic_beats(11, 2, subdivisions=2)
    for position, phase in enumerate(("ed", "es")):
        write_meshes(tmp_path / phase, {name: beats.shape_at(name, position) for name in beats.subjects[position:]})
    phases = user.go("Phases")
    user.drop(tmp_path / "ed", tmp_path / "es")
    user.click(phases.folders.build)
    user.click(phases.to_statistics)
    panel = drop_table(user, tmp_path / "table.csv", subject=beats.subjects, group=list("abababababa"))
    user.choose(panel.asking.phases, "Only ed")
    user.click(panel.run)
    assert "11 subjects" in panel.finding.text()
    user.choose(panel.asking.phases, "Change from ed to es")
    user.click(panel.run)
    assert "change in shape" in panel.finding.text()
    assert f"with phase es): {beats.subjects[0]}_ed" in panel.finding.text()
    user.choose(panel.asking.phases, "Only ed")
    assert "11 subjects" in panel.finding.text()
