"""The way between the steps: their groups on the toolbar, and the open group's steps in a bar under it."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolBar, QWidget

from shapestudio.gui.panels.registry import GROUPS, STEPS, steps_of
from shapestudio.gui.widgets.controls import styled_label, text_button
from shapestudio.gui.widgets.theme import icon


class Navigation(QObject):
    """An action for each group and for each step. A group opens on the step of it that was used last.

    Parameters
    ----------
    go_to : callable (str)
        Opens the step with this title.
    parent : QWidget
    """

    def __init__(self, go_to: Callable[[str], object], parent: QWidget) -> None:
        super().__init__(parent)
        self._go_to = go_to
        self._open_step = ""
        self._last_used: dict[str, str] = {}
        self.groups = {group: self._action(group, partial(self._open_group, group)) for group in GROUPS}
        for number, (group, action) in enumerate(self.groups.items(), 1):
            action.setIcon(icon(GROUPS[group]))
            action.setShortcut(QKeySequence(f"Ctrl+{number}"))
            action.setToolTip(f"{', '.join(steps_of(group))} (Ctrl+{number})")
        self.steps = {title: self._action(title, partial(go_to, title)) for title in STEPS}
        self.next_step = QAction("&Next step of the group", self, shortcut=QKeySequence("Ctrl+PgDown"))
        self.next_step.triggered.connect(self._open_next)

        self.step_bar = QToolBar("Steps", movable=False)
        self.step_bar.setObjectName("steps")
        self.step_bar.toggleViewAction().setVisible(False)
        self._tabs: dict[str, QAction] = {}
        for title, action in self.steps.items():
            action.setToolTip(STEPS[title].purpose)
            self._tabs[title] = self.step_bar.addWidget(_tab(action))
        self._purpose = styled_label("", "note")
        self._purpose.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.step_bar.addWidget(self._purpose)

    def fill_toolbar(self, bar: QToolBar) -> None:
        """Add the groups, as a path from left to right."""
        for number, action in enumerate(self.groups.values()):
            if number:
                bar.addWidget(styled_label("›", "note"))  # noqa: RUF001
            bar.addWidget(_tab(action))

    def fill_menu(self, menu: QMenu) -> None:
        """Add every step, group by group."""
        for group in GROUPS:
            menu.addActions([self.steps[title] for title in steps_of(group)])
            menu.addSeparator()
        menu.addAction(self.next_step)

    def refresh(self, open_step: str, has_study: bool) -> None:
        """``open_step`` is empty on the start screen."""
        self._open_step = open_step
        open_group = STEPS[open_step].group if open_step else ""
        if open_step:
            self._last_used[open_group] = open_step
        elif not has_study:
            self._last_used.clear()
        for group, action in self.groups.items():
            action.setChecked(group == open_group)
            action.setEnabled(has_study or group == open_group)
        for title, action in self.steps.items():
            action.setChecked(title == open_step)
            action.setEnabled(has_study or STEPS[title].starts_a_study)
            self._tabs[title].setVisible(STEPS[title].group == open_group)
        self.next_step.setEnabled(has_study)
        self._purpose.setText(STEPS[open_step].purpose if open_step else "")
        self.step_bar.setVisible(bool(open_step))

    def _action(self, text: str, run: Callable[[], object]) -> QAction:
        action = QAction(text, self, checkable=True)
        action.triggered.connect(lambda: run())
        return action

    def _open_group(self, group: str) -> None:
        self._go_to(self._last_used.get(group) or steps_of(group)[0])

    def _open_next(self) -> None:
        if self._open_step:
            titles = steps_of(STEPS[self._open_step].group)
            self._go_to(titles[(titles.index(self._open_step) + 1) % len(titles)])


def _tab(action: QAction) -> QWidget:
    tab = text_button(action.text())
    tab.setDefaultAction(action)
    return tab
