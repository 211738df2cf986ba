import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from shapestudio.core.errors import Cancelled, FileError
from shapestudio.formats import atomic
from shapestudio.formats.atomic import all_or_nothing, at_once, recover, remove, when_committed, write_bytes
from tests.file_faults import FULL_DISK, fail_each_operation, recovered, states_after_a_kill, tree, without_drafts

OLD = {"a": b"old a", "same": b"same", "kept/b": b"old b", "gone/c": b"old c", "notes": b"the user's"}
NEW = {"a": b"new a", "same": b"same", "kept/b": b"new b", "added/deep/d": b"new d", "notes": b"the user's"}


@pytest.fixture
def folder(tmp_path):
    for name, content in OLD.items():
        write_bytes(tmp_path / "out" / name, content)
    return tmp_path / "out"


@all_or_nothing()
def replace_all(folder):
    for name in ("kept/b", "a", "same", "added/deep/d"):
        write_bytes(folder / name, NEW[name])
    remove(folder / "gone/c")
    remove(folder / "a")


def test_changes_show_only_at_the_end(folder):
    seen = []
    with all_or_nothing():
        replace_all(folder)
        when_committed(lambda: seen.append(tree(folder)))
        assert ((folder / "a").read_bytes(), (folder / "gone/c").exists()) == (OLD["a"], True)
    assert seen == [NEW]
    assert not (folder / "gone").exists()


@pytest.mark.parametrize("error", [FULL_DISK, KeyboardInterrupt()])
def test_whichever_operation_fails_the_old_files_stay(folder, error):
    assert fail_each_operation(folder, lambda: replace_all(folder), error) > 30


def test_after_a_kill_at_any_moment_one_run_is_whole(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(atomic, "_NEW_DRAFT_SECONDS", -60)
    outcomes = []
    for state in states_after_a_kill(folder, lambda: replace_all(folder), tmp_path / "kills"):
        visible = without_drafts(tree(state)).items()
        assert visible <= OLD.items() or visible <= NEW.items()
        outcomes.append([OLD, NEW].index(recovered(state)))
    assert (outcomes == sorted(outcomes), set(outcomes)) == (True, {0, 1})


def test_a_kill_during_the_recovery_loses_nothing_either(folder, tmp_path):
    states = states_after_a_kill(folder, lambda: replace_all(folder), tmp_path / "kills")
    halfway = next(state for state in states if (state / "added/deep/d").exists())
    again = states_after_a_kill(halfway, lambda: recover(halfway / "added/deep"), tmp_path / "again")
    assert without_drafts(tree(halfway)) == OLD
    assert all(without_drafts(recovered(state)) == OLD for state in again)


def test_a_file_put_there_after_the_kill_is_not_taken_away(folder, tmp_path):
    states = states_after_a_kill(folder, lambda: replace_all(folder), tmp_path / "kills")
    halfway = next(state for state in states if (state / "added/deep/d").exists())
    (halfway / "a").write_bytes(b"edited")
    assert recovered(halfway) == OLD | {"a": b"edited"}


def test_a_process_that_really_dies_is_recovered_by_the_next_write(folder):
    script = (
        "import os, pathlib, sys\n"
        "from tests.formats.test_atomic import replace_all\n"
        "move = os.replace\n"
        "os.replace = lambda old, new: os._exit(9) if pathlib.Path(new).name == 'same' else move(old, new)\n"
        "replace_all(pathlib.Path(sys.argv[1]))\n"
    )
    assert subprocess.run([sys.executable, "-c", script, folder], cwd=Path(__file__).parents[2]).returncode == 9
    assert (folder / "a").read_bytes() == NEW["a"]
    with all_or_nothing():
        write_bytes(folder / "more", b"more")
    assert tree(folder) == OLD | {"more": b"more"}


def test_when_undoing_fails_too_the_next_reader_finishes_it(folder, monkeypatch):
    move, broken = os.replace, []

    def breaking(source, target):
        if broken or Path(target).name == "same":
            broken.append(True)
            raise FULL_DISK
        move(source, target)

    with monkeypatch.context() as patch, pytest.raises(FileError, match="No earlier file is lost"):
        patch.setattr(os, "replace", breaking)
        replace_all(folder)
    recover(folder)
    assert tree(folder) == OLD


def test_a_run_that_is_still_writing_is_left_alone(folder):
    with all_or_nothing():
        replace_all(folder)
        reader = threading.Thread(target=lambda: [recover(folder / name) for name in ("", "kept")])
        reader.start()
        reader.join()
    assert tree(folder) == NEW


def test_a_cancelled_job_leaves_no_new_folder_but_keeps_what_was_written_at_once(tmp_path):
    with pytest.raises(Cancelled), all_or_nothing():
        write_bytes(tmp_path / "new/deep/a", b"a")
        with at_once():
            write_bytes(tmp_path / "checkpoint", b"b")
        when_committed(pytest.fail)
        raise Cancelled
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint"]


def test_an_inner_block_that_fails_takes_only_its_own_changes_back(folder):
    with all_or_nothing():
        write_bytes(folder / "more", b"more")
        with pytest.raises(Cancelled), all_or_nothing():
            replace_all(folder)
            raise Cancelled
    assert tree(folder) == OLD | {"more": b"more"}


@pytest.mark.parametrize("second", ["a", "A"])
def test_two_results_for_one_file_are_refused(folder, second):
    with pytest.raises(FileError, match="two different results"), all_or_nothing():
        write_bytes(folder / "a", b"first")
        write_bytes(folder / second, b"second")
    assert tree(folder) == OLD


def test_a_damaged_journal_is_named_and_moves_nothing(folder):
    write_bytes(folder / "kept/.shapestudio-draft-0/journal.json", json.dumps({"files": 3}).encode())
    with pytest.raises(FileError, match="halfway through a replacement"):
        recover(folder / "kept")
    assert without_drafts(tree(folder)) == OLD
