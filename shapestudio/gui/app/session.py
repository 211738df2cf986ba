"""The window's open study, and the results that panels ask of it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar, cast

from PySide6.QtCore import QObject, Signal

from shapestudio.core.ambiguity import AmbiguityError
from shapestudio.core.colours import hex_of
from shapestudio.core.covariates import Joined
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.figures.colours import structure_colour
from shapestudio.gui.app.jobs import CANCELLED, Ask, Jobs
from shapestudio.gui.widgets.controls import sentence
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.history import History
from shapestudio.study.results.kind import ResultKind, Task
from shapestudio.study.results.models import MODEL
from shapestudio.study.results.offers import Offers, offers_of
from shapestudio.study.state import Options, Result, Study, Value
from shapestudio.study.status import CohortStatus, cohort_status_inputs, cohort_status_of

T = TypeVar("T")
COVARIATES = "covariates"
STALE = "Out of date: the study has changed since this was computed."
_SLOW_EDIT = "slow edit"


@dataclass(frozen=True, eq=False)
class ResultState(Generic[Options, Value]):
    """What a panel needs in order to show one result.

    Attributes
    ----------
    value, options : object or None
        Of the last result, whether or not it is out of date.
    current : object or None
        ``value``, if it is known to be up to date. Export only this.
    stale : bool
        Whether ``value`` is known to be out of date.
    running : bool
    failure : str
        Why the last attempt gave no result.
    """

    value: Value | None
    options: Options | None
    current: Value | None
    stale: bool
    running: bool
    failure: str

    @property
    def warning(self) -> str:
        """The sentence to show beside the result, if any."""
        return sentence(self.failure) or (STALE if self.stale and not self.running else "")


class _Outcome(NamedTuple):
    """A value, or the reason why there is none, with the inputs that led to it."""

    inputs: object
    value: Any


class _Derivation(NamedTuple):
    """A running job: what it reads of a study, what that was when it started, and how to start it again."""

    inputs_of: Callable[[Study], object]
    inputs: object
    restart: Callable[[], None]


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
        self._cache: dict[Hashable, _Outcome] = {}
        self._failures: dict[Hashable, _Outcome] = {}
        # The slots of this study's jobs: those that compute a value, with its inputs, and those that end in an edit.
        self._computing: dict[Hashable, object] = {}
        self._editing: dict[Hashable, _Derivation | None] = {}
        self._unwatched: set[Hashable] = set()
        self._slow_edits: list[tuple[str, Callable[[Study, Progress], Study]]] = []

    @property
    def study(self) -> Study:
        """The present one."""
        return self.history.present

    def begin(self, study: Study, structure: str = "") -> None:
        """Start afresh with this study, at this structure. Whatever was under way for the last one is stopped."""
        for slot in (*self._computing, *self._editing):
            self._jobs.drop(slot)
        for kept in (self._cache, self._computing, self._editing, self._slow_edits):
            kept.clear()
        self.history, self._structure = History(study), structure
        self.retry()

    def edit(self, label: str, study: Study) -> None:
        """Make ``study`` the present one, as a step that can be undone. ``label`` follows the word Undo."""
        self.history.step(label, study)
        for slot, job in list(self._editing.items()):
            if job and self._jobs.running(slot) and job.inputs != job.inputs_of(study):
                if slot != _SLOW_EDIT:
                    self._jobs.report(f"{self._jobs.title(slot)} started again, because the study changed meanwhile")
                job.restart()
        self.retry()

    def change(self, label: str, **fields: Any) -> None:
        """An edit of these fields of the study."""
        self.edit(label, replace(self.study, **fields))

    def undo(self) -> None:
        """Go back one edit."""
        self._travel(self.history.undo)

    def redo(self) -> None:
        """Make the edit that was last undone again."""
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
        """Make this the structure that the panels work on."""
        self._structure = structure
        self.changed.emit()

    def colour(self, structure: str | None = None) -> str:
        """Of a structure, by default the current one, as "#rrggbb"."""
        name, names = structure or self.structure, self.structures
        if name in self.study.colours:
            return hex_of(self.study.colours[name])
        return structure_colour(name, names.index(name) if name in names else 0)

    @property
    def cohort_status(self) -> CohortStatus | None:
        """None for the moment that it takes to work out after an edit."""
        study = self.study
        return self.need("cohort status", cohort_status_inputs(study), "", lambda _: cohort_status_of(study))

    @property
    def singles(self) -> CohortStatus:
        """The cohorts of the structures themselves, without their combinations."""
        return (self.cohort_status or CohortStatus()).of(self.study.structures)

    @property
    def offers(self) -> Offers:
        """The covariates and responses that the study's table and its current results give."""
        return offers_of(self.study, self.cohort_status or CohortStatus())

    def joined(self) -> Joined | None:
        """The subjects' covariates, once a table that names some of them has been matched."""
        study, offers = self.study, self.offers
        table, inputs = offers.covariates, (study.covariates, study.shapes, offers.inputs)
        return self.need(COVARIATES, inputs, "", lambda _: table.join(study.identities)) if table else None

    @property
    def cohort(self) -> Cohort | None:
        """That of the current structure, if it has one."""
        cohort_status = self.cohort_status
        return cohort_status.cohorts.get(self.structure) if cohort_status else None

    @property
    def fingerprint(self) -> str:
        """Stands for the current cohort, or model file, among a result's inputs."""
        if opened := self.study.models.get(self.structure):
            return str(id(opened))
        return (self.cohort_status or CohortStatus()).fingerprints.get(self.structure, "")

    def model(self) -> ShapeModel | None:
        """The current structure's model, which is fitted as soon as it is wanted."""
        return self.ensure(MODEL, self.structure) if self.cohort else self.study.models.get(self.structure)

    def obstacle(self) -> str:
        """Why the current structure has no cohort or model; empty while one is only being computed."""
        cohort_status = self.cohort_status
        return cohort_status.obstacles.get(self.structure, "") if cohort_status else ""

    def result(self, kind: ResultKind[Options, Value], scope: str = "") -> ResultState[Options, Value]:
        """The state of the study's result of this kind for ``scope``. Nothing is computed."""
        study, status, key = self.study, self.cohort_status, kind.key(scope)
        latest = kind.latest(study, scope)
        current = kind.current_value(study, status, scope) if status else None
        return ResultState(
            latest.value if latest else None,
            latest.options if latest else None,
            current,
            stale=bool(latest and status) and current is None,
            running=self._jobs.running(key),
            failure=self.failure(key),
        )

    def compute(
        self,
        kind: ResultKind[Options, Value],
        scope: str = "",
        options: Options | None = None,
        ambiguous: Ask | None = None,
    ) -> None:
        """Compute a result on a worker. It becomes part of the study, and is saved with it.

        If an input has several readings, that is the result's failure, and ``ambiguous`` may then ask the user.
        """
        study, known_status = self.study, self.cohort_status

        def task(status: CohortStatus) -> Task[Options]:
            return Task(study, status, scope, cast(Options, options))

        def work(progress: Progress) -> Result[Options, Value]:
            return kind.run(task(known_status or cohort_status_of(study)), progress)

        def keep(result: Result[Options, Value]) -> None:
            self.history.present = self.study.with_result(kind.key(scope), result)

        inputs = (kind.inputs(task(known_status)), options) if known_status else None
        self._start(kind.key(scope), inputs, kind.activity, work, keep, ambiguous)

    def ensure(
        self,
        kind: ResultKind[Options, Value],
        scope: str = "",
        options: Options | None = None,
        ambiguous: Ask | None = None,
    ) -> Value | None:
        """The current result with these options. If there is none it is computed, unless that has already failed."""
        state, status = self.result(kind, scope), self.cohort_status
        if state.current is not None and state.options == options:
            self._jobs.drop(kind.key(scope))
            return state.current
        if status:
            inputs = kind.inputs(Task(self.study, status, scope, cast(Options, options))), options
            if not self._attempted(kind.key(scope), inputs):
                self.compute(kind, scope, options, ambiguous)
        return None

    def need(self, name: str, inputs: object, title: str, work: Callable[[Progress], T]) -> T | None:
        """Like ``ensure``, for a value that is only shown and never saved, such as a scene. One is kept for a name."""
        if (cached := self._cache.get(name)) and cached.inputs == inputs:
            self._jobs.drop(name)
            return cached.value

        def keep(value: T) -> None:
            self._cache[name] = _Outcome(inputs, value)

        if not self._attempted(name, inputs):
            self._start(name, inputs, title, work, keep)
        return None

    def work(
        self,
        slot: Hashable,
        title: str,
        work: Callable[[Progress], T],
        done: Callable[[T], object],
        ambiguous: Ask | None = None,
    ) -> None:
        """A job that reads files and ends in an edit. Undo, Redo and another study stop it.

        The arguments are those of ``Jobs.start``. For a job that reads the study itself, use ``derive``.
        """

        def failed(message: str) -> None:
            self._jobs.report(message)
            if slot == _SLOW_EDIT:
                self._slow_edits.clear()
            self.changed.emit()

        self._editing[slot] = None
        self._jobs.start(slot, title, work, done, failed, ambiguous)

    def derive(
        self,
        slot: Hashable,
        title: str,
        inputs_of: Callable[[Study], object],
        work: Callable[[Study, Progress], T],
        done: Callable[[T], object],
    ) -> None:
        """A job that reads the study and ends in an edit.

        If an edit changes ``inputs_of(study)`` meanwhile, the job starts again on the new study and the user is told.
        So ``done`` is always given a value that fits the study.
        """
        self.work(slot, title, partial(work, self.study), done)
        restart = partial(self.derive, slot, title, inputs_of, work, done)
        self._editing[slot] = _Derivation(inputs_of, inputs_of(self.study), restart)

    def edit_slowly(self, label: str, edit: Callable[[Study, Progress], Study]) -> None:
        """An edit that needs a worker. Such edits are made in turn, each on the study as it then is."""
        self._slow_edits.append((label, edit))
        if not self._jobs.running(_SLOW_EDIT):
            self._next_slow_edit()

    @property
    def failures(self) -> dict[Hashable, str]:
        """Why each value that failed, or was cancelled, is missing."""
        return {slot: failure.value for slot, failure in self._failures.items()}

    def failure(self, slot: Hashable) -> str:
        """For a name given to ``need``, or a result's key; empty if it has not failed."""
        return self.failures.get(slot, "")

    def look_away(self) -> None:
        """The user leaves a step, so the failure of a job that is now running must come as a notice."""
        self._unwatched = {slot for slot in self._computing if self._jobs.title(slot)}

    def retry(self) -> None:
        """Let what failed or was cancelled be computed again."""
        self._failures.clear()
        self.changed.emit()

    def _attempted(self, slot: Hashable, inputs: object) -> bool:
        """Whether the value for these inputs is under way, or has failed."""
        under_way = self._jobs.running(slot) and self._computing[slot] == inputs
        return under_way or (slot in self._failures and self._failures[slot].inputs == inputs)

    def _start(
        self,
        slot: Hashable,
        inputs: object,
        title: str,
        work: Callable[[Progress], T],
        keep: Callable[[T], None],
        ambiguous: Ask | None = None,
    ) -> None:
        def done(value: T) -> None:
            keep(value)
            self.changed.emit()

        def failed(message: str) -> None:
            self._failures[slot] = _Outcome(inputs, message)
            if slot in self._unwatched and message != CANCELLED:
                self._jobs.report(f"{title} failed: {message}")
            self.changed.emit()

        def ask(error: AmbiguityError) -> None:
            failed(error.problem if ambiguous else str(error))
            if ambiguous:
                ambiguous(error)

        self._failures.pop(slot, None)
        self._unwatched.discard(slot)
        self._computing[slot] = inputs
        self._jobs.start(slot, title, work, done, failed, ask)

    def _next_slow_edit(self) -> None:
        def done(after: Study) -> None:
            self.edit(label, replace(after, results=self.study.results))
            self._next_slow_edit()

        if self._slow_edits:
            label, edit = self._slow_edits.pop(0)
            self.derive(_SLOW_EDIT, label.capitalize(), lambda _: self.history.edits, edit, done)

    def _travel(self, move: Callable[[], None]) -> None:
        """A result computed since that step comes along: it may still be current, and is marked stale if not."""
        results = self.study.results
        move()
        self.history.present = replace(self.study, results={**results, **self.study.results})
        for slot, job in self._editing.items():
            if self._jobs.running(slot) and not (job and job.inputs == job.inputs_of(self.study)):
                self._jobs.report(f"{self._jobs.title(slot)} was stopped by Undo or Redo")
                self._jobs.drop(slot)
                self._slow_edits.clear()
        self.retry()
