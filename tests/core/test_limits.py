import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from shapestudio.analysis.evaluation.reconstruction import evaluate
from shapestudio.core import limits
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort
from shapestudio.correspondence.cohort import correspond
from shapestudio.models.fit import fit
from shapestudio.study.loading import readings
from shapestudio.study.loading.cohorts import read_shapes
from tests.raw_inputs import ball


@pytest.fixture
def free(monkeypatch):
    monkeypatch.setattr(limits, "_UNCHECKED_BYTES", 0)
    return lambda count: monkeypatch.setattr(limits, "free_memory", lambda: count)


@pytest.mark.parametrize(
    ("subjects", "points", "message"),
    [
        (100_001, 10, "limit of 100,000"),
        (2, 1_000_001, "limit of 1,000,000"),
        (50_000, 10_000, "30,000 subjects or 6,000"),
    ],
)
def test_sizes_past_the_limits_say_what_to_change(subjects, points, message):
    with pytest.raises(ShapeStudioError, match=message):
        limits.check_cohort_size(subjects, points)


def test_free_memory_is_measured():
    assert 2**20 < limits.free_memory() < 2**50
    with pytest.raises(ShapeStudioError, match="is free"):
        limits.room_for(2**50, "this")


@pytest.mark.skipif(sys.platform == "darwin", reason="all memory counts as free there")
@pytest.mark.parametrize(("line", "controller"), [("0::/job/step", ""), ("4:memory:/job/step", "memory")])
def test_the_limit_of_a_container_or_of_a_group_above_it_counts(line, controller, tmp_path, monkeypatch):
    (tmp_path / "job/step").mkdir(parents=True)
    for name, text in {"groups": f"3:cpu:/other\n{line}\n", "job/step/limit": "max", "job/limit": "5000"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "_OWN_GROUPS", tmp_path / "groups")
    monkeypatch.setattr(limits, "_CONTROL_GROUPS", {controller: f"{tmp_path}{{}}/limit"})
    monkeypatch.setattr("psutil.Process.memory_info", lambda _: SimpleNamespace(rss=1000))
    assert limits.free_memory() == 4000


def test_jobs_that_do_not_fit_are_refused(livers, free):
    free(100_000)
    for job in (fit, evaluate, lambda _: correspond({"a": {"organ": ball()}})):
        with pytest.raises(ShapeStudioError, match=r"needs about .* use fewer subjects or fewer points"):
            job(livers)
    with pytest.raises(ShapeStudioError, match="at most 100,000 points"):
        correspond({"a": {"organ": ball()}}, 100_001)


def test_loading_shares_faces_and_stops_early_when_the_rest_cannot_fit(write_cohort, free, monkeypatch):
    shape = ball()
    folder = write_cohort(Cohort([f"s{n}" for n in range(100)], np.tile(shape.points, (100, 1, 1)), shape.faces))
    first, *_, last = read_shapes(folder)
    assert np.shares_memory(first.surface.faces, last.surface.faces)
    read, original = [], readings.read_mesh
    monkeypatch.setattr(readings, "read_mesh", lambda path, *_: read.append(path) or original(path, *_))
    free(20 * shape.points.nbytes)
    with pytest.raises(ShapeStudioError, match="loading 100 files needs about"):
        read_shapes(folder)
    assert len(read) < 50


@pytest.mark.parametrize("method", ["pca", "2dpca", "parafac", "tucker"])
@pytest.mark.parametrize(("subjects", "points"), [(3000, 30), (30, 3000), (300, 100)])
def test_a_fit_takes_less_memory_than_it_asks_for(method, subjects, points, free):
    cohort = Cohort(list(map(str, range(subjects))), np.random.default_rng(0).normal(size=(subjects, points, 3)))
    tracemalloc.start()
    fit(cohort, method, 5, "none")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * cohort.points.nbytes
    free(peak)
    with pytest.raises(ShapeStudioError, match="memory"):
        fit(cohort, method, 5, "none")
