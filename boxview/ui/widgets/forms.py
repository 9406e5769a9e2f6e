"""What the dialogs that read and write files have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QResizeEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
    QTableView,
    QTextEdit,
    QWidget,
)

from boxview.model.notation import NOTATIONS
from boxview.ui.shell import theme
from boxview.ui.shell.controls import (
    Item,
    column,
    described,
    holding,
    icon_button,
    label,
    row,
    scrolling,
)
from boxview.ui.shell.dialogs import Dialog, choose_path
from boxview.ui.shell.messages import TaskMeter
from boxview.ui.shell.tasks import Job, Tasks, delayed
from boxview.ui.shell.text import caption, shortened

TextBox = TypeVar("TextBox", QPlainTextEdit, QTextEdit)

AUTOMATIC = "Automatic"
NOTATION_CHOICES = {
    key: f"{each.title}: {' '.join(each.fields)}" + ", pixels" * (not each.normalized)
    for key, each in NOTATIONS.items()
}

_TALLEST_FIELD = 34
_PAUSE_MS = 150
FOLDER, FILE = QFileDialog.FileMode.Directory, QFileDialog.FileMode.ExistingFile
Cells = Sequence[str | int]  # a class's name, then texts such as its id, and counts


class WorkingDialog(Dialog):
    """Works out in the background what its choices lead to, once the user pauses."""

    def __init__(self, parent: QWidget, tasks: Tasks, title: str) -> None:
        super().__init__(parent, title)
        self.meter = TaskMeter()
        self.job = Job(tasks, self.meter.watch)
        self._pause = delayed(self, self.work_out, _PAUSE_MS)

    @property
    def busy(self) -> bool:
        return self._pause.isActive() or self.job.task is not None

    def work_out(self) -> None:
        """Start the job for the present choices."""
        raise NotImplementedError

    def outdate(self) -> None:
        """Call when a choice has changed."""
        self.job.stop()
        self._pause.start()

    def done(self, result: int) -> None:
        self._pause.stop()
        self.job.stop()
        super().done(result)


def form_layout(owner: QWidget, rows: Iterable[tuple[str, QWidget]]) -> QFormLayout:
    form = QFormLayout(owner)
    form.setContentsMargins(0, 0, 0, 0)
    form.setVerticalSpacing(9)
    form.setHorizontalSpacing(12)
    form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, widget in rows:
        name = label(title)
        name.setBuddy(widget)
        # Level with the field's text, or with the first line of a taller widget.
        widget.ensurePolished()
        if (height := widget.sizeHint().height()) <= _TALLEST_FIELD:
            name.setMinimumHeight(height)
        form.addRow(name, widget)
    return form


def side_column(*items: Item, width: int) -> QWidget:
    """Return a dialog's column of choices, which scrolls where the screen is too low for it."""
    scroll = scrolling(holding(column(*items, gap=10)))
    scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    scroll.setFixedWidth(width)
    return scroll


def check_box(text: str, tip: str, name: str = "") -> QCheckBox:
    return described(QCheckBox(caption(text, 40)), name or text, tip)


def seed_field(tip: str) -> QSpinBox:
    seed = described(QSpinBox(), "Seed", tip)
    seed.setMaximum(2**31 - 1)
    seed.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
    return seed


def file_text(name: str, tip: str) -> QPlainTextEdit:
    """Return a box that shows the text of a label file."""
    box = read_only(QPlainTextEdit(), name, tip)
    box.setFont(theme.fixed_font())
    box.setTabStopDistance(box.fontMetrics().horizontalAdvance("  "))
    return box


def read_only(box: TextBox, name: str, tip: str) -> TextBox:
    described(box, name, tip)
    box.setReadOnly(True)
    box.setTabChangesFocus(True)
    return box


class PathField(QWidget):
    """A line to type a path into, and buttons to browse for one."""

    def __init__(
        self, name: str, tip: str, modes: Sequence[QFileDialog.FileMode], start: Callable[[], str]
    ) -> None:
        super().__init__()
        self.line = described(QLineEdit(), name, tip)
        self.take: Callable[[str], None] = self.line.setText  # gets what was browsed to
        self.setFocusProxy(self.line)
        layout = row(self.line, gap=3)
        for mode in modes:
            kind, glyph = ("folder", "folder-open") if mode == FOLDER else ("file", "file")
            title = f"{name}: choose a {kind}"
            layout.addWidget(icon_button(glyph, title, partial(self._browse, title, mode, start)))
        self.setLayout(layout)

    def _browse(self, title: str, mode: QFileDialog.FileMode, start: Callable[[], str]) -> None:
        choose_path(self.window(), title, start(), mode, self.take)


class ClassCounts(QTableView):
    """A table of each class's boxes in each split."""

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
