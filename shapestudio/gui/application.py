"""Starts the window."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from shapestudio.gui.preflight import PlainQtFailures, check_display

# How long a worker may keep the interpreter from the window. A frame needs it many times, and the default is 5 ms.
SWITCH_SECONDS = 0.0005


def run_window(paths: Sequence[str]) -> int:
    check_display()
    os.environ["QT_API"] = "pyside6"
    from PySide6.QtWidgets import QApplication

    with PlainQtFailures() as failures:
        application = QApplication(["shapestudio"])
        failures.check_opengl()
    application.setOrganizationName("ShapeStudio")
    application.setApplicationName("ShapeStudio")
    sys.setswitchinterval(SWITCH_SECONDS)
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    gc.disable()  # nothing imported is garbage, and scanning it slows the start and later stalls a frame
    from shapestudio.gui.window import MainWindow

    window = MainWindow()
    gc.freeze()
    gc.enable()
    window.show()
    if paths:
        window.open_paths([Path(path) for path in paths])
    return application.exec()
