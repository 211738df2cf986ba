"""One shape's reconstructions at every number of components, so that a slider can run through them."""

from collections.abc import Iterable

import numpy as np

from shapestudio.core.arrays import lengths
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.models.fit import fit_each, most_components
from shapestudio.models.registry import method_named
from shapestudio.models.shape_model import Reconstruction, ShapeModel
from shapestudio.study.settings import Settings

# Models held at once; each is as large as that many meshes per component.
_MODELS_AT_ONCE = 8
_SAME_SHAPE = 1e-4  # of the size; allows for coordinates that were rounded in a file


def reconstruction_series(
    training: Cohort, shape: Surface, settings: Settings, top: int, progress: Progress = SILENT
) -> list[Reconstruction]:
    """Entry L - 1 comes from a model fitted with L components, up to ``top`` or as far as the cohort supports."""
    counts = range(1, min(top, most_components(training, settings.method)) + 1)
    if method_named(settings.method).nested or not counts:
        return truncation_series(settings.with_components(top).fit(training, progress), shape)
    by_count = []
    for start, part in progress.split(range(0, len(counts), _MODELS_AT_ONCE)):
        some = counts[start : start + _MODELS_AT_ONCE]
        models = fit_each(training, settings.method, some, settings.alignment, settings.centred, part)
        by_count += [model.reconstruct(shape) for model in models]
    return by_count


def truncation_series(model: ShapeModel, shape: Surface) -> list[Reconstruction]:
    """Entry L - 1 comes from the first L components of a ``model`` whose training shapes are not at hand."""
    return [model.truncated(count).reconstruct(shape) for count in range(1, model.components + 1)]


def reconstruct_cohort(
    cohort: Cohort, subjects: Iterable[str], settings: Settings, leave_out: bool, progress: Progress = SILENT
) -> dict[str, Reconstruction]:
    """These subjects from the cohort's model or, with ``leave_out``, each from a model of the others."""
    whole = None if leave_out else settings.fit(cohort, progress.quiet())
    found = {}
    for subject in progress.track(list(subjects), "Reconstructing"):
        model = whole or settings.fit(cohort.without_person(subject), progress.quiet())
        found[subject] = model.reconstruct(cohort.surface(subject))
    return found


def twin_in(cohort: Cohort, shape: Surface) -> str | None:
    """The subject that has this very shape, in any pose. A dropped file may be a training subject under a new name."""
    radii = lengths(shape.points - shape.points.mean(axis=0))
    for subject, points in zip(cohort.subjects, cohort.points, strict=True):
        if np.abs(lengths(points - points.mean(axis=0)) - radii).max() <= _SAME_SHAPE * radii.max():
            return subject
    return None
