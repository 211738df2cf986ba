"""Count the tests' false positives and their power, in simulated studies of synthetic livers.

python benchmarks/statistics_calibration.py [--runs 1000] [PART ...]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast

import numpy as np

from shapestudio.analysis.statistics.association import associate, fitted
from shapestudio.analysis.statistics.classification import classify
from shapestudio.analysis.statistics.formula import term_name
from shapestudio.analysis.statistics.linear_model import LinearModel
from shapestudio.analysis.statistics.question import Question
from shapestudio.analysis.statistics.spread import Spread, spread_of
from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Covariates
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT
from shapestudio.core.shapes import Cohort
from shapestudio.geometry.procrustes import align_shapes
from shapestudio.samples.covariates import bulge_profile, synthetic_study
from shapestudio.samples.organs import synthetic_organs

# With 199 draws, p ≤ 0.05 has a chance of exactly 5%.
DRAWS = 199
POOL, SUBJECTS = 2000, 40
# So many studies share a table of covariates, since joining it takes as long as the tests.
STUDIES_PER_TABLE = 20


class Dice:
    """The random numbers of one study: those of its table, and those of its shapes."""

    def __init__(self, seed: int) -> None:
        self.table, self.shapes = np.random.default_rng([1, seed // STUDIES_PER_TABLE]), np.random.default_rng(seed)


@dataclass(frozen=True)
class Study:
    """``departures`` (N, M, 3) from the mean liver, the table, the question, and the ``term`` that has no effect."""

    departures: Array
    columns: dict[str, Any]
    question: Question
    term: str = ""


@cache
def pool() -> tuple[Array, Array]:
    """The mean liver (42, 3), and many livers' departures from it."""
    shapes = align_shapes(synthetic_organs(POOL, subdivisions=1)["liver"].points)
    return shapes.mean(axis=0), shapes - shapes.mean(axis=0)


def errors(dice: Dice, spreads: Array) -> Array:
    return pool()[1][dice.shapes.choice(POOL, len(spreads), replace=False)] * spreads[:, None, None]


def stretched(amounts: Array) -> Array:
    """Along one axis; 0.1 is about the livers' own standard deviation there."""
    mean = pool()[0]
    return amounts[:, None, None] * (mean - mean.mean(axis=0)) * (0, 0, 1)


def labels(indices: Array) -> list[str]:
    return [f"g{index}" for index in indices]


def groups(sizes: tuple[int, ...], spreads: tuple[float, ...], effect: float = 0.0) -> Callable[[Dice], Study]:
    group = np.repeat(np.arange(len(sizes)), sizes)
    departures = stretched(effect * (group == 0))
    return lambda dice: Study(errors(dice, np.array(spreads)[group]) + departures, {"x": labels(group)}, Question("x"))


def confounded(dice: Dice) -> Study:
    group = np.arange(SUBJECTS) % 2
    age = group + dice.table.normal(0, 0.7, SUBJECTS)
    return Study(
        errors(dice, np.ones(SUBJECTS)) + stretched(0.1 * age), {"x": group, "age": age}, Question("x", ("age",))
    )


def number(dice: Dice) -> Study:
    """The number is skewed, goes with a confounder, and the spread grows with it."""
    age = dice.table.normal(size=SUBJECTS)
    x = np.exp((age + dice.table.normal(size=SUBJECTS)) / 3)
    return Study(errors(dice, x) + stretched(0.1 * age), {"x": x, "age": age}, Question("x", ("age",)))


def curve(dice: Dice) -> Study:
    return replace(number(dice), question=Question(formula="age + spline(x)"), term="spline(x, 3)")


def curved_confounder(dice: Dice) -> Study:
    study = confounded(dice)
    bent = study.departures + stretched(0.05 * study.columns["age"] ** 2)
    return Study(bent, study.columns, Question(formula="x + spline(age)", sums="marginal"), "x")


def interaction(dice: Dice) -> Study:
    """Both main effects and a confounder are real, the cells are unequal, and the smallest varies most."""
    cell = np.repeat(np.arange(4), (6, 10, 10, 14))
    a, b, age = cell // 2, cell % 2, (cell == 0) + dice.table.normal(0, 0.7, SUBJECTS)
    departures = errors(dice, 1.0 + (cell == 0)) + stretched(0.1 * (a + b + age))
    return Study(departures, {"a": a, "b": b, "age": age}, Question(formula="age + a * b"), "a:b")


def beside_interaction(dice: Dice) -> Study:
    """A factor with no effect, in a model whose other factor has one and differs in spread."""
    study = interaction(dice)
    departures = errors(dice, 2.0 - study.columns["a"]) + stretched(0.1 * (study.columns["a"] + study.columns["age"]))
    return replace(study, departures=departures, term="b")


def nested(dice: Dice) -> Study:
    ward = np.arange(SUBJECTS) % 4
    departures = errors(dice, 1.0 + (ward == 0)) + stretched(0.1 * (ward // 2))
    return Study(departures, {"site": ward // 2, "ward": labels(ward)}, Question(formula="site / ward"), "site:ward")


def slopes(dice: Dice) -> Study:
    """The groups differ in size, shape and spread, and share one allometric slope."""
    group = (np.arange(SUBJECTS) < 14) * 1
    log_size = 0.2 * group + dice.table.normal(0, 0.2, SUBJECTS)
    shapes = pool()[0] + errors(dice, (1.0 + group) / 2) + stretched(0.3 * log_size + 0.05 * group)
    shapes *= (np.exp(log_size) / np.sqrt(shapes.var(axis=1).sum(axis=1)))[:, None, None]
    return Study(50 * shapes - pool()[0], {"x": group}, Question(formula="size * x"), "log(centroid size):x")


def pairs(question: Question, term: str = "", missed: float = 0.0) -> Callable[[Dice], Study]:
    """8 and 16 people, the 8 with twice the spread, each seen twice. Only the confounder ``age`` matters."""

    def study(dice: Dice) -> Study:
        person, phase = np.divmod(np.flatnonzero(dice.table.random(48) >= missed * (np.arange(48) % 2)), 2)
        spreads = 1.0 + (np.arange(24) < 8)
        age = (spreads + dice.table.normal(size=24))[person]
        departures = errors(dice, spreads)[person] + errors(dice, spreads[person] / 2) + stretched(0.1 * age)
        columns = {"person": labels(person), "x": (person < 8) * 1, "phase": phase, "age": age}
        return Study(departures, columns, replace(question, pair_by="person", adjust=("age",)), term)

    return study


def growth(term: str, effect: float = 0.0) -> Callable[[Dice], Study]:
    """10 and 20 people, the 10 with twice the spread, at 1 to 5 irregular visits, each with an own line."""

    def study(dice: Dice) -> Study:
        person = np.repeat(np.arange(30), dice.table.integers(1, 6, 30))
        spreads, time = 1.0 + (np.arange(30) < 10), dice.table.uniform(-2, 2, len(person))
        lines = errors(dice, spreads)[person] + time[:, None, None] * errors(dice, spreads / 4)[person]
        trend = time * (0.0 if term == "t" else 0.03 + effect * (person < 10))
        columns = {"person": labels(person), "x": (person < 10) * 1, "t": time}
        departures = lines + errors(dice, spreads[person] / 3) + stretched(trend)
        return Study(departures, columns, Question("x", time="t", pair_by="person"), term)

    return study


def equal_spread(repeats: int = 1, ratio: float = 1.0) -> Callable[[Dice], Study]:
    """12 against 28 people who differ in mean shape and in a confounder."""

    def study(dice: Dice) -> Study:
        person = np.repeat(np.arange(SUBJECTS), repeats)
        group, age = (person < 12) * 1, ((np.arange(SUBJECTS) < 12) + dice.table.normal(size=SUBJECTS))[person]
        departures = errors(dice, np.ones(SUBJECTS))[person] + errors(dice, np.full(len(person), 0.5))
        departures = departures * np.where(group, ratio, 1.0)[:, None, None] + stretched(0.1 * (age + group))
        question = Question(formula="age + x", pair_by="person" if repeats > 1 else "")
        return Study(departures, {"person": labels(person), "x": group, "age": age}, question, "x")

    return study


def p_values(make: Callable[[Dice], Study], runs: int, of_spread: bool) -> Iterator[float]:
    """Of each study's term, for its shapes and for one measurement: a coordinate of one point.

    These are the steps of ``associate``, less the other terms and the contrasts, which would take most of the time.
    """
    for seed in range(runs):
        study = make(Dice(seed))
        points = pool()[0] + study.departures
        if seed % STUDIES_PER_TABLE == 0:
            names = tuple(f"s{row:03}" for row in range(len(points)))
            table = Covariates.of(subject=names, **study.columns)
            sample, first, _ = fitted(Cohort(names, points), table, study.question)
            term = next(term for term in sample.tested if study.term in ("", term_name(term)))
            times = sample.matrix.variables[sample.time].values if sample.time else None
        shapes = align_shapes(points, sample.alignment)
        for values in (shapes, shapes[:, [pool()[0][:, 2].argmax()], 2:]):
            model = LinearModel(sample.matrix, values, sample.persons, first.layout.pairing, times)
            if of_spread:
                yield cast(Spread, spread_of(model, term, DRAWS, seed, SILENT)).p_value
                continue
            bootstrap = model.bootstrap(model.term_design(term, sample.given(term)), term, DRAWS, seed)
            yield bootstrap.p_value(model.scores, SILENT)
            if values is shapes:
                yield bootstrap.point_tests(model.rows, 0.0, SILENT).p_corrected.min()


def report(studies: dict[str, Callable[[Dice], Study]], runs: int, of_spread: bool = False) -> None:
    headings = ("shape", "measurement") if of_spread else ("whole shape", "any point", "measurement")
    for name, make in studies.items():
        found = np.reshape(list(p_values(make, runs, of_spread)), (runs, -1))
        rates = zip(headings, np.mean(found <= 0.05, axis=0), strict=True)
        print(f"  {name}: {', '.join(f'{heading} {rate:.1%}' for heading, rate in rates)}", flush=True)


def small_groups(runs: int) -> None:
    """Groups with no true difference, as size × spread."""
    uneven = [((4, 8), (2, 1)), ((4, 8), (1, 2)), ((3, 9), (2, 1))]
    larger = [((10, 30), (2, 1)), ((10, 30), (1, 2)), ((4, 6, 8, 10, 12), (2, 1.5, 1, 1, 1))]
    cases = [((4, 8), (1, 1)), *uneven, *larger]
    report({", ".join(map("{} × {}".format, *case)): groups(*case) for case in cases}, runs)


def models(runs: int) -> None:
    """Terms with no true effect."""
    studies: dict[str, Callable[[Dice], Study]] = {
        "groups, adjusted for a confounder": confounded,
        "groups beside a curved confounder": curved_confounder,
        "a number": number,
        "a spline": curve,
        "an interaction": interaction,
        "a main effect beside one": beside_interaction,
        "a nested term": nested,
        "separate allometric slopes": slopes,
    }
    report(studies, runs)


def repeated(runs: int) -> None:
    """Terms with no true effect, where people give several shapes."""
    crossed = Question(formula="x * phase")
    studies = {
        "one variable within people": pairs(Question("phase")),
        "one variable between people": pairs(Question("x")),
        "group, a fifth of second visits missed": pairs(crossed, "x", 0.2),
        "phase, likewise": pairs(crossed, "phase", 0.2),
        "group by phase, likewise": pairs(crossed, "x:phase", 0.2),
        "growth: time": growth("t"),
        "growth: group by time": growth("x:t"),
    }
    report(studies, runs)


def spread(runs: int) -> None:
    """The test of spread, where the groups vary alike; then where one varies 1.5 times as much."""
    studies = {
        "4 against 8": groups((4, 8), (1, 1)),
        "five groups of 8": groups((8,) * 5, (1,) * 5),
        "12 against 28, with a confounder": equal_spread(),
        "the same, two shapes each": equal_spread(repeats=2),
    }
    report(studies, runs, of_spread=True)
    report({"a true difference": equal_spread(ratio=1.5)}, runs // 4 + 1, of_spread=True)


def power(runs: int) -> None:
    """True effects that are found."""
    studies = {
        "4 against 8": groups((4, 8), (1, 1), 0.2),
        "3 against 9": groups((3, 9), (1, 1), 0.2),
        "20 against 20": groups((20, 20), (1, 1), 0.1),
        "growth: group by time": growth("x:t", 0.06),
    }
    report(studies, runs // 4 + 1)


def intervals(runs: int) -> None:
    """95% intervals that hold the truth, for two groups that differ by a stretch; and in null classifications."""
    mean, departures = pool()
    field = stretched(np.ones(1))[0]
    field /= np.sqrt(np.mean(np.sum(field**2, axis=1)))
    variance = departures.var(axis=0).sum(axis=1).mean()
    names, group = tuple(f"s{row}" for row in range(SUBJECTS)), np.arange(SUBJECTS) % 2
    table = Covariates.of(subject=names, x=group)

    def cohort(seed: int, distance: float) -> Cohort:
        shapes = mean + errors(Dice(seed), np.ones(SUBJECTS))
        return Cohort(names, shapes + distance * group[:, None, None] * field)

    for distance in (0.0, 3.0, 8.0, 25.0):
        share, held = distance**2 / (distance**2 + 4 * variance), []
        for seed in range(runs):
            # Left unaligned, the truth is known exactly.
            found = associate(cohort(seed, distance), table, Question("x", align="none", permutations=99))
            truths = ((found.contrasts[0].distance, distance), (found.omega_squared, share))
            held.append([estimate.low <= truth <= estimate.high for estimate, truth in truths])
        of_distance, of_share = np.mean(held, axis=0)
        print(f"  {distance:g} mm (ω² = {share:.2f}): distance {of_distance:.1%}, ω² {of_share:.1%}", flush=True)
    classified = [classify(cohort(seed, 0.0), table, Question("x")) for seed in range(runs // 5 + 1)]
    held = [[each.low <= 0.5 <= each.high for each in (one.balanced_accuracy, one.areas[1])] for one in classified]
    accuracy, area = np.mean(held, axis=0)
    print(f"  chance, in {len(held)} classifications: accuracy {accuracy:.1%}, area {area:.1%}")


def bulge(runs: int) -> None:
    """A planted bulge of 12 mm on livers of 642 points."""
    for subjects, studies in ((40, runs // 20 + 1), (200, runs // 100 + 1)):
        rows = []
        for seed in range(studies):
            cohorts, table = synthetic_study(subjects, 3, seed)
            height = bulge_profile(synthetic_organs(subjects, 3, seed)["liver"])
            found = associate(cohorts["liver"], table, Question("group", ("age",), permutations=499))
            top, far = found.significant[height > 0.7], found.significant[height < 0.05]
            rows.append([height[found.points.pillai.argmax()] > 0.7, top.mean(), far.mean(), far.any()])
        strongest, top_share, far_share, strays = np.mean(rows, axis=0)
        print(
            f"  {subjects} subjects, {studies} studies: strongest point in the bulge {strongest:.0%}, its top found "
            f"{top_share:.0%}, distant points flagged {far_share:.2%}, studies with any {strays:.0%}"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (small_groups, models, repeated, spread, power, intervals, bulge)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"from {', '.join(parts)} (default: all)")
    parser.add_argument("--runs", type=int, default=1000, help="the number of random studies of each kind")
    args = parser.parse_args()
    for name in args.parts or parts:
        print(parts[name].__doc__, flush=True)
        serial_blas(parts[name])(args.runs)
