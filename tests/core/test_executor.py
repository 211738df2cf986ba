import threading

import pytest

from shapestudio.core.errors import Cancelled
from shapestudio.core.executor import parallel_map, worker_count
from shapestudio.core.progress import Progress


def test_results_keep_their_order_and_progress_rises_to_one():
    seen = []
    assert list(parallel_map(abs, range(0, -50, -1), Progress(lambda done, _: seen.append(done)))) == list(range(50))
    assert seen == sorted(seen)
    assert seen[-1] == 1


def test_cancelling_stops_the_rest_and_leaves_no_thread():
    progress, started, threads = Progress(), [], set(threading.enumerate())
    with pytest.raises(Cancelled):
        list(parallel_map(lambda n: (started.append(n), progress.cancel()), range(10_000), progress))
    assert len(started) <= 2 * worker_count()
    assert not [each for each in set(threading.enumerate()) - threads if each.name.startswith("shapestudio")]


def test_parts_and_concurrent_shares_add_up():
    seen = []
    first, second = Progress(lambda done, _: seen.append(done)).part(0.5, 1.0).concurrent(2)
    first.update(1.0)
    second.part(0.0, 0.5).update(1.0)
    assert seen == [0.75, 0.875]
