"""The aligned shapes that one model is fitted to."""

from typing import NamedTuple

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.geometry.procrustes import Alignment, align_shapes

# Below this share of the largest eigenvalue, a Gram matrix holds only rounding error.
NEGLIGIBLE_VARIANCE = 1e-13
_SPAN_RIDGE = 1e-10


class Reduced(NamedTuple):
    """The training offsets without loss as ``tensor @ axes``.

    ``axes`` (P, M) are the orthonormal principal axes of the point mode, strongest first, with P at most 3N;
    ``tensor`` is (N, 3, P).
    """

    tensor: Array
    axes: Array


class Training:
    """``offsets`` (N, 3, M) of the aligned shapes from ``origin`` (M, 3), which is their ``mean`` if centred."""

    def __init__(self, shapes: Array, alignment: Alignment, centred: bool = True) -> None:
        aligned = align_shapes(shapes, alignment)
        self.alignment = alignment
        self.centred = centred
        self.mean = np.ascontiguousarray(aligned.mean(axis=0))
        self.origin = self.mean if centred else uncentred_origin(self.mean, alignment)
        self.offsets = np.subtract(aligned.mT, self.origin.T, order="C")
        self._reduced: dict[int, Reduced] = {}

    def reduced(self, phases: int = 1) -> Reduced:
        """If each shape joins several ``phases``, they share the axes, and the tensor is (N, 3 × phases, P)."""
        if phases not in self._reduced:
            rows = self.offsets.reshape(-1, self.offsets.shape[2] // phases)
            scores, axes = principal_axes(rows, min(rows.shape))
            self._reduced[phases] = Reduced(scores.reshape(len(self.offsets), 3 * phases, -1), axes)
        return self._reduced[phases]

    def novelty(self) -> float:
        """The share, from 0 to 1, of a left-out shape's squared offset that no blend of the other shapes explains."""
        rows = self.offsets.reshape(len(self.offsets), -1)
        centring = np.eye(len(rows)) - 1 / len(rows)
        gram = centring @ (rows @ rows.T) @ centring
        total = np.trace(gram)
        if not total > 0:
            return 0.0
        # A shape's squared distance from the affine span of the others is one over its diagonal of the pseudo-inverse.
        inverse = centring @ np.linalg.inv(gram / total + _SPAN_RIDGE * np.eye(len(rows)) + 1 / len(rows)) @ centring
        return min(float((1 / np.diag(inverse)).sum() * (1 - 1 / len(rows)) ** 2), 1.0)


def uncentred_origin(mean: Array, alignment: Alignment) -> Array:
    """What an uncentred model measures from: the shared centroid of aligned shapes, or else the files' own zero."""
    return np.broadcast_to(0.0 if alignment == "none" else mean.mean(axis=0), mean.shape)


def principal_axes(rows: Array, count: int) -> tuple[Array, Array]:
    """The leading singular directions of ``rows`` (..., R, D), found from the smaller Gram matrix.

    Returns scores (..., R, count) and unit axes (..., count, D). Both are zero past the rank of the data.
    """
    wide = rows.shape[-2] <= rows.shape[-1]
    values, vectors = np.linalg.eigh(rows @ rows.mT if wide else rows.mT @ rows)
    values, vectors = values[..., None, ::-1][..., :count], vectors[..., ::-1][..., :count]
    real = values > NEGLIGIBLE_VARIANCE * values[..., :1]
    vectors = vectors * real
    if not wide:
        return rows @ vectors, vectors.mT
    sizes = np.sqrt(np.where(real, values, 1.0))
    return vectors * sizes, (vectors / sizes).mT @ rows
