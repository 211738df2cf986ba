import numpy as np
import pytest

from shapestudio.correspondence.quality import fit_quality, point_distances
from tests.raw_inputs import ball


@pytest.mark.parametrize("unit", [1e-3, 1.0, 1e3])
@pytest.mark.parametrize(("gap", "poor"), [(0.05, False), (1.0, True)])
def test_concentric_balls_in_any_unit(unit, gap, poor):
    inner, outer = ball(10 * unit, subdivisions=4), ball((10 + gap) * unit, subdivisions=4)
    quality = fit_quality(inner, outer)
    assert [quality.surface_mean, quality.surface_p95, quality.surface_max] == pytest.approx([gap * unit] * 3, rel=0.01)
    assert quality.volume == pytest.approx(4 / 3 * np.pi * (10 * unit) ** 3, rel=0.01)
    assert quality.area == pytest.approx(4 * np.pi * (10 * unit) ** 2, rel=0.01)
    assert (quality.folded_pct, quality.sliver_pct, quality.poor) == (0, 0, poor)
    np.testing.assert_allclose(point_distances(inner, outer), gap * unit, rtol=0.01)


def test_a_spike_that_the_fit_misses_is_the_maximum():
    smooth = ball(10.0, subdivisions=3)
    points = smooth.points.copy()
    points[40] *= 1.5
    quality = fit_quality(smooth, smooth.with_points(points))
    assert quality.surface_max == pytest.approx(5, rel=1e-4)
    assert quality.poor


def test_a_collapsed_edge_counts_as_folds_and_slivers():
    whole = ball(10.0, subdivisions=2)
    points = whole.points.copy()
    points[whole.faces[0, 0]] = points[whole.faces[0, 1]]
    quality = fit_quality(whole.with_points(points), whole)
    assert quality.folded_pct == pytest.approx(100 * 5 / 480)
    assert quality.sliver_pct == pytest.approx(100 * 2 / 320)
