"""One subject onto existing templates."""

from collections.abc import Mapping, Sequence

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import parallel_map, serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.registration import best_rotation, place
from shapestudio.correspondence.target import sampled
from shapestudio.correspondence.template import Template

Pairs = Sequence[tuple[Array, Array]] | Array


@serial_blas
def register(
    templates: Mapping[str, Surface],
    surfaces: Mapping[str, Surface],
    landmarks: Pairs = (),
    progress: Progress = SILENT,
) -> dict[str, Surface]:
    """The templates laid on one subject's raw ``surfaces``, in the subject's frame and unit.

    The templates share a frame, and the subject may lack some of them. Each of ``landmarks`` is a point on the
    templates and the same place on the subject.
    """
    if not surfaces:
        raise ShapeStudioError("there is no surface to register")
    for name in surfaces:
        if name not in templates:
            raise ShapeStudioError(f"there is no template for {name}, only for {', '.join(templates)}")
        if not len(templates[name].faces):
            raise ShapeStudioError(f"the template for {name} is a point set, and registration needs triangles")
    pairs = np.asarray(landmarks, float) if len(landmarks) else np.empty((0, 2, 3))
    if pairs.shape[1:] != (2, 3) or not np.isfinite(pairs).all():
        raise ShapeStudioError("each landmark must be a pair of points, with three finite coordinates each")

    prepared = {
        name: Template(templates[name], progress) for name in progress.part(0, 0.2).track(surfaces, "Registering")
    }
    targets = {name: sampled(surface) for name, surface in surfaces.items()}
    placed = place(prepared, targets, pairs, best_rotation(prepared, targets, pairs, True, progress))
    fits = parallel_map(lambda name: placed[name].fitted(progress, surfaces[name]), surfaces, progress.part(0.3, 1))
    return dict(zip(surfaces, fits, strict=True))
