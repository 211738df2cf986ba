"""A patient against a model file, and virtual cohorts from one."""

import csv
import zipfile

import numpy as np
import pytest
import pyvista as pv

import shapestudio as ss
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.solids.crossings import CrossingFinder
from shapestudio.geometry.solids.tetrahedra import volumes
from shapestudio.geometry.topology import volume
from tests.correspondence import synthetic
from tests.raw_inputs import ball


@pytest.fixture(scope="module")
def kidneys():
    return ss.synthetic_organs(subjects=150, subdivisions=3, seed=11)["kidney"]


@pytest.fixture(scope="module")
def model(kidneys):
    training = kidneys.select(kidneys.subjects[:30])
    return ss.calibrate(ss.fit(training), training)


@pytest.fixture
def model_file(model, tmp_path):
    ss.save_model(tmp_path / "kidney.ssm", model)
    return tmp_path / "kidney.ssm"


def bumped(surface, row, height):
    heights = height * np.exp(-((np.linalg.norm(surface.points - surface.points[row], axis=1) / 9) ** 2) / 2)
    return surface.with_points(surface.points + heights[:, None] * vertex_normals(surface.points, surface.faces))


def test_unseen_normal_subjects_are_seldom_abnormal(kidneys, model):
    found = [ss.score(model, points) for points in kidneys.points[30:]]
    assert np.mean([each.abnormal for each in found]) <= 0.1
    assert 35 < np.mean([each.percentile for each in found]) < 65


@pytest.mark.parametrize("height", [5, -5])
def test_a_bump_or_a_dent_is_the_signed_peak(kidneys, model, height):
    for name, row in zip(kidneys.subjects[30:36], range(0, 600, 100), strict=True):
        shape = kidneys.surface(name)
        found = ss.score(model, bumped(shape, row, height))
        assert np.linalg.norm(shape.points[found.peak] - shape.points[row]) < 10
        assert (found.abnormal, found.significant[found.peak]) == (True, np.sign(height))


def test_a_raw_mesh_is_scored_where_it_lies(kidneys, model_file, command, tmp_path):
    patient = synthetic.posed(bumped(kidneys.surface(kidneys.subjects[40]), 77, 6), synthetic.random_pose(1))
    pv.PolyData.from_regular_faces(patient.points, patient.faces).subdivide(1).save(tmp_path / "p1.stl")
    assert command("score", model_file, tmp_path / "p1.stl", "-o", tmp_path / "out")[0] == 0
    with (tmp_path / "out/scores.csv").open(encoding="utf-8") as file:
        assert [(row["subject"], row["abnormal"]) for row in csv.DictReader(file)] == [("p1", "yes")]
    shown = pv.read(tmp_path / "out/p1.vtp")
    assert np.linalg.norm(shown.points[shown["z"].argmax()] - patient.points[77]) < 14  # within the bump
    assert "Abnormal" in (tmp_path / "out/p1.html").read_text("utf-8")


def test_the_model_names_nobody_and_refuses_another_organ(model_file, command, tmp_path):
    assert b"synthetic_" not in zipfile.ZipFile(model_file).read("record.json")
    ss.write_mesh(tmp_path / "ball.ply", ball(300, subdivisions=3))
    assert command("score", model_file, tmp_path / "ball.ply", "-o", tmp_path / "out")[0] == 1


def test_a_size_that_is_usual_for_the_age_is_not_abnormal(kidneys):
    ages, training = np.linspace(2, 18, 40), kidneys.select(kidneys.subjects[:40])
    grown = ss.Cohort(training.subjects, training.points * (0.4 + ages / 30)[:, None, None], training.faces)
    table = ss.Covariates.of(subject=grown.subjects, age=ages)
    model = ss.calibrate(ss.fit(grown), grown, covariates=table, adjust=["age"])
    child = kidneys.points[50] * (0.4 + 4 / 30)
    assert [ss.score(model, child, {"age": age}).size.verdict for age in (4, 17)] == ["normal", "low"]


def test_samples_are_seeded_limited_and_spread_as_the_model(model):
    drawn = ss.virtual_cohort(model, 400, seed=3, limit=2.5)
    assert np.abs(drawn.deviations).max() <= 2.5
    assert drawn.deviations.std() == pytest.approx(0.955, abs=0.03)  # that of a Gaussian cut at 2.5
    np.testing.assert_array_equal(ss.virtual_cohort(model, 5, seed=3, limit=2.5).deviations, drawn.deviations[:5])
    np.testing.assert_allclose(drawn.surface(7).points, model.shape_at(drawn.deviations[7]).points, atol=1e-6)


def test_a_given_volume_holds_at_another_resolution(model, model_file, command, tmp_path):
    wanted = 1.15 * volume(model.mean)
    assert (
        command(
            "sample", model_file, "-n", 4, "-o", tmp_path / "out", "--points", 900, "--given", f"volume_mm3={wanted}"
        )[0]
        == 0
    )
    cohort = ss.load_cohort(tmp_path / "out")
    assert cohort.points.shape == (4, 900, 3)
    assert [volume(cohort.surface(name)) for name in cohort.subjects] == pytest.approx([wanted] * 4, rel=0.02)


def test_thin_shapes_never_pass_through_themselves():
    rng, disc = np.random.default_rng(0), ball(1, subdivisions=3)
    dents = np.exp(-8 * (disc.points[:, :2] ** 2).sum(axis=1)) * np.sign(disc.points[:, 2])
    shapes = [
        disc.points * [30, 25, 5] * rng.uniform(0.9, 1.1, 3) - np.outer(dents * depth, [0, 0, 1])
        for depth in rng.uniform(0, 4.4, 12)
    ]
    model = ss.fit(ss.Cohort(tuple("abcdefghijkl"), np.array(shapes), disc.faces))
    free, sound = (ss.virtual_cohort(model, 60, allow_intersections=allowed) for allowed in (True, False))
    finder = CrossingFinder(model.mean)
    crossing = [sum(len(finder.faces(each.surface(row).points)) > 0 for row in range(60)) for each in (free, sound)]
    assert (crossing[0] > 0, crossing[1]) == (True, 0)


def test_tetrahedra_fill_every_sample(model):
    pytest.importorskip("pytetwild")
    drawn = ss.virtual_cohort(model, 3, points=150, tetrahedra=True)
    for row in range(3):
        cells = volumes(drawn.surface(row).points, drawn.mesh.tetrahedra)
        assert cells.min() > 0
        assert cells.sum() == pytest.approx(volume(model.shape_at(drawn.deviations[row])), rel=0.08)
