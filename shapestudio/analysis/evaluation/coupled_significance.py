"""Whether one coupled method predicts better than another."""

import numpy as np

from shapestudio.analysis.evaluation.coupled import CoupledEvaluation
from shapestudio.analysis.evaluation.significance import SIGNIFICANCE, Comparison, compare_pairs, p_against, p_text
from shapestudio.core.words import counted, listed
from shapestudio.models.coupled.registry import coupled_method_named


def compare_coupled(evaluation: CoupledEvaluation, structure: str, metric: str = "dice") -> list[Comparison]:
    """Test each pair of coupled methods at each count, by two-sided t-tests over people.

    Parameters
    ----------
    evaluation : CoupledEvaluation
    structure : str
        A hidden one.
    metric : {"dice", "surface_distance"}

    Returns
    -------
    list of Comparison
        Holm's correction spans the pairs at one count. An open surface has no tests of Dice.
    """
    tests = []
    for column, count in enumerate(evaluation.counts):
        values = {name: evaluation.values(metric, structure, name)[:, column] for name in evaluation.methods}
        if not np.isnan(list(values.values())).any():
            by_person = {name: evaluation.by_person(each) for name, each in values.items()}
            tests += compare_pairs(metric, count, by_person)
    return tests


def coupled_verdict(evaluation: CoupledEvaluation, structure: str) -> str:
    """Say which method came closest at the largest count, and which others it beat in the paired test.

    Parameters
    ----------
    evaluation : CoupledEvaluation
    structure : str
        A hidden one.

    Returns
    -------
    str
    """
    count, metric = evaluation.counts[-1], "surface_distance"

    def mean(metric: str, method: str) -> float:
        return float(evaluation.by_person(evaluation.values(metric, structure, method))[:, -1].mean())

    means = {name: mean(metric, name) for name in evaluation.methods}
    winner = min(means, key=means.__getitem__)
    overlap = mean("dice", winner)
    p_values = p_against(winner, count, compare_coupled(evaluation, structure, metric))
    beaten = {coupled_method_named(name).label: p for name, p in p_values.items() if p < SIGNIFICANCE}
    others = listed(f"{label} ({p_text(p)})" for label, p in beaten.items()) or "no other method"
    return (
        f"With {counted(count, 'component')}, {coupled_method_named(winner).label} comes closest to {structure} "
        f"({means[winner]:.2f} mm{'' if np.isnan(overlap) else f', Dice {overlap:.2f}'}), "
        f"and is significantly closer than {others}."
    )
