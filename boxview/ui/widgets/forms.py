"""What the dialogs that read and write files have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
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
from boxview.ui.shell.text import caption

TextBox = TypeVar("TextBox", QPlainTextEdit, QTextEdit)

AUTOMATIC = "Automatic"
NOTATION_CHOICES = {
    key: f"{each.title}: {' '.join(each.fields)}" + ", pixels" * (not each.normalized)
    for key, each in NOTATIONS.items()
}

_TALLEST_FIELD = 34
_PAUSE_MS = 150
FOLDER, FILE = QFileDialog.FileMode.Directory, QFileDialog.FileMode.ExistingFile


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
