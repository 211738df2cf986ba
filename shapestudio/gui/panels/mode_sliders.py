"""A slider for each mode, with play."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import QElapsedTimer, Qt, QTimer
from PySide6.QtWidgets import QGridLayout, QLabel, QToolButton, QWidget

from shapestudio.core.arrays import Array
from shapestudio.gui.widgets.controls import Action, Slider, icon_button
from shapestudio.gui.widgets.theme import icon

MAX_DEVIATIONS = 3.0
_MAX_SLIDERS = 60
_ROWS_AT_ONCE, _ROW_MILLISECONDS = 15, 20
_SWING_SECONDS = 3.0
# About 60 frames a second.
_FRAME_MILLISECONDS = 16
_STEP_DEVIATIONS = 0.02


class Player:
    """Calls ``advanced`` with the share of a cycle that has passed, by the clock, so slow frames do not slow it."""

    def __init__(self, parent: QWidget, advanced: Callable[[float], object], seconds: float = _SWING_SECONDS) -> None:
        self._clock = QElapsedTimer()
        self._timer = QTimer(parent, interval=_FRAME_MILLISECONDS)
        self._timer.timeout.connect(lambda: advanced(self._clock.elapsed() / 1000 / seconds % 1))

    def play(self, playing: bool) -> None:
        """Start a cycle from its beginning, or stop."""
        self._clock.start()
        if playing:
            self._timer.start()
        else:
            self._timer.stop()


def swing(cycle: float) -> float:
    """Standard deviations at this share of a cycle: 0, +2, 0, -2."""
    return 2 * math.sin(2 * math.pi * cycle)


class ModeSliders(QWidget):
    """``deviations`` holds every mode's position in SD; ``active`` is the mode touched last."""

    def __init__(self, moved: Action) -> None:
        super().__init__()
        self.deviations: Array = np.zeros(0)
        self.active = 0
        self.sliders: list[Slider] = []
        self._moved = moved
        self._names: Sequence[str] = ()
        self._notes: Sequence[str] = ()
        self._rows: list[tuple[QLabel, Slider, QLabel, QToolButton]] = []
        self._playing: int | None = None
        self._player = Player(self, self._advance)
        self._more_rows = QTimer(self, singleShot=True, interval=_ROW_MILLISECONDS)
        self._more_rows.timeout.connect(self._show_rows)
        self._icons = {False: icon("play"), True: icon("pause")}
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setVerticalSpacing(1)
        self._grid.setHorizontalSpacing(7)
        self._grid.setColumnStretch(1, 1)

    def set_modes(self, names: Sequence[str], notes: Sequence[str] = ()) -> None:
        """Offer these modes, each at 0. ``notes`` stand beside the sliders."""
        self.stop()
        self._names, self._notes = names, notes
        self.active = self.active if self.active < len(names) else 0
        self.deviations = np.zeros(len(names))
        self._show_rows()

    def set(self, deviations: Array) -> None:
        """Move the sliders without calling ``moved``."""
        self.deviations = np.array(deviations, float)
        for slider, value in zip(self.sliders, self.deviations, strict=False):
            slider.set(value)

    def play(self, index: int | None) -> None:
        """Swing this mode to and fro. One that was swinging returns to 0."""
        if self._playing is not None:
            self.deviations[self._playing] = 0.0
            self.sliders[self._playing].set(0.0)
            self._rows[self._playing][3].setIcon(self._icons[False])
        self._playing = index
        if index is not None:
            self.active = index
            self._rows[index][3].setIcon(self._icons[True])
        self._player.play(index is not None)

    def stop(self) -> None:
        """End any swinging."""
        self.play(None)

    def _show_rows(self) -> None:
        """New rows come a few at a time, since sixty would stall the window."""
        wanted = min(len(self._names), _MAX_SLIDERS)
        for index in range(len(self._rows), wanted)[:_ROWS_AT_ONCE]:
            self._add_row(index)
        for index, (name, slider, note, play) in enumerate(self._rows):
            for widget in (name, slider, note, play):
                widget.setVisible(index < wanted)
            if index < wanted:
                name.setText(self._names[index])
                note.setText(self._notes[index] if self._notes else "")
                slider.bar.setAccessibleName(f"Mode {self._names[index]}")
        self.set(self.deviations)
        if len(self._rows) < wanted:
            self._more_rows.start()

    def _add_row(self, index: int) -> None:
        slider = Slider(lambda: self._slid(index), -MAX_DEVIATIONS, MAX_DEVIATIONS, _STEP_DEVIATIONS, "{:+.1f}")
        play = icon_button("play", "Play this mode", lambda: self._toggle(index))
        note = QLabel(alignment=Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        note.setToolTip("The component's share of the variance")
        note.setObjectName("note")
        self.sliders.append(slider)
        self._rows.append((QLabel(), slider, note, play))
        for place, widget in enumerate(self._rows[-1]):
            self._grid.addWidget(widget, index, place)

    def _toggle(self, index: int) -> None:
        self.play(None if self._playing == index else index)
        self._moved()

    def _slid(self, index: int) -> None:
        value = self.sliders[index].value
        if self._playing == index:
            self.stop()
            self.sliders[index].set(value)
        self.active, self.deviations[index] = index, value
        self._moved()

    def _advance(self, cycle: float) -> None:
        if self._playing is not None:
            self.deviations[self._playing] = swing(cycle)
            self.sliders[self._playing].set(swing(cycle))
            self._moved()
