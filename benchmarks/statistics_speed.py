"""Time the permutation tests on synthetic livers, or with --calibration count their false positives."""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from shapestudio.analysis.statistics.association import associate
from shapestudio.analysis.statistics.classification import classify
from shapestudio.analysis.statistics.question import Question
from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Covariates
from shapestudio.core.executor import serial_blas
from shapestudio.core.shapes import Cohort
from shapestudio.samples.covariates import bulge_profile, synthetic_study
from shapestudio.samples.organs import synthetic_organs

# A study: how much each subject is stretched, the table's columns, and the question. The variable never matters.
Study = tuple[Array, dict[str, Any], Question]


def speed() -> None:
    cohort = synthetic_organs(100)["liver"]
    rng = np.random.default_rng(0)
    numbers = {name: rng.normal(size=100) for name in ("age", "weight")}
    groups: dict[str, Any] = {"two": np.arange(100) % 2, "five": [f"group {n % 5}" for n in range(100)]}
    table = Covariates.of(subject=cohort.subjects, **numbers, **groups)
    print("5,000 permutations, 100 subjects, 2,562 points")
    for variable in groups:
        for question in (Question(variable), Question(variable, tuple(numbers), size=True)):
            wall, cpu = time.perf_counter(), time.process_time()
            associate(cohort, table, question)
            print(f"  {question}: {time.perf_counter() - wall:.2f} s, {time.process_time() - cpu:.2f} CPU s")


def plain(rng: np.random.Generator, count: int) -> Study:
    return np.zeros(count), {"x": rng.permutation(count) % 2}, Question("x")


def five_groups(rng: np.random.Generator, count: int) -> Study:
    return np.zeros(count), {"x": rng.permutation(count) % 5}, Question("x", categorical=("x",))


def confounded(rng: np.random.Generator, count: int) -> Study:
    group = rng.permutation(count) % 2
    age = group + rng.normal(0, 0.7, count)
    return 0.1 * age, {"x": group, "age": age}, Question("x", ("age",))


def confounder_ignored(rng: np.random.Generator, count: int) -> Study:
    return *confounded(rng, count)[:2], Question("x")


def confounded_number(rng: np.random.Generator, count: int) -> Study:
    age = rng.normal(size=count)
    return 0.1 * age, {"x": age + rng.normal(size=count), "age": age}, Question("x", ("age",), size=True)


def within_people(rng: np.random.Generator, count: int) -> Study:
    person = np.arange(count) // 2
    return rng.normal(0, 0.1, count)[person], {"x": np.arange(count) % 2, "p": person}, Question("x", pair_by="p")


def between_people(rng: np.random.Generator, count: int) -> Study:
    stretch, columns, question = within_people(rng, count)
    return stretch, columns | {"x": columns["p"] % 2}, question


def small_group_varies_more(rng: np.random.Generator, count: int) -> Study:
    small = np.arange(count) < count // 4
    return rng.normal(0, 0.3, count) * small, {"x": small}, Question("x")


def large_group_varies_more(rng: np.random.Generator, count: int) -> Study:
    small = np.arange(count) < count // 4
    return rng.normal(0, 0.3, count) * ~small, {"x": small}, Question("x")


@serial_blas
def calibration(runs: int, count: int = 40) -> None:
    pool = synthetic_organs(1000, subdivisions=2)["liver"]
    print(f"Rejections at 5% in {runs:,} studies of {count} shapes with no effect, 999 permutations each")
    studies: list[Callable[[np.random.Generator, int], Study]]
    studies = [plain, five_groups, confounded, confounder_ignored, confounded_number, within_people, between_people]
    for study in (*studies, small_group_varies_more, large_group_varies_more):
        rejected = []
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            stretch, columns, question = study(rng, count)
            points = pool.points[rng.choice(len(pool), count, replace=False)]
            points = points + stretch[:, None, None] * pool.points.mean(axis=0) * (0, 0, 1)
            cohort = Cohort(pool.subjects[:count], points)
            table = Covariates.of(subject=cohort.subjects, **columns)
            found = associate(cohort, table, replace(question, permutations=999, seed=runs + seed))
            rejected.append([found.p_value <= 0.05, bool(found.significant.any()), found.uneven_spread])
        whole, anywhere, uneven = np.mean(rejected, axis=0)
        name = study.__name__.replace("_", " ")
        print(f"  {name}: whole shape {whole:.1%}, any point {anywhere:.1%}, uneven spread {uneven:.1%}", flush=True)
    coverage(pool, runs, count)
    chance_coverage(pool, runs // 5 + 1, count)
    bulge(40, 60)
    bulge(200, 10)


def coverage(pool: Cohort, runs: int, count: int) -> None:
    print("95% intervals that hold the truth, for two groups that differ by a stretch")
    # Left unaligned, the truth is known exactly.
    field = pool.points.mean(axis=0) * (0, 0, 1)
    field /= np.sqrt(np.mean(np.sum(field**2, axis=1)))
    shapes = pool.points - pool.points.mean(axis=1, keepdims=True)
    variance = shapes.var(axis=0).sum(axis=1).mean()
    group = np.arange(count) % 2
    table = Covariates.of(subject=pool.subjects[:count], x=group)
    for distance in (0.0, 3.0, 8.0, 25.0):
        share, held = distance**2 / (distance**2 + 4 * variance), []
        for seed in range(runs):
            points = shapes[np.random.default_rng(seed).choice(len(pool), count)]
            cohort = Cohort(pool.subjects[:count], points + distance * group[:, None, None] * field)
            found = associate(cohort, table, Question("x", align="none", permutations=99))
            pairs = ((found.contrasts[0].distance, distance), (found.omega_squared, share))
            held.append([estimate.low <= truth <= estimate.high for estimate, truth in pairs])
        of_distance, of_share = np.mean(held, axis=0)
        print(f"  {distance:g} mm (ω² = {share:.2f}): distance {of_distance:.1%}, ω² {of_share:.1%}", flush=True)


def chance_coverage(pool: Cohort, runs: int, count: int) -> None:
    table, held = Covariates.of(subject=pool.subjects[:count], x=np.arange(count) % 2), []
    for seed in range(runs):
        points = pool.points[np.random.default_rng(seed).choice(len(pool), count, replace=False)]
        found = classify(Cohort(pool.subjects[:count], points), table, Question("x"))
        held.append([estimate.low <= 0.5 <= estimate.high for estimate in (found.balanced_accuracy, found.areas[1])])
    accuracy, area = np.mean(held, axis=0)
    print(f"95% intervals that hold chance, in {runs} null classifications: accuracy {accuracy:.1%}, area {area:.1%}")


def bulge(subjects: int, studies: int) -> None:
    rows = []
    for seed in range(studies):
        cohorts, table = synthetic_study(subjects, 3, seed)
        height = bulge_profile(synthetic_organs(subjects, 3, seed)["liver"])
        found = associate(cohorts["liver"], table, Question("group", ("age",), permutations=499))
        top, far = found.significant[height > 0.7], found.significant[height < 0.05]
        rows.append([height[found.points.pillai.argmax()] > 0.7, top.mean(), far.mean(), far.any()])
    strongest, top_share, far_share, strays = np.mean(rows, axis=0)
    print(
        f"{subjects} subjects, {studies} studies: strongest point in the bulge {strongest:.0%}, its top found "
        f"{top_share:.0%}, distant points flagged {far_share:.1%}, studies with any {strays:.0%}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calibration", type=int, metavar="RUNS", help="the number of random studies of each kind")
    if runs := parser.parse_args().calibration:
        calibration(runs)
    else:
        speed()
