"""The kinds of shape in a cohort, of which a study keeps one result for each structure.

This is the pattern for a new statistic. ``analysis`` computes, ``study/export`` writes and ``figures`` draws; the
``ResultKind`` here ties them to a study, which can then save the result, tell when it is stale, and repeat it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from shapestudio.analysis.morphometrics.clusters import Clusters, find_clusters
from shapestudio.core.covariates.computed import ComputedColumn
from shapestudio.core.progress import Progress
from shapestudio.study.results.kind import CurrentResult, ResultKind, Task

SECTION = "Clusters"


@dataclass(frozen=True)
class ClusterOptions:
    """What the user chooses. ``count`` is None to take the number of clusters from the data."""

    count: int | None = None
    seed: int = 0


def _inputs(task: Task[ClusterOptions]) -> object:
    """All that ``_compute`` reads, and no more: a new table of covariates leaves the clusters current."""
    return task.cohort_fingerprint, task.study.settings.alignment, task.options


def _compute(task: Task[ClusterOptions], progress: Progress) -> Clusters:
    return find_clusters(task.cohort, task.options.count, task.study.settings.alignment, task.options.seed, progress)


def _offers(result: CurrentResult[ClusterOptions, Clusters]) -> Iterator[ComputedColumn]:
    """A covariate for the other steps, if there are clusters."""
    if result.value.count > 1:
        yield result.value.column(f"cluster of {result.task.scope}")


def _script(results: Sequence[CurrentResult[ClusterOptions, Clusters]]) -> Iterator[str]:
    """``_compute`` in public names. Every value goes through ``repr``, so that no name can become code."""
    for number, task in enumerate((result.task for result in results), 1):
        arguments = f"{task.options.count!r}, {task.study.settings.alignment!r}, {task.options.seed!r}"
        yield (
            f"found = ss.find_clusters(cohorts[{task.scope!r}], {arguments})\n"
            f'ss.write_clusters(out / "clusters_{number}", [found])\n'
            "print(*found.sentences)\n"
        )


CLUSTERS = ResultKind[ClusterOptions, Clusters](
    "clusters",
    "Looking for clusters",
    inputs=_inputs,
    compute=_compute,
    stored={"ClusterOptions": ClusterOptions, "Clusters": Clusters},
    script=_script,
    report="shapestudio.figures.report.morphometrics:cluster_chapters",
    section=SECTION,
    offers=_offers,
)
