"""The window's menus and toolbar."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QMessageBox, QSizePolicy, QToolBar, QToolButton, QWidget

from shapestudio.gui.app.start_screen import Cards
from shapestudio.gui.panels.registry import MODULES
from shapestudio.gui.widgets.controls import Action, fill_menu, text_button
from shapestudio.gui.widgets.theme import CHOICES, icon
from shapestudio.study import sample_studies

if TYPE_CHECKING:
    from shapestudio.gui.app.window import MainWindow

_Key = QKeySequence.StandardKey
# Text -> its icon, the study, and the panel that it opens on.
SAMPLES = {
    "Organs: liver, kidney and spleen": ("shape-outline", sample_studies.organs, "Model"),
    "Teacups: a cup from its silhouette": ("coffee-outline", sample_studies.teacups, "Couple"),
    "Heart phantom: three structures from a noisy scan": ("heart-outline", sample_studies.heart_phantom, "Segment"),
    "Beating ventricles: shapes over time": ("heart-pulse", sample_studies.beats, "Phases"),
}
_CONTROLS = """Left drag rotates. Middle drag or Shift + drag pans. Right drag or the wheel zooms. R fits the view.
Drop files or folders anywhere on the window. Ctrl + C copies a table."""


class Commands:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        self.modules: dict[str, QAction] = {}
        self.export_menu = QMenu("&Export", window)
        self.export_menu.aboutToShow.connect(self._fill_exports)
        self._need_study: list[QAction] = [self.export_menu.menuAction()]
        self._add_file_menu()
        self._add_edit_menu()
        self._add_view_menu()
        self._add_help_menu()
        self._add_toolbar()

    def refresh(self) -> None:
        window = self._window
        history, has_study = window.session.history, not window.session.study.empty
        for action in self._need_study:
            action.setEnabled(has_study)
        self._export.setEnabled(has_study)
        for action, verb, label in ((self.undo, "Undo", history.undo_label), (self.redo, "Redo", history.redo_label)):
            action.setEnabled(bool(label))
            action.setText(f"&{verb} {label.replace('&', '&&')}")
        for title, action in self.modules.items():
            action.setChecked(title == window.workspace.title)
            action.setEnabled(has_study or MODULES[title].starts_a_study)

    def sample_cards(self) -> Cards:
        open_sample = self._window.intake.open_sample
        return {text: (name, partial(open_sample, make, panel)) for text, (name, make, panel) in SAMPLES.items()}

    def recent_cards(self) -> Cards:
        document = self._window.document
        cards: dict[str, tuple[str, Action]] = {}
        for path in document.autosave.orphans():
            when = datetime.fromtimestamp(path.stat().st_mtime)
            cards[f"Recover unsaved work of {when:%Y-%m-%d %H:%M:%S}"] = ("lifebuoy", partial(document.recover, path))
        for path in document.recent:
            cards[f"{path.stem}, in {path.parent.name}"] = ("file-outline", partial(document.open, path))
        return dict(list(cards.items())[:6])

    def _action(self, menu: QMenu, text: str, run: Action, key: _Key | str = "", icon_name: str = "") -> QAction:
        action = menu.addAction(text)
        action.setShortcut(QKeySequence(key))
        if icon_name:
            action.setIcon(icon(icon_name))
        action.triggered.connect(lambda: run())
        return action

    def _add_file_menu(self) -> None:
        window, document = self._window, self._window.document
        menu = window.menuBar().addMenu("&File")
        self._action(menu, "&New study", document.new, _Key.New)
        self._action(menu, "&Open files…", window.open_files, _Key.Open)
        self.open = self._action(menu, "Open &folder…", window.open_folder, "Ctrl+Shift+O", "folder-open-outline")
        for title, cards in (("Open &recent", self.recent_cards), ("Open sa&mple", self.sample_cards)):
            submenu = menu.addMenu(title)
            submenu.aboutToShow.connect(partial(self._fill_from_cards, submenu, cards))
        menu.addSeparator()
        self.save = self._action(menu, "&Save project", document.save, _Key.Save, "content-save-outline")
        self._need_study += [self.save, self._action(menu, "Save project &as…", document.save_as, "Ctrl+Shift+S")]
        menu.addMenu(self.export_menu)
        menu.addSeparator()
        self._action(menu, "&Quit", window.close, "Ctrl+Q")

    def _add_edit_menu(self) -> None:
        menu, session = self._window.menuBar().addMenu("&Edit"), self._window.session
        self.undo = self._action(menu, "&Undo", session.undo, _Key.Undo, "undo")
        self.redo = self._action(menu, "&Redo", session.redo, _Key.Redo, "redo")
        menu.addSeparator()
        self._action(menu, "&Cancel running work", self._window.jobs.cancel, "Esc")
        self._action(menu, "Compute &again", session.retry, "F5")

    def _add_view_menu(self) -> None:
        window = self._window
        menu = window.menuBar().addMenu("&View")
        for number, (title, module) in enumerate(MODULES.items(), 1):
            action = self._action(menu, title, partial(window.go_to, title), f"Ctrl+{number % 10}", module.icon)
            action.setCheckable(True)
            action.setToolTip(module.purpose)
            self.modules[title] = action
        menu.addSeparator()
        themes, group = menu.addMenu("&Theme"), QActionGroup(menu)
        for choice in CHOICES:
            action = group.addAction(self._action(themes, choice, partial(window.look.choose, choice)))
            action.setCheckable(True)
            action.setChecked(choice == window.look.choice)

    def _add_help_menu(self) -> None:
        window = self._window
        menu = window.menuBar().addMenu("&Help")
        self._action(menu, "&Mouse and keys", lambda: QMessageBox.about(window, "Mouse and keys", _CONTROLS))
        self._action(
            menu, "&About", lambda: QMessageBox.about(window, "About", f"ShapeStudio {version('shapestudio')}")
        )

    def _add_toolbar(self) -> None:
        bar = QToolBar("Modules", movable=False, iconSize=QSize(18, 18))
        bar.setObjectName("modules")
        bar.toggleViewAction().setVisible(False)
        bar.addActions([self.open, self.save, self.undo, self.redo])
        bar.addSeparator()
        for action in self.modules.values():
            tab = text_button(action.text())
            tab.setDefaultAction(action)
            bar.addWidget(tab)
        gap = QWidget()
        gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        bar.addWidget(gap)
        self._export = text_button("Export")
        self._export.setIcon(icon("export-variant"))
        self._export.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self._export.setMenu(self.export_menu)
        bar.addWidget(self._export)
        self._window.addToolBar(bar)

    def _fill_exports(self) -> None:
        self.export_menu.clear()
        if panel := self._window.workspace.panel:
            fill_menu(self.export_menu, panel.exports())
            self.export_menu.addSeparator()
            export, name = panel.exporter, self._window.document.name
            whole = {
                "Report…": partial(export.report, name),
                "Python script that reproduces the numbers…": partial(export.script, name),
            }
            fill_menu(
                self.export_menu,
                {"Screenshot of the 3D view…": export.screenshot} | (whole if panel.session.study.shapes else {}),
            )

    def _fill_from_cards(self, menu: QMenu, cards: Callable[[], Cards]) -> None:
        menu.clear()
        fill_menu(menu, {text.replace("&", "&&"): action for text, (_, action) in cards().items()})
        if menu.isEmpty():
            menu.addAction("None yet").setEnabled(False)
