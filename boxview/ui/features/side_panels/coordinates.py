"""The selected box in its dataset's notation and others, with its class and attributes."""

from __future__ import annotations

import math

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QFocusEvent, QGuiApplication, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from boxview.model import geometry
from boxview.model.arrays import Floats
from boxview.model.box_text import read_box
from boxview.model.errors import BoxviewError, counted
from boxview.model.notation import NOTATIONS, Notation
from boxview.model.shapes import Kind
from boxview.ui.canvas.geometry import snapped
from boxview.ui.features.side_panels.oriented import OrientedFields
from boxview.ui.features.side_panels.properties import BoxProperties
from boxview.ui.shell.controls import (
    Panel,
    button,
    described,
    icon_button,
    label,
    number_field,
    set_look,
)
from boxview.ui.shell.settings import Settings
from boxview.ui.shell.state import State
from boxview.ui.shell.text import coordinate, pixels, shortened

_USUAL = ("yolo", "voc", "coco")  # the rest are folded away
_SAME_SIZE = 0.05  # pixels; what the shown decimals may leave behind
_UNCHANGED = 1e-7  # pixels; what converting there and back may leave behind


class CoordinatePanel(Panel):
    said = Signal(str)
    finished = Signal()  # the user is done typing

    def __init__(self, state: State, settings: Settings) -> None:
        super().__init__("Coordinates")
        self._state, self._settings = state, settings
        self._more = button(
            "Other notations", self._fold, "Show or hide the other notations", "link"
        )
        self.header.insertWidget(1, self._more)
        self.header.setContentsMargins(12, 3, 12, 0)
        self.properties = BoxProperties(state)
        self._oriented = OrientedFields(state)
        self._oriented.said.connect(self.said)
        self._oriented.finished.connect(self.finished)
        self._upright = table = QWidget()
        grid = QGridLayout(table)
        grid.setContentsMargins(12, 0, 5, 9)
        grid.setHorizontalSpacing(4)
        grid.setVerticalSpacing(0)
        self.own_row = NotationRow(state, NOTATIONS["xyxy"].called("Own"), grid)
        self.own_row.set_visible(False)
        self.rows = {key: NotationRow(state, each, grid) for key, each in NOTATIONS.items()}
        self._all_rows = [self.own_row, *self.rows.values()]
        for row in self._all_rows:
            row.said.connect(self.said)
            row.finished.connect(self.finished)
        self.body.addWidget(self.properties)
        self.body.addWidget(table)
        self.body.addWidget(self._oriented)
        self.body.addStretch(1)
        state.document_changed.connect(self._mark_own_notation)
        state.selection_changed.connect(self._show_other_box)
        state.image_changed.connect(self._show_other_box)
        state.edited.connect(self._mark_own_notation)  # a first save gives bare images a format
        for signal in (state.edited, state.drag_changed, state.blocked_changed):
            signal.connect(self._show_box)

    def _mark_own_notation(self) -> None:
        document = self._state.document
        own = document.source.reading.notation if document and document.format else None
        apart = own is not None and own.title != NOTATIONS[own.key].title
        self.own_row.set_visible(apart)
        if own is not None and apart:
            self.own_row.set_notation(own, True)
        unfolded = self._settings.get("all_notations", False)
        for key, row in self.rows.items():
            is_own = own is not None and own.key == key and not apart
            row.set_notation(own if own and is_own else NOTATIONS[key], is_own)
            row.set_visible(is_own or key in _USUAL or unfolded)
        self._more.setText("Fewer" if unfolded else "More")

    def _fold(self) -> None:
        self._settings.set("all_notations", not self._settings.get("all_notations", False))
        self._mark_own_notation()

    def _show_other_box(self) -> None:
        for row in self._all_rows:
            row.forget_typing()
        self._show_box()

    def _show_box(self) -> None:
        edges, count = self._edges(), len(self._state.selection)
        for row in self._all_rows:
            row.show_box(edges)
        oriented = self._oriented.show_box()
        self._upright.setVisible(not oriented)
        self._more.setVisible(not oriented)
        if oriented:
            self.summary.setText("oriented")
        elif edges is not None:
            self.summary.setText("{} × {} px".format(*map(pixels, geometry.extents(edges))))
        else:
            self.summary.setText(f"{counted(count, 'box')} selected" if count else "Select a box")

    def _edges(self) -> Floats | None:
        state = self._state
        edges: Floats | None = None
        if state.drag is not None and len(state.drag.edges) == 1:
            edges = state.drag.edges[0]
        elif len(state.selection) == len(state.selected_here()) == 1:
            edges = state.data.boxes.edges[state.selection[0]].copy()
        return edges


def _one_number(text: str) -> float | None:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


class NotationRow(QObject):
    """Numbers typed one after another count together until the focus leaves the row.

    So a box can be typed in any order, even if it is clipped or inverted on the way.
    """

    said = Signal(str)
    finished = Signal()  # by Enter or Esc

    def __init__(self, state: State, notation: Notation, grid: QGridLayout) -> None:
        super().__init__(grid.parentWidget())
        self.notation = notation
        self.fields = [number_field() for _ in range(4)]
        self._own: bool | None = None
        self._state = state
        self._edges: Floats | None = None
        self._typed: Floats | None = None  # all four numbers, once one was typed
        self._rejected = ""  # why the typed numbers give no box
        self._step = object()  # merges one visit's edits into one undo step
        self._title = label("", "muted")
        self._captions = [label("", "caption") for _ in self.fields]
        self.copy_button = icon_button("copy", "Copy the numbers", self._copy)
        top = grid.rowCount()
        grid.addWidget(self._title, top + 1, 0)
        for index, (caption, field) in enumerate(zip(self._captions, self.fields, strict=True)):
            caption.setContentsMargins(0, 5, 0, 0)
            field.setMinimumWidth(field.fontMetrics().horizontalAdvance("0.000000") + 12)
            field.installEventFilter(self)
            grid.addWidget(caption, top, index + 1, Qt.AlignmentFlag.AlignRight)
            grid.addWidget(field, top + 1, index + 1)
        grid.addWidget(self.copy_button, top + 1, 5)
        state.settling.connect(self._leave)
        self.set_notation(notation, False)

    def set_visible(self, visible: bool) -> None:
        for widget in (self._title, *self._captions, *self.fields, self.copy_button):
            widget.setVisible(visible)

    def set_notation(self, notation: Notation, own: bool) -> None:
        if (notation, own) == (self.notation, self._own):
            return
        self.notation, self._own = notation, own
        set_look(self._title, "strong" if own else "muted")
        self._title.setToolTip("The dataset's files use this notation" if own else "")
        self._title.setText(notation.title)
        copying = f"Copy the {notation.title} numbers"
        described(self.copy_button, copying, copying)
        for name, caption, field in zip(notation.fields, self._captions, self.fields, strict=True):
            tip = f"{notation.title} {name}: type a number, or paste a whole box (Ctrl+V)"
            described(field, f"{notation.title} {name}", tip)
            caption.setText(shortened(name, 9))
            set_look(field, "own" if own else "")

    def show_box(self, edges: Floats | None) -> None:
        self._edges = edges
        self.copy_button.setEnabled(edges is not None)
        if self._typed is not None and edges is not None:
            return
        texts = [""] * 4 if edges is None else [self._text(each) for each in self._numbers(edges)]
        for field, text in zip(self.fields, texts, strict=True):
            if field.text() != text or field.isModified():
                field.setText(text)
                field.setCursorPosition(0)
            field.setEnabled(edges is not None)
            field.setReadOnly(not self._state.editable)

    def forget_typing(self) -> None:
        self._typed, self._rejected, self._step = None, "", object()
        for field in self.fields:
            field.setModified(False)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut and isinstance(watched, QLineEdit):
            if QGuiApplication.focusObject() in self.fields:
                self._commit(watched)
            else:
                self._leave()
        elif isinstance(event, QFocusEvent) and isinstance(watched, QLineEdit):
            # Typing replaces the number. The click that follows would drop an earlier selection.
            if event.gotFocus() and event.reason() == Qt.FocusReason.MouseFocusReason:
                QTimer.singleShot(0, watched, watched.selectAll)
        elif isinstance(event, QKeyEvent) and isinstance(watched, QLineEdit):
            return self._handle_key(watched, event)
        return False

    def _handle_key(self, field: QLineEdit, event: QKeyEvent) -> bool:
        key, standard = event.key(), QKeySequence.StandardKey
        if event.type() == QEvent.Type.ShortcutOverride:
            # With nothing typed, undo means the dataset's, not the field's.
            history = event.matches(standard.Undo) or event.matches(standard.Redo)
            if key == Qt.Key.Key_Escape:
                event.accept()
            return key == Qt.Key.Key_Escape or (history and not field.isModified())
        if event.type() != QEvent.Type.KeyPress:
            return False
        pasted = event.matches(standard.Paste) and not field.isReadOnly()
        if pasted and _one_number(text := QGuiApplication.clipboard().text()) is None:
            self.forget_typing()
            self._apply_text(text)
            self._leave()
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape):
            if key == Qt.Key.Key_Escape:
                self.forget_typing()
                self.show_box(self._edges)
            self._leave()
            self.finished.emit()
        else:
            return False
        return True

    def _commit(self, field: QLineEdit) -> None:
        if not field.isModified() or self._edges is None:
            return
        field.setModified(False)
        numbers = self._numbers(self._edges) if self._typed is None else self._typed.copy()
        index, text = self.fields.index(field), field.text()
        if (number := _one_number(text)) is not None:
            numbers[index] = number
            self._apply(numbers)
        else:
            self._apply_text(text)

    def _apply_text(self, text: str) -> None:
        """Take a whole box, and show the numbers that count afterwards."""
        if self._edges is None:
            return
        try:
            box = read_box(text, self.notation)
        except BoxviewError as error:
            self.said.emit(f"{error} The box stays as it was.")
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                converted = self._numbers(
                    box.notation.to_edges(box.numbers, self._state.image_size)
                )
            self._apply(box.numbers if box.notation == self.notation else converted)
        numbers = self._numbers(self._edges) if self._typed is None else self._typed
        for field, number in zip(self.fields, numbers, strict=True):
            field.setText(self._text(number))

    def _apply(self, numbers: Floats) -> None:
        state, old = self._state, self._edges
        if old is None:
            return
        self._typed = numbers
        with np.errstate(over="ignore", invalid="ignore"):
            wanted = self.notation.to_edges(numbers, state.image_size)
        inside = snapped(geometry.clipped(wanted, state.image_size), state.whole_pixels)
        untouched = np.abs(wanted - old) < _UNCHANGED
        edges = np.where(untouched, old, inside)
        # An axis that was left alone may stay as wrong as it was.
        sound = (geometry.extents(edges) > 0) | (untouched[:2] & untouched[2:])
        rows, resized = state.selection, geometry.extents(edges) - geometry.extents(old)
        if (state.data.boxes.kind[rows] == Kind.FIGURE).any() and abs(resized).max() > _SAME_SIZE:
            self._rejected = "Circles, ellipses, lines and points can be moved, but not resized."
        elif not sound.all():
            self._rejected = (
                "Those numbers give no box inside the image, so the last valid one stays."
            )
        else:
            self._rejected = ""
            state.edit("type 1 box", lambda editor: editor.move(rows, edges), self._step)

    def _leave(self) -> None:
        for field in self.fields:
            self._commit(field)
        typed, rejected = self._typed, self._rejected
        if typed is None:
            return
        self.forget_typing()
        self.show_box(self._edges)
        size = self._state.image_size
        if rejected:
            self.said.emit(rejected)
        elif geometry.overshoot(self.notation.to_edges(typed, size), size) > 0.01:
            self.said.emit("Those numbers reach outside the image; typed edges stop at its border.")

    def _numbers(self, edges: Floats) -> Floats:
        return self.notation.from_edges(edges, self._state.image_size)

    def _text(self, number: float) -> str:
        return coordinate(number, self.notation)

    def _copy(self) -> None:
        self._leave()
        text = " ".join(field.text() for field in self.fields)
        QGuiApplication.clipboard().setText(text)
        self.said.emit(f"Copied {text}")
