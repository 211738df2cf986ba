"""PARAFAC and Tucker of one reduced tensor, by tensorly.

A tensor is (N, 3, P) for subjects, coordinates and the principal axes of the points, or (N, 3, T, P) with T phases.
Both methods start from each mode's leading singular vectors, so nothing is random. Leaving out the subject factor gives
the fields, of which those past the rank of the data are zero.
"""

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.progress import Progress
from shapestudio.models.training import principal_axes

# tensorly's defaults. A tolerance is the change of the relative error in one sweep.
MAX_SWEEPS = 100
PARAFAC_TOLERANCE, TUCKER_TOLERANCE = 1e-8, 1e-4
_RIDGE = 1e-14  # on a tensor of unit norm; keeps the normal equations solvable once the fit is exact


def parafac_fields(tensor: Array, count: int, progress: Progress) -> Array:
    """The rank-one terms of a PARAFAC decomposition by alternating least squares.

    Parameters
    ----------
    tensor : array (N, 3, P) or (N, 3, T, P)
    count : int
        The rank L.
    progress : Progress
        Checked for cancellation after each sweep.

    Returns
    -------
    array (L, 3, P) or (L, 3, T, P)
        The heaviest first.
    """
    from tensorly.decomposition import parafac

    fields = np.zeros((count, *tensor.shape[1:]))
    subjects, patterns = _leading_axes(tensor, 0, count), np.eye(tensor.shape[-1], count)
    rank = min(np.count_nonzero(subjects.any(axis=0)), np.count_nonzero(tensor.reshape(-1, len(patterns)).any(axis=0)))
    if not rank:
        return fields
    # The modes are updated in this order, which settles the local minimum. The first needs no start, and a time
    # course starts level.
    starts = [subjects, np.ones((3, rank)), *(np.ones((size, rank)) for size in tensor.shape[2:-1]), patterns]
    order = [1, 2, 0] if tensor.ndim == 3 else [1, 2, 0, 3]
    _, factors = parafac(
        np.ascontiguousarray(tensor.transpose(order)) / np.linalg.norm(tensor),
        rank,
        n_iter_max=MAX_SWEEPS,
        init=(np.ones(rank), [starts[mode][:, :rank] for mode in order]),
        tol=PARAFAC_TOLERANCE,
        l2_reg=_RIDGE,
        callback=lambda *_: progress.check(),
    )
    terms = lengths(factors.pop(order.index(0)).T)
    for factor in factors:
        terms = np.einsum("l...,kl->l...k", terms, factor)
    fields[:rank] = terms[np.argsort(-lengths(terms.reshape(rank, -1)), kind="stable")]
    return fields


def tucker_fields(tensor: Array, count: int, point_rank: int, tolerance: float = TUCKER_TOLERANCE) -> Array:
    """The core of a Tucker decomposition times all but its subject factor, by higher-order orthogonal iteration.

    Parameters
    ----------
    tensor : array (N, 3, P) or (N, 3, T, P)
    count : int
        The rank L of the subjects. That of the phases is min(T, L), and the coordinates keep all three.
    point_rank : int
    tolerance : float

    Returns
    -------
    array (L, 3, P) or (L, 3, T, P)
        Orthonormal, the strongest first.
    """
    from tensorly.decomposition import partial_tucker
    from tensorly.tenalg import multi_mode_dot

    if not tensor.any():
        return np.zeros((count, *tensor.shape[1:]))
    # The modes are updated in this order: points, subjects, and any phases. The first needs no start.
    order = [2, 0, 1] if tensor.ndim == 3 else [3, 0, 2, 1]
    ordered = np.ascontiguousarray(tensor.transpose(order))
    modes = list(range(tensor.ndim - 1))
    ranks = [point_rank, *(min(size, count) for size in ordered.shape[1:-1])]
    starts = [np.eye(len(ordered), point_rank), *(_leading_axes(ordered, mode, ranks[mode]) for mode in modes[1:])]
    start = multi_mode_dot(ordered, starts, modes, transpose=True), starts
    (core, factors), _ = partial_tucker(ordered, ranks, modes, MAX_SWEEPS, start, tolerance, random_state=0)
    fields = multi_mode_dot(core, factors, modes, skip=1).transpose(np.argsort(order))
    # Turning the subject factor makes the fields orthogonal.
    return principal_axes(fields.reshape(count, -1), count)[1].reshape(fields.shape)


def _leading_axes(tensor: Array, mode: int, count: int) -> Array:
    """(length, count) the leading singular vectors of one mode; zero past its rank."""
    return principal_axes(np.moveaxis(tensor, mode, -1).reshape(-1, tensor.shape[mode]), count)[1].T
