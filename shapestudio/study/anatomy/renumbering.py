"""Bring a mean shape that the user once marked into the numbering of today's cohort."""

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.geometry.anatomy.frames import mean_shape
from shapestudio.geometry.numbering import points_numbered_like


def numbered_like(marked: Surface, cohort: Cohort, progress: Progress = SILENT) -> Surface:
    """The ``marked`` shape, where it lies, with the cohort's points and faces. One of another mesh is registered."""
    points = points_numbered_like(marked, Surface(cohort.points[0], cohort.faces))
    if points is not None:
        return Surface(points, cohort.faces)
    if not (len(marked.faces) and len(cohort.faces)):
        raise ShapeStudioError(
            f"it is of {len(marked.points):,} points, and {cohort.structure} has {cohort.points.shape[1]:,}"
        )
    from shapestudio.correspondence.single import register

    return register({"shape": mean_shape(cohort)}, {"shape": marked}, progress=progress)["shape"]
