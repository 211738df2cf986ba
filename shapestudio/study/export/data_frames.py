"""Results as tables in memory, with the columns of their files."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from shapestudio.analysis.evaluation.reconstruction import Evaluation
from shapestudio.analysis.measurement.table import MeasurementTable
from shapestudio.analysis.morphometrics.asymmetry import Asymmetry
from shapestudio.analysis.morphometrics.clusters import Clusters
from shapestudio.analysis.statistics.results import Association
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError
from shapestudio.models.norms.score import Score
from shapestudio.study.export.morphometrics import cluster_columns, term_columns
from shapestudio.study.export.results import ERROR_COLUMNS, error_rows
from shapestudio.study.export.scores import score_record
from shapestudio.study.export.statistics import term_records
from shapestudio.study.steps.statistics import Answer


def to_pandas(result: object) -> Any:
    """Turn a result into a pandas data frame.

    Parameters
    ----------
    result : object
        An `Evaluation` gives its errors; an `Answer`, `Association` or `Asymmetry` its terms; a `MeasurementTable`,
        `Clusters`, or a mapping of subjects to `Score` a row for each subject; and `Covariates` their cells as text.

    Returns
    -------
    pandas.DataFrame
        With the columns of the result's CSV file. A missing number is NaN.
    """
    table = table_of(result)
    if not find_spec("pandas"):
        raise ShapeStudioError("to_pandas needs pandas: pip install pandas")
    return import_module("pandas").DataFrame(table)


def table_of(result: object) -> Mapping[str, Sequence[Any]]:
    """The columns of ``to_pandas``, by their headings."""
    match result:
        case Answer():
            return table_of(result.association)
        case Association():
            return _columns(term_records(result))
        case Evaluation():
            return _columns(dict(zip(ERROR_COLUMNS, row, strict=True)) for row in error_rows(result))
        case Asymmetry():
            return term_columns(result)
        case Clusters():
            return cluster_columns(result)
        case MeasurementTable():
            return {"subject": result.subjects, **{name: result[name].tolist() for name in result.names}}
        case Covariates():
            return {column.name: column.texts for column in result.columns}
        case Mapping() if result and all(isinstance(each, Score) for each in result.values()):
            return _columns(score_record(subject, found) for subject, found in result.items())
    raise ShapeStudioError(f"a {type(result).__name__} has no table")


def _columns(records: Iterable[Mapping[str, object]]) -> dict[str, list[object]]:
    rows = list(records)
    headings = dict.fromkeys(name for row in rows for name in row)
    return {name: [np.nan if (cell := row.get(name, "")) == "" else cell for row in rows] for name in headings}
