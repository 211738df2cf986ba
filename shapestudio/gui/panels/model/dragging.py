"""Drag points of a model's shape, and the most likely shape follows."""

from collections.abc import Callable

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.fitting.completion.dragging import drag
from shapestudio.gui.viewport.view import Grip
from shapestudio.models.shape_model import ShapeModel


class Dragging:
    """Points stay where they were let go, so that a shape can be built up from several."""

    def __init__(self, model: ShapeModel, start: Array, moved: Callable[[Array], object]) -> None:
        self.held: dict[int, Array] = {}
        self.grip = Grip(self._grab, self._move)
        self._model, self._start, self._moved = model, np.array(start), moved
        self._points = model.shape_at(start).points
        self._index, self._offset = 0, np.zeros(3)

    def _grab(self, position: Array) -> None:
        self._index = int(lengths(self._points - position).argmin())
        self._offset = self._points[self._index] - position

    def _move(self, position: Array) -> None:
        self.held[self._index] = position + self._offset
        found = drag(self._model, self.held, self._start)
        self._points = found.surface.points
        self._moved(found.deviations)
