"""Draws scenes in one VTK renderer, reusing its actors from frame to frame."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkLookupTable, vtkPoints
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkGlyph3D
from vtkmodules.vtkFiltersSources import vtkArrowSource
from vtkmodules.vtkRenderingCore import vtkActor, vtkCellPicker, vtkLight, vtkPolyDataMapper

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Surface
from shapestudio.figures.scene import VIEWS, Cell, ColourScale, Layer, Scene
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.polydata import to_polydata
from shapestudio.geometry.sampling import spread_order

_MOST_ARROWS = 350
# Kept clear for the caption and the colour scale.
_HEADER_PIXELS, _FOOTER_PIXELS = 26, 48
# Few shapes fill their bounding sphere, so the cells of a grid can stand closer than it is wide.
_CELL_WIDTH, _CELL_HEIGHT = 1.95, 1.9
# (position relative to the camera, intensity): a key light and a fill.
_LIGHTS = (((0.35, 0.5, 1.0), 0.72), ((-0.8, -0.35, 0.6), 0.36))


class Stage:
    """The cells stand in a plane that faces the camera, so each turns about its own centre as the camera orbits."""

    def __init__(self, renderer: Any) -> None:
        self.renderer = renderer
        self.scene = Scene()
        self._props: list[_Prop] = []
        self._cell_of_prop: list[int] = []
        self._pivots = np.empty((0, 3))
        self._places = np.empty((0, 2))
        self._radius = self._aspect = self._room = 1.0
        self._lift = 0.0
        self._table = vtkLookupTable()
        self.camera.ParallelProjectionOn()
        renderer.RemoveAllLights()
        for position, intensity in _LIGHTS:
            light = vtkLight()
            light.SetLightTypeToCameraLight()
            light.SetPosition(position)
            light.SetIntensity(intensity)
            renderer.AddLight(light)
        renderer.AddObserver("StartEvent", lambda *_: self._place_cells())
        self.look_from("Anterior")

    @property
    def camera(self) -> Any:
        return self.renderer.GetActiveCamera()

    def show(self, scene: Scene) -> None:
        before, self.scene = self.scene, scene
        if scene.scale and scene.scale != before.scale:
            self._set_scale(scene.scale)
        layers = [(index, layer) for index, cell in enumerate(scene.cells) for layer in cell.layers]
        self._props += [_Prop(self.renderer, self._table) for _ in range(len(layers) - len(self._props))]
        for prop, (_, layer) in zip(self._props, layers, strict=False):
            prop.show(layer)
        for prop in self._props[len(layers) :]:
            prop.hide()
        self._cell_of_prop = [index for index, _ in layers]
        self._pivots = np.reshape([cell.pivot() for cell in scene.cells], (-1, 3))
        if scene.framing is None or scene.framing != before.framing or len(scene.cells) != len(before.cells):
            self._radius = scene.radius or max((cell.reach() for cell in scene.cells), default=0.0) or 1.0
            self.fit_to_view()

    def resize(self, width: int, height: int) -> None:
        self._room = max(1 - (_HEADER_PIXELS + _FOOTER_PIXELS) / height, 0.5)
        self._aspect = width / (height * self._room)
        self._lift = (_FOOTER_PIXELS - _HEADER_PIXELS) / height
        self.fit_to_view()

    def fit_to_view(self) -> None:
        """Lay the grid out for the view's present shape, and zoom to it."""
        count = max(len(self.scene.cells), 1)

        def half_height(columns: int) -> float:
            return max(-(-count // columns) * _CELL_HEIGHT, columns * _CELL_WIDTH / self._aspect) / 2

        columns = min(self.scene.columns or min(range(1, count + 1), key=half_height), count)
        rows, across = np.divmod(np.arange(len(self.scene.cells)), columns)
        places = [(across - (columns - 1) / 2) * _CELL_WIDTH, ((count - 1) // columns / 2 - rows) * _CELL_HEIGHT]
        zoom = 1.03 * half_height(columns) / self._room
        self._places = self._radius * (np.stack(places, axis=1) + np.array([0, self._lift * zoom]))
        toward_camera = self.axes()[2]
        self.camera.SetFocalPoint(0, 0, 0)
        self.camera.SetPosition(20 * self._radius * count * toward_camera)
        self.camera.SetParallelScale(self._radius * zoom)

    def look_from(self, side: str) -> None:
        direction, up = VIEWS[side]
        self.camera.SetPosition(np.array(self.camera.GetFocalPoint()) + self.camera.GetDistance() * np.array(direction))
        self.camera.SetViewUp(up)

    def axes(self) -> Array:
        """Rows: the screen's right, its up, and the way out of it, in LPS."""
        matrix = self.camera.GetViewTransformMatrix()
        return np.array([[matrix.GetElement(row, column) for column in range(3)] for row in range(3)])

    def view_per_mm(self) -> float:
        """The share of the view's height that one millimetre takes."""
        return 0.5 / self.camera.GetParallelScale()

    def label_places(self) -> Array:
        """(cells, 2) just under each cell, right and up from the view's centre, in view heights."""
        below = self._places - (0, 0.44 * _CELL_HEIGHT * self._radius)
        return (below - self.axes()[:2] @ self.camera.GetFocalPoint()) * self.view_per_mm()

    def label_width(self) -> float:
        return _CELL_WIDTH * self._radius * self.view_per_mm()

    def pick(self, x: float, y: float) -> tuple[Cell, Array] | None:
        """The cell under a pixel counted from the bottom left, and the point hit, in that cell's own frame."""
        self._place_cells()
        picker = vtkCellPicker()
        picker.SetTolerance(0.0 if all(len(prop.faces) for prop in self._props[: len(self._cell_of_prop)]) else 0.006)
        picker.Pick(x, y, 0, self.renderer)
        for prop, index in zip(self._props, self._cell_of_prop, strict=False):
            if picker.GetActor() is prop.actor:
                return self.scene.cells[index], np.subtract(picker.GetPickPosition(), prop.actor.GetPosition())
        return None

    def _place_cells(self) -> None:
        positions = self._places @ self.axes()[:2] - self._pivots
        for prop, index in zip(self._props, self._cell_of_prop, strict=False):
            prop.move_to(positions[index])
        self.renderer.ResetCameraClippingRange()

    def _set_scale(self, scale: ColourScale) -> None:
        colours = colormaps[scale.colour_map](np.linspace(0, 1, 256), bytes=True)
        self._table.SetTable(numpy_to_vtk(colours, deep=True))
        self._table.SetTableRange(scale.low, max(scale.high, np.nextafter(scale.low, np.inf)))


class _Prop:
    """The actors of one layer."""

    def __init__(self, renderer: Any, table: Any) -> None:
        self.faces = np.empty((0, 3), np.int32)
        self._layer: Layer | None = None
        self._renderer = renderer
        self._mesh = vtkPolyData()
        self._mapper = vtkPolyDataMapper()
        self._mapper.SetInputData(self._mesh)
        self._mapper.SetLookupTable(table)
        self._mapper.UseLookupTableScalarRangeOn()
        self.actor = self._new_actor(self._mapper)
        self._arrows: _Arrows | None = None

    def show(self, layer: Layer) -> None:
        if layer is self._layer:
            return
        self._layer, surface = layer, layer.surface
        if len(surface.points) != self._mesh.GetNumberOfPoints() or not np.array_equal(surface.faces, self.faces):
            self.faces = surface.faces
            self._mesh.DeepCopy(to_polydata(surface))
        self._mesh.SetPoints(_vtk_points(surface.points))
        normals = vertex_normals(surface.points, surface.faces)
        data = self._mesh.GetPointData()
        data.SetNormals(_vtk_array(normals) if len(surface.faces) else None)
        data.SetScalars(None if layer.values is None else _vtk_array(layer.values))
        self._mapper.SetScalarVisibility(layer.values is not None)
        look = self.actor.GetProperty()
        look.SetColor(to_rgb(layer.colour))
        look.SetOpacity(layer.opacity)
        look.SetBackfaceCulling(layer.opacity < 1)
        look.SetRenderPointsAsSpheres(not len(surface.faces))
        look.SetPointSize(np.clip(200 / np.sqrt(len(surface.points)), 4, 13))
        self.actor.SetPickable(layer.opacity > 0.5 or layer.values is not None)
        self.actor.VisibilityOn()
        if layer.arrows is not None:
            self._arrows = self._arrows or _Arrows(self._new_actor(vtkPolyDataMapper()))
            self._arrows.show(surface, normals, layer.arrows)
        elif self._arrows:
            self._arrows.actor.VisibilityOff()

    def hide(self) -> None:
        self._layer = None
        for actor in self._actors():
            actor.VisibilityOff()

    def move_to(self, position: Array) -> None:
        for actor in self._actors():
            actor.SetPosition(position)

    def _actors(self) -> list[Any]:
        return [self.actor, self._arrows.actor] if self._arrows else [self.actor]

    def _new_actor(self, mapper: Any) -> Any:
        actor = vtkActor()
        actor.SetMapper(mapper)
        look = actor.GetProperty()
        look.SetAmbient(0.3)
        look.SetDiffuse(0.8)
        look.SetSpecular(0.16)
        look.SetSpecularPower(28)
        self._renderer.AddActor(actor)
        return actor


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
        actor.GetProperty().SetColor(to_rgb("#1f78c8"))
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
    step = max(1, len(points) // (8 * _MOST_ARROWS))
    return step * spread_order(points[::step], _MOST_ARROWS)


def _vtk_array(values: Array) -> Any:
    return numpy_to_vtk(np.ascontiguousarray(values, np.uint8 if values.dtype == np.uint8 else np.float32), deep=True)


def _vtk_points(points: Array) -> Any:
    result = vtkPoints()
    result.SetData(_vtk_array(points))
    return result
