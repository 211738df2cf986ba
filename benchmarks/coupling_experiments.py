"""The two experiments of Dahiya and others, on the synthetic samples."""

from collections.abc import Mapping, Sequence

from shapestudio.analysis.evaluation.coupled import ScoredPrediction, scored
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.fitting.image.segment import segment
from shapestudio.fitting.surface.predict import predict
from shapestudio.fitting.surface.silhouette import silhouette_surface
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.models.coupled.registry import COUPLED_METHODS
from shapestudio.models.coupled.training import couple
from shapestudio.samples.hearts import HeartScan
from shapestudio.samples.teacups import TeacupSilhouette

Models = Mapping[str, CoupledModel]


def sample_models(
    cohorts: Mapping[str, Cohort],
    methods: Sequence[str] = tuple(COUPLED_METHODS),
    components: int | None = None,
    progress: Progress = SILENT,
) -> dict[str, CoupledModel]:
    """A model by each method. A sample's first structure is the observed one."""
    observed, *hidden = cohorts
    return {name: couple(cohorts, observed, hidden, name, components, part) for name, part in progress.split(methods)}


def teacup_experiment(
    models: Models, case: TeacupSilhouette, progress: Progress = SILENT
) -> dict[str, ScoredPrediction]:
    """The cup that each model finds from one silhouette, through its own basis and with no refinement."""
    outline = silhouette_surface(case.image)
    return {
        name: scored(predict(models[name], outline, None, False, part), case.truth)
        for name, part in progress.split(models)
    }


def heart_experiment(
    models: Models, case: HeartScan, with_click: bool = True, refine: bool = False, progress: Progress = SILENT
) -> dict[str, ScoredPrediction]:
    """The heart that each model finds in one scan. Without refinement, only the left ventricle looks at the image."""
    toward = case.toward if with_click else None
    return {
        name: scored(segment(models[name], case.image, case.seed, toward, refine, part), case.truth)
        for name, part in progress.split(models)
    }
