"""What a 3D view shows, as plain values."""

from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface

# The direction from the patient to the camera, and the direction that is up on the screen, in LPS.
VIEWS = {
    "Anterior": ((0, -1, 0), (0, 0, 1)),
    "Posterior": ((0, 1, 0), (0, 0, 1)),
    "Right": ((-1, 0, 0), (0, 0, 1)),
    "Left": ((1, 0, 0), (0, 0, 1)),
    "Superior": ((0, 0, 1), (0, -1, 0)),
    "Inferior": ((0, 0, -1), (0, -1, 0)),
}


def view_name(view: str, anatomical: bool) -> str:
    """What to call one of ``VIEWS``: its own name only if the shapes' axes are known to be the patient's."""
    direction = VIEWS[view][0]
    axis = int(np.abs(direction).argmax())
    return view if anatomical else f"From {'+' if direction[axis] > 0 else '−'}{'xyz'[axis]}"


@dataclass(frozen=True)
class ColourScale:
    """``title`` includes the unit; ``colour_map`` is one of matplotlib's."""

    title: str
    low: float
    high: float
    colour_map: str = "viridis"


@dataclass(frozen=True, eq=False)
class Layer:
    """A surface, or spheres for a point set.

    ``values`` colours its points: (M,) through the scene's scale, or (M, 3) bytes of red, green and blue.
    ``arrows`` (M, 3) are displacements, drawn at an even choice of its points.
    ``links`` (L, 2) are pairs of its points that are joined by lines; without ``dots``, only those are drawn.
    ``names`` has a text for each point, written beside it unless it is empty.
    """

    surface: Surface
    colour: str = "#d8b48c"
    opacity: float = 1.0
    values: Array | None = None
    arrows: Array | None = None
    links: Array | None = None
    dots: bool = True
    names: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Cell:
    """Layers that share a place in the grid. They turn about ``centre``; a click on them reports ``key``.

    In a figure, the ``heading`` of a row's first cell stands above that row.
    """

    layers: tuple[Layer, ...]
    label: str = ""
    centre: Array | None = None
    key: object = None
    heading: str = ""

    def pivot(self) -> Array:
        """``centre``, or else the middle of the layers' bounding box."""
        if self.centre is not None:
            return self.centre
        points = np.concatenate([layer.surface.points for layer in self.layers])
        return np.array([(axis.min() + axis.max()) / 2 for axis in points.T])

    def reach(self) -> float:
        """The distance from the pivot to the farthest point, in millimetres."""
        pivot = self.pivot()
        return max(float(lengths(layer.surface.points - pivot).max()) for layer in self.layers)


@dataclass(frozen=True, eq=False)
class Scene:
    """Cells in a grid, under one camera and one colour scale.

    A view keeps its zoom while ``framing`` stays equal, so that a moving shape does not make it jump. ``radius`` is
    the room for one cell, by default just enough. ``columns`` is by default whatever fills the view best.
    The shapes are ``anatomical`` if their axes are known to point to the patient's left, back and head.
    ``legend`` names the colours of a figure that has no colour scale.
    """

    cells: tuple[Cell, ...] = ()
    scale: ColourScale | None = None
    caption: str = ""
    framing: object = None
    radius: float | None = None
    columns: int | None = None
    anatomical: bool = False
    legend: tuple[tuple[str, str], ...] = ()
