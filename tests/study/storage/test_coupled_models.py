from pathlib import Path

import numpy as np
import pytest

from shapestudio.core.errors import FileError
from shapestudio.formats.archives.archive import write_archive
from shapestudio.models.coupled.training import couple
from shapestudio.models.fit import fit
from shapestudio.samples.hearts import synthetic_hearts
from shapestudio.study.storage.models import coupled_record, load_coupled_model, save_coupled_model, save_model

# DC-PCA with 2 components of five synthetic hearts of 12 points.
VERSION_1 = Path(__file__).with_name("synthetic_hearts_v1.scm")


def test_a_model_survives_a_file_and_names_no_subject(tmp_path):
    model = couple(synthetic_hearts(6, subdivisions=1), "lv", ["rv", "epi"], "cca")
    save_coupled_model(tmp_path / "a.scm", model)
    np.testing.assert_equal(coupled_record(load_coupled_model(tmp_path / "a.scm")), coupled_record(model))
    assert b"synthetic_heart" not in (tmp_path / "a.scm").read_bytes()


def test_a_file_of_version_1_still_opens():
    model = load_coupled_model(VERSION_1)
    assert (model.method_name, model.structures, model.components, model.training_size) == ("dcpca", ("lv", "rv"), 2, 5)
    shapes = model.shapes_at([1.0, -0.5])
    np.testing.assert_allclose(model.regress(shapes["lv"].points + 9)["rv"].points, shapes["rv"].points + 9, atol=1e-6)


def test_other_and_damaged_files_are_refused(tmp_path, livers):
    save_model(tmp_path / "plain.ssm", fit(livers))
    record = coupled_record(load_coupled_model(VERSION_1))
    write_archive(tmp_path / "newer.scm", "coupled model", 99, record)
    write_archive(tmp_path / "odd.scm", "coupled model", 1, record | {"rotation_covariance": np.eye(2)})
    (tmp_path / "cut.scm").write_bytes(VERSION_1.read_bytes()[:900])
    causes = {"plain.ssm": "not a coupled model", "newer.scm": "newer", "odd.scm": "damaged", "cut.scm": "damaged"}
    for name, cause in causes.items():
        with pytest.raises(FileError, match=cause):
            load_coupled_model(tmp_path / name)
