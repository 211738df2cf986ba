"""A model of shapes over time."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.geometry.procrustes import Alignment
from shapestudio.models.fit import fit
from shapestudio.models.phases.cohort import PhaseCohort, between_phases
from shapestudio.models.phases.methods import phase_method
from shapestudio.models.shape_model import ShapeModel


@dataclass(frozen=True, eq=False)
class PhaseModel:
    """A model of one structure over time.

    Attributes
    ----------
    phases : tuple of T str
    joined : ShapeModel
        Models all of a subject's phases as one shape of T × M points, and has the modes, scores and variances.
    """

    phases: tuple[str, ...]
    joined: ShapeModel

    def __post_init__(self) -> None:
        object.__setattr__(self, "phases", tuple(self.phases))
        count, mean = len(self.phases), self.joined.mean
        if count < 2 or len(mean.points) % count or len(mean.faces) % count:
            raise ShapeStudioError("the model's phases do not fit its points")

    def shape_at(self, position: float, deviations: ArrayLike = ()) -> Surface:
        """The shape at one time.

        Parameters
        ----------
        position : float
            From 0, the first phase, to T − 1, the last.
        deviations : array of up to L
            Along the modes, in standard deviations.

        Returns
        -------
        Surface
        """
        return between_phases(self.joined.shape_at(deviations), len(self.phases), position)

    def reconstruct(self, cohort: PhaseCohort, subject: str) -> dict[str, Surface]:
        """Approximate all of a subject's phases with one set of coefficients.

        Parameters
        ----------
        cohort : PhaseCohort
        subject : str

        Returns
        -------
        dict of str to Surface
            By phase, in the subject's frame.
        """
        if cohort.phases != self.phases:
            raise ShapeStudioError(f"the model has the phases {', '.join(self.phases)}, not {', '.join(cohort.phases)}")
        joined = self.joined.reconstruct(cohort.joined.surface(subject)).surface
        return {phase: between_phases(joined, len(self.phases), index) for index, phase in enumerate(self.phases)}


def fit_phases(
    cohort: PhaseCohort,
    method: str = "tucker",
    components: int | None = None,
    align: Alignment = "rigid",
    progress: Progress = SILENT,
) -> PhaseModel:
    """Fit a model of shapes over time.

    Each phase keeps its own mean. A subject is aligned once, by all its phases, so their motion is kept.

    Parameters
    ----------
    cohort : PhaseCohort
    method : {"tucker", "parafac", "pca"}
    components, align, progress
        As for ``fit``.

    Returns
    -------
    PhaseModel

    References
    ----------
    Kolda and Bader, "Tensor decompositions and applications", SIAM Review, 2009.
    """
    chosen = phase_method(method, len(cohort.phases))
    return PhaseModel(cohort.phases, fit(cohort.joined, chosen, components, align, progress=progress))
