"""A virtual list: rows are described on demand, so a million cost no more than a screenful."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct
from PySide6.QtCore import (
    QAbstractListModel,
    QModelIndex,
    QPersistentModelIndex,
    QPoint,
    QRect,
    QRectF,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QFont,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
)
from PySide6.QtWidgets import QHeaderView, QTableView, QWidget

from boxview.ui.shell import theme
from boxview.ui.shell.icons import paint_icon, paint_swatch
from boxview.ui.shell.safeguards import contained
from boxview.ui.shell.state import Mark
from boxview.ui.shell.text import tooltip

Index = QModelIndex | QPersistentModelIndex

_HEIGHT = 24
_MARGIN = 12
_BAR_WIDTH = 64
_SWITCH_WIDTH = 24
_TAG_WIDTH = 56
_LINK_GAP = 16
_LEFT = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine


class Row(Struct, frozen=True):
    """From left to right: mark, key, swatch, text, note, tag, count, bar, links, switches."""

    text: str
    note: str = ""
    count: str = ""
    tag: str = ""  # a short word, in a column of its own
    mark: Mark | None = None
    key: str | None = None  # "" keeps the place free
    swatch: QColor | None = None
    bar: float | None = None  # from 0 to 1
    links: tuple[str, ...] = ()  # a click on one emits linked
    switches: tuple[Mark, ...] = ()  # a click on one emits switched
    selected: bool = False
    strong: bool = False  # a heading among the rows
    indent: int = 0
    dim: bool = False
    sentence: bool = False  # too long a text loses its end, where a name loses its middle
    tip: str | Callable[[], str] = ""  # a function, if it is slow to make


class RowList(QTableView):
    """Keeps no selection: its owner answers picked by changing what describe returns."""

    picked = Signal(int, object)  # the row and the keyboard modifiers
    opened = Signal(int)  # by double click or Enter
    clicked_at = Signal(int, int, object)  # follows picked if by mouse: the row, x and modifiers
    linked = Signal(int, int)  # the row and which of its links
    switched = Signal(int, int, object)  # the row, which of its switches, and the modifiers
    menu_requested = Signal(int, QPoint)

    def __init__(
        self, name: str, describe: Callable[[int], Row], empty_text: str = "", look: str = "rows"
    ) -> None:
        super().__init__()
        self.empty_text = empty_text
        self.opens_on_click = False
        self.passes_enter = False  # to a dialog's default button
        self._rows = _Model(self, describe)
        self.setAccessibleName(name)
        self.setViewport(QWidget())  # to wrap Qt's own, PySide would load every kind of widget
        self.setModel(self._rows)
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setProperty("look", look)
        self.horizontalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setMinimumSectionSize(_HEIGHT)
        self.verticalHeader().setDefaultSectionSize(_HEIGHT)

    def make_opaque(self) -> None:
        """Fill with a panel's colour, so that scrolling paints only the rows that come in."""
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    @property
    def current(self) -> int:
        """The row that the arrow keys go on from, or -1."""
        return self.currentIndex().row()

    def show_rows(self, count: int) -> None:
        """Repaint, with this many rows."""
        self._rows.resize(count)
        self.viewport().update()

    def fit_rows(self, count: int) -> None:
        """Be as tall as so many rows."""
        self.setFixedHeight(_HEIGHT * count + 2 * self.frameWidth())

    def fits(self, row: Row) -> bool:
        """Tell whether a row of words alone is shown whole."""
        words = filter(None, (row.text, row.note, row.count, *row.links))
        needed = sum(self.fontMetrics().horizontalAdvance(each) + _LINK_GAP for each in words)
        return needed + row.indent + 2 * _MARGIN + 10 <= self.viewport().width()

    def set_current(self, row: int | None) -> None:
        """Scroll to a row, and let the arrow keys go on from it."""
        self.updateGeometries()  # or a row just added would lie past the scroll bar's end
        self.setCurrentIndex(QModelIndex() if row is None else self._rows.index(row))

    def minimumSizeHint(self) -> QSize:
        return QSize(120, _HEIGHT)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        row = self.rowAt(int(event.position().y()))
        if row < 0 or event.button() != Qt.MouseButton.LeftButton:
            return
        if (switch := self._switch_at(row, event)) is not None:
            self.switched.emit(row, switch, event.modifiers())
        elif (link := self._link_at(row, event)) is not None:
            self.linked.emit(row, link)
        elif self.opens_on_click:
            self.opened.emit(row)
        else:
            self.set_current(row)
            self.picked.emit(row, event.modifiers())
            self.clicked_at.emit(row, int(event.position().x()), event.modifiers())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        row = self.rowAt(int(event.position().y()))
        if row < 0 or event.button() != Qt.MouseButton.LeftButton or self.opens_on_click:
            return
        if self._link_at(row, event) is not None:
            return  # the row under the pointer may be another one by now
        if (switch := self._switch_at(row, event)) is not None:
            self.switched.emit(row, switch, event.modifiers())
        else:
            self.opened.emit(row)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        event.accept()  # Qt would drag the current row along, unknown to the owner

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.current
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and before >= 0:
            event.setAccepted(not self.passes_enter)
            self.opened.emit(before)
            return
        if event.text():  # a shortcut, and Qt's search would describe every row
            event.ignore()
            return
        super().keyPressEvent(event)
        if (row := self.current) not in (before, -1):
            self.picked.emit(row, event.modifiers())

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        row = self.rowAt(event.pos().y()) if by_mouse else self.current
        if row >= 0:
            self.menu_requested.emit(row, event.globalPos())

    def paintEvent(self, event: QPaintEvent) -> None:
        """Painting the rows here spares a delegate's round trip through Qt for each."""
        width = self.viewport().width()
        current = self.current if self.hasFocus() else -1
        first, last = self.rowAt(event.rect().top()), self.rowAt(event.rect().bottom())
        with QPainter(self.viewport()) as painter:
            if self.viewport().testAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent):
                painter.fillRect(event.rect(), theme.colour("panel"))
            painter.setFont(self.font())
            for row in range(first, last + 1 or self._rows.count) if first >= 0 else ():
                line = QRect(0, self.rowViewportPosition(row), width, _HEIGHT)
                painter.save()
                with contained():
                    _paint_row(painter, line, self._rows.describe(row), focused=row == current)
                painter.restore()
            if not self._rows.count:
                painter.setPen(theme.colour("muted"))
                area = self.viewport().rect().adjusted(_MARGIN, 4, -_MARGIN, 0)
                painter.drawText(area, Qt.TextFlag.TextWordWrap, self.empty_text)

    def _link_at(self, row: int, event: QMouseEvent) -> int | None:
        edge = self.viewport().width() - _MARGIN + _LINK_GAP // 2
        for index, link in reversed(list(enumerate(self._rows.describe(row).links))):
            edge -= self.fontMetrics().horizontalAdvance(link) + _LINK_GAP
            if event.position().x() >= edge:
                return index
        return None

    def _switch_at(self, row: int, event: QMouseEvent) -> int | None:
        from_end = max(self.viewport().width() - _MARGIN + 4 - int(event.position().x()), 0)
        index = len(self._rows.describe(row).switches) - 1 - from_end // _SWITCH_WIDTH
        return index if index >= 0 else None


class _Model(QAbstractListModel):
    def __init__(self, parent: QWidget, describe: Callable[[int], Row]) -> None:
        super().__init__(parent)
        self.describe = describe
        self.count = 0

    def resize(self, count: int) -> None:
        if count != self.count:
            self.beginResetModel()
            self.count = count
            self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return self.count

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role == Qt.ItemDataRole.AccessibleTextRole:
            row = self.describe(index.row())
            return " ".join(filter(None, (row.text, row.note, row.tag, row.count, *row.links)))
        if role == Qt.ItemDataRole.ToolTipRole:
            row = self.describe(index.row())
            tip = row.tip() if callable(row.tip) else row.tip or row.text
            tips = [tip, *(mark.tip for mark in (row.mark, *row.switches) if mark)]
            return tooltip("\n".join(filter(None, tips)))
        return None


def _paint_row(painter: QPainter, line: QRect, row: Row, *, focused: bool) -> None:
    if row.selected:
        painter.fillRect(line, theme.colour("selected"))
    if focused:
        painter.fillRect(QRect(line.topLeft(), QSize(2, line.height())), theme.colour("accent"))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setOpacity(0.6 if row.dim else 1)
    free = line.adjusted(_MARGIN + row.indent, 0, -_MARGIN, 0)
    _paint_start(painter, free, row)
    _paint_end(painter, free, row)
    _paint_text(painter, free, row)


def _paint_start(painter: QPainter, free: QRect, row: Row) -> None:
    if row.mark is not None:
        _paint_mark(painter, free.left(), free, row.mark)
        free.adjust(20, 0, 0, 0)
    if row.key is not None:
        if row.key:
            cap = QRectF(free.left() + 0.5, free.top() + 3.5, 16, 17)
            painter.setPen(theme.colour("border"))
            painter.drawRoundedRect(cap, 4, 4)
            painter.setPen(theme.colour("muted"))
            painter.drawText(cap, Qt.AlignmentFlag.AlignCenter, row.key)
        free.adjust(24, 0, 0, 0)
    if row.swatch is not None:
        paint_swatch(painter, QPoint(free.left() + 5, free.center().y()), row.swatch)
        free.adjust(19, 0, 0, 0)


def _paint_end(painter: QPainter, free: QRect, row: Row) -> None:
    for switch in reversed(row.switches):
        _paint_mark(painter, free.right() - 14, free, switch)
        free.adjust(0, 0, -_SWITCH_WIDTH, 0)
    for link in reversed(row.links):
        painter.setPen(theme.colour("link"))
        painter.drawText(free, _LEFT | Qt.AlignmentFlag.AlignRight, link)
        free.adjust(0, 0, -painter.fontMetrics().horizontalAdvance(link) - _LINK_GAP, 0)
    if row.bar is not None:
        if row.bar > 0:
            length = max(row.bar * _BAR_WIDTH, 4)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(row.swatch or theme.colour("accent"))
            bar = QRectF(free.right() - _BAR_WIDTH, free.center().y() - 1, length, 4)
            painter.drawRoundedRect(bar, 2, 2)
        free.adjust(0, 0, -_BAR_WIDTH - 8, 0)
    if row.count:
        painter.setPen(theme.colour("muted"))
        painter.drawText(free, _LEFT | Qt.AlignmentFlag.AlignRight, row.count)
        free.adjust(0, 0, -max(painter.fontMetrics().horizontalAdvance(row.count), 17) - 7, 0)
    if row.tag:
        painter.save()
        font = painter.font()
        font.setPixelSize(11)
        painter.setFont(font)
        tag = painter.fontMetrics().elidedText(row.tag, Qt.TextElideMode.ElideRight, _TAG_WIDTH)
        painter.drawText(free, _LEFT | Qt.AlignmentFlag.AlignRight, tag)
        free.adjust(0, 0, -painter.fontMetrics().horizontalAdvance(tag) - 6, 0)
        painter.restore()


def _paint_text(painter: QPainter, free: QRect, row: Row) -> None:
    if row.strong:
        font = painter.font()
        font.setWeight(QFont.Weight.DemiBold)
        painter.setFont(font)
    metrics, elide = painter.fontMetrics(), Qt.TextElideMode.ElideMiddle
    note_room = min(metrics.horizontalAdvance(row.note) + 10, free.width() // 3) if row.note else 0
    cut = Qt.TextElideMode.ElideRight if row.sentence else elide
    text = metrics.elidedText(row.text, cut, free.width() - note_room)
    painter.setPen(theme.colour("text"))
    painter.drawText(free, _LEFT, text)
    free.adjust(metrics.horizontalAdvance(text) + 8, 0, 0, 0)
    painter.setPen(theme.colour("muted"))
    cut = Qt.TextElideMode.ElideRight if row.strong else elide  # a heading's note is a sentence
    painter.drawText(free, _LEFT, metrics.elidedText(row.note, cut, free.width()))


def _paint_mark(painter: QPainter, left: int, line: QRect, mark: Mark) -> None:
    if mark.icon:
        area = QRect(left, line.top(), 15, line.height())
        paint_icon(painter, area, mark.icon, theme.colour(mark.colour))
