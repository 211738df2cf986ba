"""The study as a project file: opening, saving, the recent list and the prompt on unsaved work."""

from collections.abc import Callable
from pathlib import Path
from threading import Event

from PySide6.QtCore import QObject, QSettings, Signal

from shapestudio.gui.app.autosave import Autosave
from shapestudio.gui.app.dialogs import Dialogs
from shapestudio.gui.app.jobs import Jobs
from shapestudio.gui.app.session import Session
from shapestudio.study.export.results import file_name
from shapestudio.study.state import Study
from shapestudio.study.storage.project import PROJECT_SUFFIX, load_project, save_project

_MAX_RECENT = 6
Then = Callable[[], object]


class Document(QObject):
    changed = Signal()
    ending = Signal()

    def __init__(self, session: Session, jobs: Jobs, dialogs: Dialogs) -> None:
        super().__init__(session)
        self.path: Path | None = None
        self.autosave = Autosave(jobs, self)
        self._session, self._jobs, self._dialogs = session, jobs, dialogs
        self._saved: Study | None = None
        self._last_save = Event()
        self._last_save.set()
        session.changed.connect(self._note_change)

    @property
    def name(self) -> str:
        return (
            self.path.stem
            if self.path
            else ", ".join([*self._session.structures, *self._session.study.phases][:3])
            or "study" * (not self._session.study.empty)
        )

    @property
    def unsaved(self) -> bool:
        study = self._session.study
        return not study.empty and not (self._saved and study.same_work(self._saved))

    @property
    def recent(self) -> list[Path]:
        return [Path(name) for name in QSettings().value("recent", [], list)]  # type: ignore[attr-defined]

    def begin(self, study: Study, path: Path | None = None, saved: bool = True) -> None:
        self.path, self._saved = path, study if saved else None
        self.ending.emit()
        self._session.begin(study)

    def settle(self, then: Then) -> None:
        """Call ``then`` once unsaved work is saved or given up; not at all if the user backs out or the save fails."""
        answer = self._dialogs.decide("Save this study first?", "Save", "Discard") if self.unsaved else "Discard"
        if answer == "Save":
            self.save(then)
        elif answer:
            then()

    def new(self) -> None:
        self.settle(lambda: self.begin(Study()))

    def open(self, path: Path) -> None:
        def opened(study: Study) -> None:
            self._remember(path)
            self.settle(lambda: self.begin(study, path))

        self._jobs.start("open project", f"Opening {path.name}", lambda _: load_project(path), opened)

    def recover(self, orphan: Path) -> None:
        def begin(study: Study) -> None:
            self.autosave.adopt(orphan, study)
            self.begin(study, saved=False)

        self._jobs.start(
            "open project",
            "Recovering",
            lambda _: load_project(orphan),
            lambda study: self.settle(lambda: begin(study)),
        )

    def save(self, then: Then = lambda: None) -> None:
        self._write(self.path, then) if self.path else self.save_as(then)

    def save_as(self, then: Then = lambda: None) -> None:
        if path := self._dialogs.new_file("Save project", file_name(self.name), {PROJECT_SUFFIX[1:]: "Project"}):
            self._write(path, then)

    def _write(self, path: Path, then: Then) -> None:
        study, history = self._session.study, self._session.history

        def saved(_: None) -> None:
            self._remember(path)
            if self._session.history is history:  # still the same project
                self.path, self._saved = path, study
                self._note_change()
            then()

        self._jobs.start(object(), f"Saving {path.name}", self._in_turn(lambda: save_project(path, study)), saved)

    def _in_turn(self, write: Callable[[], None]) -> Callable[[object], None]:
        """Saves run in the order in which they were asked for, so an older one cannot land last."""
        before, self._last_save = self._last_save, Event()
        finished = self._last_save

        def work(_: object) -> None:
            before.wait()
            try:
                write()
            finally:
                finished.set()

        return work

    def _remember(self, path: Path) -> None:
        paths = dict.fromkeys([path.absolute(), *self.recent])
        QSettings().setValue("recent", list(map(str, paths))[:_MAX_RECENT])

    def _note_change(self) -> None:
        self.autosave.keep(self._session.study if self.unsaved else None)
        self.changed.emit()
