"""A real scheduler and workers, started here on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from shapestudio.analysis.evaluation import reconstruction as evaluation
from shapestudio.core import cluster as cluster_module
from shapestudio.core.cluster import ClusterError, use_cluster
from shapestudio.core.errors import Cancelled, ShapeStudioError
from shapestudio.core.executor import spread
from shapestudio.core.progress import Progress
from tests.cli.test_resuming import contents, run_correspond, save_eggs

pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@contextmanager
def dask_process(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "DASK_TEMPORARY_DIRECTORY": str(folder)}
    with subprocess.Popen(
        [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK],
        cwd=folder,
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def scheduler(folder):
    file = folder / "scheduler.json"
    with dask_process(folder, "scheduler", "--port", 0, "--scheduler-file", file) as process:
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        yield json.loads(file.read_text())["address"], process


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """One worker has a nanny, as usual. The other has none, and so is no daemon."""
    from distributed import Client

    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(use_cluster.__wrapped__, "__defaults__", (120,))  # patience for a busy computer
        address, _ = stack.enter_context(scheduler(folder))
        stack.enter_context(dask_process(folder, "worker", address, "--nthreads", 1))
        stack.enter_context(dask_process(folder, "worker", address, "--nthreads", 1, "--no-nanny"))
        client = stack.enter_context(Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(address=address, client=client)


def whereabouts(shared, item, progress):
    time.sleep(0.05)
    return item * shared["factor"], os.getpid(), id(shared)


def refusing(shared, item, progress):
    raise ShapeStudioError(f"{item} will not do")


def endless(folder, item, progress):
    (folder / "started").touch()
    try:
        while True:
            progress.check()
            time.sleep(0.02)
    finally:
        (folder / "stopped").touch()


def test_workers_compute_in_order_and_what_is_shared_travels_once(cluster, monkeypatch):
    sent, seen, pack = [], [], cluster_module._packed
    monkeypatch.setattr(cluster_module, "_packed", lambda value: sent.append(pack(value)) or sent[-1])
    shared = {"factor": 3, "ballast": np.zeros(100_000)}
    with use_cluster(cluster.address):
        results = list(spread(whereabouts, shared, range(30), Progress(lambda done, _: seen.append(done))))
        with pytest.raises(ShapeStudioError, match=r"^7 will not do$"):
            list(spread(refusing, None, [7]))
    assert [value for value, *_ in results] == list(range(0, 90, 3))
    places = {place[1:] for place in results}
    assert len(places) <= 2
    assert os.getpid() not in {pid for pid, _ in places}
    assert sum(len(each) > 1000 for each in sent) == 1
    assert (seen == sorted(seen), seen[-1]) == (True, 1)
    assert next(spread(whereabouts, shared, [1]))[1] == os.getpid()


def test_cancelling_stops_the_task_on_its_worker(cluster, tmp_path):
    progress = Progress()
    threading.Thread(target=lambda: (wait_for((tmp_path / "started").exists), progress.cancel())).start()
    with use_cluster(cluster.address), pytest.raises(Cancelled):
        list(spread(endless, tmp_path, range(5), progress))
    wait_for((tmp_path / "stopped").exists)
    wait_for(lambda: not any(cluster.client.processing().values()))


def test_a_worker_of_another_version_is_refused(cluster, monkeypatch):
    with use_cluster(cluster.address):
        monkeypatch.setitem(cluster_module.computing_versions(), "ShapeStudio", "0.0")
        with pytest.raises(ClusterError, match=r"other versions.*ShapeStudio 0\.0"):
            list(spread(whereabouts, {"factor": 1}, [1]))
    with pytest.raises(ClusterError, match="other versions"), use_cluster(cluster.address):
        pass


def test_evaluation_is_the_same_to_the_byte(cluster, livers, write_cohort, command, tmp_path, monkeypatch):
    monkeypatch.setattr(evaluation, "_STACK_BYTES", 3 * livers.points.nbytes)
    arguments = ["evaluate", write_cohort(livers), "--components", "1,4", "-o"]
    assert command(*arguments, tmp_path / "here")[0] == 0
    monkeypatch.setattr(evaluation, "_errors", None)  # so that no fold can be computed here
    assert command(*arguments, tmp_path / "there", "--scheduler", cluster.address)[0] == 0
    assert contents(tmp_path / "there") == contents(tmp_path / "here")


def dying_once(grave, function, *inputs):
    """The first worker to get here leaves its process id and dies, with the task in hand."""
    try:
        with grave.open("x") as file:
            file.write(str(os.getpid()))
    except FileExistsError:
        return function(*inputs)
    os._exit(9)


def test_correspondence_is_the_same_to_the_byte_though_a_worker_is_killed(cluster, tmp_path, monkeypatch):
    raw, grave, submit = save_eggs(tmp_path / "raw"), tmp_path / "grave", cluster_module._Cluster._submit
    run_correspond(raw, tmp_path / "here")
    workers = set(cluster.client.run(os.getpid).values())

    def submit_deadly_fits(self, function, name, *inputs):
        return submit(self, partial(dying_once, grave, function) if "fit" in name else function, name, *inputs)

    monkeypatch.setattr(cluster_module._Cluster, "_submit", submit_deadly_fits)
    run_correspond(raw, tmp_path / "there", "--scheduler", cluster.address)
    assert int(grave.read_text()) in workers
    assert contents(tmp_path / "there") == contents(tmp_path / "here")


def test_a_scheduler_without_workers_or_out_of_reach_is_refused(tmp_path):
    from distributed import Client

    # Connected apart, so that a slow answer is not taken for none.
    with scheduler(tmp_path) as (address, _), Client(address, timeout=120, set_as_default=False) as client:  # noqa: SIM117
        with pytest.raises(ClusterError, match="has no workers"):
            cluster_module._Cluster(client, address, patience=0).check_workers()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ClusterError, match="no Dask scheduler answers"), use_cluster(address, patience=0.3):
            pass


@pytest.mark.parametrize("name", ["correspond", "evaluate"])
def test_without_dask_the_option_says_what_to_install(name, command, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, _, message = command(name, tmp_path, "-o", tmp_path / "out", "--scheduler", "tcp://127.0.0.1:0")
    assert (status, "shapestudio[dask]" in message, (tmp_path / "out").exists()) == (1, True, False)
