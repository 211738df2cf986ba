"""The study's scans, and what its model finds in each."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.fitting.correction import correct
from shapestudio.fitting.image.segment import SegmentingModel, segment
from shapestudio.fitting.inversion import Correction, Prediction
from shapestudio.fitting.learned.appearance import Appearance
from shapestudio.fitting.learned.model import Calibration, TrainedModel, Validation
from shapestudio.fitting.learned.network import Network
from shapestudio.fitting.learned.patches import Sampling
from shapestudio.fitting.learned.prior import ShapePrior
from shapestudio.fitting.learned.probabilities import ProbabilityMap
from shapestudio.fitting.learned.segment import Segmentation
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.observations import Scan
from shapestudio.study.results.kind import ResultKind, Task
from shapestudio.study.results.models import COUPLED_MODEL, MODEL
from shapestudio.study.state import Options, Study
from shapestudio.study.status import fingerprint

SECTION = "Segmentations"
# Voxels along each axis that, with the grid, tell one scan from another.
_VOXELS_COMPARED = 64
_FINGERPRINTS: WeakKeyDictionary[Volume, str] = WeakKeyDictionary()


def scan_fingerprint(scan: Scan) -> str:
    """The scope of a scan's segmentation, so that it is never shown for another scan."""
    if scan.image not in _FINGERPRINTS:
        values = scan.image.values
        sample = values[tuple(slice(None, None, max(1, side // _VOXELS_COMPARED)) for side in values.shape)]
        _FINGERPRINTS[scan.image] = fingerprint(sample, scan.image.matrix)
    return _FINGERPRINTS[scan.image]


def scans_of(study: Study) -> dict[str, Scan]:
    """By their fingerprints, in the order in which they were opened."""
    return {scan_fingerprint(scan): scan for scan in study.all_scans}


def with_scans(study: Study, scans: Iterable[Scan]) -> Study:
    """The study with these scans too. Each takes the place of one with the same image."""
    return _holding(study, scans_of(study) | {scan_fingerprint(scan): scan for scan in scans})


def without_scan(study: Study, scope: str) -> Study:
    """The study less one scan and its segmentation."""
    results = {key: result for key, result in study.results.items() if key != SEGMENTATION.key(scope)}
    return _holding(
        replace(study, results=results), {key: scan for key, scan in scans_of(study).items() if key != scope}
    )


def segmenting_model(task: Task[Options]) -> SegmentingModel | None:
    """A trained model, else a coupled one, else that of the study's only structure. None while it is not fitted."""
    study, alone = task.study, list(task.single_structures.cohorts)
    if len(alone) > 1 or study.trained_file or study.coupled_file:
        return study.trained_file or study.coupled_file or task.value_of(COUPLED_MODEL)
    return task.value_of(MODEL, alone[0]) if alone else next(iter(study.models.values()), None)


def segment_scan(
    task: Task[bool], progress: Progress, show_step: Callable[[Mapping[str, Surface]], None] | None = None
) -> Prediction | str:
    """Fit the model to the scan. ``show_step`` is given the surfaces as they improve.

    A trained model's refusal is a result too, so that a batch goes on and a project remembers it.
    """
    model, scan = segmenting_model(task), scans_of(task.study).get(task.scope)
    if not (model and scan):
        raise ShapeStudioError("a segmentation needs a model and a scan")
    try:
        return segment(model, scan.image, scan.seed or None, scan.toward or None, task.options, progress, show_step)
    except ShapeStudioError as error:
        if isinstance(model, TrainedModel):
            return str(error)
        raise


@lru_cache(256)
def corrected(found: Prediction, corrections: tuple[Correction, ...]) -> Prediction:
    """A segmentation after its scan's corrections. Those of a structure that it lacks are passed over."""
    if not corrections:
        return found
    before, last = corrected(found, corrections[:-1]), corrections[-1]
    return (
        correct(before, last.point, last.structure, last.start or None) if last.structure in found.surfaces else before
    )


def _holding(study: Study, scans: Mapping[str, Scan]) -> Study:
    own = tuple(scans.values())
    return replace(study, scans=own[:-1], scan=own[-1] if own else None)


@lru_cache(2)
def _model_fingerprint(model: SegmentingModel) -> str:
    if isinstance(model, TrainedModel):
        return fingerprint(np.array(model.structures), model.prior.mean, *model.appearance.outliners[0].layers)
    if isinstance(model, ShapeModel):
        return fingerprint(np.array(model.structure), model.mean.points, model.basis)
    arrays = (array for part in model.parts for array in (part.mean.points, part.modes))
    return fingerprint(np.array(model.structures), *arrays)


def _inputs(task: Task[bool]) -> object:
    model, scan = segmenting_model(task), scans_of(task.study).get(task.scope)
    if not (model and scan):
        return ()
    return _model_fingerprint(model), scan.name, task.scope, scan.seed, scan.toward, task.options


# Its option says whether the fit is refined against the image.
SEGMENTATION = ResultKind[bool, Prediction | str](
    "segmentation",
    "Fitting the scan",
    inputs=_inputs,
    compute=segment_scan,
    stored={
        "Prediction": Prediction,
        "Segmentation": Segmentation,
        "Correction": Correction,
        "ProbabilityMap": ProbabilityMap,
        "TrainedModel": TrainedModel,
        "ShapePrior": ShapePrior,
        "Appearance": Appearance,
        "PatchSampling": Sampling,
        "Network": Network,
        "TrainedCalibration": Calibration,
        "TrainedValidation": Validation,
    },
    report="shapestudio.figures.report.segmentations:segmentation_chapters",
    section=SECTION,
)
