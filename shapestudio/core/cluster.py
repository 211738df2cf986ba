"""A Dask cluster as the place where ``executor.spread`` runs its tasks."""

import logging
import multiprocessing
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import Task, running_on, serial_blas
from shapestudio.core.progress import Progress
from shapestudio.core.versions import computing_versions
from shapestudio.core.words import listed

_POLL_SECONDS = 0.1  # how soon a cancellation is noticed
_RECOUNT_SECONDS = 1.0  # how long a count of the workers is trusted
# Tasks under way, each with a waiting thread here: enough for workers that join later, and few enough for one process.
_MIN_TASKS, _MAX_TASKS = 8, 512


class ClusterError(ShapeStudioError):
    """The cluster failed, not the input: what is finished stays valid."""


@contextmanager
def use_cluster(address: str | None, patience: float = 10.0) -> Iterator[None]:
    """Within the block, have this thread's surfaces, registrations and folds computed by a Dask cluster.

    Scheduler and workers run code on each other's word: use only ones that you trust.

    Parameters
    ----------
    address : str or None
        The scheduler's, as ``tcp://HOST:PORT``. With None the work stays on the local cores.
    patience : float, default 10
        Seconds that the scheduler may take to answer, and that the cluster may be without workers.

    Raises
    ------
    ClusterError
        If the cluster does not answer, has no workers, or has other versions of the libraries.
    """
    if address is None:
        yield
        return
    if not address.strip():  # Dask would start a cluster of its own
        raise ClusterError("the scheduler's address is empty; give it as tcp://HOST:PORT")
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise ClusterError("a scheduler needs Dask, which the extra 'dask' installs: shapestudio[dask]") from None
    with ExitStack() as stack:
        # What all tasks share is one large task on purpose, and failures are reported once, as refusals.
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}))
        for log in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
        try:
            client = Client(address, timeout=patience, set_as_default=False)
        except Exception as error:  # a malformed address and a stranger's answer each raise their own kinds
            raise ClusterError(f"no Dask scheduler answers at '{address}' (an address is tcp://HOST:PORT)") from error
        stack.callback(client.close)
        cluster = _Cluster(client, address, patience)
        cluster.check_workers()
        with running_on(cluster):
            yield


class _Cluster:
    """Values travel as pickled bytes, so that Dask neither looks inside them nor changes how arrays lie in memory."""

    def __init__(self, client: Any, address: str, patience: float) -> None:
        self._client, self._address, self._patience = client, address, patience
        self._lock = threading.Lock()
        self._counted = self._last_with_workers = time.monotonic()
        self._threads = 0

    def check_workers(self) -> None:
        while not self._worker_threads():
            time.sleep(_POLL_SECONDS)
        with self._plain_failures():
            found = self._client.run(computing_versions, on_error="return")
        for worker, versions in found.items():
            _check_versions(worker, versions, computing_versions())

    @property
    def capacity(self) -> int:
        """Twice the threads, so that none waits for the network."""
        return min(max(2 * self._worker_threads(), _MIN_TASKS), _MAX_TASKS)

    def runner(self, task: Task, shared: object) -> Callable[[Any, Progress], Any]:
        sent: list[Any] = []

        def run(item: object, progress: Progress) -> Any:
            with self._plain_failures():
                with self._lock:
                    # As a task, which the scheduler can run again if the workers that hold its result die.
                    if not sent:
                        sent.append(self._submit(partial(_SharedInput, _packed((task, shared))), "shared"))
                future = self._submit(partial(_work, computing_versions(), _packed(item)), task.__name__, *sent)
                try:
                    while not future.done():
                        progress.check()
                        self._worker_threads()
                        with suppress(TimeoutError):
                            future.exception(_POLL_SECONDS)
                    return pickle.loads(future.result())
                finally:
                    future.release()

        return run

    def _submit(self, function: Callable[..., object], name: str, *inputs: object) -> Any:
        return self._client.submit(function, *inputs, key=f"{name.strip('_')}-{uuid.uuid4().hex}", retries=1)

    def _worker_threads(self) -> int:
        """The workers' threads. Refuses once there have been none for too long."""
        with self._lock, self._plain_failures():
            now = time.monotonic()
            if not self._threads or now - self._counted > _RECOUNT_SECONDS:
                before, self._threads, self._counted = self._threads, sum(self._client.nthreads().values()), now
                if before or self._threads:
                    self._last_with_workers = now
            if now - self._last_with_workers > self._patience and not self._threads:
                raise ClusterError(f"the scheduler at {self._address} has no workers; start some with `dask worker`")
            return self._threads

    @contextmanager
    def _plain_failures(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker as error:
            raise ClusterError("one task ended several workers; give them more memory, or fewer threads") from error
        except ImportError as error:
            raise ClusterError(f"the cluster lacks {error.name}; install ShapeStudio on all of it") from error
        except Exception as error:
            if isinstance(error, CancelledError | OSError) or self._client.status != "running":
                raise ClusterError(f"the connection to the scheduler at {self._address} was lost") from error
            raise


class _SharedInput:
    """A task and what all its items share. It travels pickled, and is unpickled once on each worker."""

    def __init__(self, packed: bytes) -> None:
        self._packed, self._lock = packed, threading.Lock()
        self._content: Any = None

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return _SharedInput, (self._packed,)

    def content(self) -> Any:
        with self._lock:
            self._content = self._content or pickle.loads(self._packed)
        return self._content


def _packed(value: object) -> bytes:
    import cloudpickle

    return cloudpickle.dumps(value, protocol=5)


def _work(versions: dict[str, str], item: bytes, shared_input: _SharedInput) -> bytes:
    from distributed import get_worker

    worker = get_worker()
    _check_versions(worker.address, computing_versions(), versions)  # it may have joined late
    # Dask's workers are daemons, which may not start the helper that reads files. That helper ends with its parent.
    multiprocessing.current_process().daemon = False
    state = worker.state.tasks[worker.get_current_task()]
    with serial_blas:
        task, shared = shared_input.content()
        return _packed(task(shared, pickle.loads(item), Progress().until(lambda: state.state == "cancelled")))


def _check_versions(worker: str, theirs: object, ours: dict[str, str]) -> None:
    if theirs != ours:
        needed = listed(f"{name} {number}" for name, number in ours.items())
        raise ClusterError(f"the worker {worker} has other versions than this computer; install {needed} there")
