"""A kind of result, and the one rule for when a result is out of date."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from shapestudio.analysis.statistics.response import Response
from shapestudio.core.covariates.computed import ComputedColumn
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.formats.archives.records import Migration
from shapestudio.study.state import Options, Result, ResultKey, Study, Value
from shapestudio.study.status import CohortStatus, fingerprint

_Other = TypeVar("_Other")


@dataclass(frozen=True, eq=False)
class Task(Generic[Options]):
    """All that a result may be computed from.

    Attributes
    ----------
    study : Study
    status : CohortStatus
        The study's cohorts.
    scope : str
        What the result is of: usually a structure's name, or empty for the whole study. A study keeps one result of
        a kind for each scope.
    options : object
        What the user asked for, such as a ``Question``; None for a kind that has no options.
    """

    study: Study
    status: CohortStatus
    scope: str
    options: Options

    @property
    def cohort(self) -> Cohort:
        """The cohort of the structure that ``scope`` names."""
        return self.status.cohorts[self.scope]

    @property
    def cohort_fingerprint(self) -> str:
        """Stands for ``cohort`` among a result's inputs; empty if there is none."""
        return self.status.fingerprints.get(self.scope, "")

    @property
    def table_fingerprint(self) -> str:
        """Stands for the study's covariates, and how the user said to read them, among a result's inputs."""
        if (table := self.study.covariates) is None:
            return fingerprint()
        answers = {"subject_column": table.subject_column, "missing": table.missing, "date_order": table.date_order}
        # Only those that were given count, so that results from before there were any stay current.
        given = [np.array([name, repr(answer)]) for name, answer in answers.items() if answer]
        return fingerprint(*(np.array([column.name, *column.texts]) for column in table.columns), *given)

    @property
    def single_structures(self) -> CohortStatus:
        """The cohorts of the structures themselves, without their combinations."""
        return self.status.of(self.study.structures)

    def value_of(self, kind: "ResultKind[None, _Other]", scope: str = "") -> _Other | None:
        """Another result of the study that this one builds on, if it is current."""
        return kind.current_value(self.study, self.status, scope)


@dataclass(frozen=True, eq=False)
class CurrentResult(Generic[Options, Value]):
    """A ``value`` that is up to date, with its kind and the task that would compute it again."""

    kind: "ResultKind[Options, Value]"
    task: Task[Options]
    value: Value


@dataclass(frozen=True, eq=False)
class ResultKind(Generic[Options, Value]):
    """Everything that the window, the project file, the script and the report need to know about one kind of result.

    Declare it in a module of ``study/results`` and list it in ``registry.py`` there.

    Attributes
    ----------
    tag : str
        Its name in project files, which never changes.
    activity : str
        What the status bar says while it is computed, such as "Testing".
    inputs : callable (Task) -> object
        Describes everything in the study that ``compute`` reads, in values that can be stored and compared with
        ``==``: fingerprints and settings, not arrays. A result is out of date once this gives something else. It runs
        on every change, so it is quick, and it does not raise when the cohort is missing.
    compute : callable (Task, Progress) -> Value
        Runs on a worker.
    stored : mapping of str to type
        The frozen dataclasses in its options and value, by their tags in project files. A tag never changes, and a
        new field needs a default.
    migrations : mapping of int to mapping of str to Migration
        For each version of the project file, how an earlier version's fields of a tag are brought up to it.
    script : callable (sequence of CurrentResult) -> iterable of str, optional
        Python that computes the current results again. It may use ``ss``, ``study``, ``cohorts`` and the folder
        ``out``. Every name goes through ``repr``, so that none can become code.
    report : str, optional
        ``"module:function"`` in ``figures/report``, named because ``study`` does not import ``figures``. The function
        takes the current results and a ``Progress``, and returns ``Chapter`` values; a chapter with the title of
        another, such as "Methods", is added to it.
    section : str, optional
        The part of the report that this belongs to, by the title under which the user chooses it.
    disposable : bool
        Whether it is computed again whenever it is missing, and so does not count as unsaved work.
    offers : callable (CurrentResult) -> iterable of ComputedColumn and Response, optional
        What a current result gives to other steps: a column is a covariate, and a single response, like any of the
        table's; a ``Response`` holds values on the surface to test in place of shape. It runs on every change, so it
        only wraps what the value holds. The ``inputs`` of a kind that has it cannot call ``offers_of``.
    """

    tag: str
    activity: str
    inputs: Callable[[Task[Options]], object]
    compute: Callable[[Task[Options], Progress], Value]
    stored: Mapping[str, type] = field(default_factory=dict)
    migrations: Mapping[int, Mapping[str, Migration]] = field(default_factory=dict)
    script: Callable[[Sequence[CurrentResult[Options, Value]]], Iterable[str]] | None = None
    report: str = ""
    section: str = ""
    disposable: bool = False
    offers: Callable[[CurrentResult[Options, Value]], Iterable[ComputedColumn | Response]] | None = None

    def key(self, scope: str = "") -> ResultKey:
        """Where a study keeps this kind's result for ``scope``."""
        return self.tag, scope

    def run(self, task: Task[Options], progress: Progress = SILENT) -> Result[Options, Value]:
        """Compute the result, with the record of what it came from."""
        return Result(self.inputs(task), self.compute(task, progress), task.options, self.disposable)

    def latest(self, study: Study, scope: str = "") -> Result[Options, Value] | None:
        """The study's result for ``scope``, whether or not it is out of date."""
        return study.results.get(self.key(scope))

    def current_value(self, study: Study, status: CohortStatus, scope: str = "") -> Value | None:
        """The value for ``scope``; None if there is none, or the study has changed since it was computed."""
        result = self.latest(study, scope)
        if result and result.inputs == self.inputs(Task(study, status, scope, result.options)):
            return result.value
        return None

    def current(self, study: Study, status: CohortStatus) -> list[CurrentResult[Options, Value]]:
        """The study's results of this kind that are up to date, in the order in which they were first computed."""
        return [
            CurrentResult(self, Task(study, status, scope, result.options), result.value)
            for (tag, scope), result in study.results.items()
            if tag == self.tag and self.current_value(study, status, scope) is not None
        ]
