"""Shows a chart that is drawn on a worker."""

import time
from collections.abc import Callable, Hashable
from itertools import compress
from typing import Any

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPolygonF, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QToolTip, QWidget

from shapestudio.core.arrays import lengths
from shapestudio.core.progress import Progress
from shapestudio.figures.canvas import Chart, RenderedChart, render_chart
from shapestudio.gui.app.jobs import Jobs
from shapestudio.gui.widgets.controls import tip
from shapestudio.gui.widgets.theme import Appearance

_REACH_PIXELS = 14
# A press that moves no farther than this is a click.
_CLICK_PIXELS = 5
# matplotlib competes with the window for the interpreter, so it lets the rest of the panel be painted first.
_HEAD_START_SECONDS = 0.06


class ChartView(QWidget):
    """``clicked`` gets the value of the clickable point nearest a click.

    Once ``circled`` is set, a drag draws a loop, and it gets the values of the points inside.
    """

    def __init__(self, jobs: Jobs, appearance: Appearance, clicked: Callable[[Any], object] | None = None) -> None:
        super().__init__()
        self.chart: Chart | None = None
        self.picture: RenderedChart | None = None
        self._jobs, self._appearance, self._clicked = jobs, appearance, clicked
        self.circled: Callable[[list[Any]], object] | None = None
        self._loop = QPolygonF()
        self._key: Hashable = None
        self._image = QImage()
        self._placeholder = ""
        self._outdated = False
        self.setMinimumSize(200, 150)
        self.setMouseTracking(True)
        appearance.changed.connect(self._redraw)

    def show_chart(self, key: Hashable, make: Callable[[], Chart]) -> None:
        """Nothing is redrawn while ``key`` stays equal."""
        if self.chart is None or key != self._key:
            self._key, self.chart = key, make()
            self._redraw()

    def clear(self, placeholder: str = "") -> None:
        """Show this text in place of a chart."""
        self._jobs.drop(self)
        self.chart, self.picture, self._key, self._placeholder = None, None, None, placeholder
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(self._appearance.theme.background))
            if self.picture:
                painter.drawImage(0, 0, self._image)
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(QColor(self._appearance.theme.accent))
                painter.drawPolygon(self._loop)
            elif not self.chart:
                painter.setPen(QColor(self._appearance.theme.muted))
                room = self.rect().adjusted(20, 0, -20, 0)
                painter.drawText(room, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self._placeholder)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._redraw()

    def showEvent(self, event: QShowEvent) -> None:
        if self._outdated:
            self._redraw()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self._loop.isEmpty():
            self._loop.append(event.position())
            self.update()
            return
        index = self._point_at(event.position())
        clickable = index is not None and self._clicked
        self.setCursor(Qt.CursorShape.PointingHandCursor if clickable else Qt.CursorShape.ArrowCursor)
        label = self.picture.labels[index] if self.picture and index is not None else ""
        QToolTip.showText(event.globalPosition().toPoint(), tip(label), self)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.circled and self.picture:
            self._loop = QPolygonF([event.position()])
        else:
            self._click(event.position())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        loop, self._loop = self._loop, QPolygonF()
        if loop.isEmpty() or not (self.picture and self.circled):
            return
        self.update()
        if max(loop.boundingRect().width(), loop.boundingRect().height()) <= _CLICK_PIXELS:
            self._click(event.position())
            return
        places = (QPointF(*place) for place in self.picture.positions.tolist())
        inside = (loop.containsPoint(place, Qt.FillRule.WindingFill) for place in places)
        self.circled(list(compress(self.picture.values, inside)))

    def _click(self, position: QPointF) -> None:
        index = self._point_at(position)
        if self.picture and index is not None and self._clicked:
            self._clicked(self.picture.values[index])

    def _point_at(self, position: QPointF) -> int | None:
        if not self.picture or not self.picture.values:
            return None
        gaps = lengths(self.picture.positions - (position.x(), position.y()))
        return int(gaps.argmin()) if gaps.min() <= _REACH_PIXELS else None

    def _redraw(self) -> None:
        """One drawing runs at a time, so a run of changes ends in a single fresh one."""
        self._outdated = True
        if self.chart and self.isVisible() and not self._jobs.running(self):
            self._outdated = False
            request = (self.chart, self.width(), self.height(), self.devicePixelRatioF(), self._appearance.theme)

            def draw(progress: Progress) -> RenderedChart:
                time.sleep(_HEAD_START_SECONDS)
                progress.check()
                return render_chart(*request)

            self._jobs.start(self, "", draw, self._drawn)

    def _drawn(self, picture: RenderedChart) -> None:
        self.picture = picture
        height, width, _ = picture.pixels.shape
        self._image = QImage(picture.pixels.data, width, height, QImage.Format.Format_RGBA8888).copy()
        self._image.setDevicePixelRatio(self.devicePixelRatioF())
        self.update()
        if self._outdated:
            self._redraw()
