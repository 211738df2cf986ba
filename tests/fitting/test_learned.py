"""Training, segmenting without a click, and correcting."""

import csv

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter

import shapestudio as ss
from shapestudio.formats.volumes.files import read_label_map
from shapestudio.geometry.closest import distances_to
from shapestudio.geometry.voxelise import dice, voxelise
from tests import trained_hearts as hearts
from tests.raw_inputs import save_labels


def overlap(found, case, name):
    scan = hearts.scan(case)
    return dice(voxelise(found.surfaces[name], scan.image).values, voxelise(scan.truth[name], scan.image).values)


@pytest.fixture(scope="module")
def found():
    return ss.segment(hearts.model(), hearts.scan(8).image)


def test_unseen_hearts_are_found_as_well_as_training_said(found):
    model = hearts.model()
    for name, least in ("lv", 0.88), ("rv", 0.75), ("epi", 0.88):
        assert overlap(found, 8, name) > least
        assert model.dice[name] == pytest.approx(overlap(found, 8, name), abs=0.12)


def test_another_grey_scale_and_voxel_size_are_borne():
    image = hearts.scan(9).image
    other = type(image)(7 * np.maximum(image.values[::2, ::2], 0) ** 0.8 - 300, image.matrix * [2, 2, 1, 1])
    assert overlap(ss.segment(hearts.model(), other), 9, "lv") > 0.85


def test_corrections_hold_together_and_push_no_structure_into_another(found):
    rv = found.surfaces["rv"]
    points = rv.points[[3, 90]] + 0.25 * (rv.points[[3, 90]] - rv.points.mean(axis=0))
    corrected = ss.correct(ss.correct(found, points[0], "rv"), points[1], "rv")
    assert distances_to(points, corrected.surfaces["rv"]).max() < 0.5
    assert np.median(np.linalg.norm(corrected.surfaces["rv"].points - rv.points, axis=1)) < 2
    with pytest.raises(ss.ShapeStudioError, match="too far"):
        ss.correct(found, points[0] + 300, "rv")


def test_a_folder_is_segmented_with_the_stranger_refused_and_listed_first(command, tmp_path):
    image = hearts.scan(8).image
    save_labels(tmp_path / "scans/patient.nii.gz", image, image.values.astype(np.float32))
    noise = gaussian_filter(np.random.default_rng(0).normal(size=image.values.shape), 3)
    save_labels(tmp_path / "scans/stranger.nii.gz", image, noise.astype(np.float32))
    ss.save_trained_model(tmp_path / "heart.stm", hearts.model())
    status, _, error = command("segment", tmp_path / "heart.stm", tmp_path / "scans", "-o", tmp_path / "out")
    with (tmp_path / "out/volumes.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert (status, "stranger" in error) == (0, True)
    assert [(row["subject"], row["status"] == "refused") for row in rows] == [("stranger", True), ("patient", False)]
    labels = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "out/patient/patient_labels.nii.gz")).T
    assert dice(labels == 3, voxelise(hearts.scan(8).truth["lv"], image).values) > 0.88
    assert float(rows[1]["lv_ml"]) == pytest.approx((labels == 3).sum() * image.voxel_volume / 1000)
    slicer = read_label_map(tmp_path / "out/patient/patient.seg.nrrd")
    masks = {each.name: slicer.mask([each]).values for each in slicer.segments}
    assert (set(masks), (masks["rv"] & masks["lv"]).any()) == ({"lv", "rv", "epi"}, False)


def test_the_command_trains_one_structure_and_predicts_a_hidden_one(command, write_cohort, tmp_path):
    for name in ("lv", "epi"):
        write_cohort(hearts.cohorts()[name], tmp_path / "cohort" / name)
    for case in range(4):
        image = hearts.scan(case).image
        save_labels(tmp_path / f"images/case{case}_0000.nrrd", image, image.values.astype(np.float32))
    arguments = "--images", tmp_path / "images", "-o", tmp_path / "m.stm", "--hidden", "epi", "--effort", 0.1
    status, output, _ = command("train", tmp_path / "cohort", *arguments)
    assert (status, "Cross-validated Dice" in output) == (0, True)
    found = ss.segment(ss.load_trained_model(tmp_path / "m.stm"), hearts.scan(10).image)
    assert min(overlap(found, 10, "lv"), overlap(found, 10, "epi")) > 0.8


def test_an_untrained_model_of_one_structure_works_from_a_click():
    scan = hearts.scan(8)
    assert overlap(ss.segment(ss.fit(hearts.cohorts()["lv"]), scan.image, scan.seed), 8, "lv") > 0.85
