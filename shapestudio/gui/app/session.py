"""The window's open study, and the results that panels ask of it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from matplotlib.colors import to_hex
from PySide6.QtCore import QObject, Signal

from shapestudio.core.covariates import Joined
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.figures.colours import structure_colour
from shapestudio.gui.app.jobs import Jobs
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.history import History
from shapestudio.study.state import MODEL_RESULT, Result, Study
from shapestudio.study.status import CohortStatus, cohort_status_inputs, cohort_status_of

T = TypeVar("T")
COVARIATES = "covariates"


class Session(QObject):
    """Panels pull: on ``changed`` they ask for what they show, and a result that is missing is computed on a worker.

    Every result carries the inputs that it was computed from, so one that arrives late is never taken for current.
    """

    changed = Signal()

    def __init__(self, jobs: Jobs, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.history = History(Study())
        self._jobs = jobs
        self._structure = ""
        self._passing: dict[str, Result] = {}
        self._running: dict[str, Any] = {}
        self._failures: dict[str, Result] = {}

    @property
    def study(self) -> Study:
        return self.history.present

    def begin(self, study: Study) -> None:
        """Start afresh with this study."""
        self.history = History(study)
        self._passing.clear()
        self._structure = ""
        self._restart()

    def edit(self, label: str, study: Study) -> None:
        """``label`` follows the word Undo."""
        self.history.step(label, study)
        self._failures.clear()
        self.changed.emit()

    def change(self, label: str, **fields: Any) -> None:
        self.edit(label, replace(self.study, **fields))

    def undo(self) -> None:
        self._travel(self.history.undo)

    def redo(self) -> None:
        self._travel(self.history.redo)

    @property
    def structures(self) -> list[str]:
        """Those of the study, their combinations, and the model files opened beside them."""
        return [*self.study.structures, *self.study.combinations, *self.study.models]

    @property
    def structure(self) -> str:
        """The one that the panels work on."""
        names = self.structures
        return self._structure if self._structure in names else next(iter(names), "")

    def choose(self, structure: str) -> None:
        self._structure = structure
        self.changed.emit()

    def colour(self, structure: str | None = None) -> str:
        name, names = structure or self.structure, self.structures
        if name in self.study.colours:
            red, green, blue = self.study.colours[name]
            return to_hex((red, green, blue))
        return structure_colour(name, names.index(name) if name in names else 0)

    @property
    def cohort_status(self) -> CohortStatus | None:
        """None for the moment that it takes to work out after an edit."""
        study = self.study
        return self.need("standing", cohort_status_inputs(study), "", lambda _: cohort_status_of(study))

    @property
    def singles(self) -> CohortStatus:
        """The standing of the structures themselves, without their combinations."""
        return (self.cohort_status or CohortStatus()).of(self.study.structures)

    def joined(self) -> Joined | None:
        """The subjects' covariates, once a table that names some of them has been matched."""
        table, subjects = self.study.covariates, self.study.subjects
        return self.need(COVARIATES, (table, subjects), "", lambda _: table.join(subjects)) if table else None

    @property
    def cohort(self) -> Cohort | None:
        cohort_status = self.cohort_status
        return cohort_status.cohorts.get(self.structure) if cohort_status else None

    @property
    def fingerprint(self) -> str:
        """Stands for the current cohort, or model file, among a result's inputs."""
        cohort_status = self.cohort_status
        opened = self.study.models.get(self.structure)
        return (
            str(id(opened)) if opened else cohort_status.fingerprints.get(self.structure, "") if cohort_status else ""
        )

    def model(self) -> ShapeModel | None:
        """The current structure's model, which is fitted as soon as it is wanted."""
        cohort, settings = self.cohort, self.study.settings
        if cohort is None:
            return self.study.models.get(self.structure)
        inputs = (self.fingerprint, settings)
        return self.need(self.model_name, inputs, "Fitting", lambda progress: settings.fit(cohort, progress), keep=True)

    @property
    def model_name(self) -> str:
        return MODEL_RESULT + self.structure

    def obstacle(self) -> str:
        """Why the current structure has no cohort or model; empty while one is only being computed."""
        cohort_status = self.cohort_status
        return cohort_status.obstacles.get(self.structure, "") if cohort_status else ""

    def need(self, name: str, inputs: Any, title: str, work: Callable[[Progress], T], keep: bool = False) -> T | None:
        """The result for these inputs if it is there. Otherwise None, and it is computed unless that has failed."""
        result = self.latest(name)
        if result and result.inputs == inputs:
            self._jobs.drop(name)
            return result.value
        under_way = self._jobs.running(name) and self._running[name] == inputs
        if not under_way and not (name in self._failures and self._failures[name].inputs == inputs):
            self.run(name, inputs, title, work, keep)
        return None

    def run(self, name: str, inputs: Any, title: str, work: Callable[[Progress], Any], keep: bool = False) -> None:
        """Compute a result now. With ``keep`` it becomes part of the study, and is saved with it."""

        def done(value: Any) -> None:
            if keep:
                self.history.present = self.study.with_result(name, Result(inputs, value))
            else:
                self._passing[name] = Result(inputs, value)
            self.changed.emit()

        def failed(message: str) -> None:
            self._failures[name] = Result(inputs, message)
            self.changed.emit()

        self._failures.pop(name, None)
        self._running[name] = inputs
        self._jobs.start(name, title, work, done, failed)

    def work(self, name: str, title: str, work: Callable[[Progress], T], done: Callable[[T], object]) -> None:
        """A job that ends in an edit. It is dropped if the user undoes, or begins another study."""

        def failed(message: str) -> None:
            self._jobs.report(message)
            self.changed.emit()

        self._running[name] = None
        self._jobs.start(name, title, work, done, failed)

    def edit_slowly(self, label: str, edit: Callable[[Study, Progress], Study]) -> None:
        """An edit that needs a worker. If the study is edited meanwhile, it is made again on the newer one."""
        before = self.study

        def done(after: Study) -> None:
            if replace(self.study, results=before.results).same_work(before):
                self.edit(label, replace(after, results=self.study.results))
            else:
                self.edit_slowly(label, edit)

        self.work("edit", label.capitalize(), lambda progress: edit(before, progress), done)

    def latest(self, name: str) -> Result | None:
        """The last result of this name, current or stale."""
        return self._passing.get(name) or self.study.results.get(name)

    @property
    def failures(self) -> dict[str, str]:
        return {name: result.value for name, result in self._failures.items()}

    def failure(self, name: str) -> str:
        return self.failures.get(name, "")

    def retry(self) -> None:
        """Let what failed or was cancelled be computed again."""
        self._failures.clear()
        self.changed.emit()

    def _travel(self, move: Callable[[], None]) -> None:
        """A result computed since that step comes along: it may still be current, and is marked stale if not."""
        results = self.study.results
        move()
        self.history.present = replace(self.study, results={**results, **self.study.results})
        self._restart()

    def _restart(self) -> None:
        for name in self._running:
            self._jobs.drop(name)
        self.retry()
