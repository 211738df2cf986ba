"""Keeps a local change from being found everywhere.

Procrustes alignment spreads a bulge over the whole shape, as a slight shift of every other point the opposite way (the
Pinocchio effect), and a large study detects that shift. So the shapes are aligned again on the points that did not
change, and a point stays significant only if it is so under both alignments.
"""

from collections.abc import Callable, Sequence

import numpy as np

from shapestudio.core.arrays import Array

# With fewer points, half of them do not fix an alignment with any to spare.
_MIN_POINTS = 10
_TRIMMING_STEPS = 8


class Anchoring:
    """A ``Confirmation`` for aligned shapes.

    Parameters
    ----------
    mean : array (M, 3)
    bodies : sequence of slice
        The stretches of points that were each aligned as one body.
    scaled : bool
        Whether the alignment also scaled them.
    along : array (M, 3), optional
        Where the response is one number at each point, the direction of the movement that it measures.
    """

    def __init__(self, mean: Array, bodies: Sequence[slice], scaled: bool, along: Array | None = None) -> None:
        self._bodies = [(body, _motions(mean[body], scaled)) for body in bodies if len(mean[body]) >= _MIN_POINTS]
        if along is not None:
            self._bodies = [(body, np.einsum("ckm,mc->km", each, along[body])[None]) for body, each in self._bodies]

    def __call__(
        self, rows: Array, tested: Array, own: Array, statistic: Callable[[Array], Array], threshold: float
    ) -> Array:
        """(M,) the lower of each point's statistics under the two alignments."""
        effect, anchor = tested.T @ rows, np.ones(len(own), bool)
        # Least trimmed squares finds the half that moved least, even if the shift has made every point significant.
        for _ in range(_TRIMMING_STEPS):
            movement = (self._aligned_on(anchor, effect) ** 2).sum(axis=(0, 1))
            for body, _ in self._bodies:
                anchor[body] = movement[body] <= np.median(movement[body])
        unchanged = np.minimum(own, statistic(self._aligned_on(anchor, rows))) <= threshold
        confirmed = np.minimum(own, statistic(self._aligned_on(unchanged, rows)))
        # The peak keeps its value, so the chance of any false point stays as it was.
        confirmed[own.argmax()] = own.max()
        return confirmed

    def _aligned_on(self, anchor: Array, rows: Array) -> Array:
        """``rows`` (C, R, M) less the small motion that fits each on ``anchor``. A body that mostly changed stays."""
        aligned = rows.copy()
        for body, motions in self._bodies:
            if anchor[body].mean() >= 0.5:
                held = (motions * anchor[body]).mT
                inverse = np.linalg.pinv((motions @ held).sum(axis=0), hermitian=True)
                amounts = (rows[..., body] @ held).sum(axis=0) @ inverse
                for axis in range(len(rows)):
                    aligned[axis, :, body] -= amounts @ motions[axis]
        return aligned


def _motions(points: Array, scaled: bool) -> Array:
    """(3, k, M) how the points move under each small shift, turn and change of size."""
    arms = points - points.mean(axis=0)
    arms /= max(arms.std(), 1e-300)
    shifts = [np.broadcast_to(axis, arms.shape) for axis in np.eye(3)]
    motions = [*shifts, *(np.cross(axis, arms) for axis in np.eye(3))]
    return np.ascontiguousarray(np.transpose([*motions, arms] if scaled else motions, (2, 0, 1)))
