"""A spare copy of unsaved work, for after a crash."""

import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, QStandardPaths, QTimer

from shapestudio.gui.app.jobs import Jobs
from shapestudio.study.state import Study
from shapestudio.study.storage.project import PROJECT_SUFFIX, save_project

DELAY_MILLISECONDS = 3000
_PAUSE_PER_SAVE = 20  # a pause lasts at least this many times as long as the save before it


def recovery_folder() -> Path:
    """Where the spare copies of all windows lie."""
    return Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppDataLocation), "recovery")


class Autosave(QObject):
    """Each window locks its own copy while it runs, so a copy whose lock is free was left by a crash."""

    def __init__(self, jobs: Jobs, parent: QObject) -> None:
        super().__init__(parent)
        self._jobs = jobs
        self._folder = recovery_folder()
        with suppress(OSError):  # the first save reports it
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
        self.path = self._folder / f"{secrets.token_hex(6)}{PROJECT_SUFFIX}"
        self._lock = _lock_of(self.path)
        self._lock.tryLock(0)
        self._unsaved: Study | None = None
        self._written: Study | None = None
        self._timer = QTimer(self, singleShot=True, interval=DELAY_MILLISECONDS)
        self._timer.timeout.connect(self._catch_up)

    def keep(self, unsaved: Study | None) -> None:
        """Have ``unsaved`` copied soon. None means that there is nothing to lose."""
        self._unsaved = unsaved
        if unsaved is not self._written and not self._timer.isActive():
            self._timer.start()

    def orphans(self) -> Iterator[Path]:
        """The copies that windows left when they crashed."""
        for path in sorted(self._folder.glob(f"*{PROJECT_SUFFIX}")):
            if path != self.path and (lock := _lock_of(path)).tryLock(0):
                lock.unlock()
                yield path

    def adopt(self, orphan: Path, study: Study) -> None:
        """A recovered copy becomes this window's, so the work is never without one."""
        with suppress(OSError):
            orphan.replace(self.path)
            self._written = study

    def close(self) -> None:
        """Call once the jobs have ended."""
        self._timer.stop()
        with suppress(OSError):
            self.path.unlink()
        self._lock.unlock()

    def _catch_up(self) -> None:
        study = self._unsaved
        if self._jobs.running(self):
            self._timer.start()
        elif study is not self._written:
            self._written, started = study, time.monotonic()
            self._jobs.start(
                self,
                "",
                lambda _: save_project(self.path, study) if study else self.path.unlink(missing_ok=True),
                lambda _: self._pace(time.monotonic() - started),
                lambda _: self._jobs.failed.emit(
                    f"Autosave cannot write to {self._folder}. Save the project yourself."
                ),
            )

    def _pace(self, seconds: float) -> None:
        """A large study is saved less often."""
        self._timer.setInterval(max(DELAY_MILLISECONDS, round(1000 * _PAUSE_PER_SAVE * seconds)))


def _lock_of(path: Path) -> QLockFile:
    lock = QLockFile(str(path.with_suffix(".lock")))
    lock.setStaleLockTime(0)  # stale only once its process is gone
    return lock
