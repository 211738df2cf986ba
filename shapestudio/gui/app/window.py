"""The main window, which joins the parts."""

import importlib
from contextlib import ExitStack
from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon, QShowEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget

from shapestudio.core.executor import serial_blas
from shapestudio.core.process import frozen_gc, quick_thread_switching
from shapestudio.core.progress import Progress
from shapestudio.formats.meshes.files import start_reader
from shapestudio.gui.app.dialogs import Dialogs
from shapestudio.gui.app.document import Document
from shapestudio.gui.app.exporter import Exporter
from shapestudio.gui.app.intake import Intake
from shapestudio.gui.app.jobs import PREPARING, Jobs
from shapestudio.gui.app.menus import Menus
from shapestudio.gui.app.session import Session
from shapestudio.gui.app.start_screen import StartScreen
from shapestudio.gui.app.status import Notices, StatusBar
from shapestudio.gui.app.workspace import Workspace
from shapestudio.gui.panels.base import Context
from shapestudio.gui.panels.registry import STEPS, panel_class
from shapestudio.gui.viewport.view import Viewport
from shapestudio.gui.widgets.controls import column, sentence
from shapestudio.gui.widgets.theme import RESOURCES, Appearance

# With its frame, the window then fits a screen of 1366 x 768.
_SIZE = (1340, 720)
_MESSAGE_MILLISECONDS = 8000


class MainWindow(QMainWindow):
    """The start screen or the workspace, between the toolbars and the status bar. It takes drops anywhere."""

    def __init__(self) -> None:
        super().__init__()
        self._may_close = False
        self._held = ExitStack()
        self._held.enter_context(quick_thread_switching())
        self.appearance, self.jobs, self.dialogs = Appearance(self), Jobs(self), Dialogs(self)
        self.session = Session(self.jobs, self)
        self.document = Document(self.session, self.jobs, self.dialogs)
        self.viewport, self.notices, self.status = (
            Viewport(self.appearance),
            Notices(self.session),
            StatusBar(self.jobs),
        )
        exporter = Exporter(self.session, self.jobs, self.dialogs, self.viewport)
        self.context = Context(
            self.session,
            self.jobs,
            self.viewport,
            self.appearance,
            self.dialogs,
            exporter,
            self.notices.add,
            self.go_to,
            self.open_paths,
        )
        self.intake, self.workspace = Intake(self.context, self.document), Workspace(self.context)
        self.setWindowIcon(QIcon(str(RESOURCES / "icon.svg")))
        self.start = StartScreen(
            self.windowIcon(), self.context.browse_folder, self.context.browse_files, lambda: self.go_to("Phases")
        )
        self.menus = Menus(self, self.context, self.document, self.intake, self.workspace)
        self._pages = QStackedWidget()
        for page in (self.start, self.workspace):
            self._pages.addWidget(page)
        # Notices go at the foot, so that their coming and going moves no control.
        self.setCentralWidget(column(self._pages, self.notices))
        self.setStatusBar(self.status)
        self.setAcceptDrops(True)

        self.session.changed.connect(self._refresh)
        self.document.changed.connect(self._retitle)
        self.document.ending.connect(self._clear)
        self.jobs.failed.connect(lambda message: self.notices.add([sentence(message)]))
        self.jobs.changed.connect(lambda: self.start.show_busy(bool(self.jobs.shown())))
        self.viewport.probed.connect(self.status.probe.say)
        exporter.exported.connect(lambda path: self.status.showMessage(f"Exported {path}", _MESSAGE_MILLISECONDS))
        self._restore_layout()
        self._clear()
        self._refresh()
        self._retitle()

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self.jobs.prepare(self._prepare)
            self.jobs.start("reader", "", lambda _: start_reader(), lambda _: None, lambda _: None)
            self.viewport.warm_up()

    def go_to(self, title: str) -> None:
        """Open the step with this title."""
        if self.jobs.running(PREPARING):
            self.jobs.start("going", "", lambda _: title, self.go_to)
        elif not self.session.study.empty or STEPS[title].starts_a_study:
            self._pages.setCurrentWidget(self.workspace)
            self.workspace.open(title)
            self.document.note_place(title)
        self.menus.refresh()

    def open_paths(self, paths: list[Path]) -> None:
        """Take files that were dropped or opened. The open step has first claim, and the rest join the study."""
        panel = self.workspace.panel
        if not (panel and panel.take(paths)):
            self.intake.open(paths)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _dropped_paths(event):
            _accept_as_copy(event)

    def dropEvent(self, event: QDropEvent) -> None:
        _accept_as_copy(event)
        paths = _dropped_paths(event)
        # Not from within the drop: a dialog here would hold up the program that the files came from.
        QTimer.singleShot(0, self, lambda: self.open_paths(paths))

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._may_close:
            self.document.settle(self._allow_closing)
        if not self._may_close:
            event.ignore()
            return
        QSettings().setValue("geometry", self.saveGeometry())
        QSettings().setValue("splitter", self.workspace.saveState())
        self.workspace.leave()
        self.hide()
        self.jobs.close()
        self._held.close()
        self.document.autosave.close()
        self.viewport.close()
        event.accept()

    def _prepare(self, progress: Progress) -> None:
        """Done on a worker once the window is up, so that neither the start nor a first click waits for it."""
        for title in progress.track(STEPS):
            panel_class(title)
        importlib.import_module("shapestudio.study.storage.stored_kinds")
        # BLAS's own threads make small solves slow, and numpy holds the interpreter lock during those.
        self._held.enter_context(serial_blas)
        self._held.enter_context(frozen_gc())

    def _allow_closing(self) -> None:
        self._may_close = True
        QTimer.singleShot(0, self, self.close)  # for when this comes after a save

    def _restore_layout(self) -> None:
        geometry, splitter = (QSettings().value(name) for name in ("geometry", "splitter"))
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            self.resize(*_SIZE)
        if isinstance(splitter, QByteArray):
            self.workspace.restoreState(splitter)

    def _clear(self) -> None:
        self.notices.dismiss()
        self.viewport.look_from("Anterior")
        self.workspace.forget_panels()
        self.start.samples.offer(self.menus.sample_cards())
        self.start.recent.offer(self.menus.recent_cards())

    def _refresh(self) -> None:
        study, title = self.session.study, self.workspace.title
        empty = study.empty and not (title and STEPS[title].starts_a_study)
        self._pages.setCurrentWidget(self.start if empty else self.workspace)
        if empty:
            self.workspace.leave()
        elif self.workspace.panel:
            self.workspace.refresh()
        else:
            self.workspace.open(self._first_step())
        self.document.note_place(self.workspace.title)
        self.menus.refresh()

    def _first_step(self) -> str:
        """Where the project was left, or else the step that shows what the study holds."""
        study = self.session.study
        if self.document.step in STEPS:
            return self.document.step
        if self.session.structures:
            return "Model"
        return "Phases" if study.phases or study.phase_models else "Couple"

    def _retitle(self) -> None:
        name, mark = self.document.name, " *" if self.document.unsaved else ""
        self.setWindowTitle(f"{name}{mark} – ShapeStudio" if name else "ShapeStudio")


def _dropped_paths(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]


def _accept_as_copy(event: QDropEvent) -> None:
    """Accepting a move would tell the file manager to delete the user's files."""
    event.setDropAction(Qt.DropAction.CopyAction)
    event.accept()
