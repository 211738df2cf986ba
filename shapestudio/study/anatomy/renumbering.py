"""Bring a mean shape that the user once marked into the numbering of today's cohort."""

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.geometry.anatomy.frames import mean_shape
from shapestudio.geometry.numbering import points_numbered_like
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.vectors import radius_of

# The Procrustes distance, in radii, beyond which two mean shapes are not of one structure.
_MAX_DIFFERENCE = 0.25


def numbered_like(marked: Surface, cohort: Cohort, progress: Progress = SILENT) -> Surface:
    """The ``marked`` shape, where it lies, with the cohort's points and faces. One of another mesh is registered.

    Raises
    ------
    ShapeStudioError
        If it is not of the cohort's structure.
    """
    mean = mean_shape(cohort)
    points = points_numbered_like(marked, mean)
    if points is not None and _are_alike(mean.with_points(points), mean):
        return mean.with_points(points)
    if len(marked.faces) and len(mean.faces):
        from shapestudio.correspondence.single import register

        fit = register({"shape": mean}, {"shape": marked}, progress=progress)["shape"]
        if _are_alike(fit, mean):
            return fit
    raise ShapeStudioError(f"it was set on a shape that is unlike the mean {cohort.structure}, or of the other side")


def _are_alike(shape: Surface, mean: Surface) -> bool:
    aligned = best_pose(shape.points, mean.points, "similarity").apply(shape.points)
    return radius_of(aligned - mean.points) < _MAX_DIFFERENCE * radius_of(mean.points)
