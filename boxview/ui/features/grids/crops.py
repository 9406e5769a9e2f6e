"""One tile for each box."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np
from msgspec import Struct
from PySide6.QtCore import QRect
from PySide6.QtGui import QColor, QPainter

from boxview.analysis import measures
from boxview.analysis.query import class_term
from boxview.document.editor import Change
from boxview.imaging.thumbnails import levelled
from boxview.model import geometry
from boxview.model.arrays import NO_ROWS, Bools, Floats, Ints, unique
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.forms import Form
from boxview.model.shapes import Kind
from boxview.ui.canvas.painting import paint_form
from boxview.ui.canvas.shapes import Style, paint_shape
from boxview.ui.canvas.viewport import Viewport
from boxview.ui.features.grids.loader import Key, Thumb
from boxview.ui.features.grids.tiles import (
    FILE_ORDER,
    Group,
    Ordering,
    Tiles,
    outline_style,
    paint_badge,
    paint_thumb,
)
from boxview.ui.shell.state import State

_FEW_ROWS = 50_000  # up to here, measuring a copy of them beats measuring all


class OtherBoxes(Struct, frozen=True):
    """Boxes that are no labels, such as predictions, on the same images and classes."""

    data: Dataset  # its classes are the dataset's, followed by those that only it has
    shown: Bools
    caption: Callable[[int], tuple[str, QColor]]  # of a row


class CropTiles(Tiles):
    """A label's item is its row. Another box's is ~row, which is negative."""

    title, noun, grouping, of_boxes = "Crops", "box", "class", True
    sorts: ClassVar[Mapping[str, tuple[measures.BoxMeasure, int] | None]] = {
        FILE_ORDER: None,
        "smallest first": (measures.area, 1),
        "largest first": (measures.area, -1),
        "tallest shape first": (measures.aspect, 1),
        "widest shape first": (measures.aspect, -1),
        "lowest score first": (measures.score, 1),
        "highest score first": (measures.score, -1),
    }

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.find_others: Callable[[], OtherBoxes | None] = lambda: None  # asked at each arrange
        self.selected_others: Ints = NO_ROWS  # rows of those boxes
        self._others: OtherBoxes | None = None
        self._given = np.zeros(0)  # by row, for a sort that is none of the usual
        self._grouped = True
        self._ordering = Ordering(0, 0)
        self._basis: object = None  # all that the ordering rests on, but for the two masks below
        self._shown = self._edited = np.zeros(0, dtype=bool)  # by row, at and since the last time
        state.document_changed.connect(self._start_over)
        state.edited.connect(self._note_edit)

    def arrange(self, sort: str, grouped: bool) -> None:
        self._others, self._grouped = (others := self.find_others()), grouped
        state, classes, labels = self.state, self._classes, self.state.data.boxes
        shown = state.shown_boxes()
        order = [*classes.order, *(i for i, each in enumerate(classes.entries) if not each.alive)]
        ranks = np.argsort(order).astype(np.int32) * grouped
        basis = (sort, grouped, order, len(labels)) if others is None else None
        stale = None
        if basis is not None and basis == self._basis:
            stale = self._edited | (shown ^ self._shown)
        else:
            count = len(labels) + (0 if others is None else len(others.data.boxes))
            self._ordering = Ordering(count, len(order))
        self._basis, self._shown, self._edited = basis, shown, np.zeros_like(shown)
        rows = np.flatnonzero(shown if stale is None else shown & stale)
        values = self._values(sort, labels, rows)
        self._ordering.put(rows, ranks.take(labels.label.take(rows)), values, stale)
        self.items = self._ordering.items
        if others is None:
            self.selected_others = NO_ROWS
        else:
            rows = np.flatnonzero(others.shown)
            self.selected_others = self.selected_others[np.isin(self.selected_others, rows)]
            values = self._values(sort, others.data.boxes, rows)
            groups = ranks.take(others.data.boxes.label[rows])
            self._ordering.put(rows + len(labels), groups, values)
            items = self._ordering.items
            self.items = np.where(items < len(labels), items, ~(items - len(labels)))
        self.groups = [
            Group(count, classes[i].name, state.colour_of(i, classes), class_term(classes[i].name))
            for i, count in zip(order, self._ordering.counts(), strict=True)
            if count
        ]
        if self.groups and not grouped:
            self.groups = [Group(len(self.items))]

    def take_values(self, values: Floats) -> None:
        self._given, self._basis = values, None

    @property
    def _classes(self) -> ClassTable:
        return (self._others.data if self._others else self.state.data).classes

    def _values(self, sort: str, boxes: BoxTable, rows: Ints) -> Floats | Ints:
        if sort not in self.sorts:  # boxes that it has no value for come last
            given = self._given if boxes is self.state.data.boxes else self._given[:0]
            return np.append(given, np.nan).take(rows, mode="clip")
        if (chosen := self.sorts[sort]) is None:
            return self.state.data.images.rank.take(boxes.image.take(rows))
        (measure, sign), images = chosen, self.state.data.images
        if len(rows) > _FEW_ROWS:
            return measure(boxes, images).take(rows) * sign
        few = BoxTable(np.zeros(len(rows)), boxes.edges[rows], 0, score=boxes.score[rows])
        return measure(few, images) * sign

    def _start_over(self) -> None:
        self._basis, self.selected_others = None, NO_ROWS

    def _note_edit(self, change: Change) -> None:
        if len(change.image_rows) or len(change.rows) > _FEW_ROWS:
            self._basis = None  # the images have other places, or sorting all afresh is quicker
        else:
            self._edited[change.rows[change.rows < len(self._edited)]] = True

    def _row(self, item: int) -> tuple[Dataset, int]:
        if item < 0 and self._others is not None:
            return self._others.data, ~item
        return self.state.data, item

    def _box(self, item: int) -> tuple[BoxTable, int]:
        data, row = self._row(item)
        return data.boxes, row

    def _form(self, item: int) -> tuple[Form, float]:
        """Return the form as its tile shows it, and the angle by which the tile is turned."""
        data, row = self._row(item)
        return levelled(self.state.forms.of(data, np.array([row]))[0])

    def key(self, item: int) -> Key:
        boxes, row = self._box(item)
        edges, angle = boxes.edges[row], 0.0
        if boxes.kind[row] == Kind.ORIENTED:
            form, angle = self._form(item)
            edges = form.edges
        return int(boxes.image[row]), (*edges.tolist(), angle)

    def _caption(self, item: int) -> tuple[str, QColor]:
        boxes, row = self._box(item)
        class_id = int(boxes.label[row])
        if item < 0 and self._others is not None:
            text, colour = self._others.caption(row)
        else:
            score = float(boxes.score[row])
            text, colour = "" if np.isnan(score) else f"{score:.2f}", self.state.colour_of(class_id)
        name = "" if self._grouped else self._classes[class_id].name
        return f"{name} {text}".strip(), colour

    def look(self, item: int) -> object:
        boxes, row = self._box(item)
        return self.key(item), self._caption(item), int(boxes.form[row]), self.state.forms.look

    def paint(self, painter: QPainter, rect: QRect, item: int, thumb: Thumb | None) -> None:
        data, row = self._row(item)
        text, colour = self._caption(item)
        area = paint_thumb(painter, rect, thumb)
        if area is not None and thumb is not None and thumb.view is not None:
            (form, _), view = self._form(item), Viewport.showing(thumb.view, area)
            painter.save()
            # So that a light colour shows on a light picture.
            paint_shape(painter, view, form, Style(QColor(0, 0, 0, 90), 3))
            style = outline_style(colour, dashed=item < 0)
            paint_form(painter, view, data, int(data.boxes.label[row]), form, style)
            painter.restore()
        if text:
            paint_badge(painter, rect, text, colour)

    def describe(self, item: int) -> str:
        (boxes, row), data = self._box(item), self.state.data
        width, height = geometry.extents(self._form(item)[0].edges).tolist()
        name, image = self._classes[int(boxes.label[row])].name, int(boxes.image[row])
        return f"{name}, {width:.0f} × {height:.0f} px\n{data.images.name(image)}"

    def selection(self) -> Ints:
        if not len(self.selected_others):
            return self.state.selection
        return np.concatenate([~self.selected_others[::-1], self.state.selection])

    def select(self, items: Ints, current: int | None) -> None:
        self.selected_others = unique(~items[items < 0])
        if current is None:
            self.state.select(items[items >= 0])
        else:
            self.state.go_to(self.key(current)[0], items[items >= 0])

    def target(self, item: int) -> tuple[int, Ints]:
        return self.key(item)[0], np.array([item]) if item >= 0 else NO_ROWS

    def in_focus(self) -> Bools:
        state = self.state
        wanted = np.zeros(len(state.data.boxes) + 1, dtype=bool)
        wanted[state.selection if len(state.selection) else state.rows_here()] = True
        return wanted[np.maximum(self.items, -1)]

    def items_of_rows(self, rows: Ints) -> Ints:
        return rows

    def empty_text(self) -> str:
        if not self.state.data.boxes.alive.any():
            return "There are no boxes yet. Press W to draw one."
        if self.state.box_mask is None:
            return "All classes with boxes are hidden. The eye beside a class shows it."
        return "No box matches the filter. Shift+Esc clears it."
