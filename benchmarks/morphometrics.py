"""Asymmetry, clusters and estimated landmarks, against printed tables and known truths.

python -m benchmarks.morphometrics [--runs 1000] [PART ...]

The parts ``tables`` and ``missing`` read the folder that SHAPESTUDIO_DATA names.
"""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.interpolate import RBFInterpolator

import shapestudio as ss
from shapestudio.analysis.morphometrics.missing_points import estimate_missing
from shapestudio.geometry.procrustes import align_shapes, best_pose
from tests import morphometric_cohorts as made

DATA = Path(os.environ.get("SHAPESTUDIO_DATA", "../shared/data"))
PAIRS = [(row + 1, row + 1 + made.PAIRS) for row in range(made.PAIRS)]
# With 199 draws, a p-value of 0.05 or less has a chance of exactly 5%.
measure = partial(ss.measure_asymmetry, permutations=199)


def tables(_: int) -> None:
    folder = DATA / "morphometrics"
    scallops, wings = (ss.load_cohort(folder / name / "points.csv") for name in ("scallops", "mosquito"))
    pairs, table = ss.read_pairs(folder / "scallops/pairs.csv", scallops), folder / "mosquito/covariates.csv"
    for name, found in (
        ("scallops", measure(scallops, pairs=pairs, align="similarity")),
        ("mosquito", measure(wings, covariates=ss.read_covariates(table), align="similarity")),
    ):
        for row in found.terms:
            print(f"{name:9} {row.term:16} df {row.df:2}  R² {row.r_squared:.5f}  F {row.f:.4f}")


def _p_values(found: ss.Asymmetry) -> dict[str, float]:
    points = found.directional.terms[0].points
    assert points
    return {**{row.term: row.p for row in found.terms}, "map": points.p_corrected.min(), "size": found.p_size}


def _rates(title: str, runs: int, tests: tuple[str, ...], study: Callable[..., ss.Asymmetry]) -> None:
    found = [_p_values(study(np.random.default_rng([run, *title.encode()]), run)) for run in range(runs)]
    print(
        title,
        *(f"{test} {np.mean([each[test] <= 0.05 for each in found]):.1%}" for test in tests),
        sep="; ",
        flush=True,
    )


def _with_errors(cohort: ss.Cohort, rng: np.random.Generator) -> ss.Cohort:
    """Errors that neighbouring points share are more often symmetric than not, and so would differ by individual."""
    return replace(cohort, points=cohort.points + rng.normal(size=cohort.points.shape))


def nulls(runs: int) -> None:
    """Each study is null for every test that is counted."""
    print(f"True nulls rejected, of {runs}")
    _rates(
        "One object, 20 individuals",
        runs,
        ("side", "map"),
        lambda rng, seed: measure(made.faces(rng, individual=0, fluctuating=0, error=1), pairs=PAIRS, seed=seed),
    )
    _rates(
        "One object with independent errors, 20 individuals",
        runs,
        ("individual",),
        lambda rng, seed: measure(
            _with_errors(made.faces(rng, individual=0, fluctuating=0), rng), pairs=PAIRS, seed=seed
        ),
    )
    _rates(
        "Left and right, 12 individuals measured twice",
        runs,
        ("side", "map", "individual:side", "size"),
        lambda rng, seed: measure(made.wings(rng, 12, fluctuating=0, replicates=2, error=0.5), seed=seed),
    )


def surfaces(runs: int) -> None:
    """The mesh is not symmetric, so the partners lie between its points."""
    for count in (12, 60):
        _rates(
            f"Surfaces, {count} individuals, true nulls of {runs}",
            runs,
            ("side", "map"),
            lambda rng, seed, count=count: measure(made.heads(rng, count), across=(1, 0, 0), seed=seed),
        )


def _share_found(studies: list[ss.Asymmetry]) -> float:
    return float(np.mean([each.term("side").p <= 0.05 for each in studies]))


def power(runs: int) -> None:
    runs = max(runs // 20, 10)
    found = [measure(made.faces(np.random.default_rng(run), shift=1.5)) for run in range(runs)]
    hits = np.array([each.directional.terms[0].points.significant for each in found])
    planted = np.isin(np.arange(hits.shape[1]), (0, made.PAIRS))
    print(
        f"A landmark moved by 1.5 mm, {runs} studies: found {_share_found(found):.0%}, "
        f"at that pair {hits[:, planted].all(axis=1).mean():.0%}, elsewhere {hits[:, ~planted].any(axis=1).mean():.0%}"
    )
    found = [measure(made.heads(np.random.default_rng(run), 20, bump=1.0)) for run in range(runs)]
    directions = made.sphere(3, 1.0)[0]
    peaks = np.array([directions[each.directional_map.argmax()] @ made.BUMP for each in found])
    heights = [each.directional_map.max() for each in found]
    print(
        f"A bump of 1 mm, {runs} studies: found {_share_found(found):.0%}, "
        f"peak within 20° {np.mean(peaks > np.cos(np.radians(20))):.0%}, height {np.mean(heights):.2f} mm"
    )


def clusters(runs: int) -> None:
    runs = max(runs // 10, 10)
    for size, skew in ((20, 0), (60, 0), (200, 0), (60, 0.5)):
        found = [
            ss.find_clusters(made.kinds(np.random.default_rng([run, size]), (size,), skew=skew)[0])
            for run in range(runs)
        ]
        print(
            f"{'Skewed' if skew else 'Gaussian'}, {size} subjects, {runs} cohorts: no clusters "
            f"{np.mean([each.count == 1 for each in found]):.0%}, "
            f"p ≤ 0.05 {np.mean([each.p_value <= 0.05 for each in found]):.0%}",
            flush=True,
        )
    for sizes, separation in (((20, 20, 20), 8), ((20, 20, 20), 4), ((10, 10, 10), 6), ((60, 25, 8), 6)):
        counts, exact = [], []
        for run in range(runs // 4):
            cohort, truth = made.kinds(np.random.default_rng([run, separation, *sizes]), sizes, separation)
            labels = ss.find_clusters(cohort).labels
            counts.append(labels.max() == len(sizes))
            exact.append(made.same_partition(labels, truth))
        print(
            f"Kinds of {sizes}, {separation} SD apart, {runs // 4} cohorts: "
            f"three {np.mean(counts):.0%}, all members right {np.mean(exact):.0%}",
            flush=True,
        )


def _spline(others: np.ndarray, own: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The usual method: a thin-plate spline from the mean shape."""
    axes = 3 if own[:, 2].any() else 2
    mean = align_shapes(others, "similarity").mean(axis=0)[:, :axes]
    kernel = "linear" if axes == 3 else "thin_plate_spline"
    return RBFInterpolator(mean[known], own[known], kernel=kernel, degree=1)(mean[~known])


def missing(runs: int) -> None:
    """A tenth of one specimen's landmarks are hidden at a time."""
    for name in (
        "skulls/landmarks",
        "pelvis/landmarks",
        "verse/landmarks",
        "morphometrics/plethodon",
        "morphometrics/mosquito",
    ):
        points, rng = ss.load_cohort(DATA / name).points, np.random.default_rng(0)
        errors = []
        for run in range(max(runs // 10, 10)):
            row, count = run % len(points), points.shape[1]
            known = rng.permutation(count) >= max(1, count // 10)
            holed, others, own = points.copy(), np.delete(points, row, axis=0), points[row]
            holed[row, ~known] = np.nan
            mean = align_shapes(others, "similarity").mean(axis=0)
            laid = best_pose(mean[known], own[known], "similarity").apply(mean[~known])
            guesses = estimate_missing(holed)[row, ~known], _spline(others, own, known), laid
            errors.append([np.linalg.norm(each - own[~known], axis=1).mean() for each in guesses])
        ours, spline, laid = np.mean(errors, axis=0)
        print(f"{name}, {len(points)} specimens: mean error {ours:.3g}; spline {spline:.3g}; mean shape {laid:.3g}")


def speed(_: int) -> None:
    for count in (200, 2000):
        cohort = made.heads(np.random.default_rng(0), count, subdivisions=4)
        halves = np.arange(count)[:, None, None] % 2
        for name, work in (
            ("asymmetry", partial(ss.measure_asymmetry, cohort)),
            ("clusters", partial(ss.find_clusters, replace(cohort, points=cohort.points * (1 + 0.3 * halves)))),
        ):
            start = time.process_time()
            work()
            print(f"{name}, {count} subjects of 2,562 points: {time.process_time() - start:.1f} CPU s", flush=True)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (tables, nulls, surfaces, power, clusters, missing, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=1000)
    args = parser.parse_args()
    for part in args.parts or parts:
        parts[part](args.runs)
