import argparse
import csv

import numpy as np
import pytest
import pyvista as pv
import SimpleITK as sitk

from shapestudio.cli.commands import phases
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.progress import SILENT
from shapestudio.core.shapes import Surface
from shapestudio.formats.meshes.files import read_mesh, write_mesh
from shapestudio.geometry.topology import volume
from shapestudio.samples.phases import synthetic_beats
from shapestudio.study.steps.phases import load_phases
from shapestudio.study.storage.models import load_model, load_phase_model


def run(*arguments):
    parser = argparse.ArgumentParser()
    phases.add_arguments(parser)
    phases.run(parser.parse_args(list(map(str, arguments))), SILENT)


def test_corresponded_folders_give_a_model_frames_and_errors(tmp_path, capsys):
    beats = synthetic_beats(subjects=6, phases=2, subdivisions=1)
    for position, phase in enumerate(["ed", "es"]):
        for subject in beats.subjects[position:]:
            write_mesh(tmp_path / phase / f"{subject}_{phase.upper()}.ply", beats.shape_at(subject, position))
    run(tmp_path / "ed", tmp_path / "es", "-o", tmp_path / "out", "--frames", 3, "--evaluate")

    assert "synthetic_01" in capsys.readouterr().err
    model = load_phase_model(tmp_path / "out/shape.ssm4")
    assert (model.phases, model.joined.training_size) == (("ed", "es"), 5)
    middle = read_mesh(tmp_path / "out/frames/shape/frame_2.ply")
    np.testing.assert_allclose(middle.points, model.shape_at(0.5).points, atol=1e-4)
    rows = list(csv.DictReader((tmp_path / "out/evaluation/shape/es/errors.csv").read_text().splitlines()))
    assert len(rows) == 5 * 3 * 2
    with pytest.raises(FileError, match="phase model"):
        load_model(tmp_path / "out/shape.ssm4")


def test_label_maps_are_corresponded_and_can_be_loaded_again(tmp_path):
    z, y, x = np.mgrid[-20:21, -16:17, -16:17]
    for phase, shrink in (("ed", 1.0), ("es", 0.75)):
        (tmp_path / phase).mkdir()
        for width in (10, 12, 14):
            inside = (x**2 + 1.3 * y**2) / (shrink * width * (1 + z / 90)) ** 2 + (z / 17) ** 2 < 1
            sitk.WriteImage(sitk.GetImageFromArray(3 * inside.astype(np.uint8)), tmp_path / phase / f"w{width}.nii.gz")
    run(tmp_path / "ed", tmp_path / "es", "-o", tmp_path / "out", "--structure", "lv=3", "--points", 200)

    cohort = load_phases([tmp_path / "out/cohort/ed", tmp_path / "out/cohort/es"])["lv"]
    ratios = [volume(cohort.shape_at(name, 1)) / volume(cohort.shape_at(name, 0)) for name in cohort.subjects]
    np.testing.assert_allclose(ratios, [0.75**2] * 3, rtol=0.05)
    assert load_phase_model(tmp_path / "out/lv.ssm4").joined.components == 2


def test_a_subject_does_not_turn_between_phases(tmp_path):
    """The second phase is the first turned by 35°, which a free search for the pose would undo."""
    for subject, (theta, phi) in {"a": (20, 20), "b": (22, 18)}.items():
        sphere = pv.Sphere(radius=1.0, theta_resolution=theta, phi_resolution=phi)
        for phase, turn in (("ed", 0), ("es", 35)):
            mesh = sphere.scale([22, 20, 40]).rotate_z(turn)
            write_mesh(tmp_path / phase / f"{subject}.ply", Surface(mesh.points, mesh.regular_faces))
    cohort = load_phases([tmp_path / "ed", tmp_path / "es"], points=200)["shape"]
    before, after = (cohort.shape_at("a", position).points[:, :2] @ [1, 1j] for position in (0, 1))
    assert abs(np.degrees(np.angle(np.vdot(before, after)))) < 5


def test_one_folder_is_refused(tmp_path):
    with pytest.raises(ShapeStudioError, match="two or more folders"):
        run(tmp_path, "-o", tmp_path / "out")
