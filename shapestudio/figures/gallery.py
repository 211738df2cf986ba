"""Many subjects under one camera."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.figures.scene import Cell, Layer
from shapestudio.geometry.mesh import face_normals, finite_part
from shapestudio.geometry.vectors import radius_of, sums_by

# About what software OpenGL draws in a fluid frame.
_TRIANGLE_BUDGET = 160_000


def matching_colours(points: Array) -> Array:
    """(M, 3) bytes that tell the points of a template apart: a smooth tint, with patches that show any sliding."""
    centred = points - points.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1]
    position = (along - along.min(axis=0)) / np.maximum(np.ptp(along, axis=0), 1e-300)
    waves = np.sin(along * 5.0 / max(radius_of(centred), 1e-300)).prod(axis=1, keepdims=True)
    return (255 * (0.25 + 0.75 * position) * (0.86 + 0.14 * np.tanh(8 * waves))).astype(np.uint8)


def light_cells(cells: Sequence[Cell], progress: Progress = SILENT) -> tuple[Cell, ...]:
    """The cells as they can be drawn quickly: finite, and coarser where there would be too many triangles."""
    share = _TRIANGLE_BUDGET // max(sum(len(cell.layers) for cell in cells), 1)
    lightened = (
        replace(cell, layers=tuple(layer for each in cell.layers if len((layer := _light(each, share)).surface.points)))
        for cell in progress.track(cells)
    )
    return tuple(cell for cell in lightened if cell.layers)


def _light(layer: Layer, most_faces: int) -> Layer:
    surface = finite_part(layer.surface)
    if len(surface.faces) <= most_faces:
        return replace(layer, surface=surface)
    # Points that share a box of a grid merge. Each box that the surface crosses leaves about two triangles.
    box = np.sqrt(1.4 * lengths(face_normals(surface.points, surface.faces)).sum() / most_faces) or 1.0
    boxes = ((surface.points - surface.points.min(axis=0)) / box).astype(np.int64)
    _, first, merged = np.unique(boxes @ (2**42, 2**21, 1), return_index=True, return_inverse=True)
    points = sums_by(merged, surface.points, len(first)) / np.bincount(merged)[:, None]
    faces = merged[surface.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    return replace(layer, surface=Surface(points, faces), values=None if layer.values is None else layer.values[first])
