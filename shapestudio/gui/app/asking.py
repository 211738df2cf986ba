"""Asks which of an input's readings is meant, with a preview of each."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtWidgets import QButtonGroup, QDialog, QDialogButtonBox, QRadioButton, QVBoxLayout, QWidget

from shapestudio.core.ambiguity import BY_EVIDENCE, AmbiguityError, Interpretation, ReadOptions
from shapestudio.core.progress import Progress
from shapestudio.gui.widgets.controls import Text, sentence
from shapestudio.gui.widgets.table import Row, TableView

if TYPE_CHECKING:
    from shapestudio.gui.panels.base import Context

T = TypeVar("T")
_WIDTH = 620
# Shared among the previews, so that the dialog fits a small screen.
_PREVIEW_ROWS = 12


class InterpretationDialog(QDialog):
    """Offers each reading above its preview. None is chosen at first, so that Enter cannot make a guess.

    Parameters
    ----------
    ambiguity : AmbiguityError
        The question, and the readings to offer.
    parent : QWidget
    """

    def __init__(self, ambiguity: AmbiguityError, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Which is meant?")
        self.setMinimumWidth(_WIDTH)
        self._interpretations = ambiguity.interpretations
        self.choices = QButtonGroup(self)
        layout = QVBoxLayout(self)
        layout.addWidget(Text(sentence(ambiguity.problem), kind="finding"))
        rows_each = max(_PREVIEW_ROWS // len(self._interpretations), 1)
        for number, each in enumerate(self._interpretations):
            choice = QRadioButton(sentence(each.description).removesuffix(".").replace("&", "&&"))
            self.choices.addButton(choice, number)
            layout.addWidget(choice)
            if each.preview:
                table = TableView(lambda key: self.choices.button(key).click(), most_rows=rows_each)
                table.fill(each.preview[0], [Row(cells, number) for cells in each.preview[1:]])
                layout.addWidget(table)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        self.confirm = buttons.button(QDialogButtonBox.StandardButton.Ok)
        self.confirm.setEnabled(False)
        self.choices.idClicked.connect(lambda _: self.confirm.setEnabled(True))
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout.addWidget(buttons)
        buttons.button(QDialogButtonBox.StandardButton.Cancel).setFocus()

    @property
    def chosen(self) -> Interpretation | None:
        """The reading that is ticked, if any."""
        number = self.choices.checkedId()
        return self._interpretations[number] if number >= 0 else None


def answered(context: "Context", ambiguity: AmbiguityError, options: ReadOptions) -> ReadOptions | None:
    """Ask the user, and add the answer to ``options``. If they back out, say that nothing was read."""
    if chosen := context.dialogs.interpretation(ambiguity):
        return options.answered([(chosen.option, chosen.value)])
    context.notify([f"Not opened: {ambiguity.problem}."])
    return None


def read_asking(
    context: "Context",
    name: str,
    title: str,
    read: Callable[[ReadOptions, Progress], T],
    done: Callable[[T], object],
    options: ReadOptions = BY_EVIDENCE,
) -> None:
    """Like ``Session.work``, for reading files: each ambiguity is put to the user, and the files are read again.

    Parameters
    ----------
    context : Context
    name, title : str
        The job's slot, and what the status bar shows.
    read : callable
        Runs on a worker, with the answers so far.
    done : callable
        Gets the result on the window's thread. It is not called if the user backs out.
    options : ReadOptions
        Earlier answers, such as a shape's ``read_options`` when its file is read again.
    """

    def ask(ambiguity: AmbiguityError) -> None:
        if more := answered(context, ambiguity, options):
            read_asking(context, name, title, read, done, more)

    context.session.work(name, title, lambda progress: read(options, progress), done, ask)
