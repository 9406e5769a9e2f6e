"""Copying annotations within an image, to another image, or to another dataset."""

from __future__ import annotations

from functools import partial

import numpy as np
from msgspec.structs import replace
from PySide6.QtCore import QObject
from PySide6.QtGui import QGuiApplication

from boxview.document import conversion
from boxview.model.arrays import Floats, Ints
from boxview.model.attributes import Attributes
from boxview.model.errors import counted
from boxview.model.forms import Form
from boxview.model.shapes import Kind, Mask
from boxview.ui.canvas import geometry
from boxview.ui.features.editing.edits import NewBox, add_boxes
from boxview.ui.features.image_view import ImageView
from boxview.ui.shell.actions import Action
from boxview.ui.shell.state import IMAGE_VIEW
from boxview.ui.shell.text import coordinate
from boxview.ui.shell.window import MainWindow

_SHIFT = 10  # pixels between a box and a copy that would hide it
_MOST_SHIFTS = 50


class Clipboard(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        self._copied: list[NewBox] = []
        action = partial(Action, menu="Edit", group=20)
        window.action_table.add(
            action(
                "copy",
                "Copy",
                self._copy,
                keys=("Ctrl+C",),
                icon="copy",
                enabled=self._has_selection,
                needs="a selected box",
                contexts=("box",),
            ),
            action(
                "paste",
                "Paste",
                lambda: self._place("paste", self._copied),
                keys=("Ctrl+V",),
                icon="clipboard",
                enabled=lambda: self._can_add() and bool(self._copied),
                needs="a copied box, and the Image view",
                contexts=("box", "canvas"),
            ),
            action(
                "duplicate",
                "Duplicate",
                lambda: self._place("duplicate", self._copies(self._state.selected_here())),
                keys=("Ctrl+D",),
                icon="copy-simple",
                enabled=lambda: self._can_add() and self._has_selection(),
                needs="a selected box in the Image view",
                contexts=("box",),
            ),
            action(
                "repeat",
                "Repeat the previous image's annotations",
                self._repeat,
                keys=("C",),
                enabled=self._can_add,
                needs="the Image view",
                contexts=("canvas",),
            ),
        )

    def _has_selection(self) -> bool:
        return len(self._state.selected_here()) > 0

    def _can_add(self) -> bool:
        state = self._state
        return state.editable and state.image is not None and state.view == IMAGE_VIEW

    def _copies(self, rows: Ints) -> list[NewBox]:
        data = self._state.data
        return [
            NewBox(form, data.label_of(row), data.attributes[int(data.boxes.attributes[row])])
            for row, form in zip(rows.tolist(), data.forms_of(rows), strict=True)
        ]

    def _copy(self) -> None:
        rows = self._state.selected_here()
        self._copied = self._copies(rows)
        texts = map(self._as_text, rows.tolist(), (each.form for each in self._copied))
        QGuiApplication.clipboard().setText("\n".join(texts))
        self._window.status.say(f"Copied {counted(len(self._copied), 'box')}")

    def _as_text(self, row: int, form: Form) -> str:
        """Return the class and what a YOLO row would hold, in the dataset's notation.

        That is a box and any keypoints, or else the points of a shape, a line for each piece.
        """
        state, notation, size = self._state, self._state.notation, self._state.image_size
        entry = state.data.classes[int(state.data.boxes.label[row])]
        name = str(entry.number) if notation.key == "yolo" else entry.name
        unit = np.divide(size, notation.whole) if notation.normalized else np.ones(2)

        def line(numbers: Floats) -> str:
            return " ".join(coordinate(each, notation) for each in numbers.ravel())

        if form.shape is not None and form.keypoints is None:
            return "\n".join(f"{name} {line(piece / unit)}" for piece in form.outlines())
        points = () if form.keypoints is None else form.keypoints
        joints = (f"{line(each[:2] / unit)} {each[2]:g}" for each in points)
        return " ".join([name, line(notation.from_edges(form.edges, size)), *joints])

    def _repeat(self) -> None:
        """Add those that are not here yet, so that a second press doubles nothing."""
        state, boxes, say = self._state, self._state.data.boxes, self._window.status.say
        if (previous := state.neighbour(-1)) is None:
            say("No image comes before this one")
            return
        rows, here = boxes.rows_of(previous), state.rows_here()
        name = state.data.images.name(previous)
        if not len(rows):
            say(f"{name} has no annotations to repeat")
            return
        edges = geometry.brought_inside(boxes.edges[rows], state.image_size)
        same = np.isclose(edges[:, None], boxes.edges[here], atol=0.5).all(axis=2)
        new = rows[~(same & (boxes.label[rows, None] == boxes.label[here])).any(axis=1)]
        if len(new):
            self._place("repeat", self._copies(new), aside=False)
            say(f"Repeated {counted(len(new), 'box')} of {name}")
        else:
            say(f"All of those in {name} are here already")

    def _place(self, verb: str, boxes: list[NewBox], *, aside: bool = True) -> None:
        state, size = self._state, self._state.image_size
        assert state.document is not None
        present = set(map(tuple, state.data.boxes.edges[state.rows_here()].round(2).tolist()))
        forms = [self._held(box.form) for box in boxes]
        start = edges = geometry.brought_inside(np.array([form.edges for form in forms]), size)
        # Towards the middle of the image, where there is room.
        away = np.where(start.reshape(-1, 2).mean(axis=0) * 2 <= size, _SHIFT, -_SHIFT)
        for step in range(1, _MOST_SHIFTS):
            if not aside or present.isdisjoint(map(tuple, edges.round(2).tolist())):
                break
            edges = geometry.moved(start, away * step, size)
        holds = state.document.holds

        def kept(given: Attributes) -> Attributes:
            return {k: v for k, v in given.items() if holds.attributes or k in holds.flags}

        placed = [
            NewBox(form.at(each), box.label, kept(box.attributes))
            for box, form, each in zip(boxes, forms, edges, strict=True)
        ]
        add_boxes(state, verb, placed)
        if self._window.feature(ImageView).canvas.mouse.drawing:
            state.select([])  # or the digit for the next box would relabel these
        if why := next(filter(None, (state.refusal(box.form) for box in boxes)), None):
            self._window.notices.post("paste", f"What was pasted is simpler. {why}", "warning")

    def _held(self, form: Form) -> Form:
        """Return the nearest form that this image and this dataset's files can hold."""
        state, size = self._state, self._state.image_size
        if (shape := form.shape) is not None:
            if isinstance(shape, Mask):
                shape = Mask.from_window(shape.window, shape.edges[:2].tolist(), size)
            form = replace(form, edges=form.edges if form.fits else shape.edges, shape=shape)
        if form.keypoints is not None and state.refusal(replace(form, shape=None)):
            form = replace(form, keypoints=None)
        for kind in (Kind.POLYGON, Kind.ORIENTED, Kind.BOX):
            if state.refusal(form):
                form = conversion.converted(form, size, kind) or form
        return replace(form, shape=None) if state.refusal(form) else form
