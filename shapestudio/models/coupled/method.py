"""What a coupled method must supply: one set of scores, and a basis for each side that goes with it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from shapestudio.core.arrays import Array
from shapestudio.models.method import solve_gram


class Coupling(NamedTuple):
    """For centred rows x (P,) and y (Q,): ``x ≈ a @ observed`` and ``y ≈ a @ hidden``, with L shared scores a.

    ``scores`` (N, L) are the training rows' own, and are uncorrelated. ``readout`` (L, P) estimates those of a fully
    known x, as ``readout @ x``.
    """

    scores: Array
    observed: Array
    hidden: Array
    readout: Array


@dataclass(frozen=True)
class CoupledMethod:
    """Listing it in ``registry`` puts it in the window, the commands and the tests."""

    name: str
    label: str
    explanation: str
    # (observed rows (N, P), hidden rows (N, Q), components) -> their coupling. Both sets of rows are centred.
    couple: Callable[[Array, Array, int], Coupling]


def paired_basis(scores: Array, rows: Array) -> Array:
    """The basis (L, D) that rebuilds ``rows`` (N, D) from ``scores`` (N, L) with the least squared error."""
    return solve_gram(scores.T @ scores, scores.T @ rows)
