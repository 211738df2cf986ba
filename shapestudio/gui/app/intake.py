"""Takes in whatever is dropped, opened or named on the command line."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from shapestudio.core.ambiguity import BY_EVIDENCE, AmbiguityError, ReadOptions
from shapestudio.core.progress import Progress
from shapestudio.core.words import listed
from shapestudio.gui.app.asking import answered
from shapestudio.gui.app.document import Document
from shapestudio.gui.app.jobs import CANCELLED
from shapestudio.gui.panels.base import Context
from shapestudio.gui.widgets.controls import sentence
from shapestudio.study.state import Study
from shapestudio.study.status import cohort_status_of
from shapestudio.study.storage.project import is_project

if TYPE_CHECKING:
    from shapestudio.study.loading.opening import Opened

_SAMPLE = "sample"


class Intake:
    """Reads each drop on a worker, asks about whatever has two readings, and adds it to the study."""

    def __init__(self, context: Context, document: Document) -> None:
        self._context, self._document = context, document
        self._waiting: list[list[Path]] = []
        self._reading: list[Path] | None = None
        document.ending.connect(self._abandon)
        document.ending.connect(lambda: context.jobs.drop(_SAMPLE))

    def open(self, paths: list[Path]) -> None:
        """Open a project, or add the files and folders to the open study."""
        if projects := list(filter(is_project, paths)):
            self._document.open(projects[0])
            if len(paths) > 1:
                self._context.notify([f"A project opens on its own: only {projects[0].name} was opened."])
        elif paths:
            self._waiting.append(paths)
            self._read_next()

    def open_sample(self, make: Callable[[], Study], panel: str) -> None:
        """Replace the study with the one that ``make`` gives, and show this panel."""

        def begin(study: Study) -> None:
            self._document.begin(study)
            self._context.go_to(panel)

        def made(study: Study) -> None:
            self._document.settle(lambda: begin(study))

        self._context.jobs.start(_SAMPLE, "Making the sample", lambda _: make(), made)

    def _read_next(self) -> None:
        """Drops are read in turn, so a later one always has the last word."""
        if self._waiting and not self._reading:
            self._reading = self._waiting.pop(0)
            self._read(self._reading, BY_EVIDENCE)

    def _read(self, paths: list[Path], options: ReadOptions) -> None:
        subjects = self._context.session.study.subjects

        def read(progress: Progress) -> tuple["Opened", bool]:
            from shapestudio.study.loading import opening  # knows every format, so the start does not wait for it

            opened = opening.open_paths(paths, subjects, progress, options)
            return opened, not cohort_status_of(opened.added_to(Study())).obstacles

        def add(found: tuple["Opened", bool]) -> None:
            self._add(*found)
            finish()

        def ask(ambiguity: AmbiguityError) -> None:
            if (more := answered(self._context, ambiguity, options)) and self._reading is paths:
                self._read(paths, more)
            else:
                finish()

        def finish() -> None:
            if self._reading is paths:  # unless another study began while a dialog was open
                self._reading = None
                self._read_next()

        self._context.jobs.start(self, "Reading", read, add, self._give_up, ask)

    def _add(self, opened: "Opened", corresponded: bool) -> None:
        context, session = self._context, self._context.session
        lost = opened.replaces(session.study)
        if lost and not context.dialogs.decide(f"This replaces {listed(lost)}.", "Replace"):
            return
        context.notify(opened.notices)
        if not opened.empty:
            before = session.structures
            session.edit("opening files", opened.added_to(session.study))
            if added := [name for name in session.structures if name not in before]:
                session.choose(added[0])
                context.go_to("Model" if corresponded else "Correspond")
            elif opened.covariates:
                context.go_to("Statistics")
            elif opened.coupled:
                context.go_to("Couple")
            elif opened.trained:
                context.go_to("Segment")
            elif opened.phase_models:
                context.go_to("Phases")

    def _give_up(self, message: str) -> None:
        self._abandon()
        if message != CANCELLED:
            self._context.notify([sentence(message)])

    def _abandon(self) -> None:
        """A drop belongs to the study that it was dropped on."""
        self._waiting.clear()
        self._reading = None
        self._context.jobs.drop(self)
