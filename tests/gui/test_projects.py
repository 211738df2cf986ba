import errno
import os
import shutil

import pytest

from shapestudio.study.results.evaluation import EVALUATION
from shapestudio.study.storage.project import load_project


@pytest.fixture
def at_work(user, write_cohort, livers):
    user.drop(write_cohort(livers))
    user.click(user.go("Evaluate").run)
    return user


def test_a_moved_project_opens_without_its_sources_and_without_recomputing(at_work, new_user, tmp_path, monkeypatch):
    verdict = at_work.panel.verdict.text()
    at_work.answers.waiting = [tmp_path / "study.ssp"]
    at_work.window.menus.save.trigger()
    at_work.wait()
    assert at_work.window.windowTitle() == "study – ShapeStudio"
    shutil.rmtree(tmp_path / "liver")
    (tmp_path / "elsewhere").mkdir()
    moved = shutil.copy(tmp_path / "study.ssp", tmp_path / "elsewhere")

    later = new_user()
    assert [text for text in later.window.start.recent.cards if text.startswith("study")]
    monkeypatch.setattr("shapestudio.study.settings.Settings.fit", None)
    later.drop(moved)
    assert later.scene.caption == "Mean liver"
    monkeypatch.undo()
    panel = later.go("Evaluate")
    assert (panel.verdict.text(), panel.status.text(), later.window.document.unsaved) == (verdict, "", False)


def test_closing_asks_and_a_failed_save_keeps_the_window(at_work, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    window = at_work.window
    assert not window.close()
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", full)
        at_work.answers.waiting = ["Save", tmp_path / "study.ssp"]
        window.close()
        at_work.wait()
    assert (window.isVisible(), "No space left" in at_work.notices) == (True, True)
    at_work.answers.waiting = ["Save", tmp_path / "study.ssp"]
    window.close()
    at_work.wait_until(window.isHidden)
    assert len(load_project(tmp_path / "study.ssp").subjects) == 10


def test_work_is_recovered_after_a_kill(at_work, new_user):
    autosave = at_work.window.document.autosave

    def is_saved():
        return (
            at_work.window.jobs.idle and autosave.path.exists() and bool(EVALUATION.latest(load_project(autosave.path)))
        )

    at_work.wait_until(is_saved)
    assert not new_user().window.start.recent.cards, "a running window's copy is not up for recovery"
    at_work.wait()
    left_by_the_kill = shutil.copy(autosave.path, autosave.path.with_stem("killed"))
    at_work.close()
    assert not autosave.path.exists()

    later = new_user()
    (card,) = later.window.start.recent.cards.values()
    later.click(card)
    assert "lowest error" in later.go("Evaluate").verdict.text()
    assert (later.window.document.unsaved, left_by_the_kill.exists()) == (True, False)


def test_a_damaged_project_is_refused_and_the_open_study_stays(at_work, tmp_path):
    (tmp_path / "bad.ssp").write_bytes(b"PK\x03\x04 and no more")
    at_work.drop(tmp_path / "bad.ssp")
    assert "bad.ssp: is damaged" in at_work.notices
    assert len(at_work.session.cohort) == 10
