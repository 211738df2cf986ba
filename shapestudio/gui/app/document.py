"""The study as a project file: opening, saving, the recent list and the prompt on unsaved work."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import cast

from PySide6.QtCore import QObject, QSettings, Signal

from shapestudio.core.file_formats import dialog_kinds
from shapestudio.core.file_names import file_name
from shapestudio.gui.app.autosave import Autosave
from shapestudio.gui.app.dialogs import Dialogs
from shapestudio.gui.app.jobs import Jobs
from shapestudio.gui.app.session import Session
from shapestudio.study.state import Study
from shapestudio.study.storage.project import load_project, save_project

_MAX_RECENT = 6
# An unsaved study is named after this many of its structures.
_MAX_STRUCTURES_IN_NAME = 3
_OPENING = "open project"
Then = Callable[[], object]


class Document(QObject):
    """The project that the session's study belongs to. ``ending`` is emitted just before another study begins.

    Attributes
    ----------
    path : Path or None
        None until the study is saved.
    step : str
        The step at which the project was left on this computer; empty if it has not been open here.
    """

    changed = Signal()
    ending = Signal()

    def __init__(self, session: Session, jobs: Jobs, dialogs: Dialogs) -> None:
        super().__init__(session)
        self.path: Path | None = None
        self.step = ""
        self._place: list[str] = []
        self.autosave = Autosave(jobs, self)
        self._session, self._jobs, self._dialogs = session, jobs, dialogs
        self._saved: Study | None = None
        self._last_save = Event()
        self._last_save.set()
        session.changed.connect(self._note_change)

    @property
    def name(self) -> str:
        """For the title bar and for exports; empty if there is no study."""
        if self.path:
            return self.path.stem
        if self._session.study.empty:
            return ""
        structures = [*self._session.structures, *self._session.study.phases]
        return ", ".join(structures[:_MAX_STRUCTURES_IN_NAME]) or "study"

    @property
    def unsaved(self) -> bool:
        """Whether closing would lose work."""
        study = self._session.study
        return not study.empty and not (self._saved and study.same_work(self._saved))

    @property
    def recent(self) -> list[Path]:
        """The projects that were opened or saved last, the latest first."""
        return [Path(name) for name in _text_list("recent")]

    def begin(self, study: Study, path: Path | None = None, saved: bool = True) -> None:
        """Replace the open study, without asking. A project that is still being read is given up."""
        self._jobs.drop(_OPENING)
        self.path, self._saved = path, study if saved else None
        self.step, structure = (path and _text_list(_place_key(path))) or ("", "")
        self._place = []
        self.ending.emit()
        self._session.begin(study, structure)

    def note_place(self, step: str) -> None:
        """Remember the open step and structure, for when the project is opened again."""
        if step and (place := [step, self._session.structure]) != self._place:
            self._place = place
            self._store_place()

    def settle(self, then: Then) -> None:
        """Call ``then`` once unsaved work is saved or given up; not at all if the user backs out or the save fails."""
        answer = self._dialogs.decide("Save this study first?", "Save", "Discard") if self.unsaved else "Discard"
        if answer == "Save":
            self.save(then)
        elif answer:
            then()

    def new(self) -> None:
        """Return to the start screen."""
        self.settle(lambda: self.begin(Study()))

    def open(self, path: Path) -> None:
        """Read a project, and only then ask about unsaved work."""

        def opened(study: Study) -> None:
            self._remember(path)
            self.settle(lambda: self.begin(study, path))

        self._jobs.start(_OPENING, f"Opening {path.name}", lambda _: load_project(path), opened)

    def recover(self, orphan: Path) -> None:
        """Open the copy that autosave left at a crash."""

        def begin(study: Study) -> None:
            self.autosave.adopt(orphan, study)
            self.begin(study, saved=False)

        self._jobs.start(
            _OPENING,
            "Recovering",
            lambda _: load_project(orphan),
            lambda study: self.settle(lambda: begin(study)),
        )

    def save(self, then: Then = lambda: None) -> None:
        """Write the project, and call ``then`` if that succeeds."""
        if self.path:
            self._write(self.path, then)
        else:
            self.save_as(then)

    def save_as(self, then: Then = lambda: None) -> None:
        """Like ``save``, under a name that the user is asked for."""
        if path := self._dialogs.new_file("Save project", file_name(self.name), dialog_kinds("project")):
            self._write(path, then)

    def _write(self, path: Path, then: Then) -> None:
        study, history = self._session.study, self._session.history

        def saved(_: None) -> None:
            self._remember(path)
            if self._session.history is history:  # still the same project
                self.path, self._saved = path, study
                self._store_place()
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

    def _store_place(self) -> None:
        if self.path and self._place:
            QSettings().setValue(_place_key(self.path), self._place)

    def _note_change(self) -> None:
        self.autosave.keep(self._session.study if self.unsaved else None)
        self.changed.emit()


def _place_key(project: Path) -> str:
    """A path is no valid key in the settings, so its digest stands for it."""
    return f"places/{hashlib.sha256(os.fsencode(project.resolve())).hexdigest()}"


def _text_list(key: str) -> list[str]:
    return cast(list[str], QSettings().value(key, [], list))
