import argparse
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import shapestudio
from shapestudio.cli.commands import correspond
from shapestudio.core.progress import Progress
from shapestudio.core.versions import computing_versions, dependency_versions
from shapestudio.correspondence import passes, resolution
from shapestudio.study.loading import readings
from shapestudio.study.loading.inputs import load_shapes
from shapestudio.study.storage import checkpoints
from shapestudio.study.storage.checkpoints import CHECKPOINT_FOLDER, Checkpoints, resumable
from tests.raw_inputs import grid, in_ellipsoid, save_labels

KILLED_WHILE_WRITING = """
import os, sys
from shapestudio.cli.main import main
from shapestudio.study.export import cohort_folder
cohort_folder.write_csv = lambda *_: os._exit(9)
main(sys.argv[1:])
"""


def save_egg(path, length):
    volume = grid((24, 18, 12), (2, 2, 3))
    save_labels(path, volume, in_ellipsoid(volume, (length, 11, 9)) | in_ellipsoid(volume, 7, (9, 7, 4)))


def save_eggs(folder):
    for n, suffix in enumerate(("nrrd", "mha", "nii.gz", "nrrd")):
        save_egg(folder / f"case{n}.{suffix}", 16 + n)
    return folder


def arguments_for(raw, out, *more):
    return [str(each) for each in (raw, "-o", out, "--points", 100, *more)]


def run_correspond(raw, out, *more, listener=None):
    parser = argparse.ArgumentParser()
    correspond.add_arguments(parser)
    correspond.run(parser.parse_args(arguments_for(raw, out, *more)), Progress(listener))


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Label maps, their cohort, and a folder whose run was killed with everything computed."""
    folder = tmp_path_factory.mktemp("study")
    raw = save_eggs(folder / "raw")
    run_correspond(raw, folder / "whole")
    killed = [sys.executable, "-c", KILLED_WHILE_WRITING, "correspond", *arguments_for(raw, folder / "killed")]
    assert subprocess.run(killed, check=False).returncode == 9
    return folder


@pytest.fixture
def killed(study, tmp_path):
    return shutil.copytree(study / "killed", tmp_path / "moved" / "elsewhere")


@pytest.fixture
def work(monkeypatch):
    calls = []
    for module, name in (
        (readings, "read_label_map"),
        (resolution, "remesh"),
        (passes, "refined_rotation"),
        (passes, "fit_quality"),
    ):
        original = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *args, f=original, name=name, **more: calls.append(name) or f(*args, **more)
        )
    return calls


def test_a_killed_run_redoes_nothing_and_leaves_nothing_behind(study, killed, work, capsys):
    run_correspond(study / "raw", killed)
    assert work == []
    assert contents(killed) == contents(study / "whole")
    assert "resumed" in capsys.readouterr().err


def test_ctrl_c_keeps_what_is_finished(study, tmp_path, work):
    def interrupt(done, message):
        if message == "Registering the subjects" and "fit_quality" in work:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_correspond(study / "raw", tmp_path / "out", listener=interrupt)
    assert [path.name for path in (tmp_path / "out").iterdir()] == [CHECKPOINT_FOLDER]
    work.clear()
    run_correspond(study / "raw", tmp_path / "out")
    assert set(work) <= {"refined_rotation", "fit_quality"}
    assert work.count("refined_rotation") < 4
    assert contents(tmp_path / "out") == contents(study / "whole")


def test_checkpoints_that_are_cut_short_or_swapped_are_done_again(study, killed, work):
    first, second, third, *_ = sorted((killed / CHECKPOINT_FOLDER).iterdir())
    first.write_bytes(first.read_bytes()[:-40])
    shutil.copy(second, third)
    run_correspond(study / "raw", killed)
    assert contents(killed) == contents(study / "whole")


def test_another_point_count_reuses_only_what_it_does_not_touch(study, killed, work):
    run_correspond(study / "raw", killed, "--points", 120)
    assert Counter(work) == {"remesh": 2, "refined_rotation": 4, "fit_quality": 4}


@pytest.mark.parametrize("suffix", ["nii", "mhd", "nhdr"])
def test_a_changed_file_choice_or_version_is_never_taken_from_a_checkpoint(suffix, tmp_path, work, monkeypatch):
    def length(labels="1"):
        work.clear()
        with pytest.raises(KeyboardInterrupt), resumable(tmp_path / "out"):
            found.append(load_shapes([path], {"egg": labels}).shapes[0].surface.points)
            raise KeyboardInterrupt
        return round(-found[-1][:, 0].min() / 4) * 4, len(work)

    path, found = tmp_path / f"case.{suffix}", []
    save_egg(path, 16)
    assert [length(), length()] == [(16, 1), (16, 0)]
    np.testing.assert_array_equal(*found)
    save_egg(path, 20)
    assert [length(), length(), length("1:largest")] == [(20, 1), (20, 0), (20, 1)]
    monkeypatch.setattr(checkpoints, "computing_versions", lambda: computing_versions() | {"ShapeStudio": "99"})
    assert length() == (20, 1)


def test_a_change_to_any_module_or_library_outdates_the_checkpoints(tmp_path, monkeypatch):
    package, original = Path(shapestudio.__file__).parent, checkpoints.checksum
    read = set()
    monkeypatch.setattr(checkpoints, "checksum", lambda path: read.add(path) or original(path))
    keys = [Checkpoints(tmp_path).key("task")]
    loaded = [module for name, module in list(sys.modules.items()) if name.startswith("shapestudio.")]
    assert {Path(module.__file__) for module in loaded} <= read

    for changed in (Path(passes.__file__), package / "formats/volumes/nifti.py", package / "models/fit.py"):
        monkeypatch.setattr(checkpoints, "checksum", lambda path, c=changed: "new" if path == c else original(path))
        keys.append(Checkpoints(tmp_path).key("task"))
    monkeypatch.setattr(checkpoints, "checksum", original)
    assert Checkpoints(tmp_path).key("task") == keys[0]
    assert {"SimpleITK", "nibabel"} <= set(dependency_versions())
    monkeypatch.setitem(dependency_versions(), "SimpleITK", "99")
    assert len({*keys, Checkpoints(tmp_path).key("task")}) == 5


def test_a_refusal_leaves_no_folder_but_spares_an_earlier_runs_work(study, killed, command, tmp_path):
    before = contents(killed)
    for out in (tmp_path / "new" / "out", killed):
        status, _, message = command("correspond", *arguments_for(study / "raw", out, "--exclude", "nobody"))
        assert (status, "nobody" in message) == (1, True)
    assert not (tmp_path / "new").exists()
    assert contents(killed) == before
