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
from shapestudio.core.errors import FileError
from shapestudio.figures.colours import LIGHT, Theme
from shapestudio.formats.atomic import atomic_file

# Leaving the dates out makes a chart's file repeat exactly.
CHART_FORMATS: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_PRINT_DPI = 200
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
class Chart:
    """``draw`` fills a figure and returns its clickable points. ``inches`` is its size in print."""

    name: str
    draw: Callable[[Figure, Theme], list[ClickablePoint]]
    inches: tuple[float, float] = (5.0, 3.6)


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


def save_chart(path: str | Path, chart: Chart) -> None:
    """Write a chart as a figure for print, on white.

    Parameters
    ----------
    path : str or Path
        Its extension chooses PNG (at 200 dots an inch), SVG or PDF.
    chart : Chart
    """
    kind = Path(path).suffix[1:].lower()
    if kind not in CHART_FORMATS:
        raise FileError(path, f"is not a chart format ({', '.join(CHART_FORMATS)})")
    with atomic_file(path) as file:
        write_chart(file, chart, kind)


def write_chart(file: Any, chart: Chart, kind: str) -> None:
    """Like ``save_chart``, into an open binary file. ``kind`` is one of ``CHART_FORMATS``."""
    with _figure(LIGHT, chart.inches, _PRINT_DPI) as figure:
        chart.draw(figure, LIGHT)
        figure.savefig(file, format=kind, metadata=CHART_FORMATS[kind])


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
