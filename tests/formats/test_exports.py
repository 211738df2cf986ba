import shutil

import pytest

from shapestudio.formats.atomic import all_or_nothing, write_bytes
from shapestudio.formats.exports import MANIFEST, OwnFile, exporting, own_files
from tests.file_faults import tree


def export(folder, name, *files, inputs=()):
    with exporting(folder, name, inputs):
        for file in files:
            write_bytes(folder / file, f"{name} {len(files)}".encode())


def names(folder):
    return set(tree(folder)) - {MANIFEST}


def test_stale_files_go_but_edited_ones_inputs_and_other_exports_stay(tmp_path):
    export(tmp_path, "modes", "1.ply", "2.ply", "liver/3.ply", "edited.ply", "input.ply")
    export(tmp_path, "frames", "frame.ply")
    for name in ("edited.ply", "mine.ply"):
        write_bytes(tmp_path / name, b"the user's")
    export(tmp_path, "modes", "1.ply", inputs=[tmp_path / "input.ply"])
    assert names(tmp_path) == {"1.ply", "edited.ply", "input.ply", "frame.ply", "mine.ply"}
    assert not (tmp_path / "liver").exists()
    assert {path.name for path in own_files(tmp_path.iterdir())} == {"1.ply", "frame.ply", "input.ply"}


def test_exports_without_a_name_gather(tmp_path):
    export(tmp_path, "", "a.ply")
    export(tmp_path, "", "b.ply")
    assert len(own_files(tmp_path.iterdir())) == 2


def test_blocks_of_one_name_make_one_export_and_the_innermost_name_counts(tmp_path):
    with all_or_nothing():
        export(tmp_path, "evaluation", "errors.csv")
        with exporting(tmp_path, "outer"):
            export(tmp_path, "evaluation", "errors.png")
    assert names(tmp_path) == {"errors.csv", "errors.png"}
    export(tmp_path, "evaluation", "errors.svg")
    assert names(tmp_path) == {"errors.svg"}


def test_results_are_known_after_a_move(tmp_path):
    export(tmp_path / "a", "statistics", "liver/map.vtp")
    moved = shutil.move(tmp_path / "a", tmp_path / "b") / "liver/map.vtp"
    assert own_files([moved]) == {moved: OwnFile("result")}


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"a.ply": 3}', b"\xff\xfe\0"])
def test_a_damaged_manifest_removes_nothing(tmp_path, damage):
    export(tmp_path, "modes", "a.ply")
    write_bytes(tmp_path / MANIFEST, damage)
    export(tmp_path, "modes", "b.ply")
    assert names(tmp_path) == {"a.ply", "b.ply"}
