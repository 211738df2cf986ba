"""Loaded shapes through a model."""

from collections.abc import Sequence

from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.models.shape_model import Reconstruction, ShapeModel
from shapestudio.study.shapes import Shape, by_structure


def reconstruct_shapes(
    model: ShapeModel, shapes: Sequence[Shape], progress: Progress = SILENT
) -> dict[str, Reconstruction]:
    """Each subject's reconstruction. Where a subject has several structures, the model's own is taken."""
    found = {}
    for shape in progress.track(shapes_for(model.structure, shapes), "Reconstructing"):
        try:
            found[shape.subject] = model.reconstruct(shape.surface)
        except ShapeStudioError as error:
            raise FileError(shape.source, str(error)) from None
    return found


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
