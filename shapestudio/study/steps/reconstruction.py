"""Loaded shapes through a model."""

from collections.abc import Sequence
from dataclasses import replace

from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.executor import parallel_map
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.words import listed
from shapestudio.geometry.pieces import joined
from shapestudio.models.shape_model import Reconstruction, ShapeModel
from shapestudio.study.settings import EACH_ALIGNED
from shapestudio.study.shapes import Shape, by_structure
from shapestudio.study.steps.correspondence import onto_mean


def reconstruct_shapes(
    model: ShapeModel, shapes: Sequence[Shape], progress: Progress = SILENT
) -> dict[str, Reconstruction]:
    """Each subject's reconstruction. Where a subject has several structures, the model's own is taken.

    A raw shape is registered to the model's mean first, and is measured against that registration.
    """
    own = shapes_for(model.structure, _joined_like(model.structure, shapes))
    found = parallel_map(lambda shape: _reconstruct(model, shape, progress.quiet()), own, progress, "Reconstructing")
    return dict(zip((shape.subject for shape in own), found, strict=True))


def _reconstruct(model: ShapeModel, shape: Shape, progress: Progress) -> Reconstruction:
    corresponded = onto_mean(model.mean, shape, progress)
    try:
        return model.reconstruct(corresponded)
    except ShapeStudioError as error:
        raise FileError(shape.source, str(error)) from None


def _joined_like(structure: str, shapes: Sequence[Shape]) -> Sequence[Shape]:
    """For a model of several structures, each subject's as one shape."""
    names, groups = structure.removesuffix(EACH_ALIGNED).split("+"), by_structure(shapes)
    if len(names) < 2 or structure in groups or not set(names) <= set(groups):
        return shapes
    if structure.endswith(EACH_ALIGNED):
        raise ShapeStudioError(
            f"{structure} has no relative pose to put a subject's structures back in; fit each alone"
        )
    parts = [{shape.subject: shape for shape in groups[name]} for name in names]
    if lacking := dict.fromkeys(subject for own in parts for subject in own if any(subject not in p for p in parts)):
        raise ShapeStudioError(f"the model needs {listed(names)}, and one is missing for {listed(lacking)}")
    return [
        replace(first, structure=structure, surface=joined(own[subject].surface for own in parts))
        for subject, first in parts[0].items()
    ]


def shapes_for(structure: str, shapes: Sequence[Shape]) -> Sequence[Shape]:
    """One shape for each subject."""
    first: dict[str, Shape] = {}
    for shape in shapes:
        if first.setdefault(shape.subject, shape) is not shape:
            if own := by_structure(shapes).get(structure):
                return own
            other = first[shape.subject]
            raise FileError(
                shape.source,
                f"gives a second shape for {shape.subject} ({other.structure} and {shape.structure}), "
                f"and neither is named {structure}",
            )
    return shapes
