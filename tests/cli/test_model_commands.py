import csv
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import shapestudio
from shapestudio.core.shapes import Surface


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_fit_then_reconstruct_returns_a_training_shape_in_its_own_frame(command, write_cohort, livers, tmp_path):
    folder, model = write_cohort(livers), tmp_path / "liver.ssm"
    status, out, _ = command("fit", folder, "-o", model, "--modes", tmp_path / "modes", "--scores", tmp_path / "s.csv")
    assert (status, "9 components" in out) == (0, True)
    assert len(list((tmp_path / "modes").glob("*.ply"))) == 19
    assert np.std([float(row["mode_1_sd"]) for row in rows_of(tmp_path / "s.csv")], ddof=1) == pytest.approx(1)

    as_stl = write_cohort(livers, tmp_path / "stl", "stl")
    assert command("reconstruct", model, as_stl / "synthetic_03.stl", "-o", tmp_path / "out", "--format", "vtp")[0] == 0
    np.testing.assert_allclose(
        shapestudio.read_mesh(tmp_path / "out/synthetic_03.vtp").points, livers.points[2], atol=1e-3
    )


def test_evaluate_writes_its_tables_and_chart(command, write_cohort, livers, tmp_path):
    status, out, err = command("evaluate", write_cohort(livers), "-o", tmp_path / "out", "--components", "1,3-4,12")
    assert (status, "lowest error" in out, "PCA supports at most 8" in err) == (0, True, True)
    errors, tests = rows_of(tmp_path / "out/errors.csv"), rows_of(tmp_path / "out/tests.csv")
    assert ",".join(errors[0]) == "subject,method,components,coefficients,euclidean_sum,euclidean_mean,hausdorff"
    assert (
        ",".join(tests[0]) == "metric,components,method_a,method_b,mean_difference,p_two_sample,p_paired,p_paired_holm"
    )
    assert (len(errors), len(tests)) == (10 * (4 * 3 + 1), 3 * 3 * 6)
    assert {row["coefficients"] for row in errors if row["method"] == "2dpca"} == {"3", "9", "12", "36"}
    assert np.asarray(Image.open(tmp_path / "out/errors.png")).std() > 10


def test_a_folder_of_structures_is_one_study(command, write_cohort, organs, tmp_path):
    for name, cohort in organs.items():
        write_cohort(cohort, tmp_path / "study" / name)
    assert (
        command("evaluate", tmp_path / "study", "-o", tmp_path / "out", "--components", "2", "--chart", "svg")[0] == 0
    )
    assert {path.parent.name for path in tmp_path.glob("out/*/errors.csv")} == set(organs)
    assert (tmp_path / "out/errors.svg").exists()
    assert command("fit", tmp_path / "study", "-o", tmp_path / "m", "--structure", "spleen")[0] == 0
    assert shapestudio.load_model(tmp_path / "m").structure == "spleen"


@pytest.mark.parametrize("name", ["fit", "evaluate"])
@pytest.mark.parametrize("fault", ["cut", "nan", "other faces"])
def test_one_bad_member_stops_the_command_by_name(command, write_cohort, livers, tmp_path, name, fault):
    bad = write_cohort(livers) / "synthetic_04.ply"
    if fault == "cut":
        bad.write_bytes(bad.read_bytes()[:3000])
    else:
        points = np.where(np.arange(162)[:, None] == 5, np.nan, livers.points[3])
        shapestudio.write_mesh(
            bad, Surface(points, livers.faces) if fault == "nan" else Surface(livers.points[3], livers.faces[2:])
        )
    status, _, err = command(name, bad.parent, "-o", tmp_path / "out")
    assert (status, "synthetic_04" in err, err.count("\n")) == (1, True, 1)
    assert not (tmp_path / "out").exists()


def test_no_input_is_replaced(command, write_cohort, livers, tmp_path):
    folder = write_cohort(livers)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    (tmp_path / "link").symlink_to(folder)
    command("fit", folder, "-o", tmp_path / "m")
    assert "is an input" in command("fit", folder, "-o", folder / "synthetic_01.ply")[2]
    assert "is an input" in command("reconstruct", tmp_path / "m", folder, "-o", tmp_path / "link")[2]
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("counts", ["0", "5-2", "x", "1-", "1-99999999999"])
def test_bad_counts_get_one_line(command, counts):
    status, _, err = command("evaluate", "anywhere", "-o", "out", "--components", counts)
    assert (status, err.count("\n"), "--components" in err) == (2, 1, True)


def test_a_name_that_looks_like_a_formula_stays_text(command, write_cohort, livers, tmp_path):
    folder = write_cohort(livers)
    (folder / "synthetic_01.ply").rename(folder / "=1+1.ply")
    command("evaluate", folder, "-o", tmp_path / "out", "--components", "1")
    assert "'=1+1" in {row["subject"] for row in rows_of(tmp_path / "out/errors.csv")}


def test_the_api_imports_no_qt():
    script = (
        "import sys, shapestudio\n"
        "for name in shapestudio.__all__: getattr(shapestudio, name)\n"
        "print([name for name in sys.modules if 'PySide' in name or 'pyvistaqt' in name])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_a_model_of_several_structures_takes_them_all_and_refuses_one_alone(command, write_cohort, organs, tmp_path):
    study, model = tmp_path / "study", tmp_path / "m.h5"
    for name in ("kidney", "liver"):
        write_cohort(organs[name], study / name)
    assert "kidney+liver is modelled as one shape" in command("fit", study, "-o", model)[2]
    assert command("reconstruct", model, study, "-o", tmp_path / "out")[0] == 0
    both = np.r_[organs["kidney"].points[0], organs["liver"].points[0]]
    np.testing.assert_allclose(shapestudio.read_mesh(tmp_path / "out/synthetic_01.ply").points, both, atol=1e-2)
    assert "needs them all" in command("reconstruct", model, study / "liver", "-o", tmp_path / "out")[2]
    command("fit", study, "-o", model, "--together", "without-pose")
    assert "no relative pose" in command("reconstruct", model, study, "-o", tmp_path / "out")[2]


def test_a_shapeworks_project_is_a_cohort(command, shared_data, tmp_path):
    status, out, _ = command("fit", shared_data / "formats/shapeworks/ellipsoid/ellipsoid.swproj", "-o", tmp_path / "m")
    assert (status, "3 subjects" in out) == (0, True)
