"""Choosing a class, or naming a new one, by typing."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QCloseEvent, QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from boxview.ui.state import State
from boxview.ui.widgets.controls import column, described
from boxview.ui.widgets.rows import Mark, Row, RowList


class ClassPicker(QFrame):
    """Calls back with a class's id, or with the name of a class that does not exist yet."""

    closed = Signal()

    def __init__(
        self, parent: QWidget, state: State, position: QPoint, then: Callable[[int | str], object]
    ) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self._state, self._then = state, then
        self._offers: list[int | str] = []
        self._field = described(QLineEdit(), "Class name", "Type a class's name, then Enter")
        self._field.setPlaceholderText("Class name")
        self._list = RowList("Classes", self._describe, "Type a name for the first class.")
        self._list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setProperty("look", "popup")
        self.setLayout(column(self._field, self._list, margins=(6, 6, 6, 6)))
        self.resize(280, 80 + 24 * min(len(state.data.classes.order), 8))
        self._field.textChanged.connect(self._narrow)
        self._list.picked.connect(self._finish)
        state.document_changed.connect(self.close)
        self._narrow("")
        room = parent.screen().availableGeometry().adjusted(0, 0, -self.width(), -self.height())
        self.move(
            max(min(position.x(), room.right()), room.left()),
            max(min(position.y(), room.bottom()), room.top()),
        )
        self.show()
        self._field.setFocus()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.closed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        current = self._list.currentIndex().row()
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down) and self._offers:
            step = 1 if event.key() == Qt.Key.Key_Down else -1
            self._list.set_current((current + step) % len(self._offers))
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self._offers:
            self._finish(current)
        else:
            super().keyPressEvent(event)

    def _narrow(self, text: str) -> None:
        classes, typed = self._state.data.classes, text.strip()
        wanted = typed.casefold()

        def rank(class_id: int) -> tuple[bool, bool, bool]:
            name = classes[class_id].name
            return name != typed, name.casefold() != wanted, not name.casefold().startswith(wanted)

        found = sorted((i for i in classes.order if wanted in classes[i].name.casefold()), key=rank)
        self._offers = [*found, *([typed] if typed and classes.find(typed) is None else [])]
        self._list.show_rows(len(self._offers))
        active = self._state.active_class
        self._list.set_current(found.index(active) if not typed and active in found else 0)

    def _describe(self, index: int) -> Row:
        offer, selected = self._offers[index], index == self._list.currentIndex().row()
        if isinstance(offer, str):
            return Row(offer, count="new class", mark=Mark("plus", "link"), selected=selected)
        name = self._state.data.classes[offer].name
        return Row(name, swatch=self._state.colour_of(offer), selected=selected)

    def _finish(self, index: int) -> None:
        self.close()
        self._then(self._offers[index])
