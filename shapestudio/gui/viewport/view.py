"""The 3D view."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import QImage, QKeyEvent, QMouseEvent, QResizeEvent
from pyvistaqt import QtInteractor

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.figures.rendering.renderer import SceneRenderer
from shapestudio.figures.scenes.scene import Cell, Layer, Scene
from shapestudio.figures.scenes.wireframe import with_wireframe
from shapestudio.gui.viewport.annotations import Annotations
from shapestudio.gui.widgets.theme import Appearance

_CLICK_PIXELS = 4
_PROBE_MILLISECONDS = 60
# Azimuth and elevation in degrees, from which a flat shape and a solid one can both be seen.
_OBLIQUE_AZIMUTH, _OBLIQUE_ELEVATION = 48, 22


@dataclass(frozen=True)
class Grip:
    """Makes a left drag on a shape move a point instead of the camera.

    ``grabbed`` and ``moved`` get a position in the shape's frame. It moves in the plane of the screen, or stays
    ``on_surface`` as a brush does.
    """

    grabbed: Callable[[Array], object]
    moved: Callable[[Array], object]
    released: Callable[[], object] = lambda: None
    on_surface: bool = False


def position_text(point: Array, anatomical: bool = True) -> str:
    """An LPS position in letters, as Slicer's probe shows it; or as x, y and z where the axes have no names."""
    if not anatomical:
        return ", ".join(f"{axis} {value:.1f}" for axis, value in zip("xyz", point, strict=True))
    ends = ("RL", "AP", "IS")
    return ", ".join(f"{letters[int(value > 0)]} {abs(value):.1f}" for letters, value in zip(ends, point, strict=True))


class Viewport(QtInteractor):
    """Left drag rotates, middle or Shift drag pans, right drag or the wheel zooms, and R resets."""

    clicked = Signal(object, object)  # the cell's key, the point
    probed = Signal(str)
    axes_named = Signal(bool)  # whether the shapes now shown are in an anatomical frame

    def __init__(self, appearance: Appearance) -> None:
        # Multisampling costs two thirds of the frame rate on software OpenGL.
        super().__init__(multi_samples=0, auto_update=False, lighting="none")
        self.setAcceptDrops(False)  # or it would read dropped files itself
        self.setMinimumSize(240, 160)
        self.grip: Grip | None = None
        self.linked: Cohort | None = None  # its links are drawn between its landmarks
        self._anatomical = False
        self.scene_renderer = SceneRenderer(self.renderer)
        self._appearance = appearance
        self._annotations = Annotations(self, self.scene_renderer, appearance)
        self._pressed_at = self._pointer = QPointF()
        self._grabbed: Array | None = None
        self._probe_timer = QTimer(self, singleShot=True, interval=_PROBE_MILLISECONDS)
        self._probe_timer.timeout.connect(self._probe)
        self.frameSwapped.connect(self._fill, Qt.ConnectionType.QueuedConnection)
        # Qt does not repaint a widget that lies over an OpenGL one when only that one changes.
        self.scene_renderer.camera.AddObserver("ModifiedEvent", lambda *_: self._annotations.follow())
        appearance.changed.connect(self._paint_background)
        self._paint_background()

    def show_scene(self, scene: Scene) -> None:
        """Draw this in place of what is there."""
        scene = with_wireframe(scene, self.linked)
        if scene is not self.scene_renderer.scene:
            self.scene_renderer.show(scene)
            self._annotations.follow()
            self.update()
        if scene.cells and scene.anatomical != self._anatomical:
            self._anatomical = scene.anatomical
            self.axes_named.emit(scene.anatomical)

    def say(self, message: str) -> None:
        """Show a message in place of any shapes."""
        self.show_scene(Scene(caption=message))

    def look_from(self, side: str, oblique: bool = False) -> None:
        """Turn the camera to one of ``VIEWS``, or a little to its side and above it."""
        self.scene_renderer.look_from(side)
        if oblique:
            self.scene_renderer.camera.Azimuth(_OBLIQUE_AZIMUTH)
            self.scene_renderer.camera.Elevation(_OBLIQUE_ELEVATION)
        self.update()

    def roll(self, degrees: float) -> None:
        """Turn the picture anticlockwise."""
        self.scene_renderer.camera.Roll(degrees)
        self.update()

    def reset_view(self) -> None:
        """Centre the scene, and zoom to fit it."""
        self.scene_renderer.fit_to_view()
        self.update()

    def pixels(self) -> Array:
        """(height, width, 3) bytes of the view, with its words."""
        while not self.scene_renderer.complete:
            self.scene_renderer.fill()
        image = self.grab().toImage().convertToFormat(QImage.Format.Format_RGBA8888)
        return np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), image.width(), 4)[..., :3].copy()

    def warm_up(self) -> None:
        """Start OpenGL and compile its shaders while the start screen shows, a step for each turn of the event loop."""
        triangle = Surface(np.eye(3), np.array([[0, 1, 2]]))
        plain, mapped = Layer(triangle), Layer(triangle, values=np.zeros(3))
        steps = [(), (plain,), (mapped,), (mapped, Layer(triangle, opacity=0.5)), (replace(mapped, opacity=0.5),)]

        def step() -> None:
            if steps and not self.isVisible() and self.window().isVisible():
                layers = steps.pop(0)
                self.scene_renderer.show(Scene((Cell(layers),) if layers else ()))
                self.grabFramebuffer()
                self.scene_renderer.show(Scene())
                QTimer.singleShot(10, self, step)

        QTimer.singleShot(50, self, step)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._annotations.resize(self.size())
        self.scene_renderer.resize(self.width(), self.height())
        self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """VTK's own keys would quit, or turn on stereo."""
        if event.key() == Qt.Key.Key_R:
            self.reset_view()
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        event.ignore()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = event.position()
        plain_left = event.button() == Qt.MouseButton.LeftButton and not event.modifiers()
        if self.grip and plain_left and (hit := self._pick(event.position())):
            self._grabbed = hit[1]
            self.grip.grabbed(hit[1])
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.grip and self._grabbed is not None and self.grip.on_surface:
            if hit := self._pick(event.position()):
                self.grip.moved(hit[1])
        elif self.grip and self._grabbed is not None:
            step = (event.position() - self._pressed_at) / (self.height() * self.scene_renderer.view_per_mm())
            self.grip.moved(self._grabbed + np.array([step.x(), -step.y()]) @ self.scene_renderer.axes()[:2])
        elif event.buttons():
            super().mouseMoveEvent(event)
        else:
            self._pointer = event.position()
            self._probe_timer.start()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._grabbed is not None:
            self._grabbed = None
            if self.grip:
                self.grip.released()
            return
        super().mouseReleaseEvent(event)
        still = (event.position() - self._pressed_at).manhattanLength() <= _CLICK_PIXELS
        if still and event.button() == Qt.MouseButton.LeftButton and (hit := self._pick(event.position())):
            self.clicked.emit(hit[0].key, hit[1])

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self._probe_timer.stop()
        self.probed.emit("")

    def _fill(self) -> None:
        if not self.scene_renderer.complete:
            self.scene_renderer.fill()
            self.update()

    def _pick(self, position: QPointF) -> tuple[Cell, Array] | None:
        ratio = self.devicePixelRatioF()
        return self.scene_renderer.pick(position.x() * ratio, (self.height() - position.y()) * ratio)

    def _probe(self) -> None:
        hit = self._pick(self._pointer) if self.isVisible() else None
        self.probed.emit(f"{position_text(hit[1], self._anatomical)} mm" if hit else "")

    def _paint_background(self) -> None:
        bottom, top = self._appearance.theme.sky
        self.renderer.set_background(bottom, top=top)
        self.update()
