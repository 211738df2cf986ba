"""Permutation tests by the scheme of Freedman and Lane: what the nuisance leaves unexplained is shuffled.

Shuffling the few columns of the design instead of the many of the shapes gives the same statistics.
"""

from dataclasses import dataclass

import numpy as np

from shapestudio.analysis.design import Design
from shapestudio.analysis.significance import SIGNIFICANCE
from shapestudio.core.arrays import Array
from shapestudio.core.executor import parallel_map
from shapestudio.core.progress import Progress

# A shuffle that only renames the groups gives the observed statistic but for rounding, and must count as a tie.
_TIE = 1 - 1e-9
_UNEVEN = 1.1
# Points and shuffles are taken in tiles that fit the processor's cache.
_TILE_POINTS, _TILE_SHUFFLES = 128, 64


@dataclass(frozen=True, eq=False)
class PointTests:
    """Pillai's trace at each point (M,), its own p-value, and that corrected over all points by their maximum."""

    pillai: Array
    p_uncorrected: Array
    p_corrected: Array


def global_test(design: Design, scores: Array, orders: Array, progress: Progress) -> tuple[float, float]:
    """Goodall's F and its p-value. ``scores`` (R, D) are the shapes in any orthonormal basis."""
    adjusted = design.adjusted(scores)
    tested = design.tested.shape[1]
    squares = []
    for start in progress.track(range(0, len(orders), _TILE_SHUFFLES), "Testing the whole shape"):
        fitted = _shuffled_basis(design, orders[start : start + _TILE_SHUFFLES]) @ adjusted
        squares.append(np.einsum("cpd,cpd->cp", fitted, fitted))
    by_column, total = np.hstack(squares), np.vdot(adjusted, adjusted)
    error = np.maximum(total - by_column.sum(axis=0), 1e-12 * total)
    ratios = by_column[:tested].sum(axis=0) / tested / (error / design.freedom)
    return float(ratios[0]), float(np.mean(ratios >= ratios[0] * _TIE))


def has_uneven_spread(design: Design, scores: Array, orders: Array) -> bool:
    """Whether the rows that weigh most, such as those of a small group, clearly vary more than the rest.

    Rows are then not exchangeable, and a test may answer to that difference rather than to one in the mean.
    """
    weights = (design.tested_basis**2).sum(axis=1)
    free = 1 - 1 / np.bincount(design.blocks)[design.blocks] - weights - (design.nuisance**2).sum(axis=1)
    spreads = (design.residuals(scores) ** 2).sum(axis=1) / np.maximum(free, 1e-6)
    weighted = weights[orders] @ spreads / weights.sum()
    return bool(weighted[0] > _UNEVEN * spreads.mean() and np.mean(weighted >= weighted[0] * _TIE) <= SIGNIFICANCE)


def point_tests(design: Design, shapes: Array, orders: Array, noise: float, progress: Progress) -> PointTests:
    """``shapes`` is (R, M, 3). A direction in which a point varies by less than ``noise`` does not count."""
    white = _whitened(design.adjusted(shapes.reshape(len(shapes), -1)).reshape(shapes.shape), noise)
    tested = design.tested.shape[1]
    tiles = [np.ascontiguousarray(white[..., at : at + _TILE_POINTS]) for at in range(0, white.shape[2], _TILE_POINTS)]
    observed = [_pillai(_shuffled_basis(design, orders[:1]), tile, tested)[0] for tile in tiles]

    def run(start: int) -> tuple[Array, Array]:
        basis = _shuffled_basis(design, orders[start : start + _TILE_SHUFFLES])
        largest, counts = np.zeros(basis.shape[1]), []
        for tile, bar in zip(tiles, observed, strict=True):
            traces = _pillai(basis, tile, tested)
            np.maximum(largest, traces.max(axis=1), out=largest)
            counts.append(np.count_nonzero(traces >= bar * _TIE, axis=0))
        return largest, np.concatenate(counts)

    maxima, reached = [], np.zeros(white.shape[2])
    for largest, counts in parallel_map(run, range(0, len(orders), _TILE_SHUFFLES), progress, "Testing each point"):
        maxima.append(largest)
        reached += counts
    pillai = np.concatenate(observed)
    beaten = np.searchsorted(np.sort(np.concatenate(maxima)), pillai * _TIE)
    return PointTests(pillai, reached / len(orders), (len(orders) - beaten) / len(orders))


def _shuffled_basis(design: Design, orders: Array) -> Array:
    """(q + z, P, R), the tested columns first."""
    return np.take(np.vstack([design.tested_basis.T, design.nuisance.T]), orders, axis=1)


def _whitened(shapes: Array, noise: float) -> Array:
    """(3, R, M), with each point's sums of squares and products made the identity, which leaves its trace as it is."""
    by_point = shapes.transpose(1, 0, 2)
    values, vectors = np.linalg.eigh(by_point.mT @ by_point)
    real = values > np.maximum(len(shapes) * noise**2, 1e-12 * values[:, -1:])
    return (by_point @ (vectors * (real / np.sqrt(np.where(real, values, 1.0)))[:, None])).T


def _pillai(basis: Array, white: Array, tested: int) -> Array:
    """(P, M) the trace of H (H + E)⁻¹, where H + E is the identity less what the shuffled nuisance explains."""
    fitted = (basis.reshape(-1, basis.shape[2]) @ white).reshape(3, len(basis), basis.shape[1], -1)
    x, y, z = fitted[:, :tested]
    if len(basis) > tested:
        # Forward substitution through H + E = L D Lᵀ, written out: a solver call for each 3 × 3 is far slower.
        u, v, w = fitted[:, tested:]
        uv, uw = _dot(u, v), _dot(u, w)
        first = _pivot(_dot(u, u))
        v_on_u, w_on_u = uv * first, uw * first
        vw = _dot(v, w) + uv * w_on_u
        second = _pivot(_dot(v, v) + uv * v_on_u)
        w_on_v = vw * second
        third = _pivot(_dot(w, w) + uw * w_on_u + vw * w_on_v)
        y += v_on_u * x
        z += w_on_u * x + w_on_v * y
        return _dot(x, x) * first + _dot(y, y) * second + _dot(z, z) * third
    return _dot(x, x) + _dot(y, y) + _dot(z, z)


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("cpm,cpm->pm", a, b)


def _pivot(explained: Array) -> Array:
    return 1 / np.maximum(1 - explained, 1e-12)
