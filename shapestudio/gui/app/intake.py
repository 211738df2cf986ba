"""Takes in whatever is dropped, opened or named on the command line."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from shapestudio.core.progress import Progress
from shapestudio.gui.app.document import Document
from shapestudio.gui.app.jobs import CANCELLED
from shapestudio.gui.panels.base import Context
from shapestudio.study.state import Study
from shapestudio.study.status import cohort_status_of
from shapestudio.study.storage.project import is_project

if TYPE_CHECKING:
    from shapestudio.study.loading.opening import Opened


class Intake:
    def __init__(self, context: Context, document: Document) -> None:
        self._context, self._document = context, document
        self._waiting: list[list[Path]] = []

    def open(self, paths: list[Path]) -> None:
        if projects := list(filter(is_project, paths)):
            self._document.open(projects[0])
            if len(paths) > 1:
                self._context.notify([f"A project opens on its own: only {projects[0].name} was opened."])
        elif paths:
            self._waiting.append(paths)
            self._read_next()

    def open_sample(self, make: Callable[[], Study], panel: str) -> None:
        def begin(study: Study) -> None:
            self._document.begin(study)
            self._context.go_to(panel)

        jobs = self._context.jobs
        jobs.start(
            "sample", "Making the sample", lambda _: make(), lambda study: self._document.settle(lambda: begin(study))
        )

    def _read_next(self) -> None:
        """Drops are read in turn, so a later one always has the last word."""
        jobs = self._context.jobs
        if self._waiting and not jobs.running(self):
            paths, subjects = self._waiting.pop(0), self._context.session.study.subjects

            def read(progress: Progress) -> tuple["Opened", bool]:
                from shapestudio.study.loading import opening  # knows every format, so the start does not wait for it

                opened = opening.open_paths(paths, subjects, progress)
                return opened, not cohort_status_of(opened.added_to(Study())).obstacles

            jobs.start(self, "Reading", read, lambda found: self._add(*found), self._give_up)

    def _add(self, opened: "Opened", corresponded: bool) -> None:
        context, session = self._context, self._context.session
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
            elif opened.phase_models:
                context.go_to("Phases")
        self._read_next()

    def _give_up(self, message: str) -> None:
        self._waiting.clear()
        self._context.notify([message] * (message != CANCELLED))
