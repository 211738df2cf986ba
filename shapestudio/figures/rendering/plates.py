"""A 3D scene as a chart: painted views at one scale, with labels, a colour bar and a scale bar."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import parallel_map
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.words import listed
from shapestudio.figures.canvas import PAGE_STYLE, Chart, ClickablePoint, FigureStyle
from shapestudio.figures.colours import Theme
from shapestudio.figures.rendering.painter import ViewWindow, camera_axes, paint, solid_layers
from shapestudio.figures.scenes.model import scale_bar_length
from shapestudio.figures.scenes.scene import VIEWS, Cell, Scene, view_name

# One of ``VIEWS``, or a camera's axes as ``camera_axes`` gives them.
View = str | Array

_WIDTH_INCHES = 7.0
# The shapes of all rows together are at most this share of the width high, unless a row would get under the second.
_MAX_HEIGHT, _MIN_ROW_HEIGHT = 0.45, 0.22
# The room for a line of text, for the colour bar with its words, and at the page's edge.
_LINE_INCHES, _COLOUR_BAR_INCHES, _EDGE_INCHES = 0.16, 0.5, 0.06
_COLOUR_BAR_WIDTH_INCHES = 2.8
# A legend's patch of colour is as wide as this many letters.
_SWATCH_LETTERS = 7
_DEFAULT_COLUMNS = 4
_MARGIN = 1.06
# Another view is chosen over the front only if it shows this many times the area.
_FRONT_PREFERENCE = 1.3
# A tile is at least this share as wide as it is tall, and the reverse.
_MIN_ASPECT = 0.2
_LETTERS_AN_INCH, _MAX_LABEL_LINES = 13, 3
# The scale bar is the next round length above this share of the page's width.
_SCALE_BAR_SHARE = 0.05


class _Tile(NamedTuple):
    cell: Cell
    view: View
    label: str


class _Row(NamedTuple):
    heading: str
    tiles: list[_Tile]


def widest_view(surface: Surface) -> str:
    """The front, unless the shape shows far more of itself from the side or from above."""
    views = {"Anterior": _FRONT_PREFERENCE, "Left": 1.0, "Superior": 1.0}
    return max(views, key=lambda view: views[view] * np.ptp(surface.points @ camera_axes(view)[:2].T, axis=0).prod())


def scene_chart(
    scene: Scene, views: Sequence[View] = ("Anterior",), progress: Progress = SILENT, style: FigureStyle = PAGE_STYLE
) -> Chart:
    """Paint every cell of a scene from every view, at one scale. This needs no display.

    Parameters
    ----------
    scene : Scene
    views : sequence of str or of arrays (3, 3)
        From "Anterior", "Posterior", "Right", "Left", "Superior" and "Inferior"; or rows that give the picture's
        right, its up and the way out of it. A view is called by its name only if the scene is ``anatomical``.
    progress : Progress
    style : FigureStyle
        The width and resolution to paint for. ``save_chart`` paints again for another.

    Returns
    -------
    Chart
        With a scale bar in millimetres. ``save_chart`` writes it as PNG, SVG or PDF.
    """
    return next(scene_charts([scene], views, progress, style))


def scene_charts(
    scenes: Sequence[Scene], views: Sequence[View], progress: Progress, style: FigureStyle
) -> Iterator[Chart]:
    """Like ``scene_chart``, for the frames of an animation, which share one scale and one layout."""
    if unknown := [view for view in views if isinstance(view, str) and view not in VIEWS]:
        raise ShapeStudioError(f"there is no view called {unknown[0]}; there are {listed(VIEWS, most=len(VIEWS))}")
    if not (len(views) and all(scene.cells for scene in scenes)):
        raise ShapeStudioError("a figure needs a shape and a view")
    frames = [list(_rows(scene, views)) for scene in scenes]
    layout = _Layout.of(scenes[0], frames, style)
    for (scene, rows), part in progress.split(list(zip(scenes, frames, strict=True))):
        tiles = [tile for row in rows for tile in row.tiles]
        pictures = list(parallel_map(partial(_paint, layout.window, scene), tiles, part, "Painting shapes"))
        footnote = _name(views[0], scene) if len(views) == 1 else ""
        chart = Chart("shapes", partial(_draw, scene, rows, pictures, layout, footnote), layout.page)
        yield replace(chart, repainted=partial(_repaint, chart, style, scene, views))


def _repaint(
    chart: Chart, painted: FigureStyle, scene: Scene, views: Sequence[View], style: FigureStyle, progress: Progress
) -> Chart:
    same = (style.width, style.dpi) == (painted.width, painted.dpi)
    return chart if same else scene_chart(scene, views, progress, style)


def _paint(window: ViewWindow, scene: Scene, tile: _Tile) -> Array:
    return paint(tile.cell, tile.view, window, scene.scale)


def _name(view: View, scene: Scene) -> str:
    return view_name(view, scene.anatomical) if isinstance(view, str) else ""


def _rows(scene: Scene, views: Sequence[View]) -> Iterator[_Row]:
    """A scene's own rows, once for each view; or, where it has none, each cell's views side by side."""
    if len(views) == 1 or (scene.columns or 1) > 1:
        columns = scene.columns or _DEFAULT_COLUMNS
        for start in range(0, len(scene.cells), columns):
            cells = scene.cells[start : start + columns]
            for view in views:
                names = [cells[0].heading, _name(view, scene) if len(views) > 1 else ""]
                yield _Row(" · ".join(filter(None, names)), [_Tile(cell, view, cell.label) for cell in cells])
        return
    columns = len(views) if len(views) <= _DEFAULT_COLUMNS else math.ceil(len(views) / 2)
    for cell in scene.cells:
        for start in range(0, len(views), columns):
            tiles = [_Tile(cell, view, _name(view, scene)) for view in views[start : start + columns]]
            yield _Row("" if start else " · ".join(filter(None, [cell.heading, cell.label])), tiles)


@dataclass(frozen=True)
class _Layout:
    """Lengths are in inches. From the top down, a row has its ``heading``, its ``tile`` and its ``label``."""

    page: tuple[float, float]
    columns: int
    heading: float
    tile: tuple[float, float]
    label: float
    foot: float
    inches_per_mm: float
    window: ViewWindow

    @classmethod
    def of(cls, scene: Scene, frames: Sequence[Sequence[_Row]], style: FigureStyle) -> "_Layout":
        rows, width = frames[0], style.inches((_WIDTH_INCHES, 0.0))[0]
        tiles = [tile for frame in frames for row in frame for tile in row.tiles]
        columns = max(len(row.tiles) for row in rows)
        reaches = [
            abs((layer.surface.points - tile.cell.pivot()) @ camera_axes(tile.view)[:2].T).max(axis=0)
            for tile in tiles
            for layer in solid_layers(tile.cell)
        ]
        extent = 2 * _MARGIN * np.max(reaches, axis=0)
        extent = np.maximum(extent, _MIN_ASPECT * extent.max() or 1.0)
        tallest = width * max(_MAX_HEIGHT / len(rows), _MIN_ROW_HEIGHT)
        inches_per_mm = min(width / columns / extent[0], tallest / extent[1])
        size = extent * inches_per_mm
        heading = _LINE_INCHES * any(row.heading for row in rows)
        label = _LINE_INCHES * max(len(_wrapped(tile.label, width / columns)) for tile in tiles) + _EDGE_INCHES
        foot = _foot_height(scene, width)
        page = style.inches((width, len(rows) * (heading + size[1] + label) + foot + _EDGE_INCHES))
        pixels = np.maximum(np.round(size * style.dpi), 1).astype(int).tolist()
        window = ViewWindow(pixels[0], pixels[1], inches_per_mm * style.dpi)
        return cls(page, columns, heading, (size[0], size[1]), label, foot, inches_per_mm, window)


def _wrapped(label: str, inches: float) -> list[str]:
    return textwrap.wrap(label, max(round(inches * _LETTERS_AN_INCH), 8), max_lines=_MAX_LABEL_LINES, placeholder="…")


def _draw(
    scene: Scene,
    rows: Sequence[_Row],
    pictures: Sequence[Array],
    layout: _Layout,
    footnote: str,
    figure: Figure,
    theme: Theme,
) -> list[ClickablePoint]:
    figure.set_layout_engine("none")
    page, (width, height), remaining = np.array(layout.page), layout.tile, iter(pictures)
    for number, row in enumerate(rows):
        top = page[1] - _EDGE_INCHES - number * (layout.heading + height + layout.label)
        figure.text(_EDGE_INCHES / page[0], top / page[1], row.heading, weight="bold", va="top")
        for column, tile in enumerate(row.tiles):
            left, bottom = (column + 0.5) * page[0] / layout.columns - width / 2, top - layout.heading - height
            axes = figure.add_axes(tuple(np.array([left, bottom, width, height]) / np.tile(page, 2)))
            half = np.array(layout.tile) / layout.inches_per_mm / 2
            axes.imshow(next(remaining), extent=(-half[0], half[0], -half[1], half[1]), interpolation="none")
            axes.set_axis_off()
            label = "\n".join(_wrapped(tile.label, page[0] / layout.columns))
            axes.text(0.5, 0, label, transform=axes.transAxes, ha="center", va="top")
            _draw_point_names(axes, tile, theme)
    _draw_foot(figure, scene, layout, footnote, theme)
    return []


def _draw_point_names(axes: Axes, tile: _Tile, theme: Theme) -> None:
    halo = [withStroke(linewidth=2, foreground=theme.background)]
    for layer in tile.cell.layers:
        places = (layer.surface.points[: len(layer.names)] - tile.cell.pivot()) @ camera_axes(tile.view)[:2].T
        for name, (x, y) in zip(layer.names, places, strict=True):
            axes.annotate(name, (x, y), (4, 3), textcoords="offset points", size="small", path_effects=halo)


def _draw_foot(figure: Figure, scene: Scene, layout: _Layout, footnote: str, theme: Theme) -> None:
    """The scale bar and the view's name, above the colour bar or the legend."""
    width, height = layout.page
    level = (layout.foot - _LINE_INCHES / 2) / height
    length = scale_bar_length(_SCALE_BAR_SHARE * width / layout.inches_per_mm)
    start, end = _EDGE_INCHES / width, (_EDGE_INCHES + length * layout.inches_per_mm) / width
    bar = Line2D([start, end], [level, level], color=theme.text, linewidth=1.5, solid_capstyle="butt", gid="scale-bar")
    figure.add_artist(bar)
    figure.text(end + start, level, f"{length:g} mm", va="center")
    figure.text(1 - start, level, footnote, ha="right", va="center", color=theme.muted)
    if scene.scale:
        shades = ScalarMappable(Normalize(scene.scale.low, scene.scale.high), scene.scale.colour_map)
        share = min(_COLOUR_BAR_WIDTH_INCHES / width, 0.8)
        place = ((1 - share) / 2, (_COLOUR_BAR_INCHES - 0.12) / height, share, 0.09 / height)
        colour_bar = figure.colorbar(shades, figure.add_axes(place), orientation="horizontal")
        colour_bar.set_label(scene.scale.title, labelpad=1)
        colour_bar.ax.tick_params(length=2, pad=1.5)
    elif scene.legend:
        patches = [Patch(color=colour) for _, colour in scene.legend]
        names, columns = [name for name, _ in scene.legend], _legend_columns(scene, width)
        figure.legend(patches, names, loc="lower center", ncols=columns, borderaxespad=0, labelspacing=0.3)


def _legend_columns(scene: Scene, width: float) -> int:
    letters = max(len(name) for name, _ in scene.legend) + _SWATCH_LETTERS
    return max(1, int(width * _LETTERS_AN_INCH / letters))


def _foot_height(scene: Scene, width: float) -> float:
    if scene.scale:
        return _LINE_INCHES + _COLOUR_BAR_INCHES
    lines = math.ceil(len(scene.legend) / _legend_columns(scene, width)) if scene.legend else 0
    return _LINE_INCHES * (1 + lines) + _EDGE_INCHES
