"""Shapes whose size is at odds with their cohort's: in another unit, or something else altogether."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.study.shapes import QualityIssue

# The factors that undo a change of unit, with the unit that the shape is in if the others are in millimetres.
_UNITS = {1000.0: "metres", 0.001: "micrometres", 10.0: "centimetres", 25.4: "inches", 100.0: "", 0.1: "", 0.01: ""}
_METRIC_JUMP = 500  # no anatomy varies this much, so such a factor can only be a unit
_GAP = np.log(2.5)  # between neighbouring sizes, beyond which they are not of one population
_NORMAL_DEVIATIONS, _NORMAL_RATIO = 3.5, np.log(1.25)  # a size past both is unusual
_ABSURD_DEVIATIONS, _ABSURD_RATIO = 5.0, np.log(1.6)  # four times the volume, or a quarter: it may be another organ
_UNIT_TOLERANCE = np.log(1.5)  # tight enough to tell centimetres from inches
_MIN_FOR_SPREAD = 4
_MAX_SHARE_IN_NEAR_UNIT = 0.25  # more subjects at a tenth of the size may be a second species
_MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class OddSize:
    """``factor`` would bring the shape to the others' unit, or is 1. ``certain`` says that nothing else explains it."""

    issue: QualityIssue
    factor: float = 1.0
    certain: bool = False


def odd_sizes(radii: Mapping[str, float]) -> dict[str, OddSize]:
    """The subjects of unusual size, given each one's root mean square radius in any one unit."""
    sizes = np.log(np.maximum(list(radii.values()), np.finfo(float).tiny))
    main = _main_population(sizes)
    ratios = sizes - np.median(sizes[main])
    spread = _MAD_TO_SD * np.median(np.abs(ratios[main])) if main.sum() >= _MIN_FOR_SPREAD else 0.0
    few_are_odd = (~main).mean() <= _MAX_SHARE_IN_NEAR_UNIT
    found = {}
    for subject, ratio, apart in zip(radii, ratios.tolist(), (~main).tolist(), strict=True):
        told, distance = f"is {np.exp(ratio):.3g} times the usual size", abs(ratio)
        tolerance = max(_NORMAL_DEVIATIONS * spread, _UNIT_TOLERANCE)
        factors = [factor for factor in _UNITS if abs(ratio + np.log(factor)) < tolerance] if apart else []
        if factors and distance > tolerance:
            factor = min(factors, key=lambda factor: abs(ratio + np.log(factor)))
            certain = len(factors) == 1 and bool(few_are_odd or abs(np.log(factor)) > np.log(_METRIC_JUMP))
            message = f"{told}, as if in {_UNITS[factor]}" if _UNITS[factor] else told
            found[subject] = OddSize(QualityIssue("wrong unit", message, distance), factor, certain)
        elif distance > max(_ABSURD_DEVIATIONS * spread, _ABSURD_RATIO) and (spread or apart):
            found[subject] = OddSize(QualityIssue("wrong size", told, distance))
        elif spread and distance > max(_NORMAL_DEVIATIONS * spread, _NORMAL_RATIO):
            found[subject] = OddSize(QualityIssue("size outlier", told, distance))
    return found


def _main_population(sizes: Array) -> Array:
    """Which of the logarithms of size belong to the largest run with no wide gap in it."""
    order = np.argsort(sizes)
    runs = np.empty(len(sizes), int)
    runs[order] = np.cumsum(np.diff(sizes[order], prepend=sizes.min()) > _GAP)
    counts = np.bincount(runs)
    # Of equal runs the larger shapes, since the usual wrong units are coarser than millimetres.
    return runs == np.flatnonzero(counts == counts.max())[-1]
