"""Loaded shapes through a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.executor import parallel_map
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.words import listed
from shapestudio.fitting.shape_check import check_shape
from shapestudio.geometry.mesh import finite_part
from shapestudio.geometry.numbering import points_numbered_like
from shapestudio.geometry.pieces import joined
from shapestudio.geometry.topology import is_closed, surface_radius
from shapestudio.models.shape_model import Reconstruction, ShapeModel
from shapestudio.study.quality.pieces import usable_surface
from shapestudio.study.shapes import Shape, by_structure
from shapestudio.study.steps.correspondence import onto_mean

# Natural logarithm of a ratio. A closed shape is taken for whole unless its size is this much nearer the region's.
_SAME_SIZE = 0.2


def reconstruct_shapes(
    model: ShapeModel, shapes: Sequence[Shape], progress: Progress = SILENT
) -> dict[str, Reconstruction]:
    """Approximate loaded shapes by a model.

    Parameters
    ----------
    model : ShapeModel
    shapes : sequence of Shape
        As ``read_shapes`` gives them. Where a subject has several structures, the model's own are taken. A raw shape is
        registered to the model's mean first, and is measured against that registration.
    progress : Progress

    Returns
    -------
    dict of str to Reconstruction
        By subject.

    Raises
    ------
    FileError
        For a shape that cannot be of the model's structure, unit or side.
    """
    own = shapes_of_model(model, shapes)
    found = parallel_map(lambda shape: _reconstruct(model, shape, progress.quiet()), own, progress, "Reconstructing")
    return dict(zip((shape.subject for shape in own), found, strict=True))


class Matched(NamedTuple):
    """A shape with the model's points, and the mended ``raw`` surface that they were laid on if it had other points."""

    surface: Surface
    raw: Surface | None


def matched(model: ShapeModel, shape: Shape, progress: Progress = SILENT) -> Matched:
    """The shape in the model's correspondence; of a whole shape, the model's region. A stranger is refused."""
    expected = model.shape_range
    if model.region and _is_whole(shape.surface, model.region.whole, model.mean):
        expected = replace(expected, mean=model.region.whole)
    corresponded = onto_mean(expected.mean, shape, progress)
    try:
        # Registration draws any shape toward the mean, so a raw one is judged as it came.
        is_raw = len(shape.surface.faces) and points_numbered_like(shape.surface, expected.mean) is None
        raw = usable_surface(shape, progress) if is_raw else None
        check_shape(expected, raw or corresponded)
        return Matched(model.corresponded(corresponded), raw)
    except ShapeStudioError as error:
        raise FileError(shape.source, str(error)) from None


def _is_whole(surface: Surface, whole: Surface, region: Surface) -> bool:
    """By its points if it corresponds; else by whether it is open as the region is, and failing that by its size."""
    for mean in (region, whole):
        if len(surface.points) == len(mean.points) and points_numbered_like(surface, mean) is not None:
            return mean is whole
    gaps = [abs(np.log(surface_radius(finite_part(surface)) / surface_radius(mean))) for mean in (whole, region)]
    return bool(gaps[0] < gaps[1] + _SAME_SIZE * is_closed(surface.faces))


def _reconstruct(model: ShapeModel, shape: Shape, progress: Progress) -> Reconstruction:
    surface = matched(model, shape, progress).surface
    try:
        return model.reconstruct(surface)
    except ShapeStudioError as error:
        raise FileError(shape.source, str(error)) from None


def shapes_of_model(model: ShapeModel, shapes: Sequence[Shape]) -> Sequence[Shape]:
    """One shape for each subject. Of a label map's several, that with the model's name, or else with its labels."""
    shapes = _joined_like(model, shapes)
    labelled = [shape for shape in shapes if model.labels and shape.labels == model.labels]
    everyone = len({shape.subject for shape in labelled}) == len({shape.subject for shape in shapes})
    return shapes_for(model.structure, labelled if everyone and model.structure not in by_structure(shapes) else shapes)


def _joined_like(model: ShapeModel, shapes: Sequence[Shape]) -> Sequence[Shape]:
    """For a model of several structures, each subject's as one shape."""
    structure, names, groups = model.structure, [part.structure for part in model.parts], by_structure(shapes)
    if not names or structure in groups or not set(names) <= set(groups):
        return shapes
    if not model.relative_pose:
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
    """One shape for each subject: its only one, or else that of this ``structure``."""
    first: dict[str, Shape] = {}
    for shape in shapes:
        if first.setdefault(shape.subject, shape) is not shape:
            if own := by_structure(shapes).get(structure):
                return own
            other = first[shape.subject]
            raise FileError(
                shape.source,
                f"gives a second shape for {shape.subject} ({other.structure} and {shape.structure}), "
                f"and neither is named {structure}; choose one (--label)",
            )
    return shapes
