"""A read-only table of plain values, quick at any length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QFont, QIcon, QKeyEvent, QKeySequence, QMouseEvent
from PySide6.QtWidgets import QApplication, QHeaderView, QTableView

from shapestudio.gui.widgets.controls import tip

Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_Role = Qt.ItemDataRole
# Qt asks for every role of every cell that it paints, so the enums are looked up once.
_TEXT, _TIP, _FONT = int(_Role.DisplayRole), int(_Role.ToolTipRole), int(_Role.FontRole)
_ICON, _TICK = int(_Role.DecorationRole), int(_Role.CheckStateRole)
_FLAGS = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable | Qt.ItemFlag.ItemIsUserCheckable
_MARK_PIXELS = 22
# A column is as wide as the widest of its few longest texts, with room for bold type and for its margins.
_TEXTS_MEASURED, _BOLD_WIDENING, _MARGIN_PIXELS = 8, 1.15, 14


@dataclass(frozen=True)
class Row:
    """``ticked`` and ``icon`` go in the first cell; None means no box."""

    cells: Sequence[str]
    key: Any = None
    ticked: bool | None = None
    bold: bool = False
    icon: QIcon | None = None


class _Rows(QAbstractTableModel):
    def __init__(self, ticked: Callable[[Any, bool], object] | None, parent: QTableView) -> None:
        super().__init__(parent)
        self.header: Sequence[str] = ()
        self.rows: Sequence[Row] = ()
        self.ticked = ticked
        self._bold = QFont()
        self._bold.setBold(True)

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.header)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        return self.header[section] if role == _TEXT and orientation == Qt.Orientation.Horizontal else None

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        row = self.rows[index.row()]
        if role == _TEXT:
            return row.cells[index.column()]
        if role == _TIP:
            return tip(row.cells[index.column()])
        if role == _FONT and row.bold:
            return self._bold
        if role == _ICON and not index.column():
            return row.icon
        if role == _TICK and not index.column() and row.ticked is not None:
            return Qt.CheckState.Checked if row.ticked else Qt.CheckState.Unchecked
        return None

    def flags(self, index: Index) -> Qt.ItemFlag:
        return _FLAGS

    def setData(self, index: Index, value: Any, role: int = _Role.EditRole) -> bool:
        if role == _TICK and self.ticked:
            self.ticked(self.rows[index.row()].key, Qt.CheckState(value) == Qt.CheckState.Checked)
        return True


class TableView(QTableView):
    """``chosen`` gets the key of the row that the user moves to, ``ticked`` a key and its new state.

    With ``most_rows`` the table is as tall as its rows, up to that many; otherwise it stretches.
    """

    def __init__(
        self,
        chosen: Callable[[Any], object] | None = None,
        ticked: Callable[[Any, bool], object] | None = None,
        most_rows: int | None = None,
    ) -> None:
        super().__init__()
        self._rows = _Rows(ticked, self)
        self._chosen, self._most_rows = chosen, most_rows
        self._quiet = False
        # Gets the key of a row whose icon is clicked.
        self.mark_pressed: Callable[[Any], object] | None = None
        self.setModel(self._rows)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setAlternatingRowColors(True)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 7)
        header = self.horizontalHeader()
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        self.selectionModel().selectionChanged.connect(self._moved)
        self.fill([], [])

    @property
    def rows(self) -> Sequence[Row]:
        """As they were last filled in."""
        return self._rows.rows

    @property
    def key(self) -> Any:
        """That of the selected row; None if there is none."""
        selected = self.selectionModel().selectedRows()
        return self.rows[selected[0].row()].key if selected else None

    def fill(self, header: Sequence[str], rows: Sequence[Row]) -> None:
        """Replace the contents, and keep the selection if its key is still there."""
        model, key = self._rows, self.key
        if model.header == header and model.rows == rows:
            return
        if len(model.header) == len(header) and len(model.rows) == len(rows):
            model.header, model.rows = header, rows
            self.viewport().update()
            self.horizontalHeader().viewport().update()
        else:
            model.beginResetModel()
            model.header, model.rows = header, rows
            model.endResetModel()
        self.select(key)
        self._fit_columns()
        if self._most_rows:
            lines = min(max(len(rows), 1), self._most_rows) * self.verticalHeader().defaultSectionSize()
            self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
            self.setFixedHeight(lines + self.horizontalHeader().sizeHint().height() + 3)

    def select(self, key: Any) -> None:
        """Mark a row without calling ``chosen``."""
        self._quiet = True
        index = next((n for n, row in enumerate(self.rows) if key is not None and row.key == key), None)
        if index is None:
            self.clearSelection()
        elif self.key != key:
            self.selectRow(index)
        self._quiet = False

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A click on a row's box or icon does not also choose the row."""
        index = self.indexAt(event.position().toPoint())
        row = self.rows[index.row()] if index.isValid() and event.position().x() < _MARK_PIXELS else Row(())
        if row.ticked is not None and self._rows.ticked:
            self._rows.ticked(row.key, not row.ticked)
        elif row.icon is not None and self.mark_pressed:
            self.mark_pressed(row.key)
        else:
            super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            lines = (self._rows.header, *(row.cells for row in self.rows))
            QApplication.clipboard().setText("\n".join("\t".join(line) for line in lines))
        else:
            super().keyPressEvent(event)

    def _fit_columns(self) -> None:
        """Qt's own measuring calls back into Python for every role of every cell. The last column stretches."""
        rows = self.rows
        marks = sum(each is not None for each in (rows[0].ticked, rows[0].icon)) if rows else 0
        columns = list(zip(self._rows.header, *(row.cells for row in rows), strict=True))
        for index, cells in enumerate(columns[:-1]):
            widest = max(map(self.fontMetrics().horizontalAdvance, nlargest(_TEXTS_MEASURED, set(cells), key=len)))
            width = round(_BOLD_WIDENING * widest) + _MARGIN_PIXELS
            self.setColumnWidth(index, width + _MARK_PIXELS * marks if index == 0 else width)

    def _moved(self) -> None:
        if self._chosen and not self._quiet and self.key is not None:
            self._chosen(self.key)
