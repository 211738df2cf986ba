"""Draws scenes in one VTK renderer, reusing its actors from frame to frame."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkLookupTable
from vtkmodules.vtkRenderingCore import vtkCellPicker, vtkLight

from shapestudio.core.arrays import Array
from shapestudio.figures.rendering.actors import LayerActor
from shapestudio.figures.scenes.scene import VIEWS, Cell, ColourScale, Scene

# What software OpenGL draws fluidly, and about one triangle for each pixel that the shapes cover.
_MAX_FACES, _MIN_FACES_A_LAYER = 60_000, 8000
# A new mesh costs several milliseconds in VTK, so a gallery fills over a few frames.
_NEW_MESHES_A_FRAME = 4
# Kept clear for the caption and the colour scale.
_HEADER_PIXELS, _FOOTER_PIXELS = 26, 48
# Few shapes fill their bounding sphere, so the cells of a grid can stand closer than it is wide.
_CELL_WIDTH, _CELL_HEIGHT = 1.95, 2.0
# The view is this much taller than the grid, and a label stands this share of a cell's height under its centre.
_MARGIN, _LABEL_DROP = 1.03, 0.47
# In radii for each cell. The projection is parallel, so the camera need only stay outside the grid.
_CAMERA_DISTANCE = 20
# A share of the view's diagonal. Bare points have no triangles to hit, so a click near one counts.
_POINT_PICK_TOLERANCE = 0.006
# (position relative to the camera, intensity): a key light and a fill.
_LIGHTS = (((0.35, 0.5, 1.0), 0.72), ((-0.8, -0.35, 0.6), 0.36))


class SceneRenderer:
    """The cells stand in a plane that faces the camera, so each turns about its own centre as the camera orbits."""

    def __init__(self, renderer: Any) -> None:
        self.renderer = renderer
        self.scene = Scene()
        self.complete = True
        self._actors: list[LayerActor] = []
        self._cell_of_actor: list[int] = []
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
        """The renderer's vtkCamera."""
        return self.renderer.GetActiveCamera()

    def show(self, scene: Scene) -> None:
        """Replace the scene. One with many new meshes is not ``complete`` until ``fill`` has taken them all up."""
        before, self.scene = self.scene, scene
        if scene.scale and scene.scale != before.scale:
            self._set_scale(scene.scale)
        self._cell_of_actor = [index for index, cell in enumerate(scene.cells) for _ in cell.layers]
        self._actors += [
            LayerActor(self.renderer, self._table) for _ in range(len(self._cell_of_actor) - len(self._actors))
        ]
        for each in self._actors[len(self._cell_of_actor) :]:
            each.hide()
        self.fill()
        self._pivots = np.reshape([cell.pivot() for cell in scene.cells], (-1, 3))
        if scene.framing is None or scene.framing != before.framing or len(scene.cells) != len(before.cells):
            self._radius = scene.radius or max((cell.reach() for cell in scene.cells), default=0.0) or 1.0
            self.fit_to_view()

    def fill(self) -> None:
        """Take up more of the scene's layers, until it is ``complete``."""
        layers = [layer for cell in self.scene.cells for layer in cell.layers]
        max_faces, new_meshes = max(_MAX_FACES // max(len(layers), 1), _MIN_FACES_A_LAYER), 0
        for each, layer in zip(self._actors, layers, strict=False):
            if is_new := not each.holds_mesh_of(layer):
                new_meshes += 1
            if is_new and new_meshes > _NEW_MESHES_A_FRAME:
                each.hide()
            else:
                each.show(layer, max_faces)
        self.complete = new_meshes <= _NEW_MESHES_A_FRAME

    def resize(self, width: int, height: int) -> None:
        """Follow the view's size, in pixels."""
        self._room = max(1 - (_HEADER_PIXELS + _FOOTER_PIXELS) / height, 0.5)
        self._aspect = width / (height * self._room)
        self._lift = (_FOOTER_PIXELS - _HEADER_PIXELS) / height
        self.fit_to_view()

    def fit_to_view(self) -> None:
        """Lay the grid out for the view's present shape, and zoom to it."""
        count = max(len(self.scene.cells), 1)

        def half_height(columns: int) -> float:
            return max(math.ceil(count / columns) * _CELL_HEIGHT, columns * _CELL_WIDTH / self._aspect) / 2

        columns = min(self.scene.columns or min(range(1, count + 1), key=half_height), count)
        rows, across = np.divmod(np.arange(len(self.scene.cells)), columns)
        places = [(across - (columns - 1) / 2) * _CELL_WIDTH, ((count - 1) // columns / 2 - rows) * _CELL_HEIGHT]
        zoom = _MARGIN * half_height(columns) / self._room
        self._places = self._radius * (np.stack(places, axis=1) + np.array([0, self._lift * zoom]))
        toward_camera = self.axes()[2]
        self.camera.SetFocalPoint(0, 0, 0)
        self.camera.SetPosition(_CAMERA_DISTANCE * self._radius * count * toward_camera)
        self.camera.SetParallelScale(self._radius * zoom)

    def look_from(self, side: str) -> None:
        """Turn the camera to one of ``VIEWS``."""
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
        below = self._places - (0, _LABEL_DROP * _CELL_HEIGHT * self._radius)
        return (below - self.axes()[:2] @ self.camera.GetFocalPoint()) * self.view_per_mm()

    def label_width(self) -> float:
        """The room for a cell's label, in view heights."""
        return _CELL_WIDTH * self._radius * self.view_per_mm()

    def pick(self, x: float, y: float) -> tuple[Cell, Array] | None:
        """The cell under a pixel counted from the bottom left, and the point hit, in that cell's own frame."""
        self._place_cells()
        picker = vtkCellPicker()
        all_meshes = all(len(each.faces) for each in self._actors[: len(self._cell_of_actor)])
        picker.SetTolerance(0.0 if all_meshes else _POINT_PICK_TOLERANCE)
        picker.Pick(x, y, 0, self.renderer)
        for each, index in zip(self._actors, self._cell_of_actor, strict=False):
            if picker.GetActor() is each.actor:
                return self.scene.cells[index], np.subtract(picker.GetPickPosition(), each.actor.GetPosition())
        return None

    def _place_cells(self) -> None:
        positions = self._places @ self.axes()[:2] - self._pivots
        for each, index in zip(self._actors, self._cell_of_actor, strict=False):
            each.move_to(positions[index])
        self.renderer.ResetCameraClippingRange()

    def _set_scale(self, scale: ColourScale) -> None:
        colours = colormaps[scale.colour_map](np.linspace(0, 1, 256), bytes=True)
        self._table.SetTable(numpy_to_vtk(colours, deep=True))
        self._table.SetTableRange(scale.low, max(scale.high, np.nextafter(scale.low, np.inf)))
