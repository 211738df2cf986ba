"""Time the tests at 5,000 permutations on synthetic livers of 2,562 points.

python benchmarks/statistics_speed.py [--subjects 200] [FORMULA ...]

For the peak memory, run it under /usr/bin/time -v.
"""

import argparse
import time

import numpy as np

from shapestudio.analysis.statistics.association import associate
from shapestudio.analysis.statistics.question import Question
from shapestudio.core.covariates import Covariates
from shapestudio.samples.covariates import synthetic_study

FORMULAS = ("group", "group + age + sex", "group * sex", "site", "size * group")


def speed(subjects: int, formulas: list[str]) -> None:
    cohorts, table = synthetic_study(subjects)
    cohort, rng = cohorts["liver"], np.random.default_rng(0)
    del cohorts
    own = table.join(cohort.subjects)
    table = Covariates.of(
        subject=cohort.subjects,
        group=own.column("group").texts,
        age=map(float, own.column("age").texts),
        sex=rng.choice(["f", "m"], subjects),
        site=rng.choice(list("abcde"), subjects),
    )
    for formula in formulas:
        wall, cpu = time.perf_counter(), time.process_time()
        found = associate(cohort, table, Question(formula=formula))
        print(
            f"{formula}: {len(found.terms)} terms, {len(found.contrasts)} contrasts, "
            f"{time.perf_counter() - wall:.2f} s, {time.process_time() - cpu:.2f} CPU s",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formulas", nargs="*", metavar="FORMULA", default=list(FORMULAS), help="site has five groups")
    parser.add_argument("--subjects", type=int, default=200)
    args = parser.parse_args()
    speed(args.subjects, args.formulas)
