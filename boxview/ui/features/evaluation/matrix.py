"""The confusion matrix: labelled classes down, predicted ones across."""

from __future__ import annotations

from collections import Counter

from PySide6.QtCore import QPoint, QRect, Qt, Signal
from PySide6.QtGui import QColor, QFont, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QToolTip, QWidget

from boxview.model.arrays import NONE
from boxview.model.classes import ClassTable
from boxview.model.errors import counted
from boxview.ui.shell import theme
from boxview.ui.shell.safeguards import contained
from boxview.ui.shell.text import tooltip

MOST_CLASSES = 30

_NAME_ROOM = 92
_SMALLEST, _LARGEST = 12, 44  # a cell
_TALLEST = 430  # so that a small screen shows the names above together with the last row
_ARROWS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Up: (-1, 0),
    Qt.Key.Key_Down: (1, 0),
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Right: (0, 1),
}
Cell = tuple[int, int]


class ConfusionMatrix(QWidget):
    chosen = Signal(int, int)  # the labelled and the predicted class; NONE is nothing

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Confusion matrix")
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.left_out = 0  # classes, when there are too many
        self._classes, self._order = ClassTable(), [NONE]
        self._counts: dict[Cell, int] = {}
        self._totals: Counter[int] = Counter()
        self._at: Cell | None = None

    def show_counts(self, classes: ClassTable, counts: dict[Cell, int]) -> None:
        self._classes, self._counts, self._totals = classes, counts, Counter()
        mistakes: Counter[int] = Counter()
        for (labelled, predicted), count in counts.items():
            self._totals[labelled] += count
            for class_id in {labelled, predicted} - {NONE}:
                mistakes[class_id] += count * (labelled != predicted)
        kept = dict(mistakes.most_common(MOST_CLASSES))
        self.left_out, self._at = len(mistakes) - len(kept), None
        self._order = [*(class_id for class_id in classes.order if class_id in kept), NONE]
        self._fit()
        self.update()

    def rect_of(self, labelled: int, predicted: int) -> QRect:
        side, (down, across) = self._side, map(self._order.index, (labelled, predicted))
        return QRect(_NAME_ROOM + across * side, _NAME_ROOM + down * side, side - 1, side - 1)

    @property
    def _side(self) -> int:
        room = min(self.width() - _NAME_ROOM - 6, _TALLEST)
        return min(max(room // len(self._order), _SMALLEST), _LARGEST)

    def _fit(self) -> None:
        self.setFixedHeight(_NAME_ROOM + len(self._order) * self._side + 4)

    def _name(self, class_id: int) -> str:
        return "nothing" if class_id == NONE else self._classes[class_id].name

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    @contained()
    def paintEvent(self, event: QPaintEvent) -> None:
        font, side = QFont(self.font()), self._side
        font.setPixelSize(11 if side >= 20 else 9)
        with QPainter(self) as painter:
            painter.setFont(font)
            self._paint_names(painter)
            for labelled in self._order:
                for predicted in self._order:
                    self._paint_cell(painter, labelled, predicted)
            if self._at is not None:
                painter.setPen(theme.colour("text"))
                painter.drawRect(self.rect_of(*self._at).adjusted(-1, -1, 0, 0))

    def _paint_names(self, painter: QPainter) -> None:
        side, room, align = self._side, _NAME_ROOM - 8, Qt.AlignmentFlag
        painter.setPen(theme.colour("muted"))
        corner = QRect(0, 0, room, room + 4)
        painter.drawText(corner, align.AlignRight | align.AlignBottom, "predicted →\nlabelled ↓")
        for place, class_id in enumerate(self._order):
            name = painter.fontMetrics().elidedText(
                self._name(class_id), Qt.TextElideMode.ElideRight, room
            )
            start = _NAME_ROOM + place * side
            flags = align.AlignVCenter | Qt.TextFlag.TextSingleLine
            painter.setPen(theme.colour("muted" if class_id == NONE else "text"))
            painter.drawText(QRect(0, start, room, side), align.AlignRight | flags, name)
            painter.save()
            painter.translate(start, _NAME_ROOM - 6)
            painter.rotate(-90)
            painter.drawText(QRect(0, 0, room, side), flags, name)
            painter.restore()

    def _paint_cell(self, painter: QPainter, labelled: int, predicted: int) -> None:
        rect, count = self.rect_of(labelled, predicted), self._counts.get((labelled, predicted), 0)
        if not count:
            painter.fillRect(rect, theme.faded(theme.colour("button"), 0.55))
            return
        strength = 0.2 + 0.8 * (count / self._totals[labelled]) ** 0.5
        colour = theme.colour("accent" if labelled == predicted else "error")
        painter.fillRect(rect, theme.faded(colour, strength))
        painter.setPen(QColor("white") if strength > 0.7 else theme.colour("text"))
        for text in (f"{count}", f"{count / 1000:.0f}k" if count >= 1000 else "•", "•"):
            if painter.fontMetrics().horizontalAdvance(text) <= rect.width():
                painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)
                break

    # Choosing

    def _cell_at(self, position: QPoint) -> Cell | None:
        down, across = ((each - _NAME_ROOM) // self._side for each in (position.y(), position.x()))
        inside = 0 <= down < len(self._order) and 0 <= across < len(self._order)
        return (self._order[down], self._order[across]) if inside else None

    def _point_at(self, cell: Cell | None) -> None:
        if cell == self._at:
            return
        self._at, count = cell, self._counts.get(cell, 0) if cell else 0
        self.setCursor(Qt.CursorShape.PointingHandCursor if count else Qt.CursorShape.ArrowCursor)
        self.update()
        if cell is None:
            QToolTip.hideText()
            return
        labelled, predicted = map(self._name, cell)
        text = f"Labelled {labelled}, predicted {predicted}: {counted(count, 'box')}"
        self.setAccessibleDescription(text)
        tip = tooltip(text + "\nClick, or press Enter, to see the crops" * bool(count))
        QToolTip.showText(self.mapToGlobal(self.rect_of(*cell).bottomRight()), tip, self)

    def _choose(self, cell: Cell | None) -> None:
        if cell is not None and self._counts.get(cell):
            self.chosen.emit(*cell)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._point_at(self._cell_at(event.position().toPoint()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._choose(self._cell_at(event.position().toPoint()))

    def leaveEvent(self, event: object) -> None:
        self._point_at(None)

    def focusInEvent(self, event: object) -> None:
        self._point_at((self._order[0], self._order[0]))

    def focusOutEvent(self, event: object) -> None:
        self._point_at(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _ARROWS:
            order, at = self._order, self._at or (self._order[0], self._order[0])
            steps = zip(at, _ARROWS[event.key()], strict=True)
            down, across = (min(max(order.index(i) + by, 0), len(order) - 1) for i, by in steps)
            self._point_at((order[down], order[across]))
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._choose(self._at)
        else:
            event.ignore()
