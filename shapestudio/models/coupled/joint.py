"""Joint PCA: one PCA of the observed and the hidden structures together."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.models.coupled.method import CoupledMethod, Coupling
from shapestudio.models.method import solve_gram
from shapestudio.models.training import principal_axes


def _couple(observed: Array, hidden: Array, count: int) -> Coupling:
    scores, axes = principal_axes(np.hstack([observed, hidden]), count)
    seen, unseen = np.split(axes, [observed.shape[1]], axis=1)
    return Coupling(scores, seen, unseen, solve_gram(seen @ seen.T, seen))


JOINT_PCA = CoupledMethod(
    name="joint",
    label="Joint PCA",
    explanation="The modes follow the largest variation of all structures together, whether or not it can be observed.",
    couple=_couple,
)
