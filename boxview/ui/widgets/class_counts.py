"""A table of each class's boxes in each split."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QResizeEvent
from PySide6.QtWidgets import QTableView, QWidget

from boxview.ui.shell import theme
from boxview.ui.shell.controls import described
from boxview.ui.shell.text import shortened

Cells = Sequence[str | int]  # a class's name, then texts such as its id, and counts


class ClassCounts(QTableView):
    def __init__(self, tip: str) -> None:
        super().__init__()
        described(self, "Boxes per class", tip)
        self._counts = _Counts(self)
        self.setModel(self._counts)
        self.setProperty("look", "framed")
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)

    def fill(self, heads: Sequence[str], rows: Sequence[Cells]) -> None:
        self._counts.beginResetModel()
        self._counts.heads, self._counts.rows = heads, rows
        self._counts.endResetModel()
        for place in range(1, len(heads)):
            self.setColumnHidden(place, bool(rows) and all(each[place] == "" for each in rows))
        self.resizeColumnsToContents()
        self._fit_names()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_names()

    def _fit_names(self) -> None:
        """Names take the room that the numbers leave."""
        header = self.horizontalHeader()
        spare = self.viewport().width() - header.length() + header.sectionSize(0)
        header.resizeSection(0, max(spare - 4, 60))


class _Counts(QAbstractTableModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.heads: Sequence[str] = ()
        self.rows: Sequence[Cells] = ()

    def rowCount(self, parent: object = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: object = None) -> int:
        return len(self.heads)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        if role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return shortened(self.heads[section], 16)
        return _aligned(section) if role == Qt.ItemDataRole.TextAlignmentRole else None

    def data(self, index: QModelIndex | QPersistentModelIndex, role: int = 0) -> object:
        value = self.rows[index.row()][index.column()]
        if role == Qt.ItemDataRole.DisplayRole:
            return f"{value:,}" if isinstance(value, int) else value
        aside = index.column() > 0 and isinstance(value, str)
        if role == Qt.ItemDataRole.ForegroundRole and (value == 0 or aside):
            return QColor(theme.current().muted if aside else theme.current().warning)
        return _aligned(index.column()) if role == Qt.ItemDataRole.TextAlignmentRole else None


def _aligned(column: int) -> Qt.AlignmentFlag:
    side = Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft
    return side | Qt.AlignmentFlag.AlignVCenter
