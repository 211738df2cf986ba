"""The controls that draw a region of interest on the mean: cutting planes and a brush."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.geometry.anatomy.regions import RegionOutline
from shapestudio.geometry.vectors import principal_frame, radius_of
from shapestudio.gui.viewport.view import Grip, Viewport
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Dropdown, Slider, allow, button, row

_TOOLS = {"": "Turns the view", "keep": "Paints what to keep", "remove": "Paints what to leave out"}
# The brush's radius, in per cent of the shape's: the least, the most, and at first.
_MIN_BRUSH, _MAX_BRUSH, _FIRST_BRUSH = 2, 80, 20
_NEEDS_PLANE = "Add a plane first"


class Outlining(CollapsibleSection):
    """Edits ``outline``. ``drawn`` is called on every change, and ``finished`` gets a label once a change is whole."""

    def __init__(self, viewport: Viewport, drawn: Action, finished: Callable[[str, RegionOutline], object]) -> None:
        super().__init__("Region of interest")
        self.outline: RegionOutline | None = None
        self._viewport, self._drawn, self._finished = viewport, drawn, finished
        self._painting = False
        self._grip = Grip(self._dab, self._dab, self._end_stroke, on_surface=True)
        self.add_plane = button("Add a cutting plane", self._add_plane, primary=True)
        self.plane = Dropdown(lambda: self._show(self.outline))
        self.position = Slider(self._slide, 0, 100, 0.5, "{:g}%")
        self.position.bar.sliderReleased.connect(self._slide)
        self.flip = button("Other side", lambda: self._turn("turning a plane over", lambda normal: -normal))
        self.level = button("Level", lambda: self._turn("levelling a plane", self._screen_up))
        self.level.setToolTip("Make the plane level on the screen. To tilt a plane, turn the view first")
        self.remove = button("Remove", self._remove_plane)
        self.tool = Dropdown(lambda: self._show(self.outline), _TOOLS)
        self.brush = Slider(lambda: None, _MIN_BRUSH, _MAX_BRUSH, 1, "{:g}%")
        self.brush.set(_FIRST_BRUSH)
        self.add(
            row(self.add_plane, self.plane),
            ("Position", self.position),
            row(self.flip, self.level, self.remove),
            ("A drag", self.tool),
            ("Brush", self.brush),
        )

    @property
    def under_way(self) -> bool:
        """Whether the mouse is held down in a stroke or on the slider."""
        return self._painting or self.position.bar.isSliderDown()

    def follow(self, outline: RegionOutline | None) -> None:
        """Work on this outline; None while there is nothing to draw on."""
        self.outline = outline
        self._painting = self._painting and outline is not None
        planes = outline.planes if outline else ()
        self.plane.offer({index: f"Plane {index + 1}" for index in range(len(planes))})
        for each in (self.add_plane, self.tool):
            allow(each, "" if outline else "Show the mean of a corresponded structure")
        for control in (self.plane, self.position, self.flip, self.level, self.remove):
            allow(control, "" if len(planes) else _NEEDS_PLANE)
        allow(self.brush, "" if outline and self.tool.value else "Choose what a drag paints")
        self._viewport.grip = self._grip if outline and self.tool.value else None
        if outline and len(planes) and not self.position.bar.isSliderDown():
            point, normal = outline.planes[self.plane.value]
            heights = outline.mean.points @ normal
            self.position.set(round(100 * (point @ normal - heights.min()) / (np.ptp(heights) or 1), 1))

    def clicked(self, point: Array) -> None:
        """Move the chosen plane to a point of the mean."""
        if self.outline and self.plane.value is not None:
            self._finished("moving a plane", self._with_plane(point, self.outline.planes[self.plane.value, 1]))

    def _show(self, outline: RegionOutline | None) -> None:
        self.follow(outline)
        self._drawn()

    def _with_plane(self, point: Array, normal: Array) -> RegionOutline:
        assert self.outline
        planes = np.array(self.outline.planes)
        planes[self.plane.value] = point, normal
        return replace(self.outline, planes=planes)

    def _screen_up(self, normal: Array) -> Array:
        """The screen's up or down, whichever keeps the side that ``normal`` does."""
        up = self._viewport.scene_renderer.axes()[1]
        return up if up @ normal >= 0 else -up

    def _add_plane(self) -> None:
        """Across the longest axis of what is left, through its middle. A second plane faces the first."""
        if outline := self.outline:
            points = outline.mean.points[outline.kept] if outline.kept.any() else outline.mean.points
            axis = principal_frame(points)[:, 2]
            toward = -outline.planes[-1, 1] if len(outline.planes) else self._viewport.scene_renderer.axes()[1]
            self.follow(cut := outline.cut(points.mean(axis=0), axis if axis @ toward >= 0 else -axis))
            self.plane.select(len(outline.planes))
            self._finished("adding a plane", cut)

    def _slide(self) -> None:
        if self.outline and self.plane.value is not None:
            point, normal = self.outline.planes[self.plane.value]
            heights = self.outline.mean.points @ normal
            height = heights.min() + self.position.value / 100 * np.ptp(heights)
            moved = self._with_plane(point + (height - point @ normal) * normal, normal)
            if self.position.bar.isSliderDown():
                self._show(moved)
            else:
                self._finished("moving a plane", moved)

    def _turn(self, label: str, turned: Callable[[Array], Array]) -> None:
        if self.outline and self.plane.value is not None:
            point, normal = self.outline.planes[self.plane.value]
            self._finished(label, self._with_plane(point, turned(normal)))

    def _remove_plane(self) -> None:
        if self.outline and self.plane.value is not None:
            planes = np.delete(self.outline.planes, self.plane.value, axis=0)
            self._finished("removing a plane", replace(self.outline, planes=planes))

    def _dab(self, point: Array) -> None:
        if outline := self.outline:
            self._painting = True
            radius = self.brush.value / 100 * radius_of(outline.mean.points)
            self._show(outline.paint(point, radius, self.tool.value == "keep"))

    def _end_stroke(self) -> None:
        was_painting, self._painting = self._painting, False
        if was_painting and self.outline:
            self._finished("painting", self.outline)
