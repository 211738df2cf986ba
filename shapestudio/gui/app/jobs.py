"""Work on threads, with progress and cancelling."""

import threading
import traceback
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from shapestudio.core.ambiguity import AmbiguityError
from shapestudio.core.errors import Cancelled, ShapeStudioError
from shapestudio.core.progress import Progress

T = TypeVar("T")
CANCELLED = "Cancelled."
PREPARING = "preparing"
# Is given an input with several readings, and may ask the user and start the job again.
Ask = Callable[[AmbiguityError], object]


@dataclass(eq=False)
class Job:
    """A job with no title is housekeeping: it is not shown, and the Cancel button leaves it alone."""

    title: str
    failed: Callable[[str], object]
    fraction: float = 0.0
    step: str = ""
    progress: Progress = field(init=False)

    def __post_init__(self) -> None:
        self.progress = Progress(self._listen)

    def _listen(self, fraction: float, message: str) -> None:
        self.fraction, self.step = fraction, message or self.step


class Jobs(QObject):
    """One job for each slot. A new job cancels the slot's old one, whose result is dropped even if it arrives."""

    changed = Signal()
    failed = Signal(str)
    _arrived = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._current: dict[Hashable, Job] = {}
        self._threads: list[threading.Thread] = []
        self._closed = False
        self._prepared = threading.Event()
        self._prepared.set()
        self._arrived.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def start(
        self,
        slot: Hashable,
        title: str,
        work: Callable[[Progress], T],
        done: Callable[[T], object],
        failed: Callable[[str], object] | None = None,
        ambiguous: Ask | None = None,
    ) -> None:
        """Run ``work`` on a thread, and then one of the other functions on the window's thread.

        Parameters
        ----------
        slot : hashable
            A job that is running in this slot is dropped.
        title : str
            For the status bar; empty for housekeeping.
        work : callable (Progress) -> T
            Must touch no widget.
        done : callable (T)
        failed : callable (str), optional
            Is given the reason, or ``CANCELLED``. By default the reason becomes a notice.
        ambiguous : callable (AmbiguityError), optional
            Is called in place of ``failed`` for an input with several readings.
        """
        if self._closed:
            return
        self.drop(slot)
        job = self._current[slot] = Job(title, failed or self.report)

        def finish(outcome: Callable[[Any], object], value: object) -> None:
            if self._current.get(slot) is job:
                del self._current[slot]
                outcome(value)
                self.changed.emit()

        prepared = self._prepared

        def run() -> None:
            try:
                prepared.wait()
                value: object = work(job.progress)
                outcome: Callable[[Any], object] = done
            except Exception as error:
                if ambiguous and isinstance(error, AmbiguityError):
                    value, outcome = error, ambiguous
                else:
                    value, outcome = _explained(error), job.failed
            self._arrived.emit(lambda: finish(outcome, value))

        self._threads = [thread for thread in self._threads if thread.is_alive()]
        self._threads.append(threading.Thread(target=run, name=f"job {title or slot}"))
        self._threads[-1].start()
        self.changed.emit()

    def prepare(self, work: Callable[[Progress], object]) -> None:
        """A job that all later ones wait for. Two threads that import SciPy at once can end in a deadlock."""
        finished = threading.Event()

        def run(progress: Progress) -> None:
            try:
                work(progress)
            finally:
                finished.set()

        self.start(PREPARING, "", run, lambda _: None)
        if self.running(PREPARING):
            self._prepared = finished

    def relay(self, progress: Progress, receiver: Callable[..., object]) -> Callable[..., None]:
        """Lets a worker hand partial results to the window's thread, until it is cancelled."""
        return lambda *values: self._arrived.emit(lambda: progress.cancelled or receiver(*values))

    def running(self, slot: Hashable) -> bool:
        """Whether the slot has a job."""
        return slot in self._current

    def title(self, slot: Hashable) -> str:
        """That of the slot's job; empty if there is none."""
        return self._current[slot].title if slot in self._current else ""

    def shown(self) -> list[Job]:
        """The running jobs that are not housekeeping."""
        return [job for job in self._current.values() if job.title]

    @property
    def idle(self) -> bool:
        """Whether no job is running, shown or not."""
        return not self._current

    def drop(self, slot: Hashable) -> None:
        """Stop the slot's job, and tell nobody."""
        if job := self._current.pop(slot, None):
            job.progress.cancel()
            self.changed.emit()

    def cancel(self) -> None:
        """The user's Cancel: stop every job that is shown."""
        for slot, job in list(self._current.items()):
            if job.title and self._current.get(slot) is job:
                self.drop(slot)
                job.failed(CANCELLED)

    def close(self) -> None:
        """Cancel everything and wait, so that no worker outlives the window."""
        self._closed = True
        for slot in list(self._current):
            self.drop(slot)
        for thread in self._threads:
            thread.join()

    def _call(self, action: Callable[[], object]) -> None:
        action()

    def report(self, message: str) -> None:
        """Tell the user why a job ended, unless the user cancelled it."""
        if message != CANCELLED:
            self.failed.emit(message)


def _explained(error: Exception) -> str:
    if isinstance(error, Cancelled):
        return CANCELLED
    if isinstance(error, ShapeStudioError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this."
    traceback.print_exception(error)
    return f"ShapeStudio has a fault here, and your study is unchanged: {type(error).__name__}: {error}"
