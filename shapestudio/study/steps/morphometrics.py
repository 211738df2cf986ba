"""Asymmetry and clusters with their default options, for the report of cohorts that are in no project."""

from collections.abc import Collection, Mapping
from typing import Any

from shapestudio.analysis.morphometrics.pairing import NoTwoSidesError
from shapestudio.analysis.morphometrics.sides import comparisons
from shapestudio.core.covariates import Covariates
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.geometry.procrustes import Alignment
from shapestudio.study.results.asymmetry import ASYMMETRY, AsymmetryOptions
from shapestudio.study.results.clusters import CLUSTERS, ClusterOptions
from shapestudio.study.results.kind import CurrentResult, ResultKind, Task
from shapestudio.study.settings import Settings
from shapestudio.study.state import Study
from shapestudio.study.status import CohortStatus


def morphometric_results(
    cohorts: Mapping[str, Cohort],
    covariates: Covariates | None,
    align: Alignment,
    sections: Collection[str],
    progress: Progress = SILENT,
) -> list[CurrentResult[Any, Any]]:
    """Those that the ``sections`` name, for a ``Report``. A structure without two sides is refused only if all are."""
    study, status = Study(covariates=covariates, settings=Settings(alignment=align)), CohortStatus(dict(cohorts))
    wanted: list[tuple[ResultKind[Any, Any], str, object]] = []
    if ASYMMETRY.section in sections:
        wanted += [(ASYMMETRY, first, AsymmetryOptions("".join(other))) for first, *other in comparisons(cohorts)]
    if CLUSTERS.section in sections:
        wanted += [(CLUSTERS, name, ClusterOptions()) for name in cohorts]
    results, refusals = [], []
    for (kind, scope, options), part in progress.split(wanted):
        task = Task(study, status, scope, options)
        try:
            results.append(CurrentResult(kind, task, kind.compute(task, part)))
        except NoTwoSidesError as error:
            refusals.append(error)
    if refusals and not any(each.kind is ASYMMETRY for each in results):
        raise refusals[0]
    return results
