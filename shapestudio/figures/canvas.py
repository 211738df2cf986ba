"""Turns a chart into pixels or a file."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.words import Displayed
from shapestudio.figures.colours import LIGHT, Theme
from shapestudio.formats.atomic import atomic_file

# Leaving the dates out makes a chart's file repeat exactly.
CHART_FORMATS: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
DEFAULT_DPI = 300
MM_PER_INCH = 25.4
# From a thumbnail to a poster, and what a figure's pixels may take of the memory.
MIN_WIDTH_MM, MAX_WIDTH_MM, MIN_DPI, MAX_DPI, MAX_PIXELS = 40, 1200, 50, 2400, 100_000_000
_SCREEN_DPI = 96
# matplotlib's settings are global, so one chart is drawn at a time.
_lock = threading.Lock()


class ClickablePoint(NamedTuple):
    """A point of a chart that can be clicked, in data coordinates."""

    axes: Axes
    x: float
    y: float
    value: Any
    label: str


@dataclass(frozen=True)
class FigureStyle:
    """How a figure is printed. Its text keeps one size in points, whatever the width.

    Attributes
    ----------
    width : float, optional
        In mm on the page. By default, what suits the figure.
    dpi : int
        Dots an inch: of a PNG, and of the shapes and slices within an SVG or a PDF.
    transparent : bool
        Whether the background is clear, and not white.
    """

    width: float | None = None
    dpi: int = DEFAULT_DPI
    transparent: bool = False

    def __post_init__(self) -> None:
        if self.width is not None and not MIN_WIDTH_MM <= self.width <= MAX_WIDTH_MM:
            raise ShapeStudioError(f"a figure is {MIN_WIDTH_MM} to {MAX_WIDTH_MM} mm wide, not {self.width:g}")
        if not MIN_DPI <= self.dpi <= MAX_DPI:
            raise ShapeStudioError(f"a figure has {MIN_DPI} to {MAX_DPI} dots an inch, not {self.dpi}")

    def inches(self, usual: tuple[float, float]) -> tuple[float, float]:
        """A figure's width and height in this style, with the proportions of its ``usual`` size in inches."""
        width = self.width / MM_PER_INCH if self.width else usual[0]
        height = usual[1] * width / usual[0]
        if (pixels := width * height * self.dpi**2) > MAX_PIXELS:
            raise ShapeStudioError(
                f"the figure would have {pixels / 1e6:.0f} million pixels, and the limit is {MAX_PIXELS // 10**6}; "
                "lower its width or its resolution"
            )
        return width, height


DEFAULT_STYLE = FigureStyle()
# Within a report's page.
PAGE_STYLE = FigureStyle(dpi=200)


@dataclass(frozen=True)
class Chart(Displayed):
    """``draw`` fills a figure and returns its clickable points. ``inches`` is its size in print.

    One that holds painted shapes can be ``repainted`` for another width and resolution.
    """

    name: str
    draw: Callable[[Figure, Theme], list[ClickablePoint]]
    inches: tuple[float, float] = (5.0, 3.6)
    repainted: "Callable[[FigureStyle, Progress], Chart] | None" = None


@dataclass(frozen=True, eq=False)
class RenderedChart:
    """RGBA ``pixels``, and each clickable point's position from the top left, value and label."""

    pixels: Array
    positions: Array
    values: list[Any]
    labels: list[str]


def render_chart(chart: Chart, width: int, height: int, pixel_ratio: float, theme: Theme) -> RenderedChart:
    """Draw a chart for the screen. Sizes and positions are in logical pixels, each ``pixel_ratio`` real ones wide."""
    with _figure(theme, (width / _SCREEN_DPI, height / _SCREEN_DPI), _SCREEN_DPI * pixel_ratio) as figure:
        canvas = FigureCanvasAgg(figure)
        points = chart.draw(figure, theme)
        canvas.draw()
        places = np.reshape([each.axes.transData.transform((each.x, each.y)) for each in points], (-1, 2))
        positions = places / pixel_ratio * (1, -1) + (0, height)
        return RenderedChart(
            np.array(canvas.buffer_rgba()), positions, [each.value for each in points], [each.label for each in points]
        )


def save_chart(path: str | Path, chart: Chart, style: FigureStyle = DEFAULT_STYLE, progress: Progress = SILENT) -> None:
    """Write a chart as a figure for print.

    Parameters
    ----------
    path : str or Path
        Its extension chooses PNG, SVG or PDF. In the last two, text and lines are vectors.
    chart : Chart
    style : FigureStyle
        The width, resolution and background.
    progress : Progress
    """
    kind = Path(path).suffix[1:].lower()
    if kind not in CHART_FORMATS:
        raise FileError(path, f"is not a chart format ({', '.join(CHART_FORMATS)})")
    if chart.repainted:
        chart = chart.repainted(style, progress)
    with atomic_file(path) as file:
        write_chart(file, chart, kind, style)


def write_chart(file: Any, chart: Chart, kind: str, style: FigureStyle) -> None:
    """Write a chart as it is painted now into an open binary file. ``kind`` is one of ``CHART_FORMATS``."""
    with _figure(LIGHT, style.inches(chart.inches), style.dpi) as figure:
        chart.draw(figure, LIGHT)
        figure.savefig(file, format=kind, metadata=CHART_FORMATS[kind], transparent=style.transparent)


def chart_pixels(chart: Chart, style: FigureStyle) -> Array:
    """(height, width, 3) bytes of a chart as it is painted now, on white."""
    with _figure(LIGHT, style.inches(chart.inches), style.dpi) as figure:
        canvas = FigureCanvasAgg(figure)
        chart.draw(figure, LIGHT)
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3]


@contextmanager
def _figure(theme: Theme, inches: tuple[float, float], dpi: float) -> Iterator[Figure]:
    style: dict[Any, Any] = {
        "text.parse_math": False,  # a $ in a subject's name is text
        "text.usetex": False,
        "font.size": 8.5,
        "axes.titlesize": 9.5,
        "axes.titleweight": "bold",
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.linewidth": 0.6,
        "legend.frameon": False,
        "svg.hashsalt": "shapestudio",
        "svg.fonttype": "none",  # words stay text, which can be searched and edited
        "pdf.fonttype": 42,  # journals refuse Type 3
        "figure.facecolor": theme.background,
        "axes.facecolor": theme.background,
        "grid.color": theme.rule,
        "text.color": theme.text,
        "axes.labelcolor": theme.text,
        "axes.edgecolor": theme.muted,
        "xtick.color": theme.muted,
        "ytick.color": theme.muted,
    }
    with _lock, mpl.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "constrained_layout not applied|Glyph .* missing")
        yield Figure(inches, dpi, layout="constrained")
