"""Subjects that the user has circled on a plot of their shapes. Each selection is a covariate, kept under its name."""

from collections.abc import Iterator
from dataclasses import dataclass

from shapestudio.core.covariates.computed import ComputedColumn
from shapestudio.study.results.kind import CurrentResult, ResultKind, Task
from shapestudio.study.state import Study
from shapestudio.study.status import CohortStatus


@dataclass(frozen=True)
class Selection:
    """The ``chosen`` subjects, ``among`` those that the plot showed. With none chosen, there is no selection."""

    chosen: tuple[str, ...] = ()
    among: tuple[str, ...] = ()


def with_selection(study: Study, name: str, selection: Selection) -> Study:
    """The study with this selection in place of any other of that name."""
    return study.with_result(SELECTION.key(name), SELECTION.run(Task(study, CohortStatus(), name, selection)))


def selections_of(study: Study) -> dict[str, Selection]:
    """By name."""
    return {each.task.scope: each.value for each in SELECTION.current(study, CohortStatus()) if each.value.chosen}


def _offers(result: CurrentResult[Selection, Selection]) -> Iterator[ComputedColumn]:
    if chosen := set(result.value.chosen):
        groups = ["selected" if subject in chosen else "other" for subject in result.value.among]
        yield ComputedColumn.by_subject(result.task.scope, result.value.among, groups, circular=True)


# A selection is the user's word, so no change to the study makes it stale.
SELECTION = ResultKind[Selection, Selection](
    "selection",
    "Selecting",
    inputs=lambda task: task.options,
    compute=lambda task, _: task.options,
    stored={"Selection": Selection},
    offers=_offers,
)
