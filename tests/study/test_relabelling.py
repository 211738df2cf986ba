from dataclasses import replace

import nibabel
import numpy as np
import pytest

from shapestudio.correspondence import orientation
from shapestudio.study.editing import with_correspondence
from shapestudio.study.loading import readings
from shapestudio.study.loading.inputs import load_shapes
from shapestudio.study.quality.checks import check_shapes
from shapestudio.study.relabelling import label_rows, relabelled
from shapestudio.study.state import Study
from shapestudio.study.status import cohorts_of
from shapestudio.study.steps.correspondence import correspond_shapes
from shapestudio.study.storage.checkpoints import RecentWork


def balls(radius):
    places = np.moveaxis(np.indices((20, 20, 54)), 0, -1)
    inside = [np.linalg.norm((places - [10, 10, 10 + 17 * n]) * [1, 1.3, 0.9], axis=-1) < radius for n in range(3)]
    return np.select(inside, [1, 2, 3]).astype(np.uint8)


@pytest.fixture
def study(tmp_path):
    for index in range(3):
        nibabel.save(nibabel.Nifti1Image(balls(5.5 + 0.4 * index), np.eye(4)), tmp_path / f"s{index}.nii.gz")
    return Study().with_loaded(load_shapes([tmp_path]))


def test_only_new_labels_are_read_and_the_result_is_that_of_reading_all(study, tmp_path, monkeypatch):
    chosen = {"label_2": "1", "top": "3:largest", "middle": " 2"}
    changed, loaded = relabelled(study, chosen)
    assert {shape.structure for shape in loaded.shapes} == {"top"}
    afresh = {shape.key: shape.surface.points for shape in load_shapes([tmp_path], chosen).shapes}
    assert afresh.keys() == {shape.key for shape in changed.shapes}
    assert all(np.array_equal(afresh[shape.key], shape.surface.points) for shape in changed.shapes)
    monkeypatch.delattr(readings, "read_label_map")
    assert label_rows(changed) == [("label_2", "1"), ("middle", "2"), ("top", "3:largest"), ("", "3")]


def test_a_renamed_structure_keeps_its_correspondence(study):
    study = with_correspondence(study, study.shapes, correspond_shapes(study.shapes, 162))
    cohorts = cohorts_of(relabelled(study, {"label_2": "1", "label_3": "3"})[0])
    assert list(cohorts) == ["label_2", "label_3"]
    np.testing.assert_array_equal(cohorts["label_2"].points, cohorts_of(study)["label_1"].points)


def test_a_mask_is_not_taken_for_another_file_with_the_same_label(tmp_path):
    for subject in ("s1", "s2"):
        (tmp_path / subject).mkdir()
        for name, label in ("liver", 1), ("spleen", 3):
            mask = (balls(6) == label).astype(np.uint8)
            nibabel.save(nibabel.Nifti1Image(mask, np.eye(4)), tmp_path / subject / f"{name}.nii.gz")
    study = Study().with_loaded(load_shapes([tmp_path]))
    assert label_rows(study) == [("liver", "liver"), ("spleen", "spleen")]
    changed, loaded = relabelled(study, {"spleen": "spleen"})
    assert (loaded.shapes, {shape.source.name for shape in changed.shapes}) == ((), {"spleen.nii.gz"})


def test_a_repeated_check_fits_nobody_again(study, monkeypatch):
    recent = RecentWork()
    first = recent.redo(check_shapes, study.shapes)
    monkeypatch.delattr(orientation, "fit_poses")
    copies = [replace(shape, surface=shape.surface.with_points(shape.surface.points)) for shape in study.shapes]
    assert recent.redo(check_shapes, copies) == first
