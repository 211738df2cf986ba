"""Slices of a scan, with a shared crosshair and a shared window and level."""

from collections.abc import Mapping

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QObject, QPointF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPainterPath, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QWidget

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.geometry.slicing import (
    Plane,
    View,
    contour,
    plane_bounds,
    resampled,
    slice_step,
    values_at,
    view_plane,
)
from shapestudio.gui.viewport.view import position_text

_COLOURS = {"axial": "#f34a33", "sagittal": "#edd54c", "coronal": "#6eb04b"}  # 3D Slicer's
_BAR_PIXELS, _DRAG_PIXELS = 4, 4
_MAX_SAMPLES_ACROSS = 420
_MAX_ZOOM, _ZOOM_PER_NOTCH = 12.0, 1.2
# Qt counts a notch of the wheel as 15 degrees, in eighths.
_WHEEL_NOTCH = 120
# The first window spans these percentiles of a sample, so that a few extreme voxels do not wash the picture out.
_WINDOW_PERCENTILES, _WINDOW_SAMPLES_ACROSS = (0.5, 99.5), 48
# How far a right drag goes to shift the level by one window, and to widen the window by a factor of e.
_LEVEL_DRAG_PIXELS, _WINDOW_DRAG_PIXELS = 300, 200
_Align = Qt.AlignmentFlag


class Slices(QObject):
    """What the three views share. ``outlines`` and ``marks`` each come with a colour, and marks with a name too.

    ``references`` are drawn with dots. While ``correcting``, the left button leaves the crosshair where it is, and
    ``pulled`` gives the end of each drag and its start, which is None for a click.
    """

    changed = Signal()
    clicked = Signal(object)
    pulled = Signal(object, object)
    probed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.image: Volume | None = None
        self.crosshair, self.focus = np.zeros(3), np.zeros(3)
        self.level, self.width, self.zoom = 0.0, 1.0, 1.0
        self.outlines: list[tuple[Surface, str]] = []
        self.references: list[tuple[Surface, str]] = []
        self.correcting = False
        self.marks: Mapping[str, tuple[Array, str]] = {}

    def set_image(self, image: Volume | None) -> None:
        """Show another image from its middle, with a window that suits it."""
        if image is not self.image:
            self.image = image
            if image:
                steps = tuple(slice(None, None, max(1, side // _WINDOW_SAMPLES_ACROSS)) for side in image.values.shape)
                finite = np.extract(np.isfinite(image.values[steps]), image.values[steps])
                low, high = np.percentile(finite if finite.size else [0], _WINDOW_PERCENTILES)
                self.level, self.width, self.zoom = (low + high) / 2, (high - low) or 1.0, 1.0
                self.crosshair = self.focus = image.to_world(np.array(image.values.shape) // 2)
            self.changed.emit()

    def move_to(self, point: Array) -> None:
        """Put the crosshair at a point, in LPS millimetres."""
        self.crosshair = point
        self.changed.emit()


class SliceView(QWidget):
    """A click moves the crosshair, the wheel scrolls, Ctrl + wheel zooms, and a right drag sets window and level."""

    def __init__(self, slices: Slices, view: View) -> None:
        super().__init__()
        self._slices, self._view = slices, view
        self._pointer = self._pressed_at = QPointF()
        self._wheel, self._pulling = 0, False
        self._sampled: tuple[object, Array] = (None, np.empty((0, 0)))
        self.setMinimumSize(160, 120)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.WheelFocus)
        slices.changed.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        slices = self._slices
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            if slices.image:
                plane, bounds = self._geometry(slices.image)
                painter.setRenderHints(QPainter.RenderHint.SmoothPixmapTransform | QPainter.RenderHint.Antialiasing)
                painter.drawImage(self.rect(), self._picture(slices.image, plane, bounds))
                self._draw_over(painter, plane, bounds, slice_step(slices.image, plane))
            painter.fillRect(0, 0, self.width(), _BAR_PIXELS, QColor(_COLOURS[self._view]))
            _write(painter, QPointF(6, 8 + painter.fontMetrics().ascent()), self.title, _COLOURS[self._view])

    @property
    def title(self) -> str:
        """The view's name, and the number of its slice, counted from 1."""
        if not (image := self._slices.image):
            return self._view.capitalize()
        axis = int(np.abs(np.linalg.solve(image.matrix[:3, :3], view_plane(image, self._view).normal)).argmax())
        number, count = round(image.to_index(self._slices.crosshair)[axis]) + 1, image.values.shape[axis]
        return f"{self._view.capitalize()}, slice {number} of {count}"

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pointer = self._pressed_at = event.position()
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        slices, step = self._slices, event.position() - self._pointer
        self._pointer = event.position()
        if slices.image is None:
            return
        point = self.point_at(event.position(), slices.image)
        self._pulling = bool(slices.correcting and event.buttons() & Qt.MouseButton.LeftButton)
        if self._pulling:
            self.update()
        elif event.buttons() & Qt.MouseButton.LeftButton:
            slices.move_to(point)
        elif event.buttons() & Qt.MouseButton.RightButton:
            slices.level -= step.y() * slices.width / _LEVEL_DRAG_PIXELS
            slices.width *= np.exp(step.x() / _WINDOW_DRAG_PIXELS)
            slices.changed.emit()
        elif event.buttons() & Qt.MouseButton.MiddleButton:
            slices.focus = slices.focus + self.point_at(event.position() - step, slices.image) - point
            slices.changed.emit()
        value = float(values_at(slices.image, point[None], smooth=False)[0])
        slices.probed.emit(f"{position_text(point)} mm" + ("" if np.isnan(value) else f"; value {value:.5g}"))

    def leaveEvent(self, event: QEvent) -> None:
        self._slices.probed.emit("")

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        slices, self._pulling = self._slices, False
        if event.button() != Qt.MouseButton.LeftButton or slices.image is None:
            return
        if slices.correcting:
            dragged = (event.position() - self._pressed_at).manhattanLength() > _DRAG_PIXELS
            start = self.point_at(self._pressed_at, slices.image) if dragged else None
            slices.pulled.emit(self.point_at(event.position(), slices.image), start)
            self.update()
        else:
            slices.clicked.emit(slices.crosshair)

    def wheelEvent(self, event: QWheelEvent) -> None:
        slices = self._slices
        self._wheel += event.angleDelta().y()  # a touchpad sends fractions of a notch
        notches, self._wheel = int(self._wheel / _WHEEL_NOTCH), int(np.fmod(self._wheel, _WHEEL_NOTCH))
        if slices.image and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            slices.zoom = float(np.clip(slices.zoom * _ZOOM_PER_NOTCH**notches, 1, _MAX_ZOOM))
            slices.focus = slices.crosshair
            slices.changed.emit()
        elif slices.image:
            plane = view_plane(slices.image, self._view)
            point = slices.crosshair + notches * slice_step(slices.image, plane) * plane.normal
            if not np.isnan(values_at(slices.image, point[None], smooth=False)[0]):
                slices.move_to(point)

    def point_at(self, position: QPointF, image: Volume) -> Array:
        """The point under a pixel of the widget, in LPS millimetres."""
        plane, (low, high) = self._geometry(image)
        return plane.to_world(low + (high - low) * (position.x() / self.width(), position.y() / self.height()))

    def _geometry(self, image: Volume) -> tuple[Plane, Array]:
        """The plane through the crosshair, and the part of it that fills the widget."""
        plane = view_plane(image, self._view).through(self._slices.crosshair)
        whole, size = plane_bounds(image, plane), np.array([self.width(), self.height()])
        half = size * ((whole[1] - whole[0]) / size).max() / (2 * self._slices.zoom)
        centre = whole.mean(axis=0) if self._slices.zoom == 1 else plane.to_plane(self._slices.focus)
        return plane, np.array([centre - half, centre + half])

    def _picture(self, image: Volume, plane: Plane, bounds: Array) -> QImage:
        shrink = max(1.0, max(self.width(), self.height()) / _MAX_SAMPLES_ACROSS)
        size = round(self.width() / shrink), round(self.height() / shrink)
        key = (image, size, plane.origin.round(6).tolist(), bounds.round(6).tolist())
        if key != self._sampled[0]:
            self._sampled = key, resampled(image, plane, bounds, size)
        shares = np.nan_to_num((self._sampled[1] - self._slices.level) / self._slices.width + 0.5)
        greys = np.ascontiguousarray(255 * shares.clip(0, 1), np.uint8)
        return QImage(greys.data, size[0], size[1], size[0], QImage.Format.Format_Grayscale8).copy()

    def _draw_over(self, painter: QPainter, plane: Plane, bounds: Array, thickness: float) -> None:
        def pixels(places: Array) -> Array:
            return (places - bounds[0]) / (bounds[1] - bounds[0]) * (self.width(), self.height())

        x, y = pixels(plane.to_plane(self._slices.crosshair))
        painter.setPen(QPen(QColor(255, 230, 120, 110), 1))
        painter.drawLines([QLineF(x, 0, x, self.height()), QLineF(0, y, self.width(), y)])
        for surface, colour in self._slices.references:
            painter.setPen(QPen(QColor(colour).lighter(), 2, c=Qt.PenCapStyle.RoundCap))
            for place in pixels(contour(surface, plane)).reshape(-1, 4)[::2, :2].tolist():
                painter.drawPoint(QPointF(*place))
        for surface, colour in self._slices.outlines:
            painter.setPen(QPen(QColor(colour), 1.8))
            painter.drawLines([QLineF(*ends) for ends in pixels(contour(surface, plane)).reshape(-1, 4).tolist()])
        if self._pulling:
            painter.setPen(QPen(QColor("white"), 1.5))
            painter.drawLine(QLineF(self._pressed_at, self._pointer))
        for name, (point, colour) in self._slices.marks.items():
            if abs((point - plane.origin) @ plane.normal) <= max(thickness, 2.0):
                place = QPointF(*pixels(plane.to_plane(point)))
                painter.setPen(QColor("white"))
                painter.setBrush(QColor(colour))
                painter.drawEllipse(place, 4, 4)
                _write(painter, place + QPointF(7, -5), name, "white")
        painter.setPen(QColor("#c8cdd5"))
        room = self.rect().adjusted(5, 5, -5, -3)
        for direction, side in (
            (-plane.right, _Align.AlignLeft | _Align.AlignVCenter),
            (plane.right, _Align.AlignRight | _Align.AlignVCenter),
            (-plane.down, _Align.AlignTop | _Align.AlignHCenter),
            (plane.down, _Align.AlignBottom | _Align.AlignHCenter),
        ):
            axis = int(np.abs(direction).argmax())
            painter.drawText(room, side, ("RL", "AP", "IS")[axis][int(direction[axis] > 0)])


def _write(painter: QPainter, place: QPointF, text: str, colour: str) -> None:
    """Within a dark outline, so that it can be read on bright tissue."""
    letters = QPainterPath()
    letters.addText(place, painter.font(), text)
    painter.strokePath(letters, QPen(QColor(0, 0, 0, 220), 3, j=Qt.PenJoinStyle.RoundJoin))
    painter.fillPath(letters, QColor(colour))
