"""What Windows does differently. Each test runs on every system."""

import csv
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from shapestudio.formats.points.files import write_particles
from shapestudio.study.export.cohort_folder import CohortFolder
from shapestudio.study.loading.cohorts import load_cohorts, read_shapes
from shapestudio.study.steps.correspondence import correspond_shapes
from shapestudio.study.storage.checkpoints import CHECKPOINT_FOLDER
from tests.cli.test_resuming import save_eggs
from tests.file_faults import tree

AWKWARD_NAMES = ["CON", "nul.1", "a:b", "a?b", "a_b", "Aa", "aa", "Jr.", '<"x">|*', "=1", "x" * 300, "x" * 301]


@contextmanager
def open_elsewhere(path):
    """Windows neither moves, replaces nor deletes an open file. Other systems are made to behave so."""

    def refusing(original):
        def operation(*paths, **options):
            if path in map(Path, paths):
                error = PermissionError(13, "The process cannot access the file")
                error.winerror = 32
                raise error
            return original(*paths, **options)

        return operation

    with path.open("rb"), pytest.MonkeyPatch.context() as patch:
        if os.name != "nt":
            for name in ("replace", "unlink"):
                patch.setattr(os, name, refusing(getattr(os, name)))
        yield


@pytest.mark.parametrize("name", ["quality.csv", "case2.ply"])
def test_an_open_file_costs_neither_the_earlier_cohort_nor_the_registration(name, command, tmp_path):
    out = tmp_path / "out"
    arguments = ["correspond", save_eggs(tmp_path / "raw"), "-o", out, "--points"]
    command(*arguments, 100)
    before = tree(out)
    with open_elsewhere(out / name):
        status, result, message = command(*arguments, 120)
    assert (status, result) == (1, "")
    assert f"{name}: cannot be written: it is open in another program" in message
    assert {file: content for file, content in tree(out).items() if CHECKPOINT_FOLDER not in file} == before
    status, _, message = command(*arguments, 120)
    assert (status, "resumed" in message, tree(out).keys()) == (0, True, before.keys())


def test_an_open_table_keeps_a_commands_other_files_back_too(command, write_cohort, livers, tmp_path):
    out = tmp_path / "out"
    arguments = ["fit", write_cohort(livers), "-o", out / "m.ssm", "--scores", out / "s.csv", "--modes", out / "modes"]
    command(*arguments, "--components", 3)
    before = tree(out)
    with open_elsewhere(out / "s.csv"):
        assert command(*arguments, "--components", 2)[0] == 1
    assert tree(out) == before


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_redirected_output_is_utf_8_whatever_the_code_page(encoding, write_cohort, livers, tmp_path):
    def run(cohort):
        program = [sys.executable, "-m", "shapestudio", "fit", cohort, "-o", tmp_path / "肝≤.ssm"]
        return subprocess.run(program, env=os.environ | {"PYTHONIOENCODING": encoding}, capture_output=True)

    done, refused = run(write_cohort(livers)), run(tmp_path / "Łódź")
    assert (done.returncode, "肝≤.ssm" in done.stdout.decode()) == (0, True)
    assert (refused.returncode, "Łódź" in refused.stderr.decode()) == (1, True)


@pytest.mark.parametrize("structures", [["liver"], ["AUX", "aux"]])
def test_a_cohort_under_changed_file_names_still_joins_its_table(structures, organs, command, tmp_path):
    rng = np.random.default_rng(0)
    points = organs["liver"].points[0] + rng.normal(size=(len(AWKWARD_NAMES), 162, 3))
    for number, each in enumerate(points):
        write_particles(tmp_path / "raw" / f"s{number}.particles", each)
    plain = read_shapes(tmp_path / "raw")

    def f_statistic(names, folder):
        shapes = [
            replace(shape, subject=name, structure=structure)
            for shape, name in zip(plain, names, strict=True)
            for structure in structures
        ]
        for _ in range(2):  # the second run must know the files for its own
            CohortFolder(folder / "cohort", "particles", subfolders=True).write(correspond_shapes(shapes))
        found = {name: set(cohort.subjects) for name, cohort in load_cohorts(folder / "cohort").items()}
        assert found == {structure: set(names) for structure in structures}
        with (folder / "table.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("subject", "age"), *((name, 20.5 + n**2) for n, name in enumerate(names))])
        options = ["--covariates", folder / "table.csv", "--compare", "age", "--structure", structures[0]]
        status, _, message = command("statistics", folder / "cohort", "-o", folder / "out", *options)
        assert status == 0, message
        with (folder / "out/global.csv").open(encoding="utf-8-sig") as file:
            return float(next(csv.DictReader(file))["f"])

    expected = f_statistic([shape.subject for shape in plain], tmp_path / "plain")
    assert f_statistic(AWKWARD_NAMES, tmp_path / "awkward") == pytest.approx(expected, rel=1e-4)
