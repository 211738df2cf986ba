"""The Landmarks, Region, Asymmetry and Cluster steps."""

import numpy as np

import shapestudio as ss
from shapestudio.formats.points.files import read_point_sets
from tests import morphometric_cohorts as made


def test_a_click_on_the_mean_gives_everyone_a_landmark(user, livers, tmp_path):
    user.begin({"liver": livers})
    panel = user.go("Landmarks")
    user.choose(panel.clicking, "Adds a landmark")
    panel.picked(None, user.scene.cells[0].layers[0].surface.points[17])
    user.wait()
    user.export("Landmarks as", tmp_path / "out")
    for name in livers.subjects:
        (found,) = read_point_sets(tmp_path / "out" / f"{name}.mrk.json")
        np.testing.assert_allclose(found.points, livers.surface(name).points[[17]], atol=0.05)


def test_a_cutting_plane_holds_in_the_model_the_project_and_its_file(user, livers, tmp_path):
    user.begin({"liver": livers})
    user.click(user.go("Region").outlining.add_plane)
    user.export("Regions and frames", tmp_path / "part.ssr")
    user.go("Model")
    count = len(user.session.model().mean.points)
    assert count < livers.points.shape[1]
    ss.save_project(tmp_path / "p.ssp", user.session.study)
    assert ss.cohorts_of(ss.load_project(tmp_path / "p.ssp"))["liver"].points.shape[1] == count
    assert ss.load_region(tmp_path / "part.ssr").applied({"liver": livers})["liver"].points.shape[1] == count


def test_asymmetry_gives_a_symmetric_structure_and_a_chapter(user, tmp_path):
    user.begin({"head": made.heads(np.random.default_rng(0), 10, bump=2)})
    panel = user.go("Asymmetry")
    user.click(panel.run)
    assert "mm" in panel.finding.text()
    user.export("Report", tmp_path / "report.html")
    assert "fluctuating" in (tmp_path / "report.html").read_text("utf-8")
    user.click(panel.add_symmetric)
    assert len(user.session.singles.cohorts) == 2


def test_clusters_become_a_covariate_that_shape_is_not_tested_against(user):
    cohort, _ = made.kinds(np.random.default_rng(0), (12, 12))
    user.begin({cohort.structure: cohort})
    panel = user.go("Cluster")
    user.click(panel.run)
    assert len(user.scene.cells) == 2
    statistics = user.go("Statistics")
    user.choose(statistics.asking.variable, f"cluster of {cohort.structure}")
    user.click(statistics.run)
    assert "circular" in statistics.status.text()
