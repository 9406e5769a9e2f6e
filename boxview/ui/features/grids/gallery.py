"""One tile for each image, with its boxes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPainter

from boxview.analysis.query import split_term
from boxview.model.arrays import NO_ROWS, Bools, Ints, among, unique
from boxview.model.dataset import Dataset
from boxview.model.errors import counted
from boxview.ui.canvas.painting import paint_labels, paint_rows
from boxview.ui.canvas.shapes import Style
from boxview.ui.canvas.viewport import Viewport
from boxview.ui.features.grids.loader import Key, Thumb
from boxview.ui.features.grids.tiles import (
    FILE_ORDER,
    Group,
    Ordering,
    Tiles,
    outline_style,
    paint_thumb,
)
from boxview.ui.shell import theme
from boxview.ui.shell.icons import paint_icon
from boxview.ui.shell.state import State

_LINE = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine


def _pixels(data: Dataset) -> Ints:
    pixels: Ints = data.images.size.prod(axis=1, dtype=np.int64)
    return pixels


class ImageTiles(Tiles):
    """An item is an image's id."""

    title, noun, grouping, of_boxes = "Gallery", "image", "split", False
    shape, footer, usual_side = 0.75, 22, 170
    sorts: ClassVar[Mapping[str, tuple[Callable[[Dataset], Ints], int] | None]] = {
        FILE_ORDER: None,
        "most boxes first": (Dataset.boxes_per_image, -1),
        "fewest boxes first": (Dataset.boxes_per_image, 1),
        "largest first": (_pixels, -1),
        "smallest first": (_pixels, 1),
    }

    def __init__(self, state: State) -> None:
        super().__init__(state)
        # Given an image: rows that are no labels, such as predictions, and their colour.
        self.find_others: Callable[[int], list[tuple[Dataset, Ints, QColor]]] = lambda _: []
        self._picked: Ints = NO_ROWS
        self._picked_with: int | None = None  # the current image at the time
        state.document_changed.connect(self._start_over)

    def _start_over(self) -> None:
        self._picked = NO_ROWS

    def arrange(self, sort: str, grouped: bool) -> None:
        data, shown, names = (
            self.state.data,
            self.state.shown_images,
            self.state.data.images.splits(),
        )
        group_of = np.zeros(len(data.images.split_names), dtype=np.int32)
        group_of[list(map(data.images.split_names.index, names))] = range(len(names))
        places, splits = np.arange(len(shown)), group_of[data.images.split[shown]]
        grouped &= len(names) > 1
        chosen = self.sorts[sort]
        values = places if chosen is None else chosen[0](data)[shown] * chosen[1]
        ordering = Ordering(len(shown), len(names))
        ordering.put(places, splits * grouped, values)
        self.items = shown[ordering.items]
        self._picked = self._picked[np.isin(self._picked, shown)]
        self.groups = [
            Group(count, name or "no split", terms=split_term(name))
            for name, count in zip(names, ordering.counts(), strict=True)
            if count
        ]
        if self.groups and not grouped:
            self.groups = [Group(len(shown))]

    def key(self, item: int) -> Key:
        return item, ()

    def look(self, item: int) -> object:
        state, boxes = self.state, self.state.data.boxes
        rows = boxes.rows_of(item)
        columns = boxes.edges[rows], boxes.label[rows], state.matches(rows), self._selected(rows)
        shapes = boxes.form[rows].tobytes(), boxes.attributes[rows].tobytes(), state.forms.look
        colours = [state.colour_of(each) for each in set(columns[1].tolist())]
        about = state.data.images.paths[item], self.state.mark_of(item), state.hidden_classes
        others = [
            (data.forms, own.tobytes(), colour) for data, own, colour in self.find_others(item)
        ]
        return about, colours, [column.tobytes() for column in columns], shapes, others

    def _selected(self, rows: Ints) -> Bools:
        return among(rows, self.state.selection)

    def paint(self, painter: QPainter, rect: QRect, item: int, thumb: Thumb | None) -> None:
        rows = self.state.data.boxes.rows_of(item)
        area = paint_thumb(painter, rect.adjusted(0, 0, 0, -self.footer), thumb)
        if area is not None and thumb is not None and thumb.view is not None:
            painter.save()
            self._paint_annotations(painter, Viewport.showing(thumb.view, area), item)
            painter.restore()
        line = QRect(rect.left(), rect.bottom() - self.footer + 1, rect.width(), self.footer)
        painter.fillRect(line, theme.colour("panel"))
        line.adjust(6, 0, -6, 0)
        if (mark := self.state.mark_of(item)) is not None:
            place = QRect(line.left(), line.top(), 13, line.height())
            paint_icon(painter, place, mark.icon, theme.colour(mark.colour))
            line.adjust(17, 0, 0, 0)
        metrics, count = painter.fontMetrics(), f"{len(rows):,}"
        painter.setPen(theme.colour("muted"))
        painter.drawText(line, _LINE | Qt.AlignmentFlag.AlignRight, count)
        room = line.width() - metrics.horizontalAdvance(count) - 6
        name = self.state.data.images.name(item)
        painter.setPen(theme.colour("text"))
        painter.drawText(line, _LINE, metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, room))

    def _paint_annotations(self, painter: QPainter, view: Viewport, item: int) -> None:
        state, data = self.state, self.state.data
        for others, rows, colour in self.find_others(item):
            paint_rows(painter, view, state, others, rows, outline_style(colour, dashed=True))
        rows = data.boxes.rows_of(item)
        rows = rows[~np.isin(data.boxes.label[rows], list(state.hidden_classes))]
        paint_labels(painter, view, state, rows, 1)
        paint_rows(
            painter, view, state, data, rows[self._selected(rows)], Style(QColor("white"), 1)
        )

    def describe(self, item: int) -> str:
        data, mark = self.state.data, self.state.mark_of(item)
        boxes = counted(len(data.boxes.rows_of(item)), "box")
        size = "{} × {}".format(*data.images.size_of(item))
        return f"{data.images.name(item)}\n{size}, {boxes}\n{mark.tip if mark else ''}".strip()

    def selection(self) -> Ints:
        """The current image counts as selected, unless several were picked with it."""
        state = self.state
        if len(self._picked) and state.image == self._picked_with:
            return self._picked
        return NO_ROWS if state.place_of(state.image) is None else np.array([state.image])

    def select(self, items: Ints, current: int | None) -> None:
        image = self.state.image if current is None else current
        self._picked, self._picked_with = unique(items), image
        if image is not None:
            self.state.go_to(image)

    def target(self, item: int) -> tuple[int, Ints]:
        return item, NO_ROWS

    def in_focus(self) -> Bools:
        current: Bools = self.items == self.state.image
        return current

    def empty_text(self) -> str:
        return super().empty_text() if self.state.data.images.count else "There are no images."
