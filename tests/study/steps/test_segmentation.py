import numpy as np
import pytest

from shapestudio.core.errors import FileError
from shapestudio.formats.volumes.files import read_image, read_label_map
from shapestudio.study.steps.segmentation import reference_dice, write_label_map
from tests.formats.dicom_files import save_series
from tests.raw_inputs import ball, grid


def test_a_dicom_seg_keeps_structures_that_overlap_and_needs_a_dicom_scan(tmp_path):
    save_series(tmp_path / "scan", grid((20, 20, 20), (1, 1, 1)).with_values(np.zeros((20, 20, 20), int)))
    image, surfaces = read_image(tmp_path / "scan"), {"outer": ball(7), "inner": ball(4)}
    write_label_map(tmp_path / "a.dcm", surfaces, image, source=tmp_path / "scan")
    dice = reference_dice(surfaces, read_label_map(tmp_path / "a.dcm"), {name: name for name in surfaces})
    assert dice == pytest.approx({"outer": 1, "inner": 1}, abs=0.01)
    with pytest.raises(FileError, match="needs a scan that was read from DICOM"):
        write_label_map(tmp_path / "b.dcm", surfaces, image, source=tmp_path / "scan.nii.gz")
