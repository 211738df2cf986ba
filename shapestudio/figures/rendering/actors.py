"""The VTK actors that draw one layer of a scene."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkGlyph3D
from vtkmodules.vtkFiltersSources import vtkArrowSource
from vtkmodules.vtkRenderingCore import vtkActor, vtkPolyDataMapper

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Surface
from shapestudio.figures.colours import ARROW_COLOUR
from shapestudio.figures.scenes.coarsening import Coarsening
from shapestudio.figures.scenes.scene import Layer
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.polydata import to_polydata
from shapestudio.geometry.sampling import spread_order

_MAX_ARROWS = 350
# Arrows are spread among about this many points, which is quicker than among all and looks the same.
_ARROW_CANDIDATES = 8 * _MAX_ARROWS
# In pixels: the points of a set would span the first if packed in a square, but each stays between the other two.
_POINT_SET_PIXELS, _MIN_POINT_PIXELS, _MAX_POINT_PIXELS = 200, 4, 13
_LINK_PIXELS = 3


class LayerActor:
    """The actors of one layer."""

    def __init__(self, renderer: Any, table: Any) -> None:
        self.faces = np.empty((0, 3), np.int32)
        self._point_count = 0
        self._layer: Layer | None = None
        self._renderer = renderer
        self._mesh = vtkPolyData()
        self._mapper = vtkPolyDataMapper()
        self._mapper.SetInputData(self._mesh)
        self._mapper.SetLookupTable(table)
        self._mapper.UseLookupTableScalarRangeOn()
        self.actor = self._new_actor(self._mapper)
        self._arrows: _Arrows | None = None
        self._links: _Links | None = None

    def holds_mesh_of(self, layer: Layer) -> bool:
        """Whether the layer has the triangles of the last one, so that showing it only moves the points."""
        return len(layer.surface.points) == self._point_count and np.array_equal(layer.surface.faces, self.faces)

    def show(self, layer: Layer, max_faces: int) -> None:
        """Draw the layer, coarsened to about ``max_faces`` triangles if it has more."""
        if layer is self._layer:
            return
        self._layer = layer
        if is_new := not self.holds_mesh_of(layer):
            self.faces, self._point_count = layer.surface.faces, len(layer.surface.points)
            self._coarsening = Coarsening(layer.surface, max_faces)
        layer = self._coarsening.of(layer)
        surface = layer.surface
        if is_new:
            self._mesh.DeepCopy(to_polydata(surface))
        self._mesh.SetPoints(_vtk_points(surface.points))
        normals = vertex_normals(surface.points, surface.faces)
        data = self._mesh.GetPointData()
        data.SetNormals(_vtk_array(normals) if len(surface.faces) else None)
        data.SetScalars(None if layer.values is None else _vtk_array(layer.values))
        self._mapper.SetScalarVisibility(layer.values is not None)
        material = self.actor.GetProperty()
        material.SetColor(to_rgb(layer.colour))
        material.SetOpacity(layer.opacity)
        material.SetBackfaceCulling(layer.opacity < 1)
        material.SetRenderPointsAsSpheres(not len(surface.faces))
        material.SetPointSize(
            np.clip(_POINT_SET_PIXELS / np.sqrt(len(surface.points)), _MIN_POINT_PIXELS, _MAX_POINT_PIXELS)
        )
        self.actor.SetPickable(layer.opacity > 0.5 or layer.values is not None)
        self.actor.SetVisibility(layer.dots)
        if layer.links is not None:
            self._links = self._links or _Links(self._new_actor(vtkPolyDataMapper()))
            self._links.show(surface.points, layer.links, layer.colour)
        elif self._links:
            self._links.actor.VisibilityOff()
        if layer.arrows is not None:
            self._arrows = self._arrows or _Arrows(self._new_actor(vtkPolyDataMapper()))
            self._arrows.show(surface, normals, layer.arrows)
        elif self._arrows:
            self._arrows.actor.VisibilityOff()

    def hide(self) -> None:
        """Draw nothing, but keep the mesh for the next layer."""
        self._layer = None
        for actor in self._actors():
            actor.VisibilityOff()

    def move_to(self, position: Array) -> None:
        """Shift the layer by this many millimetres from its own frame."""
        for actor in self._actors():
            actor.SetPosition(position)

    def _actors(self) -> list[Any]:
        return [self.actor, *(each.actor for each in (self._arrows, self._links) if each)]

    def _new_actor(self, mapper: Any) -> Any:
        actor = vtkActor()
        actor.SetMapper(mapper)
        material = actor.GetProperty()
        material.SetAmbient(0.3)
        material.SetDiffuse(0.8)
        material.SetSpecular(0.16)
        material.SetSpecularPower(28)
        self._renderer.AddActor(actor)
        return actor


class _Links:
    def __init__(self, actor: Any) -> None:
        self.actor = actor
        self._lines = vtkPolyData()
        actor.GetMapper().SetInputData(self._lines)
        actor.GetProperty().SetLineWidth(_LINK_PIXELS)
        actor.GetProperty().LightingOff()
        actor.PickableOff()

    def show(self, points: Array, links: Array, colour: str) -> None:
        cells = vtkCellArray()
        cells.SetData(2, numpy_to_vtkIdTypeArray(np.asarray(links, np.int64).ravel(), deep=True))
        self._lines.SetPoints(_vtk_points(points))
        self._lines.SetLines(cells)
        self.actor.GetProperty().SetColor(to_rgb(colour))
        self.actor.VisibilityOn()


class _Arrows:
    def __init__(self, actor: Any) -> None:
        self.actor = actor
        self._tails = vtkPolyData()
        self._chosen = np.empty(0, int)
        self._point_count = 0
        self._shape = vtkArrowSource()
        self._shape.SetShaftRadius(0.035)
        self._shape.SetTipRadius(0.11)
        self._glyphs = vtkGlyph3D()
        self._glyphs.SetInputData(self._tails)
        self._glyphs.SetSourceConnection(self._shape.GetOutputPort())
        self._glyphs.SetScaleModeToScaleByVector()
        actor.GetMapper().SetInputConnection(self._glyphs.GetOutputPort())
        actor.GetMapper().ScalarVisibilityOff()
        actor.GetProperty().SetColor(to_rgb(ARROW_COLOUR))
        actor.PickableOff()

    def show(self, surface: Surface, normals: Array, vectors: Array) -> None:
        if self._point_count != len(vectors):
            self._point_count, self._chosen = len(vectors), _spread_out(surface.points)
        points, normals, vectors = (array[self._chosen] for array in (surface.points, normals, vectors))
        # An arrow that points inward ends on the surface; starting there would hide it.
        inward = (normals * vectors).sum(axis=1, keepdims=True) < 0
        self._tails.SetPoints(_vtk_points(points - inward * vectors))
        self._tails.GetPointData().SetVectors(_vtk_array(vectors))
        self.actor.VisibilityOn()


def _spread_out(points: Array) -> Array:
    step = max(1, len(points) // _ARROW_CANDIDATES)
    return step * spread_order(points[::step], _MAX_ARROWS)


def _vtk_array(values: Array) -> Any:
    return numpy_to_vtk(np.ascontiguousarray(values, np.uint8 if values.dtype == np.uint8 else np.float32), deep=True)


def _vtk_points(points: Array) -> Any:
    result = vtkPoints()
    result.SetData(_vtk_array(points))
    return result
