"""The fitted models. They are saved with a project, and fitted again whenever they are missing."""

from shapestudio.core.progress import Progress
from shapestudio.geometry.measurement.protocol import PROTOCOL_CLASSES
from shapestudio.models.coupled.model import CoupledModel, CoupledPart
from shapestudio.models.norms.reference import NORM_CLASSES
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.results.kind import ResultKind, Task
from shapestudio.study.settings import CouplingSettings
from shapestudio.study.state import Options


def coupling_of(task: Task[Options]) -> CouplingSettings:
    """The study's coupling settings, with the names of structures that have cohorts."""
    return task.study.pairing.among(list(task.single_structures.cohorts))


def coupling_inputs(task: Task[Options]) -> object:
    """The coupled structures' cohorts, and which of them is observed."""
    coupling = coupling_of(task)
    return task.status.of([coupling.observed, *coupling.hidden]).fingerprints, coupling.observed, coupling.hidden


def _couple(task: Task[None], progress: Progress) -> CoupledModel:
    from shapestudio.models.coupled.training import couple  # the window's start does not wait for it

    coupling, cohorts = coupling_of(task), task.single_structures.cohorts
    return couple(cohorts, coupling.observed, coupling.hidden, coupling.method, coupling.components or None, progress)


MODEL = ResultKind[None, ShapeModel](
    "model",
    "Fitting",
    inputs=lambda task: (task.cohort_fingerprint, task.study.settings),
    compute=lambda task, progress: task.study.settings.fit(task.cohort, progress),
    stored=PROTOCOL_CLASSES | NORM_CLASSES,
    disposable=True,
)

COUPLED_MODEL = ResultKind[None, CoupledModel](
    "coupled model",
    "Coupling",
    inputs=lambda task: (coupling_inputs(task), coupling_of(task)),
    compute=_couple,
    stored={"CoupledModel": CoupledModel, "CoupledPart": CoupledPart},
    report="shapestudio.figures.report.coupled:model_chapters",
    section="Coupled models",
    disposable=True,
)
