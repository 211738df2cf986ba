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
    """``joined`` models all of a subject's phases as one shape, and has the modes, scores and variances."""

    phases: tuple[str, ...]
    joined: ShapeModel

    def __post_init__(self) -> None:
        object.__setattr__(self, "phases", tuple(self.phases))
        count, mean = len(self.phases), self.joined.mean
        if count < 2 or len(mean.points) % count or len(mean.faces) % count:
            raise ShapeStudioError("the model's phases do not fit its points")

    def shape_at(self, position: float, deviations: ArrayLike = ()) -> Surface:
        """The shape at a ``position`` from 0, the first phase, to T − 1, moved along the modes by ``deviations``."""
        return between_phases(self.joined.shape_at(deviations), len(self.phases), position)

    def reconstruct(self, cohort: PhaseCohort, subject: str) -> dict[str, Surface]:
        """The model's approximation of each of a subject's phases, in the subject's frame."""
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
    """Each phase keeps its own mean. A subject is aligned once, by all its phases, so their motion is kept."""
    chosen = phase_method(method, len(cohort.phases))
    return PhaseModel(cohort.phases, fit(cohort.joined, chosen, components, align, progress=progress))
