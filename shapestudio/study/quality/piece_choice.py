"""Which of a shape's several pieces is the structure, told by the subjects that have only one."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import median_abs_deviation

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.survey import samples_of
from shapestudio.geometry.pieces import joined

# Sizes vary by at least this much, as a logarithm, even where a few subjects happen to agree.
_MIN_SPREAD = 0.1
# In robust standard deviations: the piece must be within the first, and every other piece beyond the second.
_PLAUSIBLE, _IMPLAUSIBLE = 3.0, 4.0


class Likeness:
    """Measures surfaces against the usual size and proportions of ``whole`` ones, in any pose and of either side."""

    def __init__(self, whole: Sequence[Surface]) -> None:
        sizes = np.array([_sizes(surface) for surface in whole])
        self._usual = np.median(sizes, axis=0)
        self._spread = np.maximum(median_abs_deviation(sizes, scale="normal"), _MIN_SPREAD)

    def structure_among(self, pieces: Sequence[Surface]) -> int | None:
        """The index of the one piece that is like the whole surfaces; None if none is, or several are.

        It is also None where the pieces are more like them together, as those of a broken organ are.
        """
        gaps = np.array([self._gap(piece) for piece in pieces])
        best = int(gaps.argmin())
        is_clear = gaps[best] < _PLAUSIBLE and np.delete(gaps, best).min() > _IMPLAUSIBLE
        return best if is_clear and gaps[best] < self._gap(joined(pieces)) else None

    def _gap(self, surface: Surface) -> float:
        return float(np.sqrt(np.mean(((_sizes(surface) - self._usual) / self._spread) ** 2)))


def _sizes(surface: Surface) -> Array:
    """(4,) the logarithms of its extents along its principal axes, and of the root of its area."""
    samples = samples_of(surface)
    return np.log(np.append(np.linalg.eigvalsh(np.cov(samples.points.T)), samples.area) + 1e-6 * samples.area) / 2
