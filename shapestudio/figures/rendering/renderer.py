"""Draws scenes in one VTK renderer, reusing its actors from frame to frame."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgba
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkLookupTable
from vtkmodules.vtkRenderingCore import vtkCellPicker, vtkLight

from shapestudio.core.arrays import Array
from shapestudio.figures.colours import MISSING_COLOUR
from shapestudio.figures.rendering.actors import LayerActor
from shapestudio.figures.scenes.scene import VIEWS, Cell, ColourScale, Scene

# What software OpenGL draws fluidly, and about one triangle for each pixel that the shapes cover.
_MAX_FACES, _MIN_FACES_A_LAYER = 60_000, 8000
# A new mesh costs several milliseconds in VTK, so a gallery fills over a few frames.
_NEW_MESHES_A_FRAME = 4
# Kept clear for the caption and the colour scale.
_HEADER_PIXELS, _FOOTER_PIXELS = 26, 48
# Kept clear under each cell of a grid for a line of its label, and the letters that a pixel of width holds.
_LABEL_LINE_PIXELS, _LETTERS_A_PIXEL = 17, 0.14
# A cell is this much wider than its shapes' bounding sphere.
_MARGIN = 1.03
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
        self._radius = self._cell_width = 1.0
        self._size = (640, 480)
        self._table = vtkLookupTable()
        self._table.SetNanColor(*to_rgba(MISSING_COLOUR))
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
        self._size = width, height
        self.fit_to_view()

    def fit_to_view(self) -> None:
        """Lay the grid out for the view's present shape, and zoom to it."""
        count, (width, height) = max(len(self.scene.cells), 1), self._size
        room = max(height - _HEADER_PIXELS - _FOOTER_PIXELS, height / 2)
        letters = max((len(cell.label) for cell in self.scene.cells), default=0) if count > 1 else 0

        def label_pixels(columns: int) -> float:
            lines = min(math.ceil(letters / (_LETTERS_A_PIXEL * width / columns)), 2)
            return min(lines * _LABEL_LINE_PIXELS, room / math.ceil(count / columns) / 2)

        def cell_pixels(columns: int) -> float:
            return min(width / columns, room / math.ceil(count / columns) - label_pixels(columns))

        columns = min(self.scene.columns or max(range(1, count + 1), key=cell_pixels), count)
        side, label = cell_pixels(columns), label_pixels(columns)
        mm_per_pixel = 2 * _MARGIN * self._radius / side
        # The cells move apart as far as their labels need and the view allows.
        pitch = min(width / columns, max(side, letters / _LETTERS_A_PIXEL))
        rows, across = np.divmod(np.arange(len(self.scene.cells)), columns)
        rights = (across - (columns - 1) / 2) * pitch
        ups = ((count - 1) // columns / 2 - rows) * (side + label) + (label + _FOOTER_PIXELS - _HEADER_PIXELS) / 2
        self._places, self._cell_width = mm_per_pixel * np.stack([rights, ups], axis=1), mm_per_pixel * pitch
        toward_camera = self.axes()[2]
        self.camera.SetFocalPoint(0, 0, 0)
        self.camera.SetPosition(_CAMERA_DISTANCE * self._radius * count * toward_camera)
        self.camera.SetParallelScale(mm_per_pixel * height / 2)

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
        """(cells, 2) the middle of each label's first line, right and up from the view's centre, in view heights."""
        below = self._in_view_heights(self._places - (0, self._radius))
        return below - (0, _LABEL_LINE_PIXELS / 2 / self._size[1])

    def name_places(self) -> list[tuple[str, Array]]:
        """Each named point's name, and its place as in ``label_places``."""
        return [
            (name, self._in_view_heights(place + self.axes()[:2] @ (point - pivot)))
            for cell, place, pivot in zip(self.scene.cells, self._places, self._pivots, strict=False)
            for layer in cell.layers
            for name, point in zip(layer.names, layer.surface.points, strict=False)
            if name
        ]

    def label_width(self) -> float:
        """The room for a cell's label, in view heights."""
        return self._cell_width * self.view_per_mm()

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

    def _in_view_heights(self, places: Array) -> Array:
        return (places - self.axes()[:2] @ self.camera.GetFocalPoint()) * self.view_per_mm()

    def _place_cells(self) -> None:
        positions = self._places @ self.axes()[:2] - self._pivots
        for each, index in zip(self._actors, self._cell_of_actor, strict=False):
            each.move_to(positions[index])
        self.renderer.ResetCameraClippingRange()

    def _set_scale(self, scale: ColourScale) -> None:
        colours = colormaps[scale.colour_map](np.linspace(0, 1, 256), bytes=True)
        self._table.SetTable(numpy_to_vtk(colours, deep=True))
        self._table.SetTableRange(scale.low, max(scale.high, np.nextafter(scale.low, np.inf)))
