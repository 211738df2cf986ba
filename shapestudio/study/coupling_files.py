"""A coupled model as one versioned file, and a comparison as tables."""

from collections.abc import Iterable
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.analysis.coupling import COUPLED_METRICS, CoupledEvaluation
from shapestudio.analysis.coupling_significance import compare_coupled
from shapestudio.core.shapes import Surface
from shapestudio.formats.archive import read_archive, write_archive
from shapestudio.formats.atomic import refuse_to_replace
from shapestudio.formats.tables import write_csv
from shapestudio.models.coupled import CoupledModel, Part
from shapestudio.study.exports import EVALUATION_TABLES, TEST_COLUMNS

COUPLED_SUFFIX = ".scm"
_KIND, _VERSION = "coupled model", 1


def save_coupled_model(path: str | Path, model: CoupledModel) -> None:
    write_archive(path, _KIND, _VERSION, coupled_record(model))


def load_coupled_model(path: str | Path) -> CoupledModel:
    return read_archive(path, _KIND, _VERSION, coupled_from_record)


def coupled_record(model: CoupledModel) -> dict[str, Any]:
    return asdict(model)


def coupled_from_record(record: dict[str, Any]) -> CoupledModel:
    parts = tuple(Part(**(part | {"mean": Surface(**part["mean"])})) for part in record["parts"])
    return CoupledModel(parts=parts, **{key: value for key, value in record.items() if key != "parts"})


def write_coupled_evaluation(folder: str | Path, evaluation: CoupledEvaluation, inputs: Iterable[Path] = ()) -> None:
    """``errors.csv`` and ``tests.csv``. Every row says whether the click was used."""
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
    write_csv(errors_path, ["subject", "method", "components", "structure", "click", *COUPLED_METRICS], rows)
    tests = (
        [structure, click, *astuple(test)]
        for structure in evaluation.hidden
        for metric in COUPLED_METRICS
        for test in compare_coupled(evaluation, structure, metric)
    )
    write_csv(tests_path, ["structure", "click", *TEST_COLUMNS], tests)
