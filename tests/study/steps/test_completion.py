import csv

import numpy as np
import pytest
import SimpleITK as sitk

from shapestudio.core.shapes import Cohort, Surface
from shapestudio.formats.meshes.files import read_mesh, write_mesh
from shapestudio.geometry.topology import volume
from shapestudio.models.fit import fit
from shapestudio.study.loading.inputs import load_shapes
from shapestudio.study.steps.completion import complete_cut_off, complete_shape
from shapestudio.study.storage.models import save_model

AXES = np.array([16.0, 22.0, 31.0])
VOLUME = 4 / 3 * np.pi * AXES.prod()


@pytest.fixture(scope="module")
def model():
    import pyvista as pv

    sphere = pv.Icosphere(nsub=3)
    axes = np.random.default_rng(0).normal([18, 23, 28], 2, (12, 1, 3))
    return fit(Cohort([f"s{n}" for n in range(12)], axes * np.array(sphere.points), sphere.regular_faces, "egg"))


def write_egg(path, top):
    """An ellipsoid as label 2 of a scan that ends at the height ``top``, beside a small label 1."""
    z, y, x = np.mgrid[-36:top:1.5, -30:30:1.5, -30:30:1.5]
    labels = 2 * (((np.stack([x, y, z], axis=-1) / AXES) ** 2).sum(axis=-1) < 1).astype(np.uint8)
    labels[2:6, 2:6, 2:6] = 1
    image = sitk.GetImageFromArray(labels)
    image.SetSpacing([1.5] * 3)
    image.SetOrigin([-30, -30, -36])
    sitk.WriteImage(image, path)
    return path


def test_an_organ_that_the_scan_cuts_off_gets_its_tip_back(model, tmp_path):
    (shape,) = load_shapes([write_egg(tmp_path / "p1.nii.gz", 12)], {"egg": "2"}).shapes
    whole, completion = complete_cut_off(model, shape), complete_shape(model, shape)
    assert [issue.kind for issue in shape.issues] == ["cut off"]
    assert [issue.kind for issue in whole.issues] == ["estimated"]
    assert volume(shape.surface) < 0.82 * VOLUME
    assert volume(whole.surface) == pytest.approx(VOLUME, 0.05)
    assert whole.surface.points[:, 2].max() == pytest.approx(AXES[2], abs=3)
    assert not completion.observed[whole.surface.points[:, 2] > 14].any()


def test_the_command_completes_and_reconstructs_label_maps(model, tmp_path, command):
    save_model(tmp_path / "egg.ssm", model)
    common = ["reconstruct", tmp_path / "egg.ssm", "--label", "2", "-o", tmp_path / "out"]
    assert command(*common, write_egg(tmp_path / "whole.nii.gz", 36))[0] == 0
    assert command(*common, write_egg(tmp_path / "cut.nii.gz", 12), "--partial", "--samples", 2)[0] == 0
    for name in ("whole", "cut"):
        assert volume(read_mesh(tmp_path / f"out/{name}.ply")) == pytest.approx(VOLUME, 0.05)
    rows = list(csv.DictReader((tmp_path / "out/cut_uncertainty.csv").read_text().splitlines()))
    tip = read_mesh(tmp_path / "out/cut.ply").points[:, 2].argmax()
    assert rows[tip]["observed"] == "0"
    assert float(rows[tip]["interval_90_mm"]) > np.median([float(row["interval_90_mm"]) for row in rows])
    assert len(list((tmp_path / "out/samples").iterdir())) == 2


def test_the_command_keeps_its_input_and_names_a_bad_one(model, tmp_path, command):
    save_model(tmp_path / "egg.ssm", model)
    half = Surface(model.mean.points, model.mean.faces[model.mean.points[model.mean.faces[:, 0], 2] < 10])
    write_mesh(tmp_path / "half.ply", half)
    write_mesh(tmp_path / "metres.ply", half.with_points(half.points / 1000))
    before = (tmp_path / "half.ply").read_bytes()
    for name in ("half.ply", "metres.ply"):
        status, _, error = command("reconstruct", tmp_path / "egg.ssm", tmp_path / name, "--partial", "-o", tmp_path)
        assert (status, name in error) == (1, True)
    assert (tmp_path / "half.ply").read_bytes() == before
    assert not list(tmp_path.glob("*.csv"))
