import numpy as np
import pytest

from shapestudio.core.errors import ShapeStudioError
from shapestudio.fitting.completion.dragging import drag
from shapestudio.models.fit import fit
from shapestudio.models.registry import METHODS


@pytest.mark.parametrize("method", METHODS)
def test_the_shape_is_the_gaussian_conditional_mean(livers, method):
    model, start = fit(livers, method), [1.0, -0.5]
    before = model.shape_at(start).points
    rows = model.basis.reshape(len(model.basis), -1)
    covariance, own = rows.T @ model.prior_covariance @ rows, slice(3 * 17, 3 * 18)
    pull = np.array([4.0, -6.0, 3.0])
    expected = covariance[:, own] @ np.linalg.solve(covariance[own, own], pull)
    dragged = drag(model, {17: before[17] + pull}, start)
    np.testing.assert_allclose((dragged.surface.points - before).ravel(), expected, atol=0.02 * np.abs(expected).max())
    np.testing.assert_allclose(model.shape_at(dragged.deviations).points, dragged.surface.points)
    assert dragged.distance == pytest.approx(np.sqrt(pull @ np.linalg.solve(covariance[own, own], pull)), 0.02)


def test_a_pinned_point_stays_while_another_moves(livers):
    model = fit(livers, "localised")
    held = {3: model.mean.points[3], 90: model.mean.points[90] + [0, 0, 8]}
    np.testing.assert_allclose(drag(model, held).surface.points[[3, 90]], list(held.values()), atol=0.05)
    np.testing.assert_array_equal(drag(model, {}).surface.points, model.mean.points)


@pytest.mark.parametrize("held", [{162: (0, 0, 0)}, {-1: (0, 0, 0)}, {0: (0, 0)}, {0: (0, np.nan, 0)}])
def test_bad_points_are_refused(livers, held):
    with pytest.raises(ShapeStudioError, match="point"):
        drag(fit(livers), held)
