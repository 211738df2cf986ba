"""Tucker and PARAFAC of the fourth-order tensor: coordinates × points × subjects × phases.

Each gives fields over a subject's joined phases, so one set of coefficients describes the whole sequence.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.models.method import Method, Subspace
from shapestudio.models.methods.decompositions import parafac_fields, tucker_fields
from shapestudio.models.methods.parafac import PARAFAC
from shapestudio.models.methods.pca import PCA
from shapestudio.models.methods.tucker import TUCKER
from shapestudio.models.training import Training

# PCA of the joined phases is the yardstick for the other two.
PHASE_METHODS = (TUCKER.name, PARAFAC.name, PCA.name)

# With a fourth mode the iteration gains less in each sweep, so tensorly's default would stop it early.
_TUCKER_TOLERANCE = 1e-6

# (tensor (N, 3, T, P), components, progress) -> fields (L, 3, T, P)
_Decomposition = Callable[[Array, int, Progress], Array]


def phase_method(name: str, phases: int) -> Method:
    """The method of that name, for shapes that join so many phases."""
    if name.lower() not in PHASE_METHODS:
        raise ShapeStudioError(f"unknown method {name} for phases; choose from {', '.join(PHASE_METHODS)}")
    if name.lower() == PCA.name:
        return PCA
    method, decompose = (TUCKER, _tucker) if name.lower() == TUCKER.name else (PARAFAC, parafac_fields)
    return replace(
        method,
        subspaces=partial(_subspaces, decompose, phases),
        batched=None,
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


def _tucker(tensor: Array, count: int, _: Progress) -> Array:
    return tucker_fields(tensor, count, min(count, tensor.shape[-1]), _TUCKER_TOLERANCE)
