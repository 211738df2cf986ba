import tracemalloc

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
    monkeypatch.setattr(readings, "read_mesh", lambda path: read.append(path) or original(path))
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
