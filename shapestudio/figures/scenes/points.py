"""A set of landmarks, with their names and links."""

from collections.abc import Collection

import numpy as np
from matplotlib.colors import to_rgba_array

from shapestudio.analysis.morphometrics.point_names import point_names
from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.figures.colours import SERIES
from shapestudio.figures.scenes.scene import Cell, Layer, Scene

# More names than this would hide the points.
_MAX_NAMED = 150


def point_scene(cohort: Cohort, points: Array, marked: Collection[int], caption: str, note: str = "") -> Scene:
    """``points`` (M, 3) of the ``cohort``. The ``marked`` have another colour, and ``note`` after their names."""
    is_marked = np.isin(np.arange(len(points)), list(marked))
    colours = (255 * to_rgba_array(SERIES[:2])[is_marked.astype(int), :3]).astype(np.uint8)
    names = tuple(
        name + note if own else name if len(points) <= _MAX_NAMED else ""
        for name, own in zip(point_names(cohort), is_marked, strict=True)
    )
    layer = Layer(Surface(points), SERIES[0], values=colours, links=cohort.links, names=names)
    return Scene((Cell((layer,)),), caption=caption, framing=("points", cohort.structure))
