"""The pieces that a report's page is made of. Only a picture is markup; the template escapes all the rest."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import matplotlib as mpl
from markupsafe import Markup
from matplotlib.figure import Figure

from shapestudio.figures.canvas import Chart, ClickablePoint, write_chart
from shapestudio.figures.colours import Theme

# What a drawing inside a page must not repeat or refer to. Text in it has its < escaped, so it cannot match.
_GROUP_ID = re.compile(r'(?<=<g) id="[^"]*"')
_UNWANTED = re.compile(r"<metadata>.*?</metadata>|[\x00-\x08\x0b\x0c\x0e-\x1f]", re.DOTALL)


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: str = ""


@dataclass(frozen=True)
class Table:
    """The columns from ``first_number`` on are set to the right. A ``folded`` table opens on a click."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    first_number: int = 1
    folded: bool = False


@dataclass(frozen=True)
class Picture:
    caption: str
    drawings: Sequence[Markup]


Block = Paragraph | Table | Picture


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Chapter:
    title: str
    sections: Sequence[Section]


def picture(caption: str, *charts: Chart) -> Picture:
    """Several charts stand side by side."""
    return Picture(caption, [_svg(chart, len(charts)) for chart in charts])


def _svg(chart: Chart, abreast: int) -> Markup:
    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        # Words stay text, so they can be searched and the browser finds a font for any script. The canvas restores it.
        mpl.rcParams["svg.fonttype"] = "none"
        return chart.draw(figure, theme)

    file = io.BytesIO()
    write_chart(file, replace(chart, draw=draw, inches=(3.5, 3.0) if abreast > 1 else chart.inches), "svg")
    text = file.getvalue().decode()
    return Markup(_GROUP_ID.sub("", _UNWANTED.sub("", text[text.index("<svg") :])))
