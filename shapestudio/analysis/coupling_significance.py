"""Whether one coupled method predicts better than another."""

from itertools import combinations

import numpy as np

from shapestudio.analysis.coupling import CoupledEvaluation
from shapestudio.analysis.significance import SIGNIFICANCE, Comparison, holm, p_text, paired_p, two_sample_p
from shapestudio.core.words import counted, listed
from shapestudio.models.coupled_registry import coupled_method_named


def compare_coupled(evaluation: CoupledEvaluation, structure: str, metric: str = "dice") -> list[Comparison]:
    """Two-sided t-tests for each pair of methods at each count. Holm's correction spans the pairs at one count."""
    pairs, tests = list(combinations(evaluation.methods, 2)), []
    for column, count in enumerate(evaluation.counts):
        samples = [[evaluation.values(metric, structure, name)[:, column] for name in pair] for pair in pairs]
        if np.isnan(samples).any():
            continue
        paired = np.array([paired_p(*sample) for sample in samples])
        tests += [
            Comparison(metric, count, *pair, float(np.mean(a - b)), two_sample_p(a, b), p, adjusted)
            for pair, (a, b), p, adjusted in zip(pairs, samples, paired.tolist(), holm(paired).tolist(), strict=True)
        ]
    return tests


def coupled_verdict(evaluation: CoupledEvaluation, structure: str) -> str:
    """Which method came closest at the largest count, and which others it beat in the paired test."""
    count, metric = evaluation.counts[-1], "surface_distance"
    means = {name: evaluation.values(metric, structure, name)[:, -1].mean() for name in evaluation.methods}
    winner = min(means, key=means.__getitem__)
    overlap = evaluation.values("dice", structure, winner)[:, -1].mean()
    beaten = {
        coupled_method_named(test.method_b if test.method_a == winner else test.method_a).label: test.p_paired_holm
        for test in compare_coupled(evaluation, structure, metric)
        if test.count == count and winner in (test.method_a, test.method_b) and test.p_paired_holm < SIGNIFICANCE
    }
    rivals = listed(f"{label} ({p_text(p)})" for label, p in beaten.items()) or "no other method"
    return (
        f"With {counted(count, 'component')}, {coupled_method_named(winner).label} comes closest to {structure} "
        f"({means[winner]:.2f} mm{'' if np.isnan(overlap) else f', Dice {overlap:.2f}'}), "
        f"and is significantly closer than {rivals}."
    )
