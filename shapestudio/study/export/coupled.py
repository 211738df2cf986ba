"""A comparison of coupled methods as tables."""

from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path

import numpy as np

from shapestudio.analysis.evaluation.coupled import COUPLED_METRICS, CoupledEvaluation
from shapestudio.analysis.evaluation.coupled_significance import compare_coupled
from shapestudio.formats.atomic import refuse_to_replace
from shapestudio.formats.exports import exporting
from shapestudio.formats.tables.delimited import write_csv
from shapestudio.study.export.results import EVALUATION_EXPORT, EVALUATION_TABLES, TEST_COLUMNS


def write_coupled_evaluation(folder: str | Path, evaluation: CoupledEvaluation, inputs: Iterable[Path] = ()) -> None:
    """Write ``errors.csv`` and ``tests.csv``, in place of an earlier evaluation's files.

    Parameters
    ----------
    folder : str or Path
    evaluation : CoupledEvaluation
        Distances are in mm. Every row says whether the click was used.
    inputs : iterable of Path, optional
        Files that must not be replaced. If one would be, ``FileError`` is raised and nothing is written.
    """
    inputs = list(inputs)
    errors_path, tests_path = paths = [Path(folder, name) for name in EVALUATION_TABLES]
    refuse_to_replace(inputs, paths)
    click = "yes" if evaluation.with_click else "no"
    axes = (evaluation.subjects, evaluation.methods, evaluation.counts, evaluation.hidden)
    rows = (
        [*(axis[k] for axis, k in zip(axes, at, strict=True)), click, float(distance), "" if np.isnan(dice) else dice]
        for (at, distance), dice in zip(
            np.ndenumerate(evaluation.surface_distance), evaluation.dice.ravel().tolist(), strict=True
        )
    )
    tests = (
        [structure, click, *astuple(test)]
        for structure in evaluation.hidden
        for metric in COUPLED_METRICS
        for test in compare_coupled(evaluation, structure, metric)
    )
    with exporting(folder, EVALUATION_EXPORT, inputs):
        write_csv(errors_path, ["subject", "method", "components", "structure", "click", *COUPLED_METRICS], rows)
        write_csv(tests_path, ["structure", "click", *TEST_COLUMNS], tests)
