"""The one place where work is spread over cores."""

import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ContextDecorator
from itertools import islice
from typing import TypeVar

from loky import cpu_count
from threadpoolctl import threadpool_limits

from shapestudio.core.progress import SILENT, Progress

T = TypeVar("T")
R = TypeVar("R")


class _SerialBlas(ContextDecorator):
    """Holds BLAS to one thread while any computation runs.

    Its sums then have one order, so results repeat to the bit whatever the cores and whatever else is running.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limits = threadpool_limits(1, "blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limits.restore_original_limits()


serial_blas = _SerialBlas()


def worker_count() -> int:
    return cpu_count()


def parallel_map(
    function: Callable[[T], R],
    items: Collection[T],
    progress: Progress = SILENT,
    message: str = "",
    workers: int | None = None,
) -> Iterator[R]:
    """Yield ``function(item)`` in order, computed on threads.

    Few items run ahead of the consumer, so memory does not grow with their number. ``workers`` caps the threads.
    """
    workers = min(workers or worker_count(), worker_count())
    waiting = iter(items)
    progress.update(0.0, message)
    with serial_blas, ThreadPoolExecutor(workers, "shapestudio") as pool:
        running: deque[Future[R]] = deque(pool.submit(function, item) for item in islice(waiting, 2 * workers))
        try:
            for done in range(1, len(items) + 1):
                result = running.popleft().result()
                progress.update(done / len(items), message)
                running.extend(pool.submit(function, item) for item in islice(waiting, 1))
                yield result
        finally:
            pool.shutdown(cancel_futures=True)
