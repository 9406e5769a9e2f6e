"""The numbers of the selected oriented box: its centre, sides and angle, and its corners."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from boxview.model.shapes import OrientedBox
from boxview.ui.canvas import points
from boxview.ui.canvas.geometry import oriented_resized
from boxview.ui.shell.controls import described, label, number_field
from boxview.ui.shell.state import State
from boxview.ui.shell.text import pixels

_LINES = (
    ("Oriented", ("cx", "cy", "w", "h", "angle")),
    ("Corners", ("x1", "y1", "x2", "y2")),
    ("", ("x3", "y3", "x4", "y4")),
)
_NAMES = [name for _, names in _LINES for name in names]


class OrientedFields(QWidget):
    said = Signal(str)
    finished = Signal()  # by Enter or Esc

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._box: OrientedBox | None = None
        self._fields: dict[str, QLineEdit] = {}
        grid = QGridLayout(self)
        grid.setContentsMargins(12, 0, 12, 9)
        grid.setHorizontalSpacing(4)
        grid.setVerticalSpacing(0)
        for line, (title, names) in enumerate(_LINES):
            grid.addWidget(label(title, "muted"), 2 * line + 1, 0)
            for place, name in enumerate(names, 1):
                heading = label(name, "caption")
                heading.setContentsMargins(0, 5, 0, 0)
                grid.addWidget(heading, 2 * line, place, Qt.AlignmentFlag.AlignRight)
                grid.addWidget(self._field(name), 2 * line + 1, place)
        state.settling.connect(self._commit_all)
        self.hide()

    def _field(self, name: str) -> QLineEdit:
        tip = "In degrees, clockwise" if name == "angle" else f"{name}, in pixels"
        field = self._fields[name] = described(number_field(), f"Oriented {name}", tip)
        field.editingFinished.connect(partial(self._commit, name))
        field.returnPressed.connect(self.finished)
        field.installEventFilter(self)
        return field

    def show_box(self) -> bool:
        """Follow the selection and the mouse. Return whether there is an oriented box to show."""
        state, drag, row = self._state, self._state.drag, self._state.only_selected()
        form = None if row is None else state.shown_form(row)
        if drag is not None and len(drag.edges) == 1:
            form = drag.form or (form and form.at(drag.edges[0]))
        self._box = form.shape if form and isinstance(form.shape, OrientedBox) else None
        if self._box is not None:
            for name, number in _numbers(self._box).items():
                self._fields[name].setText(pixels(round(number, 2) + 0.0))
                self._fields[name].setReadOnly(not state.editable)
        self.setVisible(self._box is not None)
        return self._box is not None

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusIn and isinstance(watched, QLineEdit):
            QTimer.singleShot(0, watched, watched.selectAll)  # after the click that follows
        elif isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            event.accept()
            if event.type() == QEvent.Type.KeyPress:
                self.show_box()
                self.finished.emit()
            return True
        return False

    def _commit_all(self) -> None:
        for name in _NAMES:
            self._commit(name)

    def _commit(self, name: str) -> None:
        state, field, row = self._state, self._fields[name], self._state.only_selected()
        if not field.isModified() or row is None or self._box is None:
            return
        field.setModified(False)
        try:
            box = _changed(self._box, name, float(field.text().replace(",", ".").rstrip("°")))
        except ValueError:
            self.said.emit(f"“{field.text()}” cannot be {name}, so the box stays as it was.")
        else:
            if ((box.edges[2:] > 0) & (box.edges[:2] < state.image_size)).all():
                state.reshape("type 1 box", row, points.reshaped(state.shown_form(row), box))
            else:
                self.said.emit("That puts the box outside the image, so it stays as it was.")
        self.show_box()


def _numbers(box: OrientedBox) -> dict[str, float]:
    values = box.cx, box.cy, box.width, box.height, box.angle, *np.ravel(box.corners).tolist()
    return dict(zip(_NAMES, values, strict=True))


def _changed(box: OrientedBox, name: str, number: float) -> OrientedBox:
    """Return the box with one number changed, or raise ValueError.

    A corner moves as its handle would: the angle and the opposite corner stay.
    """
    if not math.isfinite(number) or abs(number) > 1e6 or (name in ("w", "h") and number <= 0):
        raise ValueError(number)
    change = number - _numbers(box)[name]
    step = np.array([0, change] if "y" in name or name == "h" else [change, 0])
    if name == "angle":
        return box.rotated(change)
    if name in ("cx", "cy"):
        return box.turned(lambda corners: corners + step)
    if name in ("w", "h"):
        return box.resized(box.own_edges + np.concatenate([-step, step]) / 2)
    corner = box.outlines()[0][int(name[1]) - 1]
    x, y = np.where(box.to_own(corner) > 0, 1, -1).tolist()
    return oriented_resized(box, (x, y), box.to_own(corner + step) - box.to_own(corner))
