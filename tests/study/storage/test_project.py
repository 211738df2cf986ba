import errno
import os
import subprocess
import sys
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from shapestudio import (
    FileError,
    ShapeStudioError,
    cohorts_of,
    fit,
    fit_phases,
    load_model,
    load_phase_model,
    load_project,
    save_project,
)
from shapestudio.formats.archives.archive import write_archive
from shapestudio.samples.phases import synthetic_beats
from shapestudio.study.history import History
from shapestudio.study.sample_studies import study_of
from shapestudio.study.status import cohort_status_of
from shapestudio.study.storage.stored_kinds import STORED_KINDS, VERSION

HERE = Path(__file__).parent


def walk(value):
    """Every value inside, depth first."""
    yield value
    if is_dataclass(value):
        inner = [getattr(value, field.name) for field in fields(value)]
    else:
        inner = [*value, *value.values()] if isinstance(value, dict) else value if type(value) in (tuple, list) else ()
    for each in inner:
        yield from walk(each)


@pytest.fixture(scope="module")
def first_version():
    return load_project(HERE / "synthetic_v1.ssp")


def test_a_project_of_the_first_version_opens_whole(first_version):
    assert len(set(STORED_KINDS.values()) & set(map(type, walk(first_version)))) >= 44, "version 1 has 44 kinds"
    cohort_status = cohort_status_of(first_version)
    assert not cohort_status.obstacles


def test_a_model_of_the_first_version_opens(first_version):
    cohort = cohorts_of(first_version)["lv"]
    stored, fresh = load_model(HERE / "synthetic_v1.ssm"), fit(cohort, "parafac", 2)
    np.testing.assert_allclose(
        stored.reconstruct(cohort.points[0]).errors, fresh.reconstruct(cohort.points[0]).errors, atol=1e-3
    )


def test_a_model_over_time_of_the_first_version_opens():
    stored, fresh = load_phase_model(HERE / "synthetic_v1.ssm4"), fit_phases(synthetic_beats(4, 2, 1), "tucker", 2)
    np.testing.assert_allclose(stored.shape_at(0.5, [1, -1]).points, fresh.shape_at(0.5, [1, -1]).points, atol=1e-3)


def test_saving_changes_nothing(first_version, tmp_path):
    save_project(tmp_path / "a.ssp", first_version)
    for before, after in zip(walk(first_version), walk(load_project(tmp_path / "a.ssp")), strict=True):
        assert type(before) is type(after)
        if isinstance(before, np.ndarray | str | int | float | frozenset | Path):
            np.testing.assert_equal(after, before)


def test_the_report_command_takes_a_project(command, tmp_path):
    status, _, err = command("report", HERE / "synthetic_v1.ssp", "-o", tmp_path / "r.html", "--compare", "age")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert (status, err, "by group" in page, "by age" in page) == (0, "", True, True)
    assert "its own" in command("report", HERE / "synthetic_v1.ssp", "-o", tmp_path / "r.html", "--align", "none")[2]


def test_a_kill_during_a_save_leaves_the_last_good_project(livers, tmp_path):
    save_project(path := tmp_path / "a.ssp", study_of({"liver": livers}))
    before = path.read_bytes()
    script = (
        "import sys, time, numpy, shapestudio\n"
        "study, save, calls = shapestudio.load_project(sys.argv[1]), numpy.save, []\n"
        "def slow(*args, **options):\n"
        "    save(*args, **options); calls.append(1)\n"
        "    if len(calls) == 8: print('midway', flush=True); time.sleep(600)\n"
        "numpy.save = slow\n"
        "shapestudio.save_project(sys.argv[1], study.including(['synthetic_01'], False))\n"
    )
    with subprocess.Popen([sys.executable, "-c", script, path], stdout=subprocess.PIPE, text=True) as saver:
        assert saver.stdout.readline() == "midway\n"
        saver.kill()
    assert path.read_bytes() == before


def test_a_disk_that_fills_during_a_save_leaves_the_last_good_project(livers, tmp_path, monkeypatch):
    save_project(path := tmp_path / "a.ssp", study := study_of({"liver": livers}))
    before, save, calls = path.read_bytes(), np.save, []

    def filling(*args, **options):
        calls.append(save(*args, **options))
        if len(calls) > 5:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(np, "save", filling)
    with pytest.raises(FileError, match="No space left"):
        save_project(path, replace(study, points=100))
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]


def test_a_newer_project_and_one_that_names_other_code_are_refused(tmp_path):
    write_archive(tmp_path / "newer.ssp", "project", VERSION + 1, {})
    write_archive(tmp_path / "code.ssp", "project", 1, {"class": "subprocess.Popen", "fields": {"args": "true"}})
    for name, cause in (("newer.ssp", "newer ShapeStudio"), ("code.ssp", "is damaged")):
        with pytest.raises(ShapeStudioError, match=cause):
            load_project(tmp_path / name)


def test_history():
    history = History(0)
    history.step("one", 1)
    history.step("two", 2)
    history.undo()
    assert (history.present, history.undo_label, history.redo_label) == (1, "one", "two")
    history.step("three", 3)
    history.redo()
    assert (history.present, history.redo_label) == (3, "")
