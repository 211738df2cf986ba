"""Scenes of a model's modes and reconstructions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from matplotlib.colors import to_rgba_array

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.core.words import counted
from shapestudio.figures.colours import SERIES, structure_colour
from shapestudio.figures.scenes.scene import Cell, ColourScale, Layer, Scene
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.topology import volume
from shapestudio.models.combined import CombinedPart
from shapestudio.models.shape_model import Reconstruction, ShapeModel

Display = Literal["plain", "colour", "arrows"]
_OVERLAY_COLOUR, _OVERLAY_OPACITY = "#dfe6f2", 0.3
DEFAULT_MODES, MAX_MODES, _SWING_COLUMNS = 3, 30, 3
# The first is just solid enough for a click to hit it. The second leaves what lies within its own colour.
_SEE_THROUGH_OPACITY, _ENCLOSING_OPACITY = 0.52, 0.3
# A structure is see-through if its bounding box holds this share of another's points.
_ENCLOSED_SHARE = 0.85
# As shares of the largest move of any point at 2 SD: the room left round the mean, and the top of the colour scale.
_ROOM_FOR_MOVES, _SCALE_TOP = 0.35, 0.8
# The scale of errors ends at this quantile, so that a few points do not leave all others dark.
_ERROR_QUANTILE = 0.98
# Nor does it end below this share of the shape's size, or an exact reconstruction would show its rounding errors.
_ROUNDING = 1e-6


def round_up(value: float, steps: Sequence[float] = (1, 1.5, 2, 3, 4, 5, 6, 8)) -> float:
    """The next power of ten times one of the ``steps``, as for the top of a colour scale."""
    if not value > 0:
        return 1.0
    power = 10.0 ** np.floor(np.log10(value))
    return float(next(step * power for step in (*steps, 10, 20) if step * power >= value))


def scale_bar_length(millimetres: float) -> float:
    """The next length of 1, 2 or 5 times a power of ten."""
    return round_up(millimetres, (1, 2, 5))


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
    """Shapes in a model's frame, with one framing and one colour scale so that they can be compared.

    Parameters
    ----------
    model : ShapeModel
    colour : str or callable (structure) -> str, optional
        Of the shape, or of each structure in it. By default, the structures' usual colours.
    see_through : bool
        Whether all surfaces are see-through. One that encloses another structure always is.
    """

    def __init__(
        self, model: ShapeModel, colour: str | Callable[[str], str] | None = None, see_through: bool = False
    ) -> None:
        self.model, self.see_through = model, see_through
        mean = model.mean
        self._parts = model.parts or (CombinedPart(model.structure, 0, len(mean.points), mean.faces),)
        self._colours = [structure_colour(part.structure, index) for index, part in enumerate(self._parts)]
        if callable(colour):
            self._colours = [colour(part.structure) for part in self._parts]
        elif colour and len(self._parts) == 1:
            self._colours = [colour]
        self._enclosing = _enclosing([mean.points[part.span] for part in self._parts])
        self._normals = (
            np.concatenate([_outward(part.of(mean.points)) for part in self._parts]) if len(mean.faces) else None
        )
        whole = Cell((Layer(mean),))
        self._centre = whole.pivot()
        widest = model.mode(int(model.standard_deviations.argmax()), 2).points - mean.points
        self._radius = whole.reach() + _ROOM_FOR_MOVES * float(lengths(widest).max())
        self._scale = self._scale_for([widest])

    @property
    def usual_display(self) -> Display:
        """Arrows for landmarks, their own colours for several structures, and otherwise the signed colours."""
        return "arrows" if self._normals is None else "plain" if len(self._parts) > 1 else "colour"

    def of(self, shapes: Mapping[str, Surface], display: Display = "plain", caption: str = "") -> Scene:
        """The shapes side by side, under their labels."""
        cells = tuple(Cell(self._layers(shape, display), label, self._centre) for label, shape in shapes.items())
        return Scene(
            cells,
            self._scale if display == "colour" else None,
            caption,
            (self.model.structure, len(self.model.mean.points)),
            # Labels stand under the shapes of a row, so those must keep within their cells.
            max(self._radius, *(cell.reach() for cell in cells)) if len(cells) > 1 else self._radius,
            len(cells),
            self.model.anatomical,
            legend=tuple(
                (part.structure, colour) for part, colour in zip(self.model.parts, self._colours, strict=False)
            ),
        )

    def one(self, shape: Surface, display: Display, caption: str, *more: Layer) -> Scene:
        """One shape, with any further layers in its cell."""
        scene = self.of({"": shape}, display, caption)
        return replace(scene, cells=tuple(replace(cell, layers=cell.layers + more) for cell in scene.cells))

    def extremes(self, mode: int, display: Display = "plain", deviations: float = 2.0) -> Scene:
        """The mean between the shapes at some standard deviations either way along a mode, counted from 0."""
        low, high = (self.model.mode(mode, sign * deviations) for sign in (-1, 1))
        shapes = {f"−{deviations:g} SD": low, "Mean": self.model.mean, f"+{deviations:g} SD": high}
        return self.of(shapes, display, f"{self.model.method.label} mode {self.model.mode_names[mode]}")

    def grid(
        self, modes: Sequence[int], display: Display | None = None, deviations: float = 2.0, shares: bool = True
    ) -> Scene:
        """The ``extremes`` of each mode, in a row under its name and its share of the variance."""
        display = display or self.usual_display
        rows = [self.extremes(mode, display, deviations) for mode in modes]
        cells = [
            replace(cell, heading=self._heading(mode, shares))
            for mode, row in zip(modes, rows, strict=True)
            for cell in row.cells
        ]
        moves = [self.model.mode(mode, deviations).points - self.model.mean.points for mode in modes]
        scale = self._scale_for(moves) if display == "colour" else None
        return replace(rows[0], cells=tuple(cells), scale=scale, caption="", framing=None, radius=None)

    def swing(
        self, modes: Sequence[int], phase: float, display: Display | None = None, deviations: float = 2.0
    ) -> Scene:
        """The modes side by side, at a ``phase`` from 0 to 1 of a swing to either side of the mean and back."""
        display = display or self.usual_display
        now = deviations * np.sin(2 * np.pi * phase)
        shapes = {f"{self._heading(mode, shares=False)}: {now:+.1f} SD": self.model.mode(mode, now) for mode in modes}
        scale = self.grid(modes, display, deviations).scale
        return replace(self.of(shapes, display), scale=scale, columns=min(len(modes), _SWING_COLUMNS))

    def _heading(self, mode: int, shares: bool = True) -> str:
        name = f"Mode {self.model.mode_names[mode]}"
        # The modes of one 2DPCA component share its variance.
        return (
            f"{name} ({self.model.explained_variance[mode]:.1%})" if shares and self.model.method.width == 1 else name
        )

    def _values(self, moves: Array) -> Array:
        """How far each point moves outward; for bare points, which have no outside, how far at all."""
        return lengths(moves) if self._normals is None else np.vecdot(moves, self._normals)

    def _scale_for(self, moves: Sequence[Array]) -> ColourScale:
        top = round_up(_SCALE_TOP * max(float(abs(self._values(each)).max()) for each in moves))
        if self._normals is None:
            return ColourScale("Distance from the mean (mm)", 0.0, top)
        return ColourScale("Inward (−) or outward (+) of the mean (mm)", -top, top, "coolwarm")

    def _layers(self, shape: Surface, display: Display) -> tuple[Layer, ...]:
        moves: Array = shape.points - self.model.mean.points
        values = self._values(moves) if display == "colour" else None
        return tuple(
            Layer(
                part.of(shape.points) if len(self._parts) > 1 else shape,
                colour,
                (_ENCLOSING_OPACITY if encloses else _SEE_THROUGH_OPACITY if self.see_through else 1.0)
                if len(part.faces)
                else 1.0,
                None if values is None else values[part.span],
                moves[part.span] if display == "arrows" else None,
                self.model.links if len(self._parts) == 1 else None,
            )
            for part, colour, encloses in zip(self._parts, self._colours, self._enclosing, strict=True)
        )


def mode_scene(
    model: ShapeModel,
    modes: Sequence[int] | None = None,
    display: Display | None = None,
    deviations: float = 2.0,
    see_through: bool = False,
    shares: bool = True,
) -> Scene:
    """A row for each mode: the mean, between the shapes either way along the mode.

    Parameters
    ----------
    model : ShapeModel
    modes : sequence of int, optional
        Counted from 0 through ``model.mode_names``. By default the first three.
    display : {"colour", "plain", "arrows"}, optional
        Colour shows how far the surface moves inward or outward, in mm. It is the default, but for landmarks, which
        get arrows, and for several structures, which keep their own colours.
    deviations : float
        How far to go either way, in standard deviations.
    see_through : bool
    shares : bool
        Whether each mode's name comes with its share of the variance.

    Returns
    -------
    Scene
        For ``scene_chart``.
    """
    return ModelScenes(model, None, see_through).grid(checked_modes(model, modes), display, deviations, shares)


def checked_modes(model: ShapeModel, modes: Sequence[int] | None) -> Sequence[int]:
    """These modes, counted from 0, if the model has them; by default its first few."""
    count = len(model.mode_names)
    if modes is None:
        return range(min(count, DEFAULT_MODES))
    if wrong := [mode for mode in modes if not 0 <= mode < count]:
        raise ShapeStudioError(f"the model has {counted(count, 'mode')}, and no mode {wrong[0] + 1}")
    if not 1 <= len(modes) <= MAX_MODES:
        raise ShapeStudioError(f"a figure shows 1 to {MAX_MODES} modes, not {len(modes)}")
    return modes


def _outward(surface: Surface) -> Array:
    """The points' normals, also where a user's mesh is wound inside out."""
    return vertex_normals(surface.points, surface.faces) * (-1 if volume(surface) < 0 else 1)


def _enclosing(parts: Sequence[Array]) -> list[bool]:
    """For the points of each structure, whether their box holds nearly all of another structure."""
    boxes = [(points.min(axis=0), points.max(axis=0)) for points in parts]
    return [
        any(
            ((other >= low) & (other <= high)).all(axis=1).mean() >= _ENCLOSED_SHARE
            and np.ptp(other, axis=0).prod() < (high - low).prod()
            for other in parts
        )
        for low, high in boxes
    ]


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
