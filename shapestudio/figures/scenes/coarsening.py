"""Fewer triangles for the screen. No result and no export is made from them."""

from dataclasses import replace

import numpy as np

from shapestudio.core.arrays import lengths
from shapestudio.core.shapes import Surface
from shapestudio.figures.scenes.scene import Layer
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.vectors import sums_by

_FACES_MEASURED = 5000
# A slanting surface crosses about this many boxes for each box face of its area.
_BOXES_CROSSED = 1.4


class Coarsening:
    """Merges the points that share a box of a grid. It then serves any shape of the same mesh, frame after frame."""

    def __init__(self, surface: Surface, max_faces: int) -> None:
        self.needed = len(surface.faces) > max_faces
        if not self.needed:
            return
        some = surface.faces[:: max(1, len(surface.faces) // _FACES_MEASURED)]
        twice_area = lengths(face_normals(surface.points, some)).mean() * len(surface.faces)
        # Each box that the surface crosses leaves about two triangles.
        box = np.sqrt(_BOXES_CROSSED * twice_area / max_faces) or 1.0
        boxes = ((surface.points - surface.points.min(axis=0)) / box).astype(np.int64)
        box_numbers = boxes @ (2**42, 2**21, 1)  # 21 bits for each axis
        _, self._first, self._merged = np.unique(box_numbers, return_index=True, return_inverse=True)
        self._sizes = np.bincount(self._merged)[:, None]
        faces = self._merged.take(surface.faces)
        a, b, c = faces.T
        self._faces = faces[(a != b) & (b != c) & (c != a)].astype(np.int32)

    def of(self, layer: Layer) -> Layer:
        """The layer with its points merged. It must have the mesh that this was made for."""
        if not self.needed:
            return layer
        points = sums_by(self._merged, layer.surface.points, len(self._first)) / self._sizes
        values, arrows = (None if each is None else each[self._first] for each in (layer.values, layer.arrows))
        links = None if layer.links is None else self._merged[layer.links]
        return replace(layer, surface=Surface(points, self._faces), values=values, arrows=arrows, links=links, names=())
