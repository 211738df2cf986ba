"""Scenes of a model's modes and reconstructions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from matplotlib.colors import to_rgba_array

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface
from shapestudio.figures.colours import SERIES
from shapestudio.figures.scenes.scene import Cell, ColourScale, Layer, Scene
from shapestudio.models.shape_model import Reconstruction, ShapeModel

Display = Literal["plain", "colour", "arrows"]
_OVERLAY_COLOUR, _OVERLAY_OPACITY = "#dfe6f2", 0.3
# As shares of the largest move of any point at 2 SD: the room left round the mean, and the top of the colour scale.
_ROOM_FOR_MOVES, _SCALE_TOP = 0.35, 0.8
# The scale of errors ends at this quantile, so that a few points do not leave all others dark.
_ERROR_QUANTILE = 0.98
# Nor does it end below this share of the shape's size, or an exact reconstruction would show its rounding errors.
_ROUNDING = 1e-6


def round_up(value: float) -> float:
    """The next round number, for the top of a colour scale."""
    if not value > 0:
        return 1.0
    power = 10.0 ** np.floor(np.log10(value))
    return float(next(step * power for step in (1, 1.5, 2, 3, 4, 5, 6, 8, 10, 15) if step * power >= value))


def overlay(surface: Surface) -> Layer:
    """A see-through reference shape."""
    return Layer(surface, _OVERLAY_COLOUR, _OVERLAY_OPACITY)


def marker_layers(points: Sequence[Array] | Array) -> tuple[Layer, ...]:
    """Spheres whose colours go by their order, so that the same landmark looks the same on two shapes."""
    if not len(points):
        return ()
    colours = (255 * to_rgba_array(SERIES)[:, :3]).astype(np.uint8)
    return (Layer(Surface(np.array(points)), values=colours[np.arange(len(points)) % len(colours)]),)


class ModelScenes:
    """Shapes in a model's frame, with one framing and one colour scale so that they can be compared."""

    def __init__(self, model: ShapeModel, colour: str) -> None:
        self.model = model
        self._colour = colour
        mean = Cell((Layer(model.mean),))
        self._centre = mean.pivot()
        widest = int(model.standard_deviations.argmax())
        largest_move = float(lengths(model.mode(widest, 2).points - model.mean.points).max())
        self._radius = mean.reach() + _ROOM_FOR_MOVES * largest_move
        self._scale = ColourScale("Distance from the mean (mm)", 0.0, round_up(_SCALE_TOP * largest_move))

    def of(self, shapes: Mapping[str, Surface], display: Display = "plain", caption: str = "") -> Scene:
        """The shapes side by side, under their labels."""
        cells = tuple(Cell((self._layer(shape, display),), label, self._centre) for label, shape in shapes.items())
        framing = (self.model.structure, len(self.model.mean.points))
        return Scene(cells, self._scale if display == "colour" else None, caption, framing, self._radius, len(cells))

    def one(self, shape: Surface, display: Display, caption: str, *more: Layer) -> Scene:
        """One shape, with any further layers in its cell."""
        scene = self.of({"": shape}, display, caption)
        return replace(scene, cells=tuple(replace(cell, layers=cell.layers + more) for cell in scene.cells))

    def extremes(self, mode: int, display: Display = "plain") -> Scene:
        """The mean between the shapes at 2 standard deviations either way along a mode, counted from 0."""
        shapes = {"−2 SD": self.model.mode(mode, -2), "Mean": self.model.mean, "+2 SD": self.model.mode(mode, 2)}
        return self.of(shapes, display, f"{self.model.method.label} mode {self.model.mode_names[mode]}")

    def _layer(self, shape: Surface, display: Display) -> Layer:
        moves: Array = shape.points - self.model.mean.points
        values = lengths(moves) if display == "colour" else None
        return Layer(shape, self._colour, values=values, arrows=moves if display == "arrows" else None)


def error_scale(reconstructions: Iterable[Reconstruction]) -> ColourScale:
    """One scale, in millimetres, for the errors of all these reconstructions."""
    found = list(reconstructions)
    errors = np.concatenate([each.errors for each in found])
    rounding = _ROUNDING * np.ptp(found[0].original.points, axis=0).max()
    return ColourScale("Error (mm)", 0.0, round_up(float(max(np.quantile(errors, _ERROR_QUANTILE), rounding))))


def reconstruction_scene(
    reconstructions: Mapping[str, Reconstruction],
    colour: str,
    scale: ColourScale | None,
    with_original: bool,
    caption: str = "",
    framing: object = None,
) -> Scene:
    """Reconstructions of one shape by their labels, as error maps if there is a ``scale``."""
    original = overlay(next(iter(reconstructions.values())).original)
    centre, reach = Cell((original,)).pivot(), Cell((original,)).reach()
    overlays = [original] if with_original else []
    cells = tuple(
        Cell(
            (Layer(found.surface, colour, values=found.errors if scale else None), *overlays),
            f"{label}: mean {found.errors.mean():.2f} mm, Hausdorff {found.hausdorff:.1f} mm",
            centre,
        )
        for label, found in reconstructions.items()
    )
    return Scene(cells, scale, caption, framing, reach)
