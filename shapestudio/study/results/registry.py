"""The kinds of result, in the order of the script and the report. Each is imported when it is first needed."""

from importlib import import_module
from typing import Any

from shapestudio.study.results.kind import ResultKind

# The modules of this folder that declare kinds. Each comes after those whose results it builds on.
_MODULES = (
    "models",
    "evaluation",
    "landmarks",
    "measurements",
    "surface_values",
    "asymmetry",
    "clusters",
    "selections",
    "statistics",
    "scores",
    "segmentation",
)


def result_kinds() -> list[ResultKind[Any, Any]]:
    """Every kind of result that a study can keep."""
    values = (value for name in _MODULES for value in vars(import_module(f"{__package__}.{name}")).values())
    return list(dict.fromkeys(value for value in values if isinstance(value, ResultKind)))
