"""Undo and redo."""

from collections import deque
from typing import Generic, TypeVar

T = TypeVar("T")
MAX_STEPS = 100


class History(Generic[T]):
    """Past and future values of something immutable. Setting ``present`` directly makes no step.

    ``edits`` counts every step, undo and redo, so it tells whether any was made since an earlier moment.
    """

    def __init__(self, present: T) -> None:
        self.present = present
        self.edits = 0
        self._past: deque[tuple[str, T]] = deque(maxlen=MAX_STEPS)
        self._future: deque[tuple[str, T]] = deque()

    @property
    def undo_label(self) -> str:
        """That of the step that ``undo`` would take back; empty if there is none."""
        return self._past[-1][0] if self._past else ""

    @property
    def redo_label(self) -> str:
        """That of the step that ``redo`` would make again; empty if there is none."""
        return self._future[-1][0] if self._future else ""

    def step(self, label: str, value: T) -> None:
        """Make ``value`` the present. ``label`` names the step in the Undo menu."""
        self._past.append((label, self.present))
        self._future.clear()
        self.present = value
        self.edits += 1

    def undo(self) -> None:
        """Go back one step, if there is one."""
        self._move(self._past, self._future)

    def redo(self) -> None:
        """Go forward one step, if one was undone."""
        self._move(self._future, self._past)

    def _move(self, source: deque[tuple[str, T]], target: deque[tuple[str, T]]) -> None:
        if source:
            label, value = source.pop()
            target.append((label, self.present))
            self.present = value
            self.edits += 1
