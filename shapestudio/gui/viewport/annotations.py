"""The words over the 3D view. Qt draws them, because VTK's fonts lack most scripts and treat some signs as markup."""

import numpy as np
from matplotlib import colormaps
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from shapestudio.core.arrays import Array, lengths
from shapestudio.figures.rendering.renderer import SceneRenderer
from shapestudio.figures.scenes.scene import ColourScale, Scene
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.vectors import unit
from shapestudio.gui.widgets.theme import Appearance

_Align = Qt.AlignmentFlag
_MARGIN = 12
_MARKER_RADIUS = 25
_SCALE_BAR_SIZE = (170, 9)
# For x, y and z in LPS: the letters at the negative and positive ends, and Slicer's colour for the plane across it.
_AXES = (("R", "L", "#c9a227"), ("A", "P", "#4f9d45"), ("I", "S", "#e0533d"))
# In pixels: from a shape down to its label, and from a point to its name.
_LABEL_GAP, _NAME_OFFSET = 4, QPointF(8, -6)
# More names than this would hide the shape, and slow its turning.
_MAX_NAMES = 200
# Enough of a mesh's triangles to tell which way it faces at a named point.
_FACES_SEARCHED = 5000


class Annotations(QWidget):
    """A clear sheet over the view, with the caption, the labels and names, the colour scale and the axes."""

    def __init__(self, parent: QWidget, scene_renderer: SceneRenderer, appearance: Appearance) -> None:
        super().__init__(parent)
        self._scene_renderer, self._appearance = scene_renderer, appearance
        self._shown: tuple[object, object] = (None, None)
        self._facing: tuple[Scene, Array] = (Scene(), np.empty((0, 3)))
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)

    def follow(self) -> None:
        """Repaint what has changed. While a slider moves, that is only the caption."""
        scene_renderer, scene = self._scene_renderer, self._scene_renderer.scene
        labels = [cell.label for cell in scene.cells]
        heading = scene.caption, labels[:1]
        rest = (
            labels[1:],
            scene.scale,
            scene.anatomical,
            [(name, place.tolist()) for name, place in self._names()],
            scene_renderer.axes().tolist(),
            scene_renderer.label_places().tolist(),
            scene_renderer.label_width(),
        )
        if rest != self._shown[1] or (heading != self._shown[0] and len(labels) != 1):
            self.update()
        elif heading != self._shown[0]:
            self.update(0, 0, self.width(), _MARGIN + 2 * self.fontMetrics().height())
        self._shown = heading, rest

    def paintEvent(self, event: QPaintEvent) -> None:
        scene = self._scene_renderer.scene
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(self._appearance.theme.text))
            if not scene.cells:
                room = self.rect().adjusted(40, 0, -40, 0)
                painter.drawText(room, _Align.AlignCenter | Qt.TextFlag.TextWordWrap, scene.caption)
                return
            self._draw_names(painter)
            if len(scene.cells) > 1:
                self._draw_labels(painter)
            else:  # under a lone shape there is no room
                caption_height = painter.fontMetrics().height() if scene.caption else 0
                room = self.rect().adjusted(_MARGIN, _MARGIN - 3 + caption_height, 0, 0)
                painter.drawText(room, _Align.AlignLeft, scene.cells[0].label)
            if scene.scale:
                self._draw_scale(painter, scene.scale)
            font = painter.font()
            font.setBold(True)
            painter.setFont(font)
            room = self.rect().adjusted(_MARGIN, _MARGIN - 3, -_MARGIN, 0)
            painter.drawText(
                room, painter.fontMetrics().elidedText(scene.caption, Qt.TextElideMode.ElideRight, room.width())
            )
            self._draw_marker(painter)

    def _in_pixels(self, places: Array) -> Array:
        return places * (self.height(), -self.height()) + (self.width() / 2, self.height() / 2)

    def _names(self) -> list[tuple[str, Array]]:
        count = sum(
            bool(name) for cell in self._scene_renderer.scene.cells for each in cell.layers for name in each.names
        )
        return self._scene_renderer.name_places() if 0 < count <= _MAX_NAMES else []

    def _draw_names(self, painter: QPainter) -> None:
        """A name on the far side of its shape is faint."""
        if not (names := self._names()):
            return
        scene, theme = self._scene_renderer.scene, self._appearance.theme
        if self._facing[0] is not scene:
            self._facing = scene, _normals_at_names(scene)
        near = self._facing[1] @ self._scene_renderer.axes()[2] > -0.2
        painter.save()
        for (name, place), is_near in zip(names, near, strict=False):
            letters = QPainterPath()
            letters.addText(QPointF(*self._in_pixels(place)) + _NAME_OFFSET, painter.font(), name)
            painter.setOpacity(1.0 if is_near else 0.3)
            painter.strokePath(letters, QPen(QColor(theme.background), 2.5))
            painter.fillPath(letters, QColor(theme.text))
        painter.restore()

    def _draw_labels(self, painter: QPainter) -> None:
        width, line = self._scene_renderer.label_width() * self.height(), painter.fontMetrics().height()
        places = self._in_pixels(self._scene_renderer.label_places())
        for cell, (x, y) in zip(self._scene_renderer.scene.cells, places, strict=True):
            fits = painter.fontMetrics().horizontalAdvance(cell.label) <= width
            lines = [cell.label] if fits else cell.label.split(": ", 1)
            text = "\n".join(
                painter.fontMetrics().elidedText(each, Qt.TextElideMode.ElideMiddle, int(width)) for each in lines
            )
            painter.drawText(
                QRectF(x - width / 2, y - line / 2 + _LABEL_GAP, width, 2 * line), _Align.AlignHCenter, text
            )

    def _draw_scale(self, painter: QPainter, scale: ColourScale) -> None:
        line = painter.fontMetrics().height()
        bar = QRectF(_MARGIN, self.height() - _MARGIN - line - 8, *_SCALE_BAR_SIZE)
        gradient = QLinearGradient(bar.topLeft(), bar.topRight())
        stops = np.linspace(0, 1, 17)
        for stop, colour in zip(stops, colormaps[scale.colour_map](stops), strict=True):
            gradient.setColorAt(stop, QColor.fromRgbF(*colour))
        painter.fillRect(bar, gradient)
        painter.drawText(bar.topLeft() - QPointF(0, 5), scale.title)
        ticks = QRectF(bar.left(), bar.bottom() + 2, bar.width(), line)
        painter.drawText(ticks, _Align.AlignLeft, f"≤ {scale.low:.3g}" if scale.low < 0 else f"{scale.low:.3g}")
        painter.drawText(ticks, _Align.AlignHCenter, f"{(scale.low + scale.high) / 2:.3g}")
        painter.drawText(ticks, _Align.AlignRight, f"≥ {scale.high:.3g}")

    def _draw_marker(self, painter: QPainter) -> None:
        centre = QPointF(self.width(), self.height()) - QPointF(1, 1) * (_MARKER_RADIUS + _MARGIN + 6)
        anatomical = self._scene_renderer.scene.anatomical
        ends = [
            (sign * direction, letter, colour)
            for direction, axis, (*letters, colour) in zip(self._scene_renderer.axes().T, "xyz", _AXES, strict=True)
            for sign, letter in (zip((-1, 1), letters, strict=True) if anatomical else [(1, axis)])
        ]
        for (right, up, toward), letter, name in sorted(ends, key=lambda end: end[0][2]):
            colour = QColor(name)
            tip = centre + QPointF(right, -up) * _MARKER_RADIUS
            painter.setOpacity(1.0 if toward > -0.2 else 0.45)
            painter.setPen(QPen(colour, 1.5))
            painter.drawLine(centre, tip)
            painter.setBrush(QColor(self._appearance.theme.background))
            painter.drawEllipse(tip, 8.5, 8.5)
            painter.setPen(QColor(self._appearance.theme.text))
            painter.drawText(QRectF(tip.x() - 9, tip.y() - 9, 18, 18), _Align.AlignCenter, letter)


def _normals_at_names(scene: Scene) -> Array:
    """(K, 3) the direction in which a cell's first solid surface faces near each named point; zero if it has none."""
    normals = []
    for cell in scene.cells:
        points = [at for each in cell.layers for name, at in zip(each.names, each.surface.points, strict=False) if name]
        mesh = next((each.surface for each in cell.layers if len(each.surface.faces) and each.opacity == 1), None)
        if mesh is None or not points:
            normals += [np.zeros(3)] * len(points)
            continue
        faces = mesh.faces[:: -(-len(mesh.faces) // _FACES_SEARCHED)]
        centres = mesh.points[faces].mean(axis=1)
        normals += list(unit(face_normals(mesh.points, faces[[lengths(centres - at).argmin() for at in points]])))
    return np.reshape(normals, (-1, 3))
