"""The controls that say what a click on the mean does."""

from shapestudio.geometry.measurement.protocol import MeasurementProtocol
from shapestudio.gui.panels.measure.definition_form import free_name
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Dropdown, Entry, Slider, allow

_TOOLS = {"": "Only rotates", "landmark": "Places a landmark", "paint": "Paints a region", "erase": "Erases a region"}
# As shares of the shape's radius.
_USUAL_BRUSH, _WIDEST_BRUSH = 0.3, 2.0
_BRUSH_STEP = 0.1  # mm


class Marking:
    """``tool`` is what a click does, and ``brush`` how far paint reaches along the surface, in mm."""

    def __init__(self, changed: Action) -> None:
        self._changed, self._radius = changed, 0.0
        self.tool = Dropdown(self._choose, _TOOLS)
        self.entry = Entry("", lambda: None)
        self.brush = Slider(lambda: None, _BRUSH_STEP, 100, _BRUSH_STEP, "{:.1f} mm")
        self.brush.bar.setSingleStep(round(1 / _BRUSH_STEP))
        self._was_region = False
        self.section = CollapsibleSection("Landmarks and regions").add(
            ("The mouse", self.tool), ("Named", self.entry), ("Brush", self.brush)
        )

    @property
    def name(self) -> str:
        """That of the landmark or the region that the next click makes or changes."""
        return self.entry.text().strip() or self.entry.placeholderText()

    @property
    def paints(self) -> bool:
        """Whether a click changes a region."""
        return self.tool.value in ("paint", "erase")

    def offer(self, protocol: MeasurementProtocol, radius: float) -> None:
        """For a mean shape of this ``radius`` in mm."""
        if not 0.5 < self._radius / radius < 2:
            self._radius = radius
            self.brush.set_range(_BRUSH_STEP, max(1.0, _WIDEST_BRUSH * radius))
            self.brush.set(round(_USUAL_BRUSH * radius, int(radius < 10)))
        self.entry.setPlaceholderText(free_name("region" if self.paints else "point", protocol.names, numbered=True))
        allow(self.entry, "" if self.tool.value else "Choose what the mouse does")
        allow(self.brush, "" if self.paints else "This is for painting a region")

    def edit(self, name: str, is_region: bool) -> None:
        """If the tool suits it, let the next click change this landmark or region."""
        if self.tool.value and is_region == self.paints:
            self.entry.setText(name)

    def _choose(self) -> None:
        if not (self.paints and self._was_region):
            self.entry.clear()
        self._was_region = self.paints
        self._changed()
