"""Landmarks for everyone, regions of interest and anatomical frames."""

import numpy as np
import pytest

import shapestudio as ss
from shapestudio.formats.points.files import read_point_sets
from shapestudio.formats.points.writers import write_point_table
from shapestudio.geometry.closest import distances_to
from tests.correspondence import synthetic
from tests.raw_inputs import chiral

ROWS = [0, 40, 123, 300, 511]
NAMES = list("abcde")


def test_landmarks_land_in_each_files_own_frame_side_and_unit(command, tmp_path):
    files = {f"s{n}": synthetic.posed(chiral(n), synthetic.random_pose(n)) for n in range(6)}
    files["s3"] = synthetic.mirrored(files["s3"])
    files["s4"] = files["s4"].with_points(files["s4"].points / 1000)
    for name, surface in files.items():
        ss.write_mesh(tmp_path / "raw" / f"{name}.stl", surface)
    write_point_table(tmp_path / "marks.csv", NAMES, {name: files[name].points[ROWS] for name in ("s0", "s1")})
    status, *_ = command(
        "landmarks", tmp_path / "raw", "--from", tmp_path / "marks.csv", "-o", tmp_path / "out", "--points", 642
    )
    assert status == 0
    for name, surface in files.items():
        (found,), unit = read_point_sets(tmp_path / "out" / f"{name}.mrk.json"), 1e-3 if name == "s4" else 1
        assert np.linalg.norm(found.points - surface.points[ROWS], axis=1).max() < 2 * unit
        assert distances_to(found.points, surface).max() < 0.01 * unit


def test_one_misplaced_source_is_outvoted_and_shows_in_its_error(livers):
    sources = {
        name: dict(zip(NAMES[:3], livers.surface(name).points[ROWS[:3]], strict=True)) for name in livers.subjects[:5]
    }
    sources[livers.subjects[0]]["a"] = livers.points[0, 100]
    found = ss.transfer_landmarks(livers, ss.LandmarkSources(sources))
    assert np.linalg.norm(found.points[5:] - livers.points[5:, ROWS[:3]], axis=2).max() < 2
    assert np.unravel_index(np.nanargmax(found.errors), found.errors.shape) == (0, 0)


def test_a_change_outside_the_region_reaches_no_model(livers, command, write_cohort, tmp_path):
    outline = ss.outline_of(livers)
    middle = outline.mean.points.mean(axis=0)
    ss.save_region(tmp_path / "top.ssr", ss.RegionFile({"liver": outline.cut(middle, toward=(0, 0, 1))}))
    spoilt = livers.points.copy()
    spoilt[:, outline.mean.points[:, 2].argmin()] += np.random.default_rng(0).normal(0, 4, (len(livers), 3))
    deviations = []
    for name, cohort in ("sound", livers), ("spoilt", ss.Cohort(livers.subjects, spoilt, livers.faces, "liver")):
        folder = write_cohort(cohort, tmp_path / name / "liver")
        assert command("fit", folder, "--region", tmp_path / "top.ssr", "-o", tmp_path / f"{name}.ssm")[0] == 0
        model = ss.load_model(tmp_path / f"{name}.ssm")
        deviations.append(model.standard_deviations)
    assert deviations[0] == pytest.approx(deviations[1], rel=1e-4)
    assert len(model.mean.points) < livers.points.shape[1]
    assert model.reconstruct(livers.surface(livers.subjects[0])).errors.max() < 0.01


def test_a_frame_turns_the_mean_and_changes_no_mode(livers):
    mean = ss.mean_shape(livers)
    upright = ss.fit(ss.with_frame(livers, ss.frame_from_directions(mean, {"superior": (1, 0, 0), "left": (0, 1, 0)})))
    assert upright.anatomical
    assert upright.mean.points[:, 2].argmax() == mean.points[:, 0].argmax()
    assert upright.standard_deviations == pytest.approx(ss.fit(livers).standard_deviations)


def test_subjects_in_random_poses_have_no_named_views(livers):
    posed = [synthetic.random_pose(n).apply(points) for n, points in enumerate(livers.points)]
    model = ss.fit(ss.Cohort(livers.subjects, np.array(posed), livers.faces, oriented=True))
    assert not model.anatomical
    assert model.mean.points.std(axis=0).argmax() == 2
