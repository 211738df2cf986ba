"""What a method must supply: the linear subspace that it finds in a set of shapes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.progress import Progress
from shapestudio.models.training import Training

DEFAULT_COMPONENTS = 15  # as far as Chen and Shapiro's comparison goes
# A multilinear projection's factor has nine entries, and shares one overall scale with the other coefficients.
MIXING_COEFFICIENTS = 8
_RIDGE = 1e-14  # of each diagonal entry; lets dependent fields be solved for


@dataclass(frozen=True, eq=False)
class Subspace:
    """K displacement fields, stored as ``core`` (K, 3, P) times orthonormal point ``axes`` (P, M), if there are any.

    ``variances`` (K,) are those of the unit fields' coefficients, if the method expects others than the cohort's.
    """

    core: Array
    axes: Array | None = None
    variances: Array | None = None

    def fields(self) -> Array:
        """(K, 3, M) the displacement fields."""
        return self.expand(self.core)

    def reduce(self, fields: Array) -> Array:
        """From the points (..., M) to their axes (..., P)."""
        return fields if self.axes is None else fields @ self.axes.T

    def expand(self, cores: Array) -> Array:
        """From the axes (..., P) to the points (..., M)."""
        return cores if self.axes is None else np.tensordot(cores, self.axes, 1)

    def leading(self, count: int) -> "Subspace":
        """The first ``count`` fields."""
        return Subspace(self.core[:count], self.axes, None if self.variances is None else self.variances[:count])


def project(core: Array, offset: Array) -> Array:
    """The least-squares approximation of ``offset`` (3, P) by the fields ``core`` (K, 3, P)."""
    rows = core.reshape(len(core), -1)
    return (solve_gram(rows @ rows.T, rows @ offset.ravel()) @ rows).reshape(3, -1)


@dataclass(frozen=True)
class Method:
    """One way to find a shape basis. Listing it in ``registry`` puts it in the window, the commands and the tests.

    Attributes
    ----------
    name, label : str
        In commands and files; and for people.
    explanation : str
        How to read its modes, in a sentence or two for the user.
    subspaces : callable (training sets of one size, components, progress) -> a Subspace for each
    most_components : callable (shapes, points) -> int
        The most components that so many shapes support.
    coefficient_names : tuple of str
        Of one component. 2DPCA has three.
    nested : bool
        Whether the model with fewer components is the start of the model with more.
    batched : callable (training sets, counts, progress) -> for each count, a Subspace for each set, optional
        Gives the results of ``subspaces`` faster where many models are needed, for a method that is not nested.
    may_be_uncentred : bool
    usual_components : int
        The default number of components.
    multilinear : bool
        Whether a shape's projection also infers a 3 × 3 factor for the x, y, z mode.
    """

    name: str
    label: str
    explanation: str
    subspaces: Callable[[Sequence[Training], int, Progress], list[Subspace]]
    most_components: Callable[[int, int], int]
    coefficient_names: tuple[str, ...] = ("",)
    nested: bool = True
    batched: Callable[[Sequence[Training], Sequence[int], Progress], list[list[Subspace]]] | None = None
    may_be_uncentred: bool = False
    usual_components: int = DEFAULT_COMPONENTS
    multilinear: bool = False

    @property
    def width(self) -> int:
        """The number of coefficients in one component."""
        return len(self.coefficient_names)

    def coefficient_count(self, components: int) -> int:
        """How many free numbers describe one shape, apart from its pose."""
        return components * self.width + MIXING_COEFFICIENTS * self.multilinear

    def subspaces_by_count(
        self, trainings: Sequence[Training], counts: Sequence[int], progress: Progress
    ) -> Iterator[list[Subspace]]:
        """For each count, a subspace for each training set. Those of one set share their axes."""
        if self.nested:
            largest = self.subspaces(trainings, max(counts), progress)
            yield from ([subspace.leading(count * self.width) for subspace in largest] for count in counts)
        elif self.batched and len(trainings) * len(counts) > 1:
            yield from self.batched(trainings, counts, progress)
        else:
            yield from (self.subspaces(trainings, count, part) for count, part in progress.split(counts))


def solve_gram(gram: Array, right: Array) -> Array:
    """Solve normal equations (..., K, K). A component that the data leaves empty gets a zero, not an error."""
    diagonal = np.einsum("...ii->...i", gram)
    diagonal *= 1 + _RIDGE
    diagonal += diagonal == 0
    return np.linalg.solve(gram, right)
