"""The status bar and the notices."""

import re

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QProgressBar, QSizePolicy, QStatusBar

from shapestudio.gui.app.jobs import Jobs
from shapestudio.gui.app.session import Session
from shapestudio.gui.widgets.controls import ScrollingText, Text, button, icon_button, row
from shapestudio.gui.widgets.theme import icon

_POLL_MILLISECONDS = 120
_PROGRESS_STEPS = 1000


class StatusBar(QStatusBar):
    """The probe's reading, and the running jobs with one Cancel. Progress is polled, so a job cannot flood it."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self.probe, self._doing = Text(), Text()
        for text in (self.probe, self._doing):
            text.setWordWrap(False)
            text.setMinimumWidth(0)
        self.bar = QProgressBar(maximum=_PROGRESS_STEPS, textVisible=False)
        self.bar.setFixedSize(170, 8)
        self.cancel = button("Cancel", jobs.cancel)
        self.cancel.setFixedSize(self.cancel.sizeHint())
        self._doing.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._busy = row(self._doing, self.bar, self.cancel)
        self.setMinimumHeight(self.cancel.sizeHint().height() + 8)
        self.addWidget(self.probe)
        self.addPermanentWidget(self._busy)
        self._busy.hide()
        self._timer = QTimer(self, interval=_POLL_MILLISECONDS)
        self._timer.timeout.connect(self._poll)
        jobs.changed.connect(lambda: self._timer.isActive() or self._timer.start())

    def _poll(self) -> None:
        shown = self._jobs.shown()
        self._busy.setVisible(bool(shown))
        if shown:
            others = f" (and {len(shown) - 1} more)" if len(shown) > 1 else ""
            self._doing.say((shown[0].step or shown[0].title) + others)
            self.bar.setValue(round(_PROGRESS_STEPS * shown[0].fraction))
        else:
            self._timer.stop()


class Notices(QFrame):
    """Refusals and warnings, which never block the window.

    Each stays until it is dismissed, or until a subject or structure that it names leaves the study or is renamed.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("notices")
        self._session = session
        # Each notice, the newest first, with the study's names that it holds; None until those are looked up.
        self._about: dict[str, set[str] | None] = {}
        self._text = ScrollingText()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 3, 6, 3)
        layout.addWidget(QLabel(pixmap=icon("alert-outline", "#d98a1f").pixmap(20, 20)))
        layout.addWidget(self._text, 1)
        layout.addWidget(icon_button("close", "Dismiss", self.dismiss))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.hide()
        session.changed.connect(self._drop_outlived)

    @property
    def lines(self) -> list[str]:
        """The notices, the newest first."""
        return list(self._about)

    def add(self, messages: list[str]) -> None:
        """Show these above the earlier ones."""
        self._about = dict.fromkeys(messages) | {
            line: self._about[line] for line in self._about if line not in messages
        }
        self._show()
        # A notice may come just before or just after the edit that it tells of, so its names are looked up later.
        QTimer.singleShot(0, self, self._look_up_names)

    def dismiss(self) -> None:
        """Remove them all."""
        self._about = {}
        self._show()

    def _names(self) -> set[str]:
        study = self._session.study
        return {*self._session.structures, *study.subjects, *study.phases}

    def _look_up_names(self) -> None:
        names = self._names()
        for line, about in self._about.items():
            if about is None:
                self._about[line] = {name for name in names if _holds_word(line, name)}

    def _drop_outlived(self) -> None:
        if any(self._about.values()):
            names = self._names()
            self._about = {line: about for line, about in self._about.items() if not about or about <= names}
            self._show()

    def _show(self) -> None:
        self._text.say(self.lines)
        self.setVisible(bool(self._about))


def _holds_word(text: str, word: str) -> bool:
    return word in text and bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))
