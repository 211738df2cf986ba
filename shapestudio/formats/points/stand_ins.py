"""Numbers such as -999 that digitising programs write in place of a missing point."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from shapestudio.core.ambiguity import AmbiguityError, Interpretation
from shapestudio.core.arrays import Array
from shapestudio.core.covariates.cells import NO_STAND_INS
from shapestudio.formats.points.specimen import Specimen

_NINES = [sign * (10.0**digits - 1) for digits in range(2, 8) for sign in (-1, 1)]
_CANDIDATES = (*_NINES, -999.9, -9999.9, -999.99, -1.0, 0.0)
# From here on, a point that has one value on every axis is hardly there by chance.
_CONSPICUOUS = 999
# Fewer points than this have no extent by which to call another one remote.
_MIN_POINTS_FOR_EXTENT = 4
_PREVIEW_POINTS = 20


def without_stand_ins(specimens: Sequence[Specimen], path: Path, missing: Collection[str]) -> list[Specimen]:
    """Mark as missing the points that one file gives as a stand-in.

    Parameters
    ----------
    specimens : sequence of Specimen
    path : Path
        Their file.
    missing : collection of str
        Values that the user has called stand-ins. ``none`` says that the doubtful ones are real.

    Returns
    -------
    list of Specimen
        Each one that had a stand-in has a note of it.

    Raises
    ------
    AmbiguityError
        If a point may as well be real, as ``-1 -1`` among other negative coordinates.
    """
    declared = _numbers(missing)
    result = list(specimens)
    written = np.concatenate([specimen.coordinates.ravel() for specimen in specimens])
    for value in dict.fromkeys((*declared, *_CANDIDATES)):
        if not (written == value).any():
            continue
        rows = [_rows_given_as(value, specimen.coordinates) for specimen in result]
        if not any(own.any() for own in rows):
            continue
        verdict = "missing" if value in declared else _verdict(value, result, rows, path)
        if verdict == "doubtful" and NO_STAND_INS not in missing:
            raise _ambiguity(value, result, rows, path)
        if verdict == "missing":
            note = f"{path.name}: {value:.10g} is read as a missing point."
            result = [_blanked(specimen, own, note) for specimen, own in zip(result, rows, strict=True)]
    return result


def _numbers(values: Collection[str]) -> list[float]:
    numbers = []
    for value in values:
        with suppress(ValueError):  # a word, or a value for one column of covariates
            numbers.append(float(value))
    return numbers


def _rows_given_as(value: float, coordinates: Array) -> Array:
    """The points with this value on every axis; and, for a conspicuous one, remote points with it on some axis."""
    equal = coordinates == value
    # A plane's points may be written with a z of zero.
    in_use = (coordinates != 0).any(axis=0) if value else np.ones(coordinates.shape[1], bool)
    rows, touched = equal[:, in_use].all(axis=1) & (in_use.sum() > 1), equal.any(axis=1)
    if abs(value) >= _CONSPICUOUS and (touched & ~rows).any():
        rows |= touched & _is_remote(coordinates, coordinates[~touched], fewest=2)
    return rows


def _is_remote(points: Array, others: Array, fewest: int = _MIN_POINTS_FOR_EXTENT) -> Array:
    """Whether each point lies further from the others' bounding box than that box is long."""
    others = others[np.isfinite(others).all(axis=1)]
    if len(others) < fewest:
        return np.zeros(len(points), bool)
    low, high = others.min(axis=0), others.max(axis=0)
    return np.linalg.norm(points - points.clip(low, high), axis=1) > np.linalg.norm(high - low)


def _verdict(
    value: float, specimens: Sequence[Specimen], rows: Sequence[Array], path: Path
) -> Literal["missing", "doubtful", "real"]:
    parts = [(each.coordinates[own], each.coordinates[~own]) for each, own in zip(specimens, rows, strict=True)]
    others = np.concatenate([rest.ravel() for _, rest in parts])
    others = others[np.isfinite(others) & ~np.isin(others, _NINES)]
    are_whole_numbers = bool((others == others.round()).all())
    is_in_range = len(others) > 0 and others.min() <= value <= others.max()
    if abs(value) >= _CONSPICUOUS:  # a pixel may lie at 999, 999
        return "doubtful" if is_in_range and are_whole_numbers else "missing"
    is_tps = path.suffix.lower() == ".tps"
    if value < 0 and is_tps and (others >= 0).all():  # digitisers count pixels from zero
        return "missing"
    stands_out = any(len(marked) > 1 or _is_remote(marked, rest).any() for marked, rest in parts)
    if not value:
        return "doubtful" if stands_out and others.any() else "real"
    is_only_negative = value < 0 and (others >= 0).all()
    is_tps_mark = is_tps and value == -1
    return "doubtful" if stands_out or is_only_negative or is_tps_mark or not are_whole_numbers else "real"


def _blanked(specimen: Specimen, rows: Array, note: str) -> Specimen:
    if not rows.any():
        return specimen
    coordinates = np.where(rows[:, None], np.nan, specimen.coordinates)
    return replace(specimen, coordinates=coordinates, notes=(*specimen.notes, note))


def _ambiguity(value: float, specimens: Sequence[Specimen], rows: Sequence[Array], path: Path) -> AmbiguityError:
    text = f"{value:.10g}"
    places = [
        (specimen.name or (f"number {number}" if len(specimens) > 1 else path.stem), specimen.label(int(row)))
        for number, (specimen, own) in enumerate(zip(specimens, rows, strict=True), 1)
        for row in np.flatnonzero(own)
    ][:_PREVIEW_POINTS]

    def preview(outcome: str) -> tuple[tuple[str, ...], ...]:
        return ("specimen", "point", "position"), *((*place, outcome) for place in places)

    specimen, point = places[0]
    return AmbiguityError(
        f"{path}: point {point} of specimen {specimen} is given as {text} on every axis",
        [
            Interpretation("missing", text, f"a point at {text} is missing", preview("missing")),
            Interpretation("missing", NO_STAND_INS, "the point really lies there", preview(f"{text} on every axis")),
        ],
    )
