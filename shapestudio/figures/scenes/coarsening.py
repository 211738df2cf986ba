"""Fewer triangles for the screen. No result and no export is made from them."""

from dataclasses import replace

import numpy as np

from shapestudio.core.arrays import lengths
from shapestudio.core.shapes import Surface
from shapestudio.figures.scenes.scene import Layer
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.vectors import sums_by

_FACES_MEASURED = 5000


class Coarsening:
    """Merges the points that share a box of a grid. It then serves any shape of the same mesh, frame after frame."""

    def __init__(self, surface: Surface, most_faces: int) -> None:
        self.needed = len(surface.faces) > most_faces
        if not self.needed:
            return
        some = surface.faces[:: max(1, len(surface.faces) // _FACES_MEASURED)]
        twice_area = lengths(face_normals(surface.points, some)).mean() * len(surface.faces)
        # Each box that the surface crosses leaves about two triangles.
        box = np.sqrt(1.4 * twice_area / most_faces) or 1.0
        boxes = ((surface.points - surface.points.min(axis=0)) / box).astype(np.int64)
        _, self._first, self._merged = np.unique(boxes @ (2**42, 2**21, 1), return_index=True, return_inverse=True)
        self._sizes = np.bincount(self._merged)[:, None]
        faces = self._merged.take(surface.faces)
        a, b, c = faces.T
        self._faces = faces[(a != b) & (b != c) & (c != a)].astype(np.int32)

    def of(self, layer: Layer) -> Layer:
        if not self.needed:
            return layer
        points = sums_by(self._merged, layer.surface.points, len(self._first)) / self._sizes
        values, arrows = (None if each is None else each[self._first] for each in (layer.values, layer.arrows))
        return replace(layer, surface=Surface(points, self._faces), values=values, arrows=arrows)
