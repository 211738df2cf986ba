"""The kinds of result, in the order of the script and the report. Each is imported when it is first needed."""

from pkgutil import resolve_name
from typing import Any

from shapestudio.study.results.kind import ResultKind

# Each is "module:NAME" in this folder.
_KINDS = (
    "models:MODEL",
    "evaluation:EVALUATION",
    "evaluation:MODEL_QUALITY",
    "statistics:ANSWER",
    "models:COUPLED_MODEL",
    "evaluation:COUPLED_EVALUATION",
    "segmentation:SEGMENTATION",
    "evaluation:PHASE_EVALUATION",
)


def result_kinds() -> list[ResultKind[Any, Any]]:
    """Every kind of result that a study can keep."""
    return [resolve_name(f"{__package__}.{name}") for name in _KINDS]
