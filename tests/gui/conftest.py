import os
import sys
import threading
from types import SimpleNamespace

import pytest
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, QSettings, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDragMoveEvent, QDropEvent
from PySide6.QtWidgets import QApplication

from shapestudio.gui.app import jobs
from shapestudio.gui.app.export_dialogs import FigureChoice
from shapestudio.study.sample_studies import study_of

WAIT_MILLISECONDS = 600_000  # only to end a hang
MAX_LAYOUT_DEPTH = 10


class Answers:
    """Stands in for the dialogs: each question takes the next answer given, or backs out."""

    def __init__(self, dialogs):
        self.waiting, self.asked = [], []
        for name in ("folder", "new_file", "one_of", "text", "number", "decide", "interpretation"):
            setattr(dialogs, name, self._next)
        dialogs.files = lambda title: self._next(title) or []
        dialogs.figure = lambda views=(): self._next_if(FigureChoice) or FigureChoice(views=views[:1])
        dialogs.sections = lambda offered, ticked: self._next_if(list) or ticked

    def _next_if(self, kind):
        """For a dialog that is accepted as it opens, unless the next answer is meant for it."""
        return self.waiting.pop(0) if self.waiting and isinstance(self.waiting[0], kind) else None

    def _next(self, question, *_):
        self.asked.append(question)
        return self.waiting.pop(0) if self.waiting else None


class User:
    def __init__(self, qtbot):
        from shapestudio.gui.app.window import MainWindow

        self.qtbot, self.window = qtbot, MainWindow()
        self.session, self.answers = self.window.session, Answers(self.window.dialogs)
        with qtbot.waitExposed(self.window, timeout=WAIT_MILLISECONDS):
            self.window.show()

    @property
    def panel(self):
        return self.window.workspace.panel

    @property
    def scene(self):
        return self.window.viewport.scene_renderer.scene

    @property
    def notices(self):
        return "\n".join(self.window.notices.lines)

    def wait(self):
        for _ in range(2):
            self.qtbot.wait(20)
            self.wait_until(lambda: self.window.jobs.idle and not self._settling())
        for _ in range(MAX_LAYOUT_DEPTH):  # each layout that changes asks the one around it to follow
            QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)

    def wait_until(self, condition):
        self.qtbot.waitUntil(condition, timeout=WAIT_MILLISECONDS)

    def _settling(self):
        """Whether a layout, or anything else that follows within moments, is still to come."""
        timers = self.window.findChildren(QTimer)
        return any(timer.isActive() and timer.isSingleShot() and timer.interval() < 100 for timer in timers)

    def begin(self, cohorts):
        self.window.document.begin(study_of(cohorts))
        self.wait()

    def drop(self, *paths, on=None):
        """Through the window's handle, as the desktop does, so that Qt picks the widget under the pointer."""
        on = on or self.window
        place = QPointF(on.mapTo(self.window, on.rect().center()))
        content = QMimeData()
        content.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        actions = Qt.DropAction.CopyAction | Qt.DropAction.MoveAction
        for kind in (QDragEnterEvent, QDragMoveEvent, QDropEvent):
            event = kind(place, actions, content, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ShiftModifier)
            QApplication.sendEvent(self.window.windowHandle(), event)
        assert event.dropAction() == Qt.DropAction.CopyAction
        self.wait()

    def go(self, title):
        self.window.menus.navigation.steps[title].trigger()
        self.wait()
        return self.panel

    def click(self, widget, x=None, y=None):
        assert widget.isEnabled()
        place = widget.rect().center() if x is None else QPoint(round(x), round(y))
        if hasattr(type(widget), "click"):
            widget.click()
        else:
            self.qtbot.mouseClick(widget, Qt.MouseButton.LeftButton, pos=place)
        self.wait()

    def choose(self, dropdown, text):
        assert dropdown.findText(text) >= 0, [dropdown.itemText(n) for n in range(dropdown.count())]
        dropdown.setCurrentIndex(dropdown.findText(text))
        self.wait()

    def tick(self, table, text, state=Qt.CheckState.Checked):
        index = table.model().index([row.cells[0] for row in table.rows].index(text), 0)
        table.model().setData(index, state.value, Qt.ItemDataRole.CheckStateRole)
        self.wait()

    def type_in(self, entry, text):
        entry.setText(text)
        entry.editingFinished.emit()
        self.wait()

    def click_chart(self, view, matches):
        index = next(n for n, value in enumerate(view.picture.values) if matches(value))
        self.click(view, *view.picture.positions[index])

    def export(self, opening, *answers):
        menu = self.window.menus.export_menu
        menu.aboutToShow.emit()
        self.answers.waiting += answers
        next(action for action in menu.actions() if action.text().startswith(opening)).trigger()
        self.wait()

    def close(self):
        self.answers.waiting = ["Discard"]
        assert self.window.close()


@pytest.fixture
def new_user(qtbot, tmp_path, monkeypatch):
    """Opens windows that keep their settings in a temporary folder. A fault on a worker fails the test."""
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        pytest.fail("the window tests need a display or Xvfb")
    monkeypatch.setattr("shapestudio.gui.app.autosave.recovery_folder", lambda: tmp_path / ".recovery")
    QApplication.setOrganizationName("ShapeStudio tests")
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / ".settings"))
    faults, users = [], []
    monkeypatch.setattr(jobs, "traceback", SimpleNamespace(print_exception=faults.append))
    yield lambda: users.append(User(qtbot)) or users[-1]
    for each in users:
        if each.window.isVisible():
            each.close()
        each.window.deleteLater()
    qtbot.wait(1)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith(("job", "shapestudio"))]
    if faults:
        raise faults[0]


@pytest.fixture
def user(new_user):
    return new_user()
