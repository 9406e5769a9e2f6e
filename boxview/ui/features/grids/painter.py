"""Where tiles lie, and painting them. Those in sight are kept, so scrolling only copies them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QBrush, QFont, QPainter, QPainterPath, QPen, QPixmap

from boxview.model.arrays import among
from boxview.ui.features.grids.loader import Key, Thumb, TileLoader
from boxview.ui.features.grids.tiles import Group, Tiles
from boxview.ui.shell import theme
from boxview.ui.shell.icons import paint_swatch

MARGIN = 12
GAP = 6
HEADING = 30
_RADIUS = 5
_SIDE_STEP = 32  # decoded sizes go in steps, so that resizing the window decodes little
_LINE = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine


class GridLayout:
    """Tiles are numbered through all groups, none of which is empty. y counts from the top."""

    def __init__(
        self, counts: Sequence[int], headed: bool, width: int, side: int, shape: float, footer: int
    ) -> None:
        """Tiles are about side wide; their height is their width times shape, plus footer."""
        room = max(width - 2 * MARGIN + GAP, 2 * GAP)
        self.columns = max(round(room / (side + GAP)), 1)
        self.tile_width = room // self.columns - GAP
        self.tile_height = round(self.tile_width * shape) + footer
        self.pitch = self.tile_height + GAP
        self.heading = HEADING if headed else 0
        self.starts = [0, *accumulate(counts)]
        heights = (self.heading + -(-count // self.columns) * self.pitch for count in counts)
        self.tops = list(accumulate(heights, initial=0 if headed else MARGIN))
        self.count, self.height = self.starts[-1], self.tops[-1] + GAP

    def group_of(self, index: int) -> int:
        return bisect_right(self.starts, index) - 1

    def group_at(self, y: int) -> int:
        return min(max(bisect_right(self.tops, y) - 1, 0), len(self.tops) - 2)

    def rect(self, index: int) -> QRect:
        group = self.group_of(index)
        line, column = divmod(index - self.starts[group], self.columns)
        x = MARGIN + column * (self.tile_width + GAP)
        y = self.tops[group] + self.heading + line * self.pitch
        return QRect(x, y, self.tile_width, self.tile_height)

    def nearest(self, x: int, y: int) -> int:
        group = self.group_at(y)
        start, count = self.starts[group], self.starts[group + 1] - self.starts[group]
        line = max((y - self.tops[group] - self.heading) // self.pitch, 0)
        line = min(line, (count - 1) // self.columns)
        column = min(max((x - MARGIN) // (self.tile_width + GAP), 0), self.columns - 1)
        return start + min(line * self.columns + column, count - 1)

    def between(self, top: int, bottom: int) -> range:
        """Return the tiles of the lines that reach into a band."""
        if not self.count:
            return range(0)
        return range(self.nearest(0, top), self.nearest(1 << 20, bottom) + 1)

    def lines_on(self, index: int, lines: int) -> int:
        """Return the tile some lines down or up, in the same column if there is one."""
        x = self.rect(index).x()
        for _ in range(abs(lines)):
            rect, group = self.rect(index), self.group_of(index)
            y = rect.y() + (self.pitch if lines > 0 else -self.pitch)
            if lines < 0 and y < self.tops[group] + self.heading:
                y = self.tops[group] - 1
            index = self.nearest(x, y)
        return index


class _Finished(NamedTuple):
    key: Key
    look: object
    thumb: Thumb | None
    pixmap: QPixmap


class GridPainter:
    def __init__(self, tiles: Tiles, loader: TileLoader) -> None:
        self._tiles, self._loader = tiles, loader
        self._finished: dict[int, _Finished] = {}
        self._in_doubt = False
        self._corners = QPixmap()
        self._last_top = 0

    def forget(self) -> None:
        """Call when the theme has changed."""
        self._finished, self._corners = {}, QPixmap()

    def doubt(self) -> None:
        """Call when some tiles may look different."""
        self._in_doubt = True

    def paint(self, painter: QPainter, layout: GridLayout, band: QRect, cursor: int | None) -> None:
        """Paint the band of the whole grid that is in sight."""
        tiles, top, ratio = self._tiles, band.top(), painter.device().devicePixelRatioF()
        size = QSize(layout.tile_width, layout.tile_height)
        if self._corners.size() != size * ratio:
            self._finished, self._corners = {}, _corners(size, ratio)
        shown = layout.between(top, band.bottom())
        items = tiles.items[shown.start : shown.stop]
        selection, kept, font = tiles.selection(), {}, QFont(painter.font())
        font.setPixelSize(11)
        rects = [layout.rect(index).translated(0, -top) for index in shown]
        for item, rect in zip(items.tolist(), rects, strict=True):
            kept[item] = self._finish(item, size, font)
            painter.drawPixmap(rect.topLeft(), kept[item].pixmap)
        self._finished, self._in_doubt = kept, False
        if len(selection):
            frame = _frame(size, ratio, "accent", 3)
            for place in among(items, selection).nonzero()[0].tolist():
                painter.drawPixmap(rects[place].topLeft() - QPoint(GAP, GAP), frame)
        if cursor is not None and cursor in shown:
            corner = rects[cursor - shown.start].topLeft() - QPoint(GAP, GAP)
            painter.drawPixmap(corner, _frame(size, ratio, "link", 1))
        if layout.heading:
            for group in range(layout.group_at(top), layout.group_at(band.bottom()) + 1):
                # The first heading stays in sight until the next one pushes it out.
                y = min(max(layout.tops[group], top), layout.tops[group + 1] - layout.heading)
                line = QRect(0, y - top, band.width(), layout.heading - GAP // 2)
                _paint_heading(painter, line, tiles.groups[group])
        self._ask_for_pictures(shown, top, -(-round(size.width() * ratio) // _SIDE_STEP))

    def _ask_for_pictures(self, shown: range, top: int, steps: int) -> None:
        """Those in sight, then a screenful in the direction of scrolling."""
        tiles, page = self._tiles, len(shown)
        if top < self._last_top:
            ahead = tiles.items[max(shown.start - page, 0) : shown.start][::-1]
        else:
            ahead = tiles.items[shown.stop : shown.stop + page]
        self._last_top = top
        keys = [each.key for each in self._finished.values()]
        self._loader.want([*keys, *map(tiles.key, ahead.tolist())], steps * _SIDE_STEP)

    def _finish(self, item: int, size: QSize, font: QFont) -> _Finished:
        tiles, old = self._tiles, self._finished.get(item)
        if old is not None and self._in_doubt and tiles.look(item) != old.look:
            old = None
        key = tiles.key(item) if old is None else old.key
        thumb = self._loader.get(key)
        if old is not None and old.thumb is thumb:
            return old
        return _Finished(key, tiles.look(item), thumb, self._render(item, thumb, size, font))

    def _render(self, item: int, thumb: Thumb | None, size: QSize, font: QFont) -> QPixmap:
        pixmap = QPixmap(self._corners.size())
        pixmap.setDevicePixelRatio(self._corners.devicePixelRatio())
        pixmap.fill(theme.colour("backdrop"))
        with QPainter(pixmap) as painter:
            painter.setFont(font)
            self._tiles.paint(painter, QRect(QPoint(), size), item, thumb)
            painter.drawPixmap(0, 0, self._corners)
        return pixmap


def _transparent(size: QSize, ratio: float) -> QPixmap:
    pixmap = QPixmap(size * ratio)
    pixmap.setDevicePixelRatio(ratio)
    pixmap.fill(Qt.GlobalColor.transparent)
    return pixmap


def _corners(size: QSize, ratio: float) -> QPixmap:
    """Return what rounds a tile off when laid over it."""
    pixmap, path, rect = _transparent(size, ratio), QPainterPath(), QRectF(QRect(QPoint(), size))
    path.addRect(rect.adjusted(-1, -1, 1, 1))
    path.addRoundedRect(rect, _RADIUS, _RADIUS)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.fillPath(path, theme.colour("backdrop"))
    return pixmap


def _frame(size: QSize, ratio: float, colour: str, width: int) -> QPixmap:
    pixmap = _transparent(size + QSize(2 * GAP, 2 * GAP), ratio)
    rect = QRectF(QRect(QPoint(GAP, GAP), size)).adjusted(-0.5, -0.5, 0.5, 0.5)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if width > 1:  # a dark seam sets the frame off from a picture of its own colour
            painter.setPen(QPen(QBrush(theme.colour("backdrop")), 2))
            painter.drawRoundedRect(rect.adjusted(2.5, 2.5, -2.5, -2.5), _RADIUS - 1, _RADIUS - 1)
        painter.setPen(QPen(QBrush(theme.colour(colour)), width))
        painter.drawRoundedRect(rect, _RADIUS + 1, _RADIUS + 1)
    return pixmap


def _paint_heading(painter: QPainter, line: QRect, group: Group) -> None:
    painter.save()
    painter.fillRect(line, theme.colour("backdrop"))
    free = line.adjusted(MARGIN, 4, -MARGIN, 0)
    if group.colour is not None:
        paint_swatch(painter, QPoint(free.left() + 5, free.center().y()), group.colour)
        free.adjust(18, 0, 0, 0)
    plain, font = QFont(painter.font()), QFont(painter.font())
    font.setWeight(QFont.Weight.DemiBold)
    painter.setFont(font)
    metrics = painter.fontMetrics()
    title = metrics.elidedText(group.title, Qt.TextElideMode.ElideMiddle, free.width() - 80)
    painter.setPen(theme.colour("text"))
    painter.drawText(free, _LINE, title)
    free.adjust(metrics.horizontalAdvance(title) + 8, 0, 0, 0)
    painter.setFont(plain)
    painter.setPen(theme.colour("muted"))
    painter.drawText(free, _LINE, f"{group.count:,}")
    painter.restore()
