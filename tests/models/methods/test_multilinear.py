import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares

from shapestudio.analysis.evaluation.reconstruction import evaluate
from shapestudio.analysis.evaluation.verdict import verdict
from shapestudio.models.fit import fit
from shapestudio.models.methods.multilinear import multilinear_projection


@given(st.integers(0, 1000), st.integers(1, 6))
def test_known_factors_are_recovered(seed, count):
    random = np.random.default_rng(seed)
    fields, coefficients = random.normal(size=(count, 3, 30)), random.normal(size=count)
    mixing = np.eye(3) + random.normal(0, 0.2, (3, 3))
    found, found_mixing = multilinear_projection(fields, mixing @ np.tensordot(coefficients, fields, 1))
    np.testing.assert_allclose(np.outer(found, found_mixing), np.outer(coefficients, mixing), atol=1e-6)


def test_a_general_optimiser_agrees_and_finds_as_many_free_numbers_as_are_counted(livers):
    model, shape = fit(livers.without("synthetic_01"), "tucker-multilinear", 5), livers.surface("synthetic_01")
    offset = model.pose_of(shape).apply(shape.points) - model.mean.points

    def gaps(values):
        return (np.tensordot(values[9:], model.basis, 1) @ values[:9].reshape(3, 3).T - offset).ravel()

    best = least_squares(gaps, np.append(np.eye(3), model.coefficients(shape)), "3-point", ftol=1e-13)
    assert (model.reconstruct(shape).errors ** 2).sum() == pytest.approx(2 * best.cost, 1e-6)
    assert np.linalg.matrix_rank(best.jac, rtol=1e-7) == model.method.coefficient_count(5) == 13


@pytest.mark.parametrize("components", [1, 2, 6])
def test_it_is_never_worse_than_the_linear_projection(livers, components):
    shape, others = livers.surface("synthetic_02"), livers.without("synthetic_02")
    linear, multilinear = (
        fit(others, name, components).reconstruct(shape) for name in ("tucker", "tucker-multilinear")
    )
    assert (multilinear.errors**2).sum() <= (linear.errors**2).sum() * (1 + 1e-12)


def test_the_comparison_counts_the_factor(livers):
    evaluation = evaluate(livers, ["localised", "tucker-multilinear"], [3, 11])
    errors = evaluation.errors["tucker-multilinear"]
    alone = fit(livers.without("synthetic_01"), "tucker-multilinear", 3).reconstruct(livers.surface("synthetic_01"))
    assert errors.coefficients == (11,)
    assert errors.euclidean_sum[0, 0] == pytest.approx(alone.errors.sum(), 1e-6)
    assert "spends 8 more coefficients. With 11 coefficients" in verdict(evaluation)
