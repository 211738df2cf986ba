import csv

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from shapestudio.analysis.evaluation.coupled import evaluate_coupled
from shapestudio.core.shapes import Surface
from shapestudio.fitting.overlap import Reference
from shapestudio.formats.meshes.files import read_mesh, write_mesh
from shapestudio.formats.volumes.files import read_label_map
from shapestudio.formats.volumes.nifti import nifti_bytes
from shapestudio.geometry.topology import centroid
from shapestudio.geometry.voxelise import dice, voxelise
from shapestudio.models.coupled.training import couple
from shapestudio.samples.hearts import synthetic_heart_scan, synthetic_hearts
from shapestudio.samples.teacups import synthetic_teacup_silhouette, synthetic_teacups
from shapestudio.study.export.results import write_meshes
from shapestudio.study.loading.cohorts import load_cohorts
from shapestudio.study.steps.segmentation import matching_labels, reference_dice, write_label_map
from shapestudio.study.storage.models import load_coupled_model, save_coupled_model


@pytest.fixture(scope="module")
def scan():
    return synthetic_heart_scan(1, subdivisions=2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, scan):
    folder, hearts = tmp_path_factory.mktemp("hearts"), synthetic_hearts(24, subdivisions=2)
    for name, cohort in hearts.items():
        write_meshes(folder / "cohort" / name, {subject: cohort.surface(subject) for subject in cohort.subjects[:6]})
    save_coupled_model(folder / "model.scm", couple(hearts, "lv", ["rv", "epi"]))
    (folder / "scan.nii.gz").write_bytes(nifti_bytes(scan.image))
    write_label_map(folder / "labels.nii.gz", scan.truth, scan.image)
    return folder


def text(point):
    return ",".join(map(str, point))


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_couple(command, folder, tmp_path):
    path = tmp_path / "model.scm"
    status, output, _ = command("couple", folder / "cohort", "--observed", "lv", "--hidden", "rv,epi", "-o", path)
    assert status == 0
    assert "DC-PCA of 6 subjects with 4 components" in output
    assert load_coupled_model(path).structures == ("lv", "rv", "epi")


def test_predict_from_a_label_map(command, folder, scan, tmp_path):
    given = folder / "model.scm", folder / "labels.nii.gz", "--label", "1", "--toward", text(scan.toward)
    assert text(scan.toward).startswith("-")
    status, output, _ = command("predict", *given, "-o", tmp_path, "--baseline", tmp_path / "mean")
    assert status == 0
    assert "with the click in rv" in output
    for name, truth in scan.truth.items():
        assert Reference(truth).dice(read_mesh(tmp_path / f"{name}.ply")) > 0.87
    assert sorted(path.name for path in (tmp_path / "mean").glob("[!.]*")) == ["epi.ply", "rv.ply"]
    assert len(rows(tmp_path / "uncertainty.csv")) == 3 * 162


def test_predict_from_a_mesh_with_mixed_winding(command, folder, scan, tmp_path):
    lv = scan.truth["lv"]
    odd = np.arange(len(lv.faces))[:, None] % 2
    write_mesh(tmp_path / "raw.stl", Surface(lv.points, np.where(odd, lv.faces, lv.faces[:, ::-1])))
    assert command("predict", folder / "model.scm", tmp_path / "raw.stl", "-o", tmp_path)[0] == 0
    assert Reference(scan.truth["epi"]).dice(read_mesh(tmp_path / "epi.ply")) > 0.95


def test_predict_from_a_picture(command, tmp_path):
    case = synthetic_teacup_silhouette(1)
    save_coupled_model(tmp_path / "cups.scm", couple(synthetic_teacups(24), "section", "cup"))
    Image.fromarray(255 - 255 * case.image.values[:, 0, ::-1].T).save(tmp_path / "cup.png")
    (tmp_path / "cup.nii.gz").write_bytes(nifti_bytes(case.image))
    given = "predict", tmp_path / "cups.scm", "-o", tmp_path / "out"
    assert "--pixel-size" in command(*given, tmp_path / "cup.png")[2]
    for source in ([tmp_path / "cup.png", "--pixel-size", "0.5"], [tmp_path / "cup.nii.gz"]):
        assert command(*given, *source)[0] == 0
        found, truth = read_mesh(tmp_path / "out" / "cup.ply"), case.truth["cup"]
        np.testing.assert_allclose(found.points - centroid(found), truth.points - centroid(truth), atol=2.5)


def test_segment_writes_masks_that_overlay_the_scan(command, folder, scan, tmp_path):
    given = folder / "model.scm", folder / "scan.nii.gz", f"--seed={text(scan.seed)}", f"--toward={text(scan.toward)}"
    assert command("segment", *given, "-o", tmp_path, "--label-map", tmp_path / "all.nii.gz")[0] == 0
    image = sitk.ReadImage(folder / "scan.nii.gz")
    for name, truth in scan.truth.items():
        mask = sitk.ReadImage(tmp_path / f"{name}.nii.gz")
        for aspect in ("GetOrigin", "GetDirection", "GetSpacing", "GetSize"):
            np.testing.assert_allclose(getattr(mask, aspect)(), getattr(image, aspect)(), atol=1e-4)
        assert dice(sitk.GetArrayFromImage(mask).T, voxelise(truth, scan.image).values) > 0.92
    found = {name: read_mesh(tmp_path / f"{name}.ply") for name in scan.truth}
    labels = matching_labels(found, read_label_map(folder / "labels.nii.gz"))
    assert labels == {"lv": "1", "rv": "2", "epi": "1+3"}
    assert min(reference_dice(found, read_label_map(tmp_path / "all.nii.gz"), labels).values()) > 0.98


def test_compare_coupled(command, folder, tmp_path):
    given = folder / "cohort", "--observed", "lv", "--hidden", "rv", "--components", "2", "--click"
    status, output, _ = command("compare-coupled", *given, "-o", tmp_path)
    assert status == 0
    assert "Leave-one-out, given lv and one click in rv" in output
    errors = rows(tmp_path / "errors.csv")
    assert len(errors) == 6 * 5
    assert {row["click"] for row in errors} == {"yes"}
    expected = evaluate_coupled(load_cohorts(folder / "cohort"), "lv", "rv", components=2, with_click=True)
    assert [float(row["dice"]) for row in errors if row["method"] == "cca"] == expected.values(
        "dice", "rv", "cca"
    ).ravel().tolist()
    assert len(rows(tmp_path / "tests.csv")) == 2 * 10
    assert (tmp_path / "errors.png").read_bytes().startswith(b"\x89PNG")


def test_refusals_write_nothing(command, folder, scan, tmp_path):
    model, out = folder / "model.scm", tmp_path / "out"
    for arguments, cause in [
        (("segment", model, folder / "scan.nii.gz", "--seed=-900,0,0"), "scan.nii.gz: the seed (-900.0, 0.0, 0.0)"),
        (("segment", model, folder / "scan.nii.gz", "--seed=1,2"), "is not a point"),
        (("predict", model, folder / "labels.nii.gz"), "--label"),
        (("predict", model, folder / "labels.nii.gz", "--label", "8"), "no label 8"),
        (("predict", model, folder / "labels.nii.gz", "--label", "2"), "labels.nii.gz: the shape is not like"),
        (("predict", model, folder / "absent.ply"), "absent.ply"),
        (("couple", folder / "cohort", "--observed", "la", "--hidden", "rv"), "no structure named la"),
    ]:
        status, _, error = command(*arguments, "-o", out)
        assert status != 0
        assert cause in error
        assert not out.exists()


def test_an_input_is_never_replaced(command, folder, scan, tmp_path):
    write_mesh(tmp_path / "lv.ply", scan.truth["lv"])
    assert "is an input" in command("predict", folder / "model.scm", tmp_path / "lv.ply", "-o", tmp_path)[2]
    assert [path.name for path in tmp_path.iterdir()] == ["lv.ply"]
