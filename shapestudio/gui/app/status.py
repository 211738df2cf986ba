"""The status bar and the notices."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QPlainTextEdit, QProgressBar, QStatusBar

from shapestudio.gui.app.jobs import Jobs
from shapestudio.gui.widgets.controls import Text, button, icon_button, row
from shapestudio.gui.widgets.theme import icon

_POLL_MILLISECONDS = 120
_MAX_NOTICE_LINES = 4


class StatusBar(QStatusBar):
    """The probe's reading, and the running jobs with one Cancel. Progress is polled, so a job cannot flood it."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self.probe, self._doing = Text(), Text()
        for text in (self.probe, self._doing):
            text.setWordWrap(False)
            text.setMinimumWidth(0)
        self.bar = QProgressBar(maximum=1000, textVisible=False)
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
            self._doing.say((shown[0].step or shown[0].title) + f" (and {len(shown) - 1} more)" * (len(shown) > 1))
            self.bar.setValue(round(1000 * shown[0].fraction))
        else:
            self._timer.stop()


class Notices(QFrame):
    """Refusals and warnings. They stay until dismissed, and never block the window."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("notices")
        self.lines: list[str] = []
        self._text = QPlainTextEdit(readOnly=True)
        self._text.setAcceptDrops(False)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 3, 6, 3)
        layout.addWidget(QLabel(pixmap=icon("alert-outline", "#d98a1f").pixmap(20, 20)))
        layout.addWidget(self._text, 1)
        layout.addWidget(icon_button("close", "Dismiss", self.dismiss))
        self.hide()

    def add(self, messages: list[str]) -> None:
        self.lines = list(dict.fromkeys([*messages, *self.lines]))
        self._text.setPlainText("\n".join(self.lines))
        room = max(self.window().width() - 110, 200)
        wrapped = sum(1 + self.fontMetrics().horizontalAdvance(line) // room for line in self.lines[:_MAX_NOTICE_LINES])
        self.setFixedHeight(min(wrapped, _MAX_NOTICE_LINES) * self.fontMetrics().lineSpacing() + 22)
        self.setVisible(bool(self.lines))

    def dismiss(self) -> None:
        self.lines = []
        self.hide()
