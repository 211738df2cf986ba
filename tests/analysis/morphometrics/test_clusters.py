import csv

import numpy as np
import pytest

import shapestudio as ss
from shapestudio.analysis.morphometrics.missing_points import estimate_missing
from shapestudio.formats.points.writers import write_point_table
from tests import morphometric_cohorts as made


def test_three_planted_kinds_are_found_in_any_order():
    cohort, truth = made.kinds(np.random.default_rng(0))
    found = ss.find_clusters(cohort)
    assert made.same_partition(found.labels, truth)
    assert found.stability.min() > 0.9
    assert made.same_partition(ss.find_clusters(cohort.select(cohort.subjects[::-1])).labels[::-1], truth)


def test_a_gaussian_cohort_has_none():
    counts = [ss.find_clusters(made.kinds(np.random.default_rng(seed), (40,))[0]).count for seed in range(6)]
    assert counts.count(1) >= 5


def test_shape_is_never_tested_against_its_own_clusters(command, tmp_path):
    cohort, truth = made.kinds(np.random.default_rng(1), (12, 12))
    labels = [str(number) for number in range(1, cohort.points.shape[1] + 1)]
    write_point_table(path := tmp_path / "points.csv", labels, dict(zip(cohort.subjects, cohort.points, strict=True)))
    assert command("cluster", path, "-o", tmp_path / "out", "--no-pictures")[0] == 0
    with (table := tmp_path / "out/clusters.csv").open() as file:
        assert made.same_partition([row["cluster"] for row in csv.DictReader(file)], truth)
    status, _, error = command("statistics", path, "--covariates", table, "--compare", "cluster", "-o", tmp_path / "t")
    assert (status, "circular" in error) == (1, True)
    with pytest.raises(ss.ShapeStudioError, match="circular"):
        ss.associate(cohort, ss.with_columns(None, ss.find_clusters(cohort).column()), ss.Question("cluster"))


def test_a_missing_landmark_is_estimated_within_the_noise():
    truth = made.kinds(np.random.default_rng(2), (60,))[0].points
    holed = truth.copy()
    holed[[3, 7], [0, 5]] = np.nan
    filled, known = estimate_missing(holed), ~np.isnan(holed)
    np.testing.assert_allclose(filled[known], truth[known])
    spread = ss.fit(ss.Cohort(made.names(60), truth)).total_variance / truth.shape[1]
    assert ((filled - truth)[~known] ** 2).sum() / 2 < spread
