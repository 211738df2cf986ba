import json

import h5py
import numpy as np
import pytest

from shapestudio.core.errors import FileError
from shapestudio.core.shapes import Cohort
from shapestudio.formats.meshes.writers import vtk_bytes
from shapestudio.models.fit import fit
from shapestudio.models.registry import METHODS
from shapestudio.study.storage.models import load_statismo, open_model, save_statismo, write_model


@pytest.fixture
def saved(livers, tmp_path):
    model = fit(livers, components=4, align="similarity")
    save_statismo(tmp_path / "model.h5", model)
    return model, tmp_path / "model.h5"


def test_a_pca_model_comes_back_the_same(saved, livers):
    model, path = saved
    loaded = load_statismo(path)
    np.testing.assert_allclose(loaded.scores(livers), model.scores(livers), atol=1e-3)
    np.testing.assert_allclose(loaded.explained_variance, model.explained_variance, rtol=1e-5)
    assert (loaded.structure, loaded.training_size, loaded.alignment) == ("liver", 10, "similarity")
    before = path.read_bytes()
    save_statismo(path, model)
    assert path.read_bytes() == before


@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_written_as_the_same_gaussian(livers, tmp_path, method):
    model = fit(livers, method, 3)
    save_statismo(tmp_path / "model.h5", model)
    with h5py.File(tmp_path / "model.h5") as file:
        basis, variances = file["model/pcaBasis"][:], file["model/pcaVariance"][:]
        np.testing.assert_allclose(file["model/mean"][:3], model.mean.points[0], rtol=1e-6)
        np.testing.assert_array_equal(file["representer/cells"], livers.faces.T)
    rows = model.basis.reshape(len(model.basis), -1)
    np.testing.assert_allclose(basis.T @ basis, np.eye(len(variances)), atol=1e-5)
    np.testing.assert_allclose(basis * variances @ basis.T, rows.T @ model.prior_covariance @ rows, atol=1e-3)


def test_a_point_set_model_comes_back(livers, tmp_path):
    model = fit(Cohort(livers.subjects, livers.points), components=2)
    save_statismo(tmp_path / "model.h5", model)
    loaded = load_statismo(tmp_path / "model.h5")
    np.testing.assert_allclose(loaded.mode(1, 2).points, model.mode(1, 2).points, atol=1e-3)


@pytest.mark.parametrize("oldest", [False, True])
def test_an_old_basis_is_already_scaled(saved, oldest):
    model, path = saved
    with h5py.File(path, "r+") as file:
        file["model/pcaBasis"][:] *= np.sqrt(file["model/pcaVariance"][:])
        file["version/minorVersion"][()] = 8
        if oldest:
            del file["version"], file["representer/points"], file["representer/cells"]
            file["representer/reference"] = np.frombuffer(vtk_bytes(model.mean), np.int8)
    loaded = load_statismo(path)
    np.testing.assert_allclose(loaded.mode(2, 2).points, model.mode(2, 2).points, atol=1e-3)
    np.testing.assert_array_equal(loaded.mean.faces, model.mean.faces)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("model/mean", np.zeros(6), "differ in size"),
        ("model/mean", np.full(486, np.nan), "not finite"),
        ("model/mean", h5py.ExternalLink("other.h5", "/mean"), "does not hold /model/mean"),
        ("model/pcaVariance", -np.ones(4), "negative variance"),
        ("model/pcaVariance", np.zeros(4), "no mode"),
        ("representer/cells", np.full((3, 2), 999), "does not exist"),
        ("version/majorVersion", 7, "unknown Statismo version"),
    ],
)
def test_a_wrong_file_is_refused(saved, name, value, cause):
    with h5py.File(saved[1], "r+") as file:
        del file[name]
        file[name] = value
    with pytest.raises(FileError, match=cause):
        load_statismo(saved[1])


def test_a_cut_short_file_is_refused(saved):
    saved[1].write_bytes(saved[1].read_bytes()[:9000])
    with pytest.raises(FileError, match="damaged"):
        load_statismo(saved[1])


def test_scalismos_own_file_is_read_and_its_layout_is_written(shared_data, tmp_path):
    source = shared_data / "formats/statismo/femur_gp_model_50-components.h5"
    model = load_statismo(source)
    save_statismo(tmp_path / "again.h5", model)
    with h5py.File(source) as theirs, h5py.File(tmp_path / "again.h5") as ours:
        third = theirs["model/mean"][:] + 2 * np.sqrt(theirs["model/pcaVariance"][2]) * theirs["model/pcaBasis"][:, 2]
        np.testing.assert_allclose(model.mode(2, 2).points.ravel(), third, atol=1e-3)
        names = []
        theirs.visit(names.append)
        for name in names:
            assert getattr(ours[name], "shape", None) == getattr(theirs[name], "shape", None)
            assert dict(ours[name].attrs) == dict(theirs[name].attrs)


@pytest.mark.parametrize("version", ["version", "shape/version", "no version"])
def test_a_model_under_shape_as_in_the_basel_face_model(saved, version):
    model, path = saved
    with h5py.File(path, "r+") as file:
        for name in ("model", "representer"):
            file.copy(name, f"color/{name}")
            file.move(name, f"shape/{name}")
        file["color/model/mean"][:] = 0
        file.move("version", version)
    np.testing.assert_allclose(load_statismo(path).mode(1, 2).points, model.mode(1, 2).points, atol=1e-3)


def test_the_json_form_holds_what_the_hdf5_form_holds_as_scalismo_reads_it(saved, tmp_path):
    model, path = saved
    write_model(tmp_path / "a.h5.json", model)
    document = json.loads((tmp_path / "a.h5.json").read_text())

    def node(name):
        found = document["groups"][document["root"]]
        for step in name.split("/"):
            (link,) = (link for link in found["links"] if link["title"] == step)
            found = document[link["collection"]][link["id"]]
        return found

    with h5py.File(path) as file:
        for name in ("model/mean", "model/pcaBasis", "model/pcaVariance", "representer/cells", "version/minorVersion"):
            assert node(name)["value"] == file[name][()].tolist()
            assert tuple(node(name)["shape"].get("dims", ())) == file[name].shape
    assert {each["name"]: each["value"] for each in node("representer")["attributes"]}["datasetType"] == "POLYGON_MESH"
    np.testing.assert_array_equal(open_model(tmp_path / "a.h5.json").basis, load_statismo(path).basis)
    (tmp_path / "a.h5.json").write_text(json.dumps(document)[:9000])
    with pytest.raises(FileError, match="damaged"):
        load_statismo(tmp_path / "a.h5.json")
