"""Whether one method's errors differ from another's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import stdtr

from shapestudio.analysis.evaluation.reconstruction import Evaluation
from shapestudio.core.arrays import Array

SIGNIFICANCE = 0.05
# Errors this close are the same model reached by two routes; a t-test of their rounding would mean nothing.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Comparison:
    """The tests of one pair of methods at one count.

    Attributes
    ----------
    metric : str
    count : int
        Of components, or of coefficients if those were matched.
    method_a, method_b : str
    mean_difference : float
        a less b, in the metric's unit.
    p_two_sample, p_paired, p_paired_holm : float
        Two-sided: Student's test, the paired test, and that after Holm's correction.
    """

    metric: str
    count: int
    method_a: str
    method_b: str
    mean_difference: float
    p_two_sample: float
    p_paired: float
    p_paired_holm: float


def compare(evaluation: Evaluation, metric: str = "euclidean_mean", by_coefficients: bool = False) -> list[Comparison]:
    """Test each pair of methods at each count, by two-sided t-tests over people.

    Parameters
    ----------
    evaluation : Evaluation
    metric : {"euclidean_mean", "euclidean_sum", "hausdorff"}
    by_coefficients : bool
        Whether methods are matched by their numbers of coefficients, and not of components.

    Returns
    -------
    list of Comparison
        Holm's correction spans the pairs at one count.

    References
    ----------
    Holm, "A simple sequentially rejective multiple test procedure", Scandinavian Journal of Statistics, 1979.
    """
    by_count = errors_by_count(evaluation, metric, by_coefficients)
    return [test for count, errors in by_count.items() for test in compare_pairs(metric, count, errors)]


def compare_pairs(metric: str, count: int, errors: Mapping[str, Array]) -> list[Comparison]:
    """The tests of every pair of methods, whose ``errors`` (P,) are of the same independent people."""
    pairs = list(combinations(errors, 2))
    paired = [paired_p(errors[a], errors[b]) for a, b in pairs]
    return [
        Comparison(
            metric, count, a, b, float(np.mean(errors[a] - errors[b])), two_sample_p(errors[a], errors[b]), p, corrected
        )
        for (a, b), p, corrected in zip(pairs, paired, holm(np.array(paired)).tolist(), strict=True)
    ]


def p_against(method: str, count: int, tests: Iterable[Comparison]) -> dict[str, float]:
    """The corrected p-value of each other method against this one."""
    return {
        test.method_b if test.method_a == method else test.method_a: test.p_paired_holm
        for test in tests
        if test.count == count and method in (test.method_a, test.method_b)
    }


def errors_by_count(evaluation: Evaluation, metric: str, by_coefficients: bool) -> dict[int, dict[str, Array]]:
    """count -> method -> the subjects' errors, by rising count. Where people are known, each counts once."""
    table: dict[int, dict[str, Array]] = {}
    for name, errors in evaluation.errors.items():
        for count, column in zip(
            errors.along(by_coefficients), evaluation.by_person(errors.metric(metric)).T, strict=True
        ):
            table.setdefault(count, {})[name] = column
    return dict(sorted(table.items()))


def paired_p(a: Array, b: Array) -> float:
    """The two-sided p-value of the paired t-test of ``a`` and ``b`` (P,)."""
    return _p_value(a, b, np.var(a - b, ddof=1) / len(a), len(a) - 1)


def two_sample_p(a: Array, b: Array) -> float:
    """Student's test for two samples of one size."""
    return _p_value(a, b, (np.var(a, ddof=1) + np.var(b, ddof=1)) / len(a), 2 * len(a) - 2)


def holm(p_values: Array) -> Array:
    """The ``p_values`` (K,) after Holm's step-down correction."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def p_text(p: float) -> str:
    """Such as "p = 0.031" or "p < 0.001"."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def _p_value(a: Array, b: Array, variance: float, degrees_of_freedom: int) -> float:
    if np.allclose(a, b, rtol=_ROUNDING, atol=0.0):
        return 1.0
    return float(2 * stdtr(degrees_of_freedom, -abs(np.mean(a - b)) / np.sqrt(variance))) if variance > 0 else 0.0
