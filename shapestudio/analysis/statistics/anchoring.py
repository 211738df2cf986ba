"""Keeps a local change from being found everywhere.

Procrustes alignment spreads a bulge over the whole shape, as a slight shift of every other point the opposite way (the
Pinocchio effect), and a large study detects that shift. So the shapes are aligned again on the points that did not
change, and a point stays significant only if it is so under both alignments.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array

# With fewer points, half of them do not fix an alignment with any to spare.
_MIN_POINTS = 10
_TRIMMING_STEPS = 20


@dataclass(frozen=True, eq=False)
class Anchoring:
    """A ``Confirmation`` for aligned shapes.

    Attributes
    ----------
    mean : array (M, 3)
    bodies : sequence of slice
        The stretches of points that were each aligned as one body.
    scaled : bool
        Whether the alignment also scaled them.
    """

    mean: Array
    bodies: Sequence[slice]
    scaled: bool

    def __call__(self, rows: Array, tested: Array, statistic: Callable[[Array], Array], threshold: float) -> Array:
        """(M,) the lower of each point's statistics under the two alignments."""
        own = statistic(rows)
        effect, anchor = tested.T @ rows, np.ones(len(own), bool)
        # Least trimmed squares finds the half that moved least, even if the shift has made every point significant.
        for _ in range(_TRIMMING_STEPS):
            movement = (self._aligned_on(anchor, effect) ** 2).sum(axis=(0, 1))
            for body in self.bodies:
                anchor[body] = movement[body] <= np.median(movement[body])
        unchanged = np.minimum(own, statistic(self._aligned_on(anchor, rows))) <= threshold
        confirmed = np.minimum(own, statistic(self._aligned_on(unchanged, rows)))
        # The peak keeps its value, so the chance of any false point stays as it was.
        confirmed[own.argmax()] = own.max()
        return confirmed

    def _aligned_on(self, anchor: Array, rows: Array) -> Array:
        """``rows`` (3, R, M) less the small motion that fits each on ``anchor``. A body that mostly changed stays."""
        aligned = rows.copy()
        for body in self.bodies:
            held = anchor[body]
            if len(held) >= _MIN_POINTS and 2 * held.sum() >= len(held):
                motions = self._motions(self.mean[body])
                normal = np.einsum("ckm,cjm->kj", motions * held, motions)
                amounts = (rows[..., body] @ (motions * held).mT).sum(axis=0) @ np.linalg.pinv(normal, hermitian=True)
                for axis in range(3):
                    aligned[axis, :, body] -= amounts @ motions[axis]
        return aligned

    def _motions(self, points: Array) -> Array:
        """(3, k, M) how the points move under each small shift, turn and change of size."""
        arms = points - points.mean(axis=0)
        arms /= max(arms.std(), 1e-300)
        shifts = [np.broadcast_to(axis, arms.shape) for axis in np.eye(3)]
        motions = [*shifts, *(np.cross(axis, arms) for axis in np.eye(3))]
        return np.transpose([*motions, arms] if self.scaled else motions, (2, 0, 1))
