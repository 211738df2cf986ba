import csv
import errno
import os

import numpy as np
import pytest

from shapestudio.formats.meshes.files import read_mesh, write_mesh
from shapestudio.formats.points.files import write_particles
from shapestudio.geometry import topology
from shapestudio.geometry.pieces import joined
from shapestudio.study.loading.cohorts import load_cohort, load_cohorts
from tests.raw_inputs import ball, chiral, grid, in_ellipsoid, save_labels


def quality(folder):
    with (folder / "quality.csv").open(encoding="utf-8") as file:
        return {(row["subject"], row["structure"]): row for row in csv.DictReader(file)}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def particles(tmp_path):
    """Point sets need no registration, so they test the folder's handling quickly."""
    for seed, name in enumerate(("a", "b", "-c")):
        write_particles(tmp_path / "raw" / f"{name}.particles", chiral(seed, 1).points)
    return tmp_path / "raw"


def test_label_maps_become_a_cohort_with_its_quality(tmp_path, command):
    volume = grid((40, 24, 12), (2, 2, 4))
    for n in range(3):
        values = in_ellipsoid(volume, (16 + n, 12, 14), (18, 0, 0)) + 2 * in_ellipsoid(volume, 12, (-20, 3, 0)) * (
            n > 0
        )
        save_labels(tmp_path / "raw" / f"case{n}" / "seg.nii.gz", volume, values.astype(np.uint8))
    arguments = ["correspond", tmp_path / "raw", "-o", tmp_path / "out", "--points", 300]
    arguments += ["--structure", "egg=1", "--structure", "ball=2"]
    status, _, notes = command(*arguments, "--strict")
    assert (status, "case0" in notes, (tmp_path / "out").exists()) == (1, True, False)

    status, _, notes = command(*arguments)
    assert status == 0
    assert "case0 (ball) is left out: it has no label 2" in notes
    cohorts, rows = load_cohorts(tmp_path / "out"), quality(tmp_path / "out")
    assert {name: cohort.points.shape for name, cohort in cohorts.items()} == {"egg": (3, 300, 3), "ball": (2, 300, 3)}
    assert topology.centroid(cohorts["egg"].surface("case2")) == pytest.approx([18, 0, 0], abs=0.3)
    assert rows["case0", "ball"]["status"] == "left out"
    assert float(rows["case2", "egg"]["volume"]) == pytest.approx(4 / 3 * np.pi * 18 * 12 * 14, rel=0.05)
    assert float(rows["case2", "egg"]["surface_mean"]) < 0.3


def test_untidy_meshes_give_the_tidy_meshes_cohort(tmp_path, command):
    bone, raw = chiral(), tmp_path / "raw"
    write_mesh(raw / "a.ply", bone)
    write_mesh(raw / "island.stl", joined([bone, ball(1, (0, 0, 90))]))
    write_mesh(raw / "metres.vtp", bone.with_points(bone.points / 1000))
    write_mesh(raw / "mirror.obj", bone.with_points(bone.points * [-1, 1, 1]))
    write_mesh(raw / "ras.ply", bone.with_points(bone.points * [-1, -1, 1]))
    (raw / "ras.ply").write_bytes((raw / "ras.ply").read_bytes().replace(b"SPACE=LPS", b"SPACE=RAS"))
    write_mesh(raw / "two.ply", joined([bone, ball(20, (99, 0, 0))]))
    options = ["--points", 300, "--mirror", "odd", "--rescale", "odd", "--format", "vtk"]
    status, _, notes = command("correspond", raw, "-o", tmp_path / "out", *options)
    assert status == 0
    assert "two (raw) is left out: it has 2 sizeable pieces" in notes
    cohort, rows = load_cohort(tmp_path / "out"), quality(tmp_path / "out")
    assert cohort.subjects == ("a", "island", "metres", "mirror", "ras")
    centred = cohort.points - cohort.points.mean(axis=1, keepdims=True)
    assert np.linalg.norm(centred - centred[0], axis=2).mean(axis=1).max() < 1
    assert cohort.points[4].mean(axis=0) == pytest.approx(cohort.points[0].mean(axis=0), abs=0.3)
    assert (rows["mirror", "raw"]["mirrored"], rows["metres", "raw"]["scale"]) == ("yes", "1000.0")
    assert "1 island removed" in rows["island", "raw"]["notes"]


def test_a_second_run_leaves_nothing_stale_and_touches_nothing_else(tmp_path, particles, command):
    out = tmp_path / "out"
    assert command("correspond", particles, "-o", out, "--format", "vtk")[0] == 0
    (out / "notes.txt").write_text("mine")
    write_mesh(out / "b.vtk", ball())
    status, _, notes = command("correspond", particles, "-o", out, "--exclude", "a")
    assert (status, set(contents(out))) == (0, {"-c.ply", "b.ply", "b.vtk", "notes.txt", "quality.csv"})
    assert "b.vtk" in notes
    assert len(read_mesh(out / "b.vtk").faces)


@pytest.mark.parametrize("name", ["a.ply", "quality.csv"])
def test_a_file_of_the_users_is_not_replaced(tmp_path, particles, command, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("mine")
    status, _, notes = command("correspond", particles, "-o", tmp_path / "out")
    assert (status, name in notes, contents(tmp_path / "out")) == (1, True, {name: b"mine"})


@pytest.mark.parametrize("mesh_format", ["particles", "ply"])
def test_an_input_is_neither_replaced_nor_cleared_away(tmp_path, particles, command, mesh_format):
    command("correspond", particles, "-o", tmp_path / "out", "--format", "particles")
    before = contents(tmp_path / "out")
    status, _, notes = command("correspond", tmp_path / "out", "-o", tmp_path / "out", "--format", mesh_format)
    assert (status, "is an input" in notes, contents(tmp_path / "out")) == (1, True, before)


def test_a_full_disk_leaves_the_earlier_cohort_whole(tmp_path, particles, command, monkeypatch):
    command("correspond", particles, "-o", tmp_path / "out")
    before, writes = contents(tmp_path / "out"), []

    def fill_up(_):
        writes.append(1)
        if len(writes) > 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_up)
    status, _, notes = command("correspond", particles, "-o", tmp_path / "out", "--rescale", "all=2")
    assert (status, "No space left" in notes, contents(tmp_path / "out")) == (1, True, before)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["absent.ply"], "absent.ply: does not exist"),
        (["--mirror", "nobody"], "no subject or structure named nobody"),
        (["--rescale", "a=0"], "scale factor"),
        (["--rescale", "a"], "WHO=FACTOR"),
        (["--structure", "liver"], "NAME=LABELS"),
        (["--exclude", "all"], "no subject can be used"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(tmp_path, particles, command, options, cause):
    status, _, notes = command("correspond", particles, "-o", tmp_path / "out", *options)
    assert status != 0
    assert (cause in notes, notes.count("\n"), (tmp_path / "out").exists()) == (True, 1, False)
