"""Tucker and PARAFAC of the fourth-order tensor: coordinates × points × subjects × phases.

Each gives fields over a subject's joined phases, so one set of coefficients describes the whole sequence.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.models.method import Method, Subspace, solve_gram
from shapestudio.models.methods.parafac import PARAFAC
from shapestudio.models.methods.pca import PCA
from shapestudio.models.methods.tucker import TUCKER
from shapestudio.models.training import Training, principal_axes

# PCA of the joined phases is the yardstick for the other two.
PHASE_METHODS = (TUCKER.name, PARAFAC.name, PCA.name)

_MAX_SWEEPS = 100
_TUCKER_TOLERANCE, _PARAFAC_TOLERANCE = 1e-6, 1e-8

# (tensor (N, 3, T, P), components, progress) -> fields (L, 3, T, P)
_Decomposition = Callable[[Array, int, Progress], Array]


def phase_method(name: str, phases: int) -> Method:
    """The method of that name, for shapes that join so many phases."""
    if name.lower() not in PHASE_METHODS:
        raise ShapeStudioError(f"unknown method {name} for phases; choose from {', '.join(PHASE_METHODS)}")
    if name.lower() == PCA.name:
        return PCA
    method, decompose = (TUCKER, _tucker) if name.lower() == TUCKER.name else (PARAFAC, _parafac)
    return replace(
        method,
        subspaces=partial(_subspaces, decompose, phases),
        together=None,
        most_components=lambda shapes, points: min(shapes - 1, points // phases),
    )


def _subspaces(
    decompose: _Decomposition, phases: int, trainings: Sequence[Training], count: int, progress: Progress
) -> list[Subspace]:
    found = []
    for training in progress.track(trainings):
        tensor, axes = training.reduced(phases)
        cores = decompose(tensor.reshape(len(tensor), 3, phases, -1), count, progress)
        found.append(Subspace((cores.reshape(-1, len(axes)) @ axes).reshape(count, 3, -1)))
    return found


def _tucker(tensor: Array, count: int, progress: Progress) -> Array:
    """Orthogonal iteration with the ranks (3, L, L, min(T, L))."""
    shapes, _, phases, size = tensor.shape
    phase_rank, energy = min(phases, count), max(float(np.vdot(tensor, tensor)), 1e-300)
    subjects, times = _leading(tensor, 0, count), _leading(tensor, 2, phase_rank)
    error = np.inf
    for _ in range(_MAX_SWEEPS):
        progress.check()
        patterns = _leading(times @ np.tensordot(subjects, tensor, 1), 3, count)
        by_pattern = (tensor.reshape(-1, size) @ patterns.T).reshape(shapes, 3, phases, count)
        subjects = _leading(times @ by_pattern, 0, count)
        by_subject = np.tensordot(subjects, by_pattern, 1)
        times = _leading(by_subject, 2, phase_rank)
        core = times @ by_subject
        previous, error = error, np.sqrt(abs(1 - np.vdot(core, core) / energy))
        if abs(previous - error) < _TUCKER_TOLERANCE:
            break
    # Turning the subject factor makes the fields orthogonal, strongest first.
    core = principal_axes(core.reshape(count, -1), count)[1].reshape(core.shape)
    return times.T @ core @ patterns


def _parafac(tensor: Array, count: int, progress: Progress) -> Array:
    """Alternating least squares, started from the point and subject modes' own axes and a level time course."""
    shapes, _, phases, size = tensor.shape
    rows, energy = tensor.reshape(-1, size), max(float(np.vdot(tensor, tensor)), 1e-300)
    # Factors are (count, length).
    subjects, times, patterns = _leading(tensor, 0, count), np.ones((count, phases)), np.eye(count, size)
    error = np.inf
    for _ in range(_MAX_SWEEPS):
        progress.check()
        by_pattern = (patterns @ rows.T).reshape(count, shapes, 3 * phases)
        by_both = np.vecmat(subjects, by_pattern).reshape(count, 3, phases)
        directions = solve_gram(_gram(subjects, times, patterns), np.matvec(by_both, times))
        times = solve_gram(_gram(subjects, directions, patterns), np.vecmat(directions, by_both))
        motions = (directions[:, :, None] * times[:, None]).reshape(count, -1)
        subjects = solve_gram(_gram(motions, patterns), np.matvec(by_pattern, motions))
        overlaps = (subjects[:, :, None] * motions[:, None]).reshape(count, -1) @ rows
        patterns = solve_gram(_gram(subjects, motions), np.eye(count)) @ overlaps
        previous, error = error, np.sqrt(abs(1 - np.vdot(patterns, overlaps) / energy))
        if abs(previous - error) < _PARAFAC_TOLERANCE:
            break
    terms = (motions * lengths(subjects)[:, None])[:, :, None] * patterns[:, None]
    return terms[np.argsort(-lengths(terms.reshape(count, -1)), kind="stable")].reshape(count, 3, phases, size)


def _leading(tensor: Array, mode: int, count: int) -> Array:
    """(count, length) the leading axes of one mode."""
    return principal_axes(np.moveaxis(tensor, mode, -1).reshape(-1, tensor.shape[mode]), count)[1]


def _gram(*factors: Array) -> Array:
    return np.prod([factor @ factor.T for factor in factors], axis=0)
