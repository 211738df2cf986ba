from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from shapestudio.analysis.evaluation.reconstruction import evaluate
from shapestudio.analysis.evaluation.significance import compare, paired_p
from shapestudio.analysis.evaluation.verdict import verdict


def test_p_values_match_scipy_and_statsmodels(livers):
    result = evaluate(livers, components=3)
    tests = compare(result, "hausdorff")
    assert len(tests) == 6
    for test in tests:
        a, b = (result.errors[name].hausdorff[:, 0] for name in (test.method_a, test.method_b))
        assert test.mean_difference == pytest.approx(a.mean() - b.mean())
        assert test.p_two_sample == pytest.approx(stats.ttest_ind(a, b).pvalue)
        assert test.p_paired == pytest.approx(stats.ttest_rel(a, b).pvalue)
    expected = multipletests([test.p_paired for test in tests], method="holm")[1]
    assert [test.p_paired_holm for test in tests] == pytest.approx(expected)


def test_rounding_is_not_a_difference():
    errors = np.linspace(1, 2, 20)
    assert paired_p(errors, errors * (1 + 1e-14)) == 1


def test_the_verdict_follows_the_numbers(livers):
    result = evaluate(livers, ["pca", "tucker", "parafac"], 2)
    base, wobble = np.linspace(4, 6, 10)[:, None], np.tile([0.5, -0.45], 5)[:, None]
    planted = {"pca": base + wobble, "tucker": base, "parafac": base + 2 + wobble}
    errors = {name: replace(result.errors[name], euclidean_mean=values) for name, values in planted.items()}
    assert verdict(replace(result, errors=errors)) == (
        "With 2 components, Tucker has the lowest error (5 mm), significantly lower than PARAFAC (p < 0.001), "
        "but not significantly lower than PCA."
    )


def test_the_verdict_also_compares_at_equal_cost(livers):
    assert "With 6 coefficients" in verdict(evaluate(livers, ["pca", "2dpca"], range(1, 8)))


def test_exact_reconstructions_are_a_tie(livers):
    steps = np.random.default_rng(0).normal(size=(len(livers), 1, 1))
    on_a_line = replace(livers, points=livers.points[0] + steps * (livers.points[1] - livers.points[0]))
    result = evaluate(on_a_line, ["pca", "2dpca"], 3, "none")
    assert [errors.hausdorff.max() for errors in result.errors.values()] == [0, 0]
    assert compare(result)[0].p_paired_holm == 1
