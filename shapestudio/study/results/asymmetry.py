"""The asymmetry of a structure, within each shape or against the other side."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from shapestudio.analysis.morphometrics.asymmetry import Asymmetry, measure_asymmetry
from shapestudio.analysis.morphometrics.procrustes_anova import AnovaRow
from shapestudio.analysis.morphometrics.sides import may_name_individuals, side_pairs
from shapestudio.analysis.statistics.question import DEFAULT_PERMUTATIONS
from shapestudio.analysis.statistics.response import Response
from shapestudio.core.covariates import Covariates
from shapestudio.core.covariates.computed import ComputedColumn
from shapestudio.core.progress import Progress
from shapestudio.study.loading.cohorts import one_cohort
from shapestudio.study.results.kind import CurrentResult, ResultKind, Task

SECTION = "Asymmetry"


@dataclass(frozen=True)
class AsymmetryOptions:
    """``other`` is the structure of the other side, if it has one. The rest are as for ``measure_asymmetry``."""

    other: str = ""
    pairs: tuple[tuple[str, str], ...] = ()
    across: tuple[float, ...] = ()
    individual: str = ""
    side: str = ""
    permutations: int = DEFAULT_PERMUTATIONS
    seed: int = 0


def _structures(task: Task[AsymmetryOptions]) -> list[str]:
    """The one structure; or the left and the right, where the names tell, and else in the order of the request."""
    names = [task.scope, *filter(None, [task.options.other])]
    return list(next(iter(side_pairs(names)), names))


def _table(task: Task[AsymmetryOptions]) -> Covariates | None:
    """The study's, if it bears on who is who."""
    table = task.study.covariates
    return table if task.options.individual or task.options.side or may_name_individuals(table) else None


def _keywords(task: Task[AsymmetryOptions]) -> dict[str, object]:
    chosen = {name: value for name, value in asdict(task.options).items() if name != "other"}
    return {**chosen, "align": task.study.settings.alignment}


def _inputs(task: Task[AsymmetryOptions]) -> object:
    table = task.table_fingerprint if _table(task) else ""
    return task.status.of(_structures(task)).fingerprints, table, task.study.settings.alignment, task.options


def _compute(task: Task[AsymmetryOptions], progress: Progress) -> Asymmetry:
    cohorts = [one_cohort(task.status.cohorts, name) for name in _structures(task)]
    return measure_asymmetry(*cohorts, covariates=_table(task), progress=progress, **_keywords(task))  # type: ignore[arg-type]


def _offers(result: CurrentResult[AsymmetryOptions, Asymmetry]) -> Iterator[ComputedColumn | Response]:
    """Each individual's scores; and on a surface its map, to be tested against covariates point by point."""
    found, structure = result.value, result.task.scope
    yield from found.columns(f"asymmetry of {structure}")
    if len(found.mean.faces):
        yield Response(replace(found.symmetric, structure=structure), found.differences, "asymmetry map", "mm")


def _script(results: Sequence[CurrentResult[AsymmetryOptions, Asymmetry]]) -> Iterator[str]:
    for number, task in enumerate((result.task for result in results), 1):
        arguments = [f"cohorts[{name!r}]" for name in _structures(task)]
        arguments += ["covariates=study.covariates"] if _table(task) else []
        arguments += [f"{name}={value!r}" for name, value in _keywords(task).items() if value]
        yield (
            f"found = ss.measure_asymmetry({', '.join(arguments)})\n"
            f'ss.write_asymmetry(out / "asymmetry_{number}", [found])\n'
            "print(*found.sentences)\n"
        )


ASYMMETRY = ResultKind[AsymmetryOptions, Asymmetry](
    "asymmetry",
    "Comparing the sides",
    inputs=_inputs,
    compute=_compute,
    stored={"AsymmetryOptions": AsymmetryOptions, "Asymmetry": Asymmetry, "AnovaRow": AnovaRow},
    script=_script,
    report="shapestudio.figures.report.morphometrics:asymmetry_chapters",
    section=SECTION,
    offers=_offers,
)
