import io
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from shapestudio.core.errors import FileError
from shapestudio.formats.archives.archive import read_archive, write_archive


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "a", "model", 2, {"name": "肝", "nested": [{"values": np.arange(500.0)}]})
    return tmp_path / "a"


def test_a_record_comes_back(path):
    record = read_archive(path, "model", 2, lambda record, _: record)
    assert record["name"] == "肝"
    np.testing.assert_array_equal(record["nested"][0]["values"], np.arange(500.0))


def test_other_kinds_and_newer_versions_are_named(path):
    with pytest.raises(FileError, match="a ShapeStudio model, not a project"):
        read_archive(path, "project", 2, lambda record, _: record)
    with pytest.raises(FileError, match="newer ShapeStudio"):
        read_archive(path, "model", 1, lambda record, _: record)


def test_a_flipped_bit_or_a_cut_is_noticed(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    for damaged in (content, content[:-30]):
        path.write_bytes(damaged)
        with pytest.raises(FileError, match="damaged"):
            read_archive(path, "model", 2, lambda record, _: record)


def test_a_pickled_array_is_never_loaded(path):
    np.save(pickled := io.BytesIO(), np.array([{}], object), allow_pickle=True)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("1.npy", pickled.getvalue())
    with pytest.raises(FileError, match="damaged"):
        read_archive(path, "model", 2, lambda record, _: record)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(arrays(st.sampled_from(["<f8", "<i4", "<f4", ">i4", "?"]), array_shapes(min_side=0, max_side=4)))
def test_compression_changes_no_bit(tmp_path_factory, array):
    path, rows = tmp_path_factory.getbasetemp() / "packed", np.stack([array, array[::-1], array], axis=-1)
    write_archive(path, "project", 1, {"values": [array, rows, rows[::2]]}, compress=True)
    found = read_archive(path, "project", 1, lambda record, _: record["values"])
    for old, new in zip([array, rows, rows[::2]], found, strict=True):
        assert (old.dtype, old.shape, old.tobytes()) == (new.dtype, new.shape, new.tobytes())
