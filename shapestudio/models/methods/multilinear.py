"""Multilinear projection: a shape's subject coefficients and its own factor for the x, y, z mode, found together."""

from typing import NamedTuple

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.models.method import solve_gram

_FURTHER_STARTS = 4  # besides the linear projection, because the problem has local minima
# From an alternating step (0) to a Gauss-Newton step (1). Most change happens close to 1.
_BLENDS = 1 - np.array([1, 1e-2, 1e-4, 1e-6, 0])[:, None, None]
_MAX_SWEEPS = 200  # only a guard; a search stops when it gains no more
# Relative gains: one that is rounding, and one by which another start must win, so that ties do not depend on it.
_MIN_GAIN, _CLEAR_GAIN = 1e-14, 1e-9
_NEGLIGIBLE = 1e-10  # of the largest singular value


class _Solved(NamedTuple):
    """A factor with its best coefficients, their normal matrix, and the sum of squares that they explain."""

    mixing: Array
    coefficients: Array
    gram: Array
    explained: float


def multilinear_projection(fields: Array, target: Array) -> tuple[Array, Array]:
    """``coefficients`` (K,) and ``mixing`` (3, 3) with ``mixing @ sum(coefficients * fields)`` close to ``target``.

    ``fields`` is (K, 3, P) and ``target`` (3, P). The problem has local minima, so the search also starts from the
    best single fields. Its first start is the linear projection, so it never does worse than that.
    """
    problem = _Problem(fields, target)
    best = problem.descended(problem.solved(np.eye(3)))
    alone = [problem.solved(mixing) for mixing in target @ np.linalg.pinv(fields, _NEGLIGIBLE) if mixing.any()]
    for start in sorted(alone, key=lambda each: -each.explained)[:_FURTHER_STARTS]:
        if (found := problem.descended(start)).explained > best.explained * (1 + _CLEAR_GAIN):
            best = found
    return best.coefficients, best.mixing


class _Problem:
    """The inner products of the fields and the target, which are all that the search needs."""

    def __init__(self, fields: Array, target: Array) -> None:
        count = len(fields)
        rows = fields.reshape(3 * count, -1)
        self._products = (rows @ rows.T).reshape(count, 3, count, 3).transpose(0, 2, 1, 3).reshape(count, count, 9)
        self._overlaps = (target @ fields.mT).reshape(count, 9)

    def solved(self, mixing: Array) -> _Solved:
        """The factor is given the norm and the sign of the identity."""
        mixing = mixing * np.copysign(np.sqrt(3) / np.linalg.norm(mixing), np.trace(mixing))
        gram, right = self._products @ (mixing.T @ mixing).ravel(), self._overlaps @ mixing.ravel()
        coefficients = solve_gram(gram, right)
        return _Solved(mixing, coefficients, gram, float(coefficients @ right))

    def descended(self, best: _Solved) -> _Solved:
        for _ in range(_MAX_SWEEPS):
            mixing, coefficients, gram, explained = best
            crossed = coefficients @ self._products
            scatter = (coefficients @ crossed).reshape(3, 3)
            slope = coefficients @ self._overlaps - (mixing @ scatter).ravel()
            coupling = (mixing @ crossed.reshape(-1, 3, 3)).reshape(-1, 9)
            # An alternating step always gains, but can creep; Gauss-Newton's lets the coefficients follow, but can
            # overshoot. Blends of the two are tried. What is free in the factor, such as its scale, stays as it is.
            curvatures = np.kron(np.eye(3), scatter) - _BLENDS * (coupling.T @ solve_gram(gram, coupling))
            steps = np.linalg.pinv(curvatures, _NEGLIGIBLE, hermitian=True) @ slope
            best = max((self.solved(mixing + step.reshape(3, 3)) for step in steps), key=lambda each: each.explained)
            if best.explained <= explained * (1 + _MIN_GAIN):
                break
        return best


def project_multilinearly(core: Array, offset: Array) -> Array:
    """The approximation (3, P) of ``offset`` by the fields ``core`` (K, 3, P): the counterpart of ``project``."""
    coefficients, mixing = multilinear_projection(core, offset)
    return mixing @ np.tensordot(coefficients, core, 1)
