"""The questions that the window asks."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QFileDialog, QInputDialog, QMessageBox, QWidget

from shapestudio.core.ambiguity import AmbiguityError, Interpretation
from shapestudio.gui.app.asking import InterpretationDialog
from shapestudio.gui.app.export_dialogs import FigureChoice, FigureDialog, SectionDialog


class Dialogs:
    """Each returns nothing if the user backs out. File dialogs open where the last one ended."""

    def __init__(self, parent: QWidget) -> None:
        self._parent = parent

    def files(self, title: str) -> list[Path]:
        """Existing files."""
        names, _ = QFileDialog.getOpenFileNames(self._parent, title, str(self._folder))
        return self._remembered(names)

    def folder(self, title: str) -> Path | None:
        """An existing folder."""
        name = QFileDialog.getExistingDirectory(self._parent, title, str(self._folder))
        return next(iter(self._remembered([name])), None)

    def new_file(self, title: str, name: str, kinds: Mapping[str, str]) -> Path | None:
        """A file to write. ``kinds`` maps each extension, without its dot, to a description."""
        filters = {f"{description} (*.{suffix})": suffix for suffix, description in kinds.items()}
        dialog = QFileDialog(self._parent, title, str(self._folder), ";;".join(filters))
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.selectFile(f"{name}.{next(iter(kinds))}")
        dialog.setDefaultSuffix(next(iter(kinds)))
        dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(filters[chosen]))
        chosen = self._remembered(dialog.selectedFiles() if dialog.exec() else [])
        dialog.deleteLater()
        return next(iter(chosen), None)

    def one_of(self, title: str, label: str, options: list[str]) -> str | None:
        """One of ``options``, from a list."""
        choice, accepted = QInputDialog.getItem(self._parent, title, label, options, editable=False)
        return choice if accepted else None

    def text(self, title: str, label: str, start: str = "") -> str | None:
        """A line of text, which begins as ``start``."""
        answer, accepted = QInputDialog.getText(self._parent, title, label, text=start)
        return answer.strip() if accepted else None

    def number(self, title: str, label: str) -> float | None:
        """A positive factor."""
        answer, accepted = QInputDialog.getDouble(
            self._parent, title, label, value=1.0, minValue=1e-4, maxValue=1e4, decimals=4
        )
        return answer if accepted else None

    def decide(self, question: str, *answers: str) -> str | None:
        """One of ``answers``, of which the first is the default."""
        box = QMessageBox(QMessageBox.Icon.Question, "ShapeStudio", question, parent=self._parent)
        box.setTextFormat(Qt.TextFormat.PlainText)
        buttons = {box.addButton(answer, QMessageBox.ButtonRole.AcceptRole): answer for answer in answers}
        box.setDefaultButton(next(iter(buttons)))
        box.addButton(QMessageBox.StandardButton.Cancel)
        box.exec()
        box.deleteLater()
        return next((answer for button, answer in buttons.items() if button is box.clickedButton()), None)

    def interpretation(self, ambiguity: AmbiguityError) -> Interpretation | None:
        """One of the readings of an ambiguous input, chosen from their previews."""
        dialog = InterpretationDialog(ambiguity, self._parent)
        chosen = dialog.chosen if dialog.exec() else None
        dialog.deleteLater()
        return chosen

    def figure(self, views: Sequence[str] = ()) -> FigureChoice | None:
        """How to print a figure, and from which of the ``views`` if it shows shapes."""
        dialog = FigureDialog(views, self._parent)
        choice = dialog.choice if dialog.exec() else None
        dialog.deleteLater()
        return choice

    def sections(self, offered: Sequence[str], ticked: Sequence[str]) -> list[str] | None:
        """Those of a report's sections that it is to hold."""
        dialog = SectionDialog(offered, ticked, self._parent)
        chosen = dialog.ticked if dialog.exec() else None
        dialog.deleteLater()
        return chosen

    @property
    def _folder(self) -> Path:
        return Path(str(QSettings().value("folder", str(Path.home()))))

    def _remembered(self, names: list[str]) -> list[Path]:
        paths = [Path(name) for name in names if name]
        if paths:
            QSettings().setValue("folder", str(paths[0].parent))
        return paths
