from pathlib import PureWindowsPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapestudio.core.file_names import file_name, file_names, written_forms

PIECES = st.sampled_from([*'aA._ :?*"<>|/\\\n', "é", "e\u0301", "CON", "nul", "COM1", "lpt²", "肝" * 50, "x" * 130])
NAMES = st.lists(st.lists(PIECES, max_size=3).map("".join), max_size=8)


@pytest.mark.parametrize("name", ["case 01", "Müller", "a.b", "-5", "console", "COM10", "L1+L2 (estimated)"])
def test_a_safe_name_stays(name):
    assert file_name(name) == name


@pytest.mark.parametrize(
    ("name", "safe"),
    [("CON", "CON_"), ("aux.1", "aux_.1"), ("1:left", "1_left"), ("Jr.", "Jr_"), ("a ", "a_"), ("../a", "_._a")],
)
def test_an_unsafe_name_stays_recognisable(name, safe):
    assert file_name(name) == safe


def test_a_safe_name_does_not_give_way_to_one_that_was_changed():
    assert file_names(["a:b", "a_b"])["a_b"] == "a_b"


@settings(max_examples=200)
@given(NAMES)
def test_any_names_give_distinct_files_that_windows_accepts(names):
    stems = file_names(names)
    assert stems == file_names(reversed(names))
    assert len({stem.lower().replace("e\u0301", "é") for stem in stems.values()}) == len(set(names))
    for name, stem in stems.items():
        assert stem in written_forms(name)
        assert not set(stem) & set('<>:"/\\|?*\n')
        assert not stem.startswith(".")
        assert not stem.endswith((".", " "))
        assert not PureWindowsPath(stem + ".ply").is_reserved()
        assert 0 < len(f"{stem}_uncertainty.csv".encode()) < 255
