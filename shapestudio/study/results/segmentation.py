"""The study's coupled model, fitted to its scan."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.fitting.image.segment import segment
from shapestudio.fitting.inversion import Prediction
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.study.observations import Scan
from shapestudio.study.results.kind import ResultKind, Task
from shapestudio.study.results.models import COUPLED_MODEL
from shapestudio.study.state import Study
from shapestudio.study.status import fingerprint

# Voxels along each axis that, with the grid, tell one scan from another.
_VOXELS_COMPARED = 64


def scan_fingerprint(scan: Scan) -> str:
    """The scope of a scan's segmentation, so that it is never shown for another scan."""
    values = scan.image.values
    sample = values[tuple(slice(None, None, max(1, side // _VOXELS_COMPARED)) for side in values.shape)]
    return fingerprint(sample, scan.image.matrix)


def with_new_scan(study: Study, scan: Scan) -> Study:
    """The study with this scan in place of its own, and without the old one's segmentation."""
    kept = {(tag, scope): result for (tag, scope), result in study.results.items() if tag != SEGMENTATION.tag}
    return replace(study, scan=scan, results=kept)


def segment_scan(
    task: Task[bool], progress: Progress, show_step: Callable[[Mapping[str, Surface]], None] | None = None
) -> Prediction:
    """Fit the model to the scan. ``show_step`` is given the surfaces as they improve."""
    model, scan = _model(task), task.study.scan
    if not (model and scan):
        raise ShapeStudioError("a segmentation needs a coupled model and a scan")
    return segment(model, scan.image, scan.seed, scan.toward or None, task.options, progress, show_step)


def _model(task: Task[bool]) -> CoupledModel | None:
    return task.study.coupled_file or task.value_of(COUPLED_MODEL)


@lru_cache(2)
def _model_fingerprint(model: CoupledModel) -> str:
    arrays = (array for part in model.parts for array in (part.mean.points, part.modes))
    return fingerprint(np.array(model.structures), *arrays)


def _inputs(task: Task[bool]) -> object:
    model, scan = _model(task), task.study.scan
    if not (model and scan):
        return ()
    return _model_fingerprint(model), scan.name, scan_fingerprint(scan), scan.seed, scan.toward, task.options


# Its option says whether the fit is refined against the image.
SEGMENTATION = ResultKind[bool, Prediction](
    "segmentation", "Fitting the scan", inputs=_inputs, compute=segment_scan, stored={"Prediction": Prediction}
)
