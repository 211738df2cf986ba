"""The aligned shapes that one model is fitted to."""

from typing import NamedTuple

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.limits import check_cohort_size, room_for
from shapestudio.geometry.procrustes import Alignment, align_shapes

# Below this share of the largest eigenvalue, a Gram matrix holds only rounding error.
NEGLIGIBLE_VARIANCE = 1e-13
# Mesh files hold 32-bit coordinates: variation below this share of their size is rounding, not shape.
COORDINATE_PRECISION = 2e-7
_SPAN_RIDGE = 1e-10  # of the total variance; lets the Gram matrix of dependent shapes be inverted
_ROWS_AT_ONCE = 1024  # bounds the memory

Spectrum = tuple[Array, Array]


class Reduced(NamedTuple):
    """The training offsets without loss as ``tensor @ axes``.

    ``axes`` (P, M) are the orthonormal principal axes of the point mode, strongest first, with P at most 3N;
    ``tensor`` is (N, 3, P).
    """

    tensor: Array
    axes: Array


class Training:
    """Aligned shapes, with the reductions that several methods and counts share.

    Parameters
    ----------
    shapes : array (N, M, 3)
        In mm, each in its own frame.
    alignment : {"rigid", "similarity", "none"}
    centred : bool

    Attributes
    ----------
    mean : array (M, 3)
    origin : array (M, 3)
        What the offsets are measured from: the mean, if centred.
    offsets : array (N, 3, M)
    """

    def __init__(self, shapes: Array, alignment: Alignment, centred: bool = True) -> None:
        aligned = align_shapes(shapes, alignment)
        self.alignment = alignment
        self.centred = centred
        self.mean = np.ascontiguousarray(aligned.mean(axis=0))
        self.origin = self.mean if centred else uncentred_origin(self.mean, alignment)
        self.offsets = np.subtract(aligned.mT, self.origin.T, order="C")
        self._reduced: dict[int, Reduced] = {}
        # Not by cached_property, whose one lock in Python 3.11 would have the folds wait for each other.
        self._spectra: dict[bool, Spectrum] = {}
        self._gram: Array | None = None
        self._condensed: Array | None = None
        self._residual: float | None = None

    @property
    def rows(self) -> Array:
        """(N, 3M) the offsets, a row for each subject."""
        return self.offsets.reshape(len(self.offsets), -1)

    @property
    def gram(self) -> Array:
        """The ``smaller_gram`` of the rows."""
        if self._gram is None:
            self._gram = smaller_gram(self.rows)
        return self._gram

    def reduced(self, phases: int = 1) -> Reduced:
        """If each shape joins several ``phases``, they share the axes, and the tensor is (N, 3 × phases, P)."""
        if phases not in self._reduced:
            rows = self.offsets.reshape(-1, self.offsets.shape[2] // phases)
            scores, axes = principal_axes(rows, min(rows.shape))
            self._reduced[phases] = Reduced(scores.reshape(len(self.offsets), 3 * phases, -1), axes)
        return self._reduced[phases]

    @property
    def condensed(self) -> Array:
        """``reduced().tensor`` with at most 3P subjects: blends of the real ones, with the same sums of products."""
        tensor = self.reduced().tensor
        if len(tensor) <= tensor[0].size:
            return tensor
        if self._condensed is None:
            values, vectors = np.linalg.eigh(smaller_gram(tensor.reshape(len(tensor), -1)))
            self._condensed = np.ascontiguousarray((vectors * np.sqrt(values.clip(0))).T).reshape(-1, *tensor.shape[1:])
        return self._condensed

    def subject_axes(self, count: int, transposed: bool = False) -> tuple[Array, Array]:
        """``principal_axes`` of the ``condensed`` subjects as rows, or as columns. All counts share the work."""
        rows = self.condensed.reshape(len(self.condensed), -1)
        rows = rows.T if transposed else rows
        by_subject = (len(rows) <= rows.shape[1]) != transposed
        if by_subject not in self._spectra:
            self._spectra[by_subject] = np.linalg.eigh(smaller_gram(rows))
        return principal_axes(rows, count, self._spectra[by_subject])

    def leave_one_out_residual(self) -> float:
        """The share, from 0 to 1, of a left-out shape's squared offset that no blend of the other shapes explains."""
        if self._residual is None:
            self._residual = self._unexplained_share()
        return self._residual

    def _unexplained_share(self) -> float:
        rows = self.rows if self.centred else self.rows - self.rows.mean(axis=0)
        gram = self.gram if self.centred else smaller_gram(rows)
        total, count = np.trace(gram), len(rows)
        if not total > 0:
            return 0.0
        ridged = gram / total
        np.einsum("ii->i", ridged)[...] += _SPAN_RIDGE
        # A shape's squared distance from the affine span of the others is one over its diagonal of the pseudo-inverse.
        if len(gram) == count:
            ridged += 1 / count
            inverse = np.linalg.inv(ridged)
            diagonal = np.diag(inverse) - inverse.mean(axis=0) - inverse.mean(axis=1) + inverse.mean()
        else:  # the same by Woodbury's identity, without a matrix of subjects by subjects
            whitening = np.linalg.inv(np.linalg.cholesky(ridged)).T
            blocks = np.array_split(rows, 1 + count // _ROWS_AT_ONCE)
            leverages = np.concatenate([lengths(block @ whitening) ** 2 for block in blocks]) / total
            diagonal = np.maximum((1 - 1 / count - leverages) / _SPAN_RIDGE, 1 - 1 / count)
        return min(float((1 / diagonal).sum() * (1 - 1 / count) ** 2), 1.0)


def room_to_train(shapes: Array, fields: int, job: str, more_copies: int = 0) -> int:
    """How many models of ``shapes`` (N, M, 3), with so many ``fields``, can be fitted at once. Refuses if none can."""
    count, points, _ = shapes.shape
    check_cohort_size(count, points)
    side = max(min(count, 3 * points), min(3 * count, points))
    # Copies of the shapes; a Gram matrix with its eigenvectors and their workspace; and copies of the basis.
    needed = (4 + more_copies) * shapes.nbytes + 6 * 8 * side**2 + 6 * 24 * fields * points
    return room_for(needed, f"{job} with {count:,} subjects of {points:,} points")


def uncentred_origin(mean: Array, alignment: Alignment) -> Array:
    """What an uncentred model measures from: the shared centroid of aligned shapes, or else the files' own zero."""
    return np.broadcast_to(0.0 if alignment == "none" else mean.mean(axis=0), mean.shape)


def mode_signs(scores: Array) -> Array:
    """(K,) ±1 that point each mode the way its ``scores`` (K, N) are skewed, whatever the subjects' order and pose."""
    skew = ((scores - scores.mean(axis=1, keepdims=True)) ** 3).sum(axis=1)
    return np.where(skew < 0, -1.0, 1.0)


def smaller_gram(rows: Array) -> Array:
    """X Xᵀ or Xᵀ X of ``rows`` X (..., R, D), whichever is smaller. They have the same positive eigenvalues."""
    return rows @ rows.mT if rows.shape[-2] <= rows.shape[-1] else rows.mT @ rows


def principal_axes(rows: Array, count: int, spectrum: Spectrum | None = None) -> tuple[Array, Array]:
    """The leading singular directions of ``rows`` (..., R, D), found from the smaller Gram matrix.

    Returns scores (..., R, count) and unit axes (..., count, D). Both are zero past the rank of the data. ``spectrum``
    is that matrix's ``eigh``, if it is at hand.
    """
    wide = rows.shape[-2] <= rows.shape[-1]
    values, vectors = spectrum or np.linalg.eigh(smaller_gram(rows))
    values, vectors = values[..., None, ::-1][..., :count], vectors[..., ::-1][..., :count]
    real = values > NEGLIGIBLE_VARIANCE * values[..., :1]
    vectors = vectors * real
    if not wide:
        return rows @ vectors, vectors.mT
    sizes = np.sqrt(np.where(real, values, 1.0))
    return vectors * sizes, (vectors / sizes).mT @ rows
