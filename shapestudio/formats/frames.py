"""The frames and units that files declare, turned into LPS millimetres."""

import re

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError

LPS_MARKER = "SPACE=LPS"
# Negates x and y of a (4, 4) voxel-to-world matrix when it multiplies from the left. It is its own inverse.
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])

_MILLIMETRES_BY_SPELLING = {
    r"nm|nanomet(er|re)s?": 1e-6,
    r"[uμ]m|microns?|micromet(er|re)s?": 1e-3,
    r"mm|millimet(er|re)s?": 1.0,
    r"cm|centimet(er|re)s?": 10.0,
    r"dm|decimet(er|re)s?": 100.0,
    r"m|met(er|re)s?": 1000.0,
    r"in|inch(es)?": 25.4,
    r"ft|foot|feet": 304.8,
}
_NUMBER = r"([-+]?[\d.,]*\d(?:e[-+]?\d+)?)"
# Materialise's "where 1 unit = 1000.000000 mm".
_UNIT_LENGTH = re.compile(rf"\b1 unit\s*=\s*{_NUMBER}\s*(\w+)", re.IGNORECASE)
# "UNITS=mm", Rhino's "File units = meters" and Maya's "This file uses centimeters as units".
_UNIT_NAME = re.compile(r"\bunits?(?:\s*[=:]\s*|\s+(?:are\s+in|are|is|in)\s+)\"?(\w+)|(\w+) as units\b", re.IGNORECASE)
# Slicer's "SPACE=RAS;SCALE=0.001": the factor by which millimetres were multiplied on export.
_SLICER_SCALE = re.compile(rf"SPACE=\w+;\s*SCALE={_NUMBER}", re.IGNORECASE)


def ras_to_lps(points: Array) -> Array:
    """Turn points (..., 3) by a half turn about the body's long axis, so the winding stays. It is its own inverse."""
    return points * RAS_TO_LPS.diagonal()[:3]


def millimetres_in(unit: str) -> float | None:
    """The length of a unit in millimetres.

    Parameters
    ----------
    unit : str
        A symbol or an English name in any letter case, such as ``um``, ``µm``, ``microns`` or ``Meters``.

    Returns
    -------
    float or None
        None if it is no known unit of length.
    """
    name = unit.strip().casefold()  # which also turns the micro sign into the Greek letter
    return next((length for spelling, length in _MILLIMETRES_BY_SPELLING.items() if re.fullmatch(spelling, name)), None)


def as_declared(points: Array, comments: str) -> Array:
    """A mesh's points in LPS millimetres, by what its comments declare.

    Parameters
    ----------
    points : array (M, 3)
        As the file stores them.
    comments : str
        The file's title and comments. Where they name no frame and no unit, the points are in LPS millimetres.

    Returns
    -------
    array (M, 3)
    """
    in_ras = re.search(r"SPACE\s*=\s*RAS", comments, re.IGNORECASE)
    return (ras_to_lps(points) if in_ras else points) * _declared_millimetres(comments)


def _declared_millimetres(comments: str) -> float:
    if found := _SLICER_SCALE.search(comments):
        return 1 / _positive(found[1])
    if found := _UNIT_LENGTH.search(comments):
        if not (unit := millimetres_in(found[2])):
            raise ShapeStudioError(f"declares the unknown unit '{found[2]}'")
        return _positive(found[1]) * unit
    units = (millimetres_in(after or before) for after, before in _UNIT_NAME.findall(comments))
    return next(filter(None, units), 1.0)


def _positive(text: str) -> float:
    number = float(text.replace(",", "."))
    if not 0 < number < np.inf:
        raise ShapeStudioError(f"declares the impossible scale {text}")
    return number
