"""The colour of a structure, which the window, the figures and exported label maps share."""

# 3D Slicer's anatomy colours.
_ORGANS = {"liver": "#dd8265", "spleen": "#9d6ca2", "kidney": "#b96653"}
_OTHER_STRUCTURES = ("#d8b48c", "#6fb8d2", "#80ae80", "#d8654f", "#b79cdc", "#e6dc46")


def structure_colour(name: str, index: int = 0) -> str:
    """3D Slicer's colour for an organ that the name holds, or else the ``index``-th of a fixed series."""
    known = (colour for organ, colour in _ORGANS.items() if organ in name.lower())
    return next(known, _OTHER_STRUCTURES[index % len(_OTHER_STRUCTURES)])


def rgb_of(colour: str) -> tuple[float, ...]:
    """Red, green and blue from 0 to 1, of "#rrggbb"."""
    return tuple(byte / 255 for byte in bytes.fromhex(colour.removeprefix("#")))


def hex_of(colour: tuple[float, ...]) -> str:
    """The inverse of ``rgb_of``."""
    return "#" + bytes(round(255 * share) for share in colour).hex()
