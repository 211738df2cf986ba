"""Files that the desktop hands to the application."""

from PySide6.QtCore import QUrl
from PySide6.QtGui import QFileOpenEvent

from shapestudio.gui.app.application import receive_files


def test_files_from_the_finder_open_together(qapp, qtbot, tmp_path):
    opened, paths = [], [tmp_path / "a.ply", tmp_path / "b c.ssp"]
    receiver = receive_files(qapp, opened.append)
    try:
        for path in paths:
            qapp.sendEvent(qapp, QFileOpenEvent(QUrl.fromLocalFile(path)))
        qtbot.waitUntil(lambda: bool(opened), timeout=120_000)
    finally:
        qapp.removeEventFilter(receiver)
    assert opened == [paths]
