"""Permutation tests. A p-value is the largest that any kind of draw gives, so it holds if any kind's premise does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapestudio.analysis.evaluation.significance import SIGNIFICANCE
from shapestudio.analysis.statistics.design import Design
from shapestudio.analysis.statistics.resampling import Draws
from shapestudio.core.arrays import Array
from shapestudio.core.executor import parallel_map
from shapestudio.core.progress import Progress

# A shuffle that only renames the groups gives the observed statistic but for rounding, and must count as a tie.
_TIE = 1 - 1e-9
# The points are compared in single precision, which halves the time.
_POINT_TIE = 1 - 1e-5
_UNEVEN = 1.1
# Points and draws are taken in tiles that fit the processor's cache.
_TILE_POINTS, _TILE_DRAWS = 256, 64


@dataclass(frozen=True, eq=False)
class PointTests:
    """Pillai's trace at each point (M,), its own p-value, and that corrected over all points by their maximum."""

    pillai: Array
    p_uncorrected: Array
    p_corrected: Array


def global_test(design: Design, scores: Array, kinds: Sequence[Draws], progress: Progress) -> tuple[float, float]:
    """Goodall's F and its p-value. ``scores`` (R, D) are the shapes in any orthonormal basis."""
    adjusted = design.adjusted(scores)
    ratios = [_goodall(design, adjusted, draws, part) for draws, part in progress.split(kinds)]
    return float(ratios[0][0]), max(float(np.mean(each >= each[0] * _TIE)) for each in ratios)


def has_uneven_spread(design: Design, scores: Array, orders: Array) -> bool:
    """Whether the rows that weigh most, such as those of a small group, clearly vary more than the rest."""
    weights = (design.tested_basis**2).sum(axis=1)
    spreads = (design.residuals(scores) ** 2).sum(axis=1) / np.maximum(design.unfitted, 1e-6)
    weighted = weights[orders] @ spreads / weights.sum()
    return bool(weighted[0] > _UNEVEN * spreads.mean() and np.mean(weighted >= weighted[0] * _TIE) <= SIGNIFICANCE)


def point_tests(design: Design, shapes: Array, kinds: Sequence[Draws], noise: float, progress: Progress) -> PointTests:
    """``shapes`` is (R, M, 3). A direction in which a point varies by less than ``noise`` does not count."""
    white = _whitened(design.adjusted(shapes.reshape(len(shapes), -1)).reshape(shapes.shape), noise)
    pillai = _pillai(kinds[0].basis(design, slice(1)), white, design.tested.shape[1])[0]
    p_values = [_point_p_values(design, white, pillai, draws, part) for draws, part in progress.split(kinds)]
    return PointTests(pillai, *np.max(p_values, axis=0))


def _batches(draws: Draws) -> list[slice]:
    return [slice(start, start + _TILE_DRAWS) for start in range(0, len(draws.rows), _TILE_DRAWS)]


def _goodall(design: Design, adjusted: Array, draws: Draws, progress: Progress) -> Array:
    tested, squares = design.tested.shape[1], []
    for batch in progress.track(_batches(draws), "Testing the whole shape"):
        fitted = draws.basis(design, batch) @ adjusted
        squares.append(np.einsum("cpd,cpd->cp", fitted, fitted))
    by_column, total = np.hstack(squares), np.vdot(adjusted, adjusted)
    error = np.maximum(total - by_column.sum(axis=0), 1e-12 * total)
    return by_column[:tested].sum(axis=0) / tested / (error / design.freedom)


def _point_p_values(design: Design, white: Array, pillai: Array, draws: Draws, progress: Progress) -> Array:
    """(2, M): uncorrected and corrected."""
    bars, cuts = (pillai * _POINT_TIE).astype(np.float32), range(_TILE_POINTS, len(pillai), _TILE_POINTS)
    tiles = [np.ascontiguousarray(tile, np.float32) for tile in np.split(white, cuts, axis=2)]
    tiled = list(zip(tiles, np.split(bars, cuts), strict=True))

    def run(batch: slice) -> tuple[Array, Array]:
        basis = np.ascontiguousarray(draws.basis(design, batch), np.float32)
        largest, counts = np.zeros(basis.shape[1]), []
        for tile, bar in tiled:
            traces = _pillai(basis, tile, design.tested.shape[1])
            np.maximum(largest, traces.max(axis=1), out=largest)
            counts.append(np.count_nonzero(traces >= bar, axis=0))
        return largest, np.concatenate(counts)

    maxima, reached = [], np.zeros(len(pillai))
    for largest, counts in parallel_map(run, _batches(draws), progress, "Testing each point"):
        maxima.append(largest)
        reached += counts
    beaten = np.searchsorted(np.sort(np.concatenate(maxima)), bars)
    return np.array([reached, len(draws.rows) - beaten]) / len(draws.rows)


def _whitened(shapes: Array, noise: float) -> Array:
    """(3, R, M), with each point's sums of squares and products made the identity, which leaves its trace as it is."""
    by_point = shapes.transpose(1, 0, 2)
    values, vectors = np.linalg.eigh(by_point.mT @ by_point)
    real = values > np.maximum(len(shapes) * noise**2, 1e-12 * values[:, -1:])
    return (by_point @ (vectors * (real / np.sqrt(np.where(real, values, 1.0)))[:, None])).T


def _pillai(basis: Array, white: Array, tested: int) -> Array:
    """(P, M) the trace of H (H + E)⁻¹, where H + E is the identity less what the drawn nuisance explains."""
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
    return 1 / np.maximum(1 - explained, 1e-6)
