"""Colours shared by the charts, the 3D scenes and the window."""

from dataclasses import dataclass

from shapestudio.core.colours import structure_colour as structure_colour

# Okabe and Ito's palette, which colour-blind readers can tell apart.
SERIES = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#8C8C8C")
MARKERS = "osD^vPX"
ARROW_COLOUR = "#1f78c8"
# Of a point that has no value to map.
MISSING_COLOUR = "#b4b4b4"


@dataclass(frozen=True)
class Theme:
    """Colours as "#rrggbb". ``raised`` is behind controls, ``muted`` is for notes, and ``rule`` for lines."""

    background: str
    raised: str
    text: str
    muted: str
    rule: str
    accent: str
    warning: str
    sky: tuple[str, str]  # the 3D view's bottom and top


LIGHT = Theme(
    background="#ffffff",
    raised="#f3f5f8",
    text="#1d2530",
    muted="#5d6877",
    rule="#d9dee6",
    accent="#1668b8",
    warning="#a4500a",
    sky=("#f4f6fa", "#c9d3e6"),
)
DARK = Theme(
    background="#1c2027",
    raised="#252a33",
    text="#e6eaf0",
    muted="#9aa5b4",
    rule="#39414d",
    accent="#62aef5",
    warning="#f0b05a",
    sky=("#15181e", "#2f3848"),
)
