"""A 3D scene as a chart: painted views at one scale, with labels, a colour bar and a ruler."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from shapestudio.core.executor import parallel_map
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.figures.canvas import Chart, ClickablePoint
from shapestudio.figures.colours import Theme
from shapestudio.figures.rendering.painter import ViewWindow, camera_axes, paint, solid_layers
from shapestudio.figures.scenes.model import round_up
from shapestudio.figures.scenes.scene import Scene

_WIDTH_INCHES, _TALLEST_TILE_INCHES, _LABEL_INCHES, _FOOT_INCHES = 7.0, 1.5, 0.22, 0.55
_PIXELS_PER_INCH = 200
_DEFAULT_COLUMNS = 4
_MARGIN = 1.06
# Another view is chosen over the front only if it shows this many times the area.
_FRONT_PREFERENCE = 1.3
# A tile is at least this share as wide as it is tall, and the reverse.
_MIN_ASPECT = 0.2
# The letters that fit across the page, and the height of a label's further lines as a share of its first.
_LETTERS_ACROSS, _FURTHER_LINE = 90, 0.6
# The ruler is the next round length above this.
_RULER_INCHES = 0.45


def widest_view(surface: Surface) -> str:
    """The front, unless the shape shows far more of itself from the side or from above."""
    views = {"Anterior": _FRONT_PREFERENCE, "Left": 1.0, "Superior": 1.0}
    return max(views, key=lambda view: views[view] * np.ptp(surface.points @ camera_axes(view)[:2].T, axis=0).prod())


def scene_chart(scene: Scene, views: Sequence[str] = ("Anterior",), progress: Progress = SILENT) -> Chart:
    """Paint every cell of a scene from every view, at one scale. This needs no display.

    Parameters
    ----------
    scene : Scene
    views : sequence of str
        From "Anterior", "Posterior", "Right", "Left", "Superior" and "Inferior".
    progress : Progress

    Returns
    -------
    Chart
        Seven inches wide, with a ruler in millimetres. ``save_chart`` writes it as PNG, SVG or PDF.
    """
    tiles = [(cell, view) for cell in scene.cells for view in views]
    columns = min(len(tiles), len(views) * max(1, (scene.columns or _DEFAULT_COLUMNS) // len(views)))
    if len(tiles) == len(views) > _DEFAULT_COLUMNS:
        columns = math.ceil(len(views) / 2)
    rows = math.ceil(len(tiles) / columns)
    reaches = [
        abs((layer.surface.points - cell.pivot()) @ camera_axes(view)[:2].T).max(axis=0)
        for cell, view in tiles
        for layer in solid_layers(cell)
    ]
    extent = 2 * _MARGIN * np.max(reaches, axis=0)
    extent = np.maximum(extent, _MIN_ASPECT * extent.max() or 1.0)
    inches_per_mm = min(_WIDTH_INCHES / columns / extent[0], _TALLEST_TILE_INCHES / extent[1])
    width, height = extent * inches_per_mm
    window = ViewWindow(
        round(width * _PIXELS_PER_INCH), round(height * _PIXELS_PER_INCH), inches_per_mm * _PIXELS_PER_INCH
    )
    pictures = list(parallel_map(lambda tile: paint(*tile, window, scene.scale), tiles, progress, "Painting shapes"))
    # With several views, a cell's label heads its run of tiles, and each tile is named by its view.
    titled = len(views) > 1 and any(cell.label for cell in scene.cells)
    labels = [
        view if len(views) > 1 else textwrap.fill(cell.label, _LETTERS_ACROSS // columns, max_lines=3)
        for cell, view in tiles
    ]
    head = _LABEL_INCHES if titled else 0.0
    row_inches = head + height + _LABEL_INCHES * (1 + _FURTHER_LINE * max(label.count("\n") for label in labels))
    page = np.array([_WIDTH_INCHES, rows * row_inches + _FOOT_INCHES])

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        figure.set_layout_engine("none")
        for index, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
            left, top = index % columns * page[0] / columns, page[1] - index // columns * row_inches
            middle, bottom = left + page[0] / columns / 2, top - head - height
            if titled and not index % len(views):
                figure.text(left / page[0], (top - 0.03) / page[1], tiles[index][0].label, weight="bold", va="top")
            axes = figure.add_axes(tuple(np.array([middle - width / 2, bottom, width, height]) / np.tile(page, 2)))
            axes.imshow(picture)
            axes.set_axis_off()
            axes.text(0.5, 0, label, transform=axes.transAxes, ha="center", va="top")
        foot = 0.36 / page[1]
        ruler = round_up(_RULER_INCHES / inches_per_mm)
        end = 0.02 + ruler * inches_per_mm / page[0]
        line = figure.add_axes((0.02, foot, end - 0.02, 0.02 / page[1]), facecolor=theme.muted, xticks=[], yticks=[])
        line.spines[:].set_visible(False)
        line.set_xlabel(f"{ruler:g} mm", color=theme.muted)
        if scene.scale:
            shades = ScalarMappable(Normalize(scene.scale.low, scene.scale.high), scene.scale.colour_map)
            bar = figure.colorbar(shades, figure.add_axes((0.3, foot, 0.4, 0.09 / page[1])), orientation="horizontal")
            bar.set_label(scene.scale.title, labelpad=1)
            bar.ax.tick_params(length=2, pad=1.5)
        return []

    return Chart("shapes", draw, (page[0], page[1]))
