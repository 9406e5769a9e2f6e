"""The scrolling grid: keeping the user's place, and selecting by mouse and keyboard."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QHelpEvent,
    QInputEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip, QWidget

from boxview.model.arrays import NO_ROWS, Ints, among
from boxview.ui.features.grids.loader import TileLoader
from boxview.ui.features.grids.painter import GAP, GridLayout, GridPainter
from boxview.ui.features.grids.tiles import Group, Tiles
from boxview.ui.shell import theme
from boxview.ui.shell.safeguards import contained
from boxview.ui.shell.text import tooltip

_KEYS = Qt.Key
_SHIFT, _CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
_SCROLL_STEP = 40
_LOOK_AHEAD = 2000  # tiles to search for one that an edit left in its place
_HEADING_WIDTH = 240  # the part of its line that takes a click


class TileGrid(QAbstractScrollArea):
    picked = Signal()  # the user has changed the selection
    opened = Signal(int)  # an item, by double click or Enter
    heading_clicked = Signal(str)  # the group's terms
    menu_requested = Signal(QPoint)
    zoomed = Signal(int)  # steps

    def __init__(self, tiles: Tiles, loader: TileLoader, side: int) -> None:
        super().__init__()
        self.setViewport(QWidget())  # to wrap Qt's own, PySide makes the class of every widget
        self.tiles, self.side = tiles, side
        self.selecting = False  # while it holds, the window's changes come from here
        self.current: int | None = None  # the index of the tile that keys go on from
        # Set while the tiles are out of date, and perhaps of another dataset.
        self.catch_up: Callable[[], None] | None = None
        self._anchor = 0  # where a range starts
        self._dragged_over: Ints | None = None  # what was selected when the button went down
        self._loader, self._painter = loader, GridPainter(tiles, loader)
        self.places = self._lay_out()
        self.setAccessibleName(tiles.title)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        bar = self.verticalScrollBar()
        bar.setSingleStep(_SCROLL_STEP)
        bar.setProperty("look", "backdrop")
        bar.setEnabled(False)  # which hides its handle
        bar.rangeChanged.connect(lambda least, most: bar.setEnabled(most > least))
        loader.arrived.connect(self.viewport().update)

    # The user's place

    @property
    def top(self) -> int:
        return self.verticalScrollBar().value()

    def in_sight(self) -> range:
        return self.places.between(self.top + self.places.heading, self.top + self.height() - 1)

    def shows_selection(self) -> bool:
        shown = self.in_sight()
        return bool(among(self.tiles.items[shown.start : shown.stop], self.tiles.selection()).any())

    def rearrange(self, change: Callable[[], object], moved: Ints = NO_ROWS) -> None:
        """Let the tiles or their size change, and keep those that did not move where they are."""
        old, places, top = self.tiles.items, self.places, self.top
        first = self.in_sight().start
        change()
        self.places = self._lay_out()
        if (pair := self._survivor(old, first, moved)) is not None and top > 0:
            top += self.places.rect(pair[1]).y() - places.rect(pair[0]).y()
        if self.current is not None:
            pair = self._survivor(old, self.current, moved)
            last = min(self.current, self.places.count - 1)
            self.current = pair[1] if pair else last if last >= 0 else None
        self._anchor = self.current or 0
        bar = self.verticalScrollBar()
        bar.setRange(0, min(max(self.places.height - self.height(), 0), (1 << 31) - 1))
        bar.setPageStep(self.height())
        bar.setValue(min(top, bar.maximum()))
        self.repaint_tiles()

    def set_side(self, side: int) -> None:
        was_shown = self.current is not None and self.current in self.in_sight()
        self.rearrange(lambda: setattr(self, "side", side))
        if was_shown and self.current is not None:
            self.scroll_to(self.current)

    def start_over(self) -> None:
        self.current = None
        self.verticalScrollBar().setValue(0)

    def follow_focus(self) -> None:
        """Bring the window's selection or image into sight, unless some of it is there."""
        found, shown = np.flatnonzero(self.tiles.in_focus()), self.in_sight()
        if len(found):
            near = found[(found >= shown.start) & (found < shown.stop)]
            self.current = self._anchor = int(near[0] if len(near) else found[0])
            self.scroll_to(self.current)

    def scroll_to(self, index: int) -> None:
        rect = self.places.rect(index)
        highest = rect.top() - max(self.places.heading, 2 * GAP)
        self.verticalScrollBar().setValue(
            min(max(self.top, rect.bottom() + 2 * GAP - self.height()), highest)
        )

    def repaint_tiles(self) -> None:
        self._painter.doubt()
        self.viewport().update()

    def _lay_out(self) -> GridLayout:
        tiles, width = self.tiles, self.viewport().width()
        counts, headed = [group.count for group in tiles.groups], any(g.title for g in tiles.groups)
        return GridLayout(counts, headed, width, self.side, tiles.shape, tiles.footer)

    def _survivor(self, old: Ints, start: int, moved: Ints) -> tuple[int, int] | None:
        """Return the old and new index of the first tile from start on that has not moved."""
        if old is self.tiles.items:
            return (start, start) if start < len(old) else None
        for step in np.flatnonzero(~np.isin(old[start : start + _LOOK_AHEAD], moved))[:8].tolist():
            if len(found := np.flatnonzero(self.tiles.items == old[start + step])):
                return start + step, int(found[0])
        return None

    # Selecting

    def select(self, items: Ints, index: int | None = None) -> None:
        self.selecting = True
        try:
            self.tiles.select(items, None if index is None else int(self.tiles.items[index]))
        finally:
            self.selecting = False
        if index is not None:
            self.current = index
            self.setAccessibleDescription(self.tiles.describe(int(self.tiles.items[index])))
        self.picked.emit()
        self.viewport().update()

    def _pick(self, index: int, modifiers: Qt.KeyboardModifier) -> None:
        kept = self.tiles.selection() if modifiers & _CONTROL else NO_ROWS
        if modifiers & _SHIFT:
            self._select_range(index, kept)
        else:
            self._anchor = index
            self.select(np.setxor1d(kept, self.tiles.items[[index]], assume_unique=True), index)

    def _select_range(self, index: int, kept: Ints) -> None:
        first, last = sorted((self._anchor, index))
        self.select(np.concatenate([kept, self.tiles.items[first : last + 1]]), index)

    def _heading_at(self, point: QPoint) -> Group | None:
        if not self.places.heading or point.x() > _HEADING_WIDTH:
            return None
        group = self.places.group_at(point.y() + self.top)
        below = point.y() - max(self.places.tops[group] - self.top, 0)
        return self.tiles.groups[group] if below < self.places.heading else None

    def _tile_at(self, point: QPoint) -> int | None:
        if not self.places.count or point.y() < self.places.heading:
            return None
        index = self.places.nearest(point.x(), point.y() + self.top)
        rect = self.places.rect(index).translated(0, -self.top).adjusted(0, 0, GAP, GAP)
        return index if rect.contains(point) else None

    # Events

    @contained()
    def paintEvent(self, event: QPaintEvent) -> None:
        if self.catch_up is not None:
            return  # the old pixels stay, for the moment that it takes
        area = self.viewport().rect()
        with QPainter(self.viewport()) as painter:
            painter.fillRect(area, theme.colour("backdrop"))
            if self.places.count:
                cursor = self.current if self.hasFocus() else None
                self._painter.paint(painter, self.places, area.translated(0, self.top), cursor)
            else:
                painter.setPen(theme.colour("muted"))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(area, flags, self.tiles.empty_text())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.rearrange(lambda: None)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange):
            self._painter.forget()
        super().changeEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if self.catch_up is not None and isinstance(event, QInputEvent | QHelpEvent):
            self.catch_up()
        if not isinstance(event, QHelpEvent):
            return super().viewportEvent(event)
        text, area = "", QRect()
        if (group := self._heading_at(event.pos())) is not None:
            text = f"{group.title}\nClick to filter by it"
        elif (index := self._tile_at(event.pos())) is not None:
            item = int(self.tiles.items[index])
            thumb = self._loader.get(self.tiles.key(item))
            text = f"{self.tiles.describe(item)}\n{thumb.failure if thumb else ''}".strip()
            area = self.places.rect(index).translated(0, -self.top)
        QToolTip.showText(event.globalPos(), tooltip(text), self.viewport(), area)
        return True

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point, modifiers = event.position().toPoint(), event.modifiers()
        if event.button() != Qt.MouseButton.LeftButton:
            return
        if (group := self._heading_at(point)) is not None:
            self.heading_clicked.emit(group.terms)
        elif (index := self._tile_at(point)) is not None:
            self._dragged_over = self.tiles.selection() if modifiers & _CONTROL else NO_ROWS
            self._pick(index, modifiers)
        elif not modifiers:
            self.select(NO_ROWS)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragged_over is not None and self.places.count:
            point = event.position().toPoint()
            index = self.places.nearest(point.x(), point.y() + self.top)
            if index != self.current:
                self._select_range(index, self._dragged_over)
                self.scroll_to(index)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragged_over = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        index = self._tile_at(event.position().toPoint())
        if event.modifiers() or index != self.current:
            self.mousePressEvent(event)
        elif index is not None and event.button() == Qt.MouseButton.LeftButton:
            self.opened.emit(int(self.tiles.items[index]))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        if (index := self._tile_at(event.pos()) if by_mouse else self.current) is not None:
            if self.tiles.items[index] not in self.tiles.selection():
                self._pick(index, Qt.KeyboardModifier.NoModifier)
            self.menu_requested.emit(event.globalPos())

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & _CONTROL:
            self.zoomed.emit(int(np.sign(event.angleDelta().y())))
        elif event.phase() != Qt.ScrollPhase.NoScrollPhase and event.pixelDelta().y():
            self.verticalScrollBar().setValue(self.top - event.pixelDelta().y())
        else:
            super().wheelEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.catch_up is not None:
            self.catch_up()
        key = event.key()
        if key == _KEYS.Key_Escape:
            self.select(NO_ROWS)
        elif key in (_KEYS.Key_Plus, _KEYS.Key_Equal, _KEYS.Key_Minus):
            self.zoomed.emit(-1 if key == _KEYS.Key_Minus else 1)
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            self.select(self.tiles.items)
        elif key in (_KEYS.Key_Return, _KEYS.Key_Enter) and self.current is not None:
            self.opened.emit(int(self.tiles.items[self.current]))
        elif self.places.count and (index := self._index_after(key)) is not None:
            self._pick(index, event.modifiers() & _SHIFT)
            self.scroll_to(index)
        else:
            event.ignore()

    def _index_after(self, key: int) -> int | None:
        places, page = self.places, max(self.height() // self.places.pitch, 1)
        ends: dict[int, int] = {_KEYS.Key_Home: 0, _KEYS.Key_End: places.count - 1}
        across: dict[int, int] = {_KEYS.Key_Left: -1, _KEYS.Key_Right: 1}
        down: dict[int, int] = {_KEYS.Key_Up: -1, _KEYS.Key_Down: 1}
        down |= {_KEYS.Key_PageUp: -page, _KEYS.Key_PageDown: page}
        if key not in across and key not in down:
            return ends.get(key)
        if self.current is None or not (
            len(self.tiles.selection()) or self.current in self.in_sight()
        ):
            return self.in_sight().start
        if key in down:
            return places.lines_on(self.current, down[key])
        # After a delete the cursor already stands on the next tile, which should not be skipped.
        step = across[key] if len(self.tiles.selection()) else min(across[key], 0)
        return min(max(self.current + step, 0), places.count - 1)
