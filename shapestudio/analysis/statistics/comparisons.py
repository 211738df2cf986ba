"""Which differences are worth estimating for a term."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from shapestudio.analysis.statistics.formula import Factor, Term
from shapestudio.analysis.statistics.model_matrix import ModelMatrix, Variable
from shapestudio.core.arrays import Array

MAX_GROUPS = 20
# Beyond this many groups the pairs are too many to read, and each group is compared with the reference only.
MAX_GROUPS_IN_PAIRS = 6
_MAX_COMPARISONS = 40
# A curve has no one slope, so its effect is given between these quantiles.
_LOW_AND_HIGH = (0.1, 0.9)


@dataclass(frozen=True, eq=False)
class Comparison:
    """A ``difference`` (p,) between rows of the model: ``variable`` goes from ``start`` to ``end``, given ``at``.

    For a number, ``start`` and ``end`` are its range. A difference between two such changes has no ``variable``.
    """

    label: str
    difference: Array
    variable: str
    start: float
    end: float
    at: dict[str, float]


def comparisons_of(matrix: ModelMatrix, term: Term, all_pairs: bool) -> list[Comparison]:
    """List a term's contrasts between adjusted means.

    Parameters
    ----------
    matrix : ModelMatrix
    term : Term
    all_pairs : bool
        Whether a main effect's groups are compared with each other too, and not only with the reference.

    Returns
    -------
    list of Comparison
        For an interaction: the effect of its last number, or else its last factor, in each combination of the other
        factors; then how that effect differs from the one in the first combination. Empty if there are too many.
    """
    moving = next((factor for factor in reversed(term) if not matrix.variables[factor.variable].groups), term[-1])
    others = [matrix.variables[factor.variable] for factor in term if factor.variable != moving.variable]
    levels = [range(len(other.groups)) if other.groups else _low_and_high(other) for other in others]
    if len(matrix.variables[moving.variable].groups) > MAX_GROUPS or np.prod(list(map(len, levels))) > MAX_GROUPS:
        return []
    effects: list[Comparison] = []
    differences: list[Comparison] = []
    first: dict[str, tuple[str, Array]] = {}
    for cell in product(*levels):
        at = {other.name: float(value) for other, value in zip(others, cell, strict=True)}
        place = ", ".join(other.text(value) for other, value in zip(others, cell, strict=True))
        for label, start, end, difference in _changes(matrix, moving, at, all_pairs and not others):
            where = f"{label} for {place}" if place else label
            effects.append(Comparison(where, difference, moving.variable, start, end, at))
            reference, its_difference = first.setdefault(label, (place, difference))
            if reference != place:
                between = f"{label}: {place} against {reference}"
                differences.append(Comparison(between, difference - its_difference, "", 0.0, 1.0, {}))
    return effects + differences if len(effects) + len(differences) <= _MAX_COMPARISONS else []


def _changes(
    matrix: ModelMatrix, moving: Factor, at: dict[str, float], all_pairs: bool
) -> Iterator[tuple[str, float, float, Array]]:
    """Each change of one variable: its label, its start and end, and the difference between their rows."""
    variable = matrix.variables[moving.variable]

    def difference(start: float, end: float) -> Array:
        return matrix.average_row(at | {variable.name: end}) - matrix.average_row(at | {variable.name: start})

    if variable.groups:
        fixed = [matrix.variables[name].values == value for name, value in at.items() if matrix.variables[name].groups]
        present = np.unique(variable.values[np.all(fixed, axis=0)] if fixed else variable.values).tolist()
        for start, end in combinations(present, 2):
            if start == present[0] or (all_pairs and len(present) <= MAX_GROUPS_IN_PAIRS):
                yield f"{variable.groups[end]} − {variable.groups[start]}", start, end, difference(start, end)
        return
    lowest, highest = float(variable.values.min()), float(variable.values.max())
    if any(factor.transform for term in matrix.terms for factor in term if factor.variable == variable.name):
        low, high = _low_and_high(variable)
        label = f"{variable.name} from {variable.number_text(low)} to {variable.number_text(high)}"
        yield label, lowest, highest, difference(low, high)
    else:
        step = "year" if variable.dates else f"{variable.step:g}"
        yield f"per {step} of {variable.name}", lowest, highest, difference(lowest, lowest + variable.step)


def _low_and_high(variable: Variable) -> list[float]:
    """Rounded to a tenth of a step, for the labels."""
    ends = np.quantile(variable.values, _LOW_AND_HIGH)
    lowest, highest = float(variable.values.min()), float(variable.values.max())
    low, high = np.clip(np.round(ends, 1 - round(np.log10(variable.step))), lowest, highest).tolist()
    return [low, high] if low < high else [lowest, highest]
