"""Colours shared by the charts, the 3D scenes and the window."""

from dataclasses import dataclass

# Okabe and Ito's palette, which colour-blind readers can tell apart.
SERIES = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#8C8C8C")
MARKERS = "osD^vPX"
ARROW_COLOUR = "#1f78c8"
# Of a point that has no value to map.
MISSING_COLOUR = "#b4b4b4"

# 3D Slicer's anatomy colours.
_ORGANS = {"liver": "#dd8265", "spleen": "#9d6ca2", "kidney": "#b96653"}
_OTHER_STRUCTURES = ("#d8b48c", "#6fb8d2", "#80ae80", "#d8654f", "#b79cdc", "#e6dc46")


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


def structure_colour(name: str, index: int = 0) -> str:
    """3D Slicer's colour for an organ that the name holds, or else the ``index``-th of a fixed series."""
    known = (colour for organ, colour in _ORGANS.items() if organ in name.lower())
    return next(known, _OTHER_STRUCTURES[index % len(_OTHER_STRUCTURES)])
