"""Multilinear projection: a shape's subject coefficients and its own factor for the x, y, z mode, found together."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.models.method import Subspace, solve_gram

_MOST_SWEEPS = 300
_TOLERANCE = 1e-9
_NEGLIGIBLE = 1e-10


def multilinear_projection(fields: Array, target: Array) -> tuple[Array, Array]:
    """``coefficients`` (K,) and ``mixing`` (3, 3) with ``mixing @ sum(coefficients * fields)`` close to ``target``.

    ``fields`` is (K, 3, P) and ``target`` (3, P). Alternating least squares starts at the linear projection, so it
    never does worse. ``mixing`` keeps the norm of the identity.
    """
    count = len(fields)
    rows = fields.reshape(3 * count, -1)
    products = (rows @ rows.T).reshape(count, 3, count, 3).transpose(0, 2, 1, 3).reshape(count, count, 9)
    overlaps = (target @ fields.mT).reshape(count, 9)

    def best_coefficients(mixing: Array) -> Array:
        return solve_gram(products @ (mixing.T @ mixing).ravel(), overlaps @ mixing.ravel())

    mixing = np.eye(3)
    for _ in range(_MOST_SWEEPS):
        coefficients = best_coefficients(mixing)
        scatter = (coefficients @ (coefficients @ products)).reshape(3, 3)
        # With fewer than three patterns the factor is partly free; that part stays as it is.
        shortfall = (coefficients @ overlaps).reshape(3, 3) - mixing @ scatter
        step = shortfall @ np.linalg.pinv(scatter, _NEGLIGIBLE, hermitian=True)
        mixing = (mixing + step) * np.sqrt(3) / np.linalg.norm(mixing + step)
        if np.abs(step).max() < _TOLERANCE:
            break
    return best_coefficients(mixing), mixing


def project_multilinearly(subspace: Subspace, offset: Array) -> Array:
    """The counterpart of ``Subspace.project``."""
    coefficients, mixing = multilinear_projection(subspace.core, subspace.reduce(offset))
    return subspace.expand(mixing @ np.tensordot(coefficients, subspace.core, 1))
