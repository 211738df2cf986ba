"""Starts the window."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from shapestudio.core.process import importing_without_gc
from shapestudio.gui.app.preflight import PlainQtFailures, check_display

if TYPE_CHECKING:  # Qt is loaded only once the machine is known to have its libraries
    from PySide6.QtCore import QObject
    from PySide6.QtWidgets import QApplication

    from shapestudio.gui.app.window import MainWindow


def run_window(paths: Sequence[str]) -> int:
    """Show the window, open ``paths`` as if they were dropped on it, and return the exit status once it closes."""
    application, window = show_window()
    if paths:
        window.open_paths([Path(path) for path in paths])
    return application.exec()


def show_window() -> tuple["QApplication", "MainWindow"]:
    """Start Qt and show the window. Raises ``ShapeStudioError`` if the computer cannot draw it."""
    check_display()
    os.environ["QT_API"] = "pyside6"
    from PySide6.QtWidgets import QApplication

    # macOS repeats the arguments as files to open, and Qt drops the repeats only if it knows the arguments.
    arguments = sys.argv[1:] if sys.platform == "darwin" else []
    with PlainQtFailures() as failures:
        application = QApplication(["shapestudio", *arguments])
        failures.check_opengl()
    application.setOrganizationName("ShapeStudio")
    application.setApplicationName("ShapeStudio")
    application.setDesktopFileName("shapestudio")
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    with importing_without_gc():
        from shapestudio.gui.app.window import MainWindow

        window = MainWindow()
    if sys.platform == "darwin":
        receive_files(application, window.open_paths)
    window.show()
    return application, window


def receive_files(application: "QApplication", open_paths: Callable[[list[Path]], object]) -> "QObject":
    """macOS sends what is opened from the Finder as one event a file, not as arguments. They are opened together."""
    from PySide6.QtCore import QEvent, QObject, QTimer
    from PySide6.QtGui import QFileOpenEvent

    waiting: list[Path] = []

    def deliver() -> None:
        paths = waiting.copy()
        waiting.clear()
        open_paths(paths)

    class Receiver(QObject):
        def eventFilter(self, _watched: QObject, event: QEvent) -> bool:
            if not (isinstance(event, QFileOpenEvent) and event.file()):
                return False
            if not waiting:
                QTimer.singleShot(0, self, deliver)
            waiting.append(Path(event.file()))
            return True

    receiver = Receiver(application)
    application.installEventFilter(receiver)
    return receiver
