"""Steps through a long gallery."""

import math
from collections.abc import Sequence
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QWidget

from shapestudio.gui.widgets.controls import Action, icon_button, row

T = TypeVar("T")
PAGE_SIZE = 24


class Pager(QWidget):
    """Buttons for the previous and next page. It is hidden while there is only one."""

    def __init__(self, turned: Action) -> None:
        super().__init__()
        self._page, self._turned = 0, turned
        self._label = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self._back = icon_button("chevron-left", "Previous page", lambda: self._turn(-1))
        self._next = icon_button("chevron-right", "Next page", lambda: self._turn(1))
        row(self._back, self._label, self._next, parent=self)

    def page_of(self, items: Sequence[T]) -> Sequence[T]:
        """The items on the present page."""
        pages = max(1, math.ceil(len(items) / PAGE_SIZE))
        self._page = min(self._page, pages - 1)
        first = self._page * PAGE_SIZE
        shown = items[first : first + PAGE_SIZE]
        self._label.setText(f"{first + 1}–{first + len(shown)} of {len(items)}")
        self._back.setEnabled(self._page > 0)
        self._next.setEnabled(self._page < pages - 1)
        self.setVisible(pages > 1)
        return shown

    def _turn(self, step: int) -> None:
        self._page += step
        self._turned()
