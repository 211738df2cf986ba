"""Files that the desktop hands to the application."""

from pathlib import Path
from types import SimpleNamespace

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QFileOpenEvent

from shapestudio.gui.application import open_when_ready, receive_files


def test_files_from_the_finder_open_together(qapp, qtbot, tmp_path):
    opened, paths = [], [tmp_path / "a.ply", tmp_path / "b c.ssp"]
    receiver = receive_files(qapp, opened.append)
    try:
        for path in paths:
            qapp.sendEvent(qapp, QFileOpenEvent(QUrl.fromLocalFile(path)))
        qtbot.waitUntil(lambda: bool(opened))
    finally:
        qapp.removeEventFilter(receiver)
    assert opened == [paths]


def test_arguments_wait_for_the_background_imports(qtbot):
    opened, importing = [], [False, True, True]
    window = QObject()
    window.jobs, window.open_paths = SimpleNamespace(running=lambda _slot: importing.pop()), opened.append
    open_when_ready(window, [Path("study.ssp")])
    qtbot.waitUntil(lambda: bool(opened))
    assert (opened, importing) == ([[Path("study.ssp")]], [])
