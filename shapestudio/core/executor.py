"""The one place where work is spread over cores, or over a cluster."""

import threading
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ContextDecorator, contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import islice
from typing import Any, Protocol, TypeVar

from loky import cpu_count
from threadpoolctl import threadpool_limits

from shapestudio.core.progress import SILENT, Progress

T = TypeVar("T")
R = TypeVar("R")
S = TypeVar("S")
Task = Callable[[Any, Any, Progress], Any]


class Cluster(Protocol):
    """Other computers that `spread` can hand its tasks to."""

    @property
    def capacity(self) -> int:
        """How many tasks to have under way."""

    def runner(self, task: Task, shared: object) -> Callable[[Any, Progress], Any]:
        """A call, for any thread, that has one item computed and waits for the result."""


class Store(Protocol):
    """Where `spread` keeps finished tasks, each under a key made from its inputs."""

    def key(self, *values: object) -> str:
        """The same for the same values, and for no others."""

    def load(self, key: str) -> Any:
        """None if there is nothing."""

    def save(self, key: str, value: object) -> None:
        """May be called from several threads at once."""


# Threads start with neither, so the steps of a task stay where the task runs.
_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
_store: ContextVar[Store | None] = ContextVar("store", default=None)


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
    """The cores that this process may use, within a container's or a batch job's limit."""
    return cpu_count()


def parallel_map(
    function: Callable[[T], R],
    items: Collection[T],
    progress: Progress = SILENT,
    message: str = "",
    workers: int | None = None,
) -> Iterator[R]:
    """Yield ``function(item)`` in order, computed on threads.

    Few items run ahead of the consumer, so memory does not grow with their number.

    Parameters
    ----------
    function : callable
    items : collection
    progress : Progress, optional
    message : str, optional
        Names the step for ``progress``.
    workers : int, optional
        The most threads to use; by default one for each core.
    """
    return _in_order(function, items, progress, message, _threads(workers), threading.Event())


def spread(
    task: Callable[[S, T, Progress], R],
    shared: S,
    items: Collection[T],
    progress: Progress = SILENT,
    message: str = "",
    workers: int | None = None,
    keep: Callable[[R], bool] | None = None,
    long_tasks: bool = False,
) -> Generator[R, None, None]:
    """Yield ``task(shared, item, progress)`` in order, computed on threads, or on the cluster if there is one.

    Parameters
    ----------
    task : callable
        A module's function, whose result depends on its arguments alone.
    shared : object
        What all items need. It is sent to a cluster once.
    items, progress, message, workers
        As for `parallel_map`.
    keep : callable (result) -> bool, optional
        The results for which it is true go to the store, if there is one, and are not computed again.
    long_tasks : bool, default False
        Whether the tasks report their own progress.
    """
    cluster, store = _cluster.get(), _store.get() if keep else None
    compute = cluster.runner(task, shared) if cluster else partial(task, shared)
    family = store.key(task.__module__, task.__name__, shared) if store else ""
    ended = threading.Event()
    within = progress.until(ended.is_set)
    shares = within.concurrent(len(items)) if long_tasks else [within.quiet()] * len(items)

    def run(job: tuple[T, Progress]) -> R:
        item, share = job
        key = store.key(family, item) if store else ""
        result = store.load(key) if store else None
        if result is None:
            result = compute(item, share)
            if store and keep and keep(result):
                store.save(key, result)
        if share.listener:
            share.update(1.0)
        return result

    progress.update(0.0, message)
    jobs, threads = list(zip(items, shares, strict=True)), cluster.capacity if cluster else _threads(workers)
    return _in_order(run, jobs, progress.quiet() if long_tasks else progress, message, threads, ended)


def always(_: object) -> bool:
    """A ``keep`` for `spread` that keeps every result."""
    return True


def on_cluster() -> bool:
    """Whether this thread's `spread` uses a cluster."""
    return _cluster.get() is not None


def is_remembering() -> bool:
    """Whether this thread's `spread` has a store."""
    return _store.get() is not None


def running_on(cluster: Cluster) -> AbstractContextManager[None]:
    """Within the block, this thread's `spread` uses ``cluster``."""
    return _setting(_cluster, cluster)


def remembering(store: Store) -> AbstractContextManager[None]:
    """Within the block, this thread's `spread` keeps its results in ``store``."""
    return _setting(_store, store)


@contextmanager
def _setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _threads(most: int | None) -> int:
    return min(most or worker_count(), worker_count())


def _in_order(
    function: Callable[[T], R],
    items: Collection[T],
    progress: Progress,
    message: str,
    threads: int,
    ended: threading.Event,
) -> Generator[R, None, None]:
    """``ended`` is set before the wait for those still running, so that an error or Ctrl+C can stop them."""
    waiting = iter(items)
    progress.update(0.0, message)
    with serial_blas, ThreadPoolExecutor(threads, "shapestudio") as pool:
        try:
            running: deque[Future[R]] = deque(pool.submit(function, item) for item in islice(waiting, 2 * threads))
            for done in range(1, len(items) + 1):
                result = running.popleft().result()
                progress.update(done / len(items), message)
                running.extend(pool.submit(function, item) for item in islice(waiting, 1))
                yield result
        finally:
            ended.set()
            pool.shutdown(cancel_futures=True)
