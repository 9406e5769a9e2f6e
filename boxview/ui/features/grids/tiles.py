"""What a grid shows and in which order, and the painting that all kinds of tiles share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike
from PySide6.QtCore import QRect, QRectF, QSizeF, Qt
from PySide6.QtGui import QAction, QColor, QPainter

from boxview.model import geometry
from boxview.model.arrays import NO_ROWS, Bools, Ints
from boxview.ui.canvas.shapes import Style
from boxview.ui.features.grids.loader import Key, Thumb
from boxview.ui.shell import theme
from boxview.ui.shell.icons import paint_icon
from boxview.ui.shell.state import State

FILE_ORDER = "file order"

_BADGE_HEIGHT = 16


class Group(Struct, frozen=True):
    count: int
    title: str = ""  # a lone group may have none
    colour: QColor | None = None
    terms: str = ""  # what a click on its heading writes into the filter


class Tiles(ABC):
    """Items are numbers that stay with their tiles through edits and sorting."""

    title: ClassVar[str]
    noun: ClassVar[str]  # also names a tile's context menu
    of_boxes: ClassVar[bool]  # selecting tiles selects boxes
    grouping: ClassVar[str]  # completes "Group by …"
    sorts: ClassVar[Mapping[str, object]]  # by title
    shape: ClassVar[float] = 1  # height over width
    footer: ClassVar[int] = 0
    usual_side: ClassVar[int] = 124

    def __init__(self, state: State) -> None:
        self.state = state
        self.items: Ints = NO_ROWS
        self.groups: list[Group] = []
        self.sort_actions: list[QAction] = []  # further ways, which other features work out

    @abstractmethod
    def arrange(self, sort: str, grouped: bool) -> None:
        """Set items and groups afresh."""

    @abstractmethod
    def key(self, item: int) -> Key: ...

    @abstractmethod
    def paint(self, painter: QPainter, rect: QRect, item: int, thumb: Thumb | None) -> None: ...

    @abstractmethod
    def look(self, item: int) -> object:
        """Return a value that stays equal for as long as paint would give the same."""

    @abstractmethod
    def describe(self, item: int) -> str: ...

    @abstractmethod
    def selection(self) -> Ints:
        """Return the selected items, sorted."""

    @abstractmethod
    def select(self, items: Ints, current: int | None) -> None: ...

    @abstractmethod
    def target(self, item: int) -> tuple[int, Ints]:
        """Return the image that a tile opens, and the rows to select there."""

    @abstractmethod
    def in_focus(self) -> Bools:
        """Tell which of the items stand for the window's selection, or else its image."""

    def items_of_rows(self, rows: Ints) -> Ints:
        """Return the items that an edit of these rows may move elsewhere."""
        return NO_ROWS

    def empty_text(self) -> str:
        return "Nothing matches the filter. Shift+Esc clears it."


def paint_thumb(painter: QPainter, rect: QRect, thumb: Thumb | None) -> QRectF | None:
    """Fit a picture into a tile and return where it lies, or paint a placeholder."""
    painter.fillRect(rect, theme.colour("button"))
    if thumb is None:
        return None
    if thumb.failure:
        mark = QRect(0, 0, 24, 24)
        mark.moveCenter(rect.center())
        paint_icon(painter, mark, "file-x", theme.colour("muted"))
        return None
    picture = thumb.picture()
    assert thumb.view is not None
    # As on the canvas, it is stretched to the size that the boxes refer to.
    size = QSizeF(*geometry.extents(thumb.view).tolist())
    size.scale(QSizeF(rect.size()), Qt.AspectRatioMode.KeepAspectRatio)
    area = QRect(rect.topLeft(), size.toSize())
    area.moveCenter(rect.center())
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawImage(area, picture)
    return QRectF(area)


def outline_style(colour: QColor, *, dashed: bool = False) -> Style:
    return Style(colour, 1, (4, 2) if dashed else (), tinted=not dashed)


def paint_badge(painter: QPainter, rect: QRect, text: str, colour: QColor) -> None:
    """Write a few words into a tile's lower left corner."""
    metrics = painter.fontMetrics()
    text = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, rect.width() - 10)
    top = rect.bottom() - _BADGE_HEIGHT + 1
    badge = QRect(rect.left(), top, metrics.horizontalAdvance(text) + 10, _BADGE_HEIGHT)
    painter.fillRect(badge, QColor(15, 16, 18, 230))
    painter.setPen(colour)
    painter.drawText(badge, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine, text)


class Ordering:
    """Items by group, then value (NaN last), then item.

    The three are packed into one integer, so an edit moves a few with no sorting of the rest.
    """

    def __init__(self, item_count: int, group_count: int) -> None:
        self._item_bits, self._group_count = item_count.bit_length(), group_count
        self._group_shift = 63 - group_count.bit_length()
        self._keys = self.items = np.empty(0, dtype=np.int64)

    def put(self, items: Ints, groups: Ints, values: ArrayLike, stale: Bools | None = None) -> None:
        """Add items, after taking out those that a mask over all item numbers marks."""
        bits = np.fmin(values, np.inf, dtype=np.float32).view(np.uint32)
        bits ^= (bits.view(np.int32) >> 31).view(np.uint32) | np.uint32(1 << 31)  # as floats order
        bits >>= max(32 + self._item_bits - self._group_shift, 0)
        keys = groups.astype(np.int64)
        keys <<= self._group_shift - self._item_bits
        keys |= bits
        keys <<= self._item_bits
        keys |= items
        keys.sort()
        kept = self._keys if stale is None else self._keys[~stale.take(self.items)]
        self._keys = np.insert(kept, kept.searchsorted(keys), keys) if len(kept) else keys
        self.items = self._keys & ((1 << self._item_bits) - 1)

    def counts(self) -> list[int]:
        """Return how many items each group has."""
        starts = np.arange(self._group_count + 1, dtype=np.int64) << self._group_shift
        counts: list[int] = np.diff(self._keys.searchsorted(starts)).tolist()
        return counts
