"""Many subjects under one camera."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.progress import SILENT, Progress
from shapestudio.figures.scenes.coarsening import Coarsening
from shapestudio.figures.scenes.scene import Cell, Layer
from shapestudio.geometry.mesh import finite_part
from shapestudio.geometry.vectors import radius_of

# About what software OpenGL draws in a fluid frame.
_TRIANGLE_BUDGET = 120_000
# The share by which a gallery's shapes may grow before it is laid out again. A cell's margin is about as wide.
_SIZE_STEP = 0.04
# Radians for each radius of the shape, which gives about three patches across it.
_PATCH_FREQUENCY = 5.0
# The darkest that a channel gets, the contrast between the patches, and the sharpness of their edges.
_MIN_TINT, _PATCH_CONTRAST, _PATCH_SHARPNESS = 0.25, 0.14, 8


def matching_colours(points: Array) -> Array:
    """(M, 3) bytes that tell the points of a template apart: a smooth tint, with patches that show any sliding."""
    centred = points - points.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1]
    position = (along - along.min(axis=0)) / np.maximum(np.ptp(along, axis=0), 1e-300)
    waves = np.sin(along * _PATCH_FREQUENCY / max(radius_of(centred), 1e-300)).prod(axis=1, keepdims=True)
    tint = _MIN_TINT + (1 - _MIN_TINT) * position
    shade = 1 - _PATCH_CONTRAST + _PATCH_CONTRAST * np.tanh(_PATCH_SHARPNESS * waves)
    return (255 * tint * shade).astype(np.uint8)


def light_cells(cells: Sequence[Cell], progress: Progress = SILENT) -> tuple[Cell, ...]:
    """The cells as they can be drawn quickly: finite, and coarser where there would be too many triangles."""
    share = _TRIANGLE_BUDGET // max(sum(len(cell.layers) for cell in cells), 1)
    lightened = (
        replace(cell, layers=tuple(layer for each in cell.layers if len((layer := _light(each, share)).surface.points)))
        for cell in progress.track(cells)
    )
    return tuple(cell for cell in lightened if cell.layers)


def gallery_framing(cells: Sequence[Cell]) -> object:
    """A gallery's ``framing``. It changes when the shapes grow, so that none reaches down to its label."""
    reach = max((cell.reach() for cell in cells), default=0.0) or 1.0
    return tuple(cell.key for cell in cells), round(math.log(reach) / _SIZE_STEP)


def _light(layer: Layer, max_faces: int) -> Layer:
    layer = replace(layer, surface=finite_part(layer.surface))
    return Coarsening(layer.surface, max_faces).of(layer)
