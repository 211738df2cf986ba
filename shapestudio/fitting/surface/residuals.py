"""What a fit leaves of the observed surface, carried to the structures that lie against it."""

import numpy as np
from scipy.spatial.distance import cdist

from shapestudio.core.arrays import Array
from shapestudio.geometry.topology import surface_radius
from shapestudio.geometry.vectors import dots
from shapestudio.models.coupled.model import CoupledModel

_WIDTH = 0.15  # radii: how far along the observed surface its gaps are pooled
_RANGE = 0.8  # radii: how far from it they are felt
_POINTS_AT_ONCE = 4096


def carried(model: CoupledModel, sites: Array, normals: Array, misses: Array, gaps: Array) -> dict[str, Array]:
    """Each structure's displacement (M, 3) in the model's frame, for ``gaps`` (P,) along ``normals`` at ``sites``.

    ``misses`` (K, P, 3) are the residual modes at the sites. A hidden structure follows by the share by which it
    did in the cross-validation, and an uncoupled one not at all.
    """
    radius = surface_radius(model.observed.mean)
    fields = np.vstack([gaps[None], dots(misses, normals)])[..., None] * normals
    columns = fields.transpose(1, 0, 2).reshape(len(sites), -1)
    moves = {}
    for part in model.parts:
        blocks = np.array_split(part.mean.points, 1 + len(part.mean.points) // _POINTS_AT_ONCE)
        spread = np.vstack([_weights(block / radius, sites / radius) @ columns for block in blocks])
        move, *expected = spread.reshape(len(spread), -1, 3).transpose(1, 0, 2)
        share = np.vdot(expected, part.residual_modes) / (np.vdot(expected, expected) + 1e-12)
        moves[part.name] = move * (1 if part is model.observed else np.clip(share, 0, 1) * part.modes.any())
    return moves


def _weights(points: Array, sites: Array) -> Array:
    squares = cdist(points, sites, "sqeuclidean")
    nearest = squares.min(axis=1, keepdims=True)
    weights = np.exp((nearest - squares) / (2 * _WIDTH**2))
    return weights * np.exp(-nearest / _RANGE**2) / weights.sum(axis=1, keepdims=True)
