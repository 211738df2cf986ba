"""The window's menus and toolbars."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property, partial
from importlib.metadata import version

from PySide6.QtCore import QSize
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox, QSizePolicy, QToolBar, QToolButton, QWidget

from shapestudio.gui.app.document import Document
from shapestudio.gui.app.intake import Intake
from shapestudio.gui.app.manual import Manual
from shapestudio.gui.app.navigation import Navigation
from shapestudio.gui.app.start_screen import Cards
from shapestudio.gui.app.workspace import Workspace
from shapestudio.gui.panels.base import Context
from shapestudio.gui.widgets.controls import Action, fill_menu, text_button
from shapestudio.gui.widgets.theme import THEME_CHOICES, icon
from shapestudio.study import sample_studies

_Key = QKeySequence.StandardKey
# Text -> its icon, the study, and the step that it opens on.
SAMPLES = {
    "Organs: liver, kidney and spleen": ("shape-outline", sample_studies.organs, "Model"),
    "Proximal femurs: measure, score and sample": ("bone", sample_studies.proximal_femurs, "Correspond"),
    "Hearts by diagnosis: wall thickness and ejection": ("heart", sample_studies.hearts_by_diagnosis, "Correspond"),
    "Teacups: a cup from its silhouette": ("coffee-outline", sample_studies.teacups, "Couple"),
    "Heart phantom: three structures from a noisy scan": ("heart-outline", sample_studies.heart_phantom, "Segment"),
    "Beating ventricles: shapes over time": ("heart-pulse", sample_studies.beats, "Phases"),
}
# As many as the start screen has room for.
_MAX_RECENT_CARDS = 6
_ICON_PIXELS = 18
_CONTROLS = """Left drag rotates. Middle drag or Shift + drag pans. Right drag or the wheel zooms. R fits the view.
Drop files or folders anywhere on the window. Ctrl + C copies a table."""


class Menus:
    """Adds the menus and toolbars to a window, and keeps their actions enabled as the study allows."""

    def __init__(
        self, window: QMainWindow, context: Context, document: Document, intake: Intake, workspace: Workspace
    ) -> None:
        self._window, self._context, self._session = window, context, context.session
        self._document, self._intake, self._workspace = document, intake, workspace
        self.navigation = Navigation(context.go_to, window)
        self.export_menu = QMenu("&Export", window)
        self.export_menu.aboutToShow.connect(self._fill_exports)
        self._need_study: list[QAction] = [self.export_menu.menuAction()]
        self._add_file_menu()
        self._add_edit_menu()
        self._add_view_menu()
        self._add_help_menu()
        self._add_toolbars()

    @cached_property
    def manual(self) -> Manual:
        """The manual's window, which is made when it is first asked for."""
        return Manual(self._window)

    def refresh(self) -> None:
        """Follow the study and the open step."""
        history, has_study = self._session.history, not self._session.study.empty
        for action in self._need_study:
            action.setEnabled(has_study)
        self._export.setEnabled(has_study)
        for action, verb, label in ((self.undo, "Undo", history.undo_label), (self.redo, "Redo", history.redo_label)):
            action.setEnabled(bool(label))
            action.setText(f"&{verb} {label.replace('&', '&&')}")
        self.navigation.refresh(self._workspace.title, has_study)

    def sample_cards(self) -> Cards:
        """The synthetic studies, for the start screen and the File menu."""
        open_sample = self._intake.open_sample
        return {text: (name, partial(open_sample, make, step)) for text, (name, make, step) in SAMPLES.items()}

    def recent_cards(self) -> Cards:
        """The work that a crash left unsaved, and then the recent projects."""
        document = self._document
        cards: dict[str, tuple[str, Action]] = {}
        for path in document.autosave.orphans():
            when = datetime.fromtimestamp(path.stat().st_mtime)
            cards[f"Recover unsaved work of {when:%Y-%m-%d %H:%M:%S}"] = ("lifebuoy", partial(document.recover, path))
        for path in document.recent:
            cards[f"{path.stem}, in {path.parent.name}"] = ("file-outline", partial(document.open, path))
        return dict(list(cards.items())[:_MAX_RECENT_CARDS])

    def _action(self, menu: QMenu, text: str, run: Action, key: _Key | str = "", icon_name: str = "") -> QAction:
        action = menu.addAction(text)
        action.setShortcut(QKeySequence(key))
        if icon_name:
            action.setIcon(icon(icon_name))
        action.triggered.connect(lambda: run())
        return action

    def _add_file_menu(self) -> None:
        context, document = self._context, self._document
        menu = self._window.menuBar().addMenu("&File")
        self._action(menu, "&New study", document.new, _Key.New)
        self.open_files = self._action(menu, "&Open files…", context.browse_files, _Key.Open)
        self.open_folder = self._action(
            menu, "Open &folder…", context.browse_folder, "Ctrl+Shift+O", "folder-open-outline"
        )
        for title, cards in (("Open &recent", self.recent_cards), ("Open sa&mple", self.sample_cards)):
            submenu = menu.addMenu(title)
            submenu.aboutToShow.connect(partial(self._fill_from_cards, submenu, cards))
        menu.addSeparator()
        self.save = self._action(menu, "&Save project", document.save, _Key.Save, "content-save-outline")
        self._need_study += [self.save, self._action(menu, "Save project &as…", document.save_as, "Ctrl+Shift+S")]
        menu.addMenu(self.export_menu)
        menu.addSeparator()
        self._action(menu, "&Quit", self._window.close, "Ctrl+Q")

    def _add_edit_menu(self) -> None:
        menu, session = self._window.menuBar().addMenu("&Edit"), self._session
        self.undo = self._action(menu, "&Undo", session.undo, _Key.Undo, "undo")
        self.redo = self._action(menu, "&Redo", session.redo, _Key.Redo, "redo")
        menu.addSeparator()
        self._action(menu, "&Cancel running work", self._context.jobs.cancel, "Esc")
        self._action(menu, "Compute &again", session.retry, "F5")

    def _add_view_menu(self) -> None:
        menu, appearance = self._window.menuBar().addMenu("&View"), self._context.appearance
        self.navigation.fill_menu(menu)
        menu.addSeparator()
        themes, group = menu.addMenu("&Theme"), QActionGroup(menu)
        for choice in THEME_CHOICES:
            action = group.addAction(self._action(themes, choice, partial(appearance.choose, choice)))
            action.setCheckable(True)
            action.setChecked(choice == appearance.choice)

    def _add_help_menu(self) -> None:
        window = self._window
        menu = window.menuBar().addMenu("&Help")
        self.help = self._action(menu, "&Manual", lambda: self.manual.open("window.md"), "F1")
        self._action(menu, "&Tutorial", lambda: self.manual.open("tutorial.md"))
        self._action(menu, "Mouse and &keys", lambda: QMessageBox.about(window, "Mouse and keys", _CONTROLS))
        self._action(
            menu, "&About", lambda: QMessageBox.about(window, "About", f"ShapeStudio {version('shapestudio')}")
        )

    def _add_toolbars(self) -> None:
        bar = QToolBar("Groups", movable=False, iconSize=QSize(_ICON_PIXELS, _ICON_PIXELS))
        bar.setObjectName("groups")
        bar.toggleViewAction().setVisible(False)
        bar.addActions([self.open_folder, self.save, self.undo, self.redo])
        bar.addSeparator()
        self.navigation.fill_toolbar(bar)
        gap = QWidget()
        gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        bar.addWidget(gap)
        self._export = text_button("Export")
        self._export.setIcon(icon("export-variant"))
        self._export.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self._export.setMenu(self.export_menu)
        bar.addWidget(self._export)
        self._window.addToolBar(bar)
        self._window.addToolBarBreak()
        self._window.addToolBar(self.navigation.step_bar)

    def _fill_exports(self) -> None:
        self.export_menu.clear()
        if panel := self._workspace.panel:
            exporter, name = self._context.exporter, self._document.name
            fill_menu(self.export_menu, panel.exports())
            self.export_menu.addSeparator()
            general: dict[str, Action] = {}
            if self._context.viewport.scene_renderer.scene.cells:
                general["Figure of the 3D view…"] = exporter.view
            general["Screenshot of the 3D view…"] = exporter.screenshot
            study = self._session.study
            if study.shapes or study.phases or study.results:
                general["Report…"] = partial(exporter.report, name)
            if study.shapes:
                general["Python script that reproduces the numbers…"] = partial(exporter.script, name)
            fill_menu(self.export_menu, general)

    def _fill_from_cards(self, menu: QMenu, cards: Callable[[], Cards]) -> None:
        menu.clear()
        fill_menu(menu, {text.replace("&", "&&"): action for text, (_, action) in cards().items()})
        if menu.isEmpty():
            menu.addAction("None yet").setEnabled(False)
