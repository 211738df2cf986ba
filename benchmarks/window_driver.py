"""Works the real window, and measures how long its event loop stands still."""

import gc
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

from PySide6.QtCore import QEventLoop, QSettings, Qt, QTimer
from PySide6.QtWidgets import QApplication

from shapestudio.gui.app import autosave

# About as long as a person takes to find a folder. The window uses it to start OpenGL.
_SETTLING_MILLISECONDS = 1500


class Driver:
    def __init__(self) -> None:
        self._application = QApplication([])
        self._scratch = tempfile.TemporaryDirectory()
        QApplication.setOrganizationName("ShapeStudio benchmarks")
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, self._scratch.name)
        autosave.recovery_folder = lambda: Path(self._scratch.name)
        from shapestudio.gui.app.window import MainWindow

        window: Any = MainWindow()
        self.window, window.dialogs.decide = window, lambda *_: "Discard"
        gc.freeze()
        self.window.show()
        self.longest_stall, self._tick = 0.0, time.perf_counter()
        self._loop = QEventLoop()
        self._pulse = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
        self._pulse.timeout.connect(self._beat)
        QTimer.singleShot(_SETTLING_MILLISECONDS, self._loop.quit)
        self._loop.exec()
        self._pulse.start()
        self.wait()
        self.longest_stall = 0.0

    def wait(self) -> Self:
        self._tick = time.perf_counter()
        self._loop.exec()
        if failures := self.window.session.failures:
            raise SystemExit(f"the window reports: {failures}")
        return self

    def open(self, *names: str | Path) -> Self:
        return self._act(lambda: self.window.open_paths([Path(name).absolute() for name in names]))

    def go(self, title: str) -> Self:
        return self._act(lambda: self.window.go_to(title))

    def press(self, name: str) -> Self:
        control = attrgetter(name)(self.window.workspace.panel)
        if not control.isEnabled():
            raise SystemExit(f"{name} is disabled: {control.toolTip()}")
        return self._act(control.click)

    def settings(self, **fields: Any) -> Self:
        session = self.window.session
        return self._act(lambda: session.change("settings", settings=replace(session.study.settings, **fields)))

    def export_report(self, path: Path) -> Self:
        self.window.dialogs.new_file = lambda *_: path
        return self._act(lambda: self.window.context.exporter.report("report"))

    def frames_per_second(self, move: Callable[[int], object], frames: int = 120) -> float:
        """Each frame is drawn and composed before the next move."""
        drawn: list[None] = []
        self.window.viewport.frameSwapped.connect(lambda: drawn.append(None))
        start = time.perf_counter()
        for frame in range(frames):
            before = len(drawn)
            move(frame)
            while len(drawn) == before:
                QApplication.processEvents()
        return frames / (time.perf_counter() - start)

    def _act(self, action: Callable[[], object]) -> Self:
        start = time.perf_counter()
        action()
        self.longest_stall = max(self.longest_stall, time.perf_counter() - start)
        return self.wait()

    def _beat(self) -> None:
        before, self._tick = self._tick, time.perf_counter()
        self.longest_stall = max(self.longest_stall, self._tick - before)
        if self.window.jobs.idle:
            self._loop.quit()
