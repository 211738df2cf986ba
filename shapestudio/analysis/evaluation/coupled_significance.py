"""Whether one coupled method predicts better than another."""

import numpy as np

from shapestudio.analysis.evaluation.coupled import CoupledEvaluation
from shapestudio.analysis.evaluation.significance import SIGNIFICANCE, Comparison, compare_pairs, p_against, p_text
from shapestudio.core.words import counted, listed
from shapestudio.models.coupled.registry import coupled_method_named
from shapestudio.models.folds import mean_by_person


def compare_coupled(evaluation: CoupledEvaluation, structure: str, metric: str = "dice") -> list[Comparison]:
    """Two-sided t-tests for each pair of methods at each count. Holm's correction spans the pairs at one count."""
    tests, people = [], evaluation.people
    for column, count in enumerate(evaluation.counts):
        values = {name: evaluation.values(metric, structure, name)[:, column] for name in evaluation.methods}
        if not np.isnan(list(values.values())).any():
            by_person = {name: mean_by_person(each, people) for name, each in values.items()}
            tests += compare_pairs(metric, count, by_person)
    return tests


def coupled_verdict(evaluation: CoupledEvaluation, structure: str) -> str:
    """Which method came closest at the largest count, and which others it beat in the paired test."""
    count, metric = evaluation.counts[-1], "surface_distance"
    means = {name: evaluation.values(metric, structure, name)[:, -1].mean() for name in evaluation.methods}
    winner = min(means, key=means.__getitem__)
    overlap = evaluation.values("dice", structure, winner)[:, -1].mean()
    p_values = p_against(winner, count, compare_coupled(evaluation, structure, metric))
    beaten = {coupled_method_named(name).label: p for name, p in p_values.items() if p < SIGNIFICANCE}
    rivals = listed(f"{label} ({p_text(p)})" for label, p in beaten.items()) or "no other method"
    return (
        f"With {counted(count, 'component')}, {coupled_method_named(winner).label} comes closest to {structure} "
        f"({means[winner]:.2f} mm{'' if np.isnan(overlap) else f', Dice {overlap:.2f}'}), "
        f"and is significantly closer than {rivals}."
    )
