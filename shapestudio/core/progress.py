"""Progress out of a computation, and cancelling into it."""

import threading
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from shapestudio.core.errors import Cancelled

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """Reports how far a computation is, and lets another thread cancel it.

    Parameters
    ----------
    listener : callable (float, str), optional
        Is given the fraction done, from 0 to 1, and a message, which is empty while the step stays the same. It may be
        called from any thread.
    """

    listener: Callable[[float, str], None] | None = None
    _cancelled: threading.Event = field(default_factory=threading.Event)
    _start: float = 0.0
    _span: float = 1.0
    _stops: tuple[Callable[[], bool], ...] = ()

    def cancel(self) -> None:
        """Callable from any thread. The computation raises ``Cancelled`` at its next check."""
        self._cancelled.set()

    @property
    def cancelled(self) -> bool:
        """Whether the computation should stop."""
        return self._cancelled.is_set() or any(stop() for stop in self._stops)

    def check(self) -> None:
        """Raise ``Cancelled`` if the computation should stop."""
        if self.cancelled:
            raise Cancelled

    def update(self, fraction: float, message: str = "") -> None:
        """Report the fraction done of this step, and `check`."""
        self.check()
        if self.listener:
            self.listener(self._start + self._span * fraction, message)

    def part(self, start: float, stop: float) -> "Progress":
        """For a step that takes up this stretch of the whole."""
        return replace(self, _start=self._start + self._span * start, _span=self._span * (stop - start))

    def quiet(self) -> "Progress":
        """For one of several steps that run at once: it can be cancelled, and reports nothing."""
        return replace(self, listener=None)

    def until(self, stop: Callable[[], bool]) -> "Progress":
        """For a step that is also cancelled, alone, once ``stop()`` is true."""
        return replace(self, _stops=(*self._stops, stop))

    def concurrent(self, count: int) -> list["Progress"]:
        """Equal shares for steps that run at once, whose progress adds up."""
        done, total, lock = [0.0] * count, 0.0, threading.Lock()

        def listen(index: int, fraction: float, message: str) -> None:
            nonlocal total
            with lock:
                total, done[index] = total + fraction - done[index], fraction
            self.update(min(total / count, 1.0), message)

        listeners = (partial(listen, index) if self.listener else None for index in range(count))
        return [replace(self, listener=listener, _start=0.0, _span=1.0) for listener in listeners]

    def track(self, items: Collection[T], message: str = "") -> Iterator[T]:
        """Yield each item, reporting how many are done."""
        for done, item in enumerate(items):
            self.update(done / len(items), message)
            yield item
        self.update(1.0)

    def split(self, items: Collection[T]) -> Iterator[tuple[T, "Progress"]]:
        """Each item with an equal share of the whole."""
        for done, item in enumerate(items):
            yield item, self.part(done / len(items), (done + 1) / len(items))


SILENT = Progress()
