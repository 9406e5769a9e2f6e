"""Undo, deleting, nudging and setting classes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QPoint
from PySide6.QtGui import QCursor

from boxview.document.editor import Change, Editor, Step
from boxview.model.arrays import NO_ROWS, Floats
from boxview.model.errors import counted
from boxview.model.shapes import Kind, OrientedBox
from boxview.ui.canvas import geometry, points
from boxview.ui.features.changes import CHANGES_VIEW
from boxview.ui.features.editing import edits
from boxview.ui.features.image_view import ImageView
from boxview.ui.shell.actions import Action
from boxview.ui.shell.state import DIGITS, IMAGE_VIEW
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.choosing import ClassPicker

_Reshape = Callable[[Floats, tuple[int, int], geometry.Size], Floats]

_ARROWS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}
_NUDGES: tuple[tuple[str, str, _Reshape, int], ...] = (
    ("", "move", geometry.moved, 1),
    ("Shift+", "move", geometry.moved, 10),
    ("Alt+", "resize", geometry.grown, 1),
    ("Alt+Shift+", "resize", geometry.grown, 10),
)


class Editing(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        self._canvas = window.feature(ImageView).canvas
        table = window.action_table
        table.add(*self._history_actions(), *self._box_actions(), *self._key_actions())
        window.toolbar.add_button("history", table["undo"])
        window.toolbar.add_button("history", table["redo"])

    def _history_actions(self) -> Iterator[Action]:
        for text, back, keys, icon in (
            ("Undo", True, ("Ctrl+Z",), "arrow-u-up-left"),
            ("Redo", False, ("Ctrl+Shift+Z", "Ctrl+Y"), "arrow-u-up-right"),
        ):
            yield Action(
                text.lower(),
                text,
                partial(self._travel, back),
                "Edit",
                keys=keys,
                icon=icon,
                enabled=partial(self._can_travel, back),
                needs=f"an edit to {text.lower()}",
                live_text=partial(self._travel_text, text, back),
            )

    def _box_actions(self) -> Iterator[Action]:
        state = self._state
        yield Action(
            "pick_class",
            "Set class by name…",
            self._pick_class,
            "Edit",
            10,
            keys=("Ctrl+E",),
            icon="tag",
            enabled=lambda: state.editable,
            contexts=("box",),
        )
        yield Action(
            "delete",
            "Delete",
            self._delete,
            "Edit",
            30,
            keys=("Del", "Backspace"),
            icon="trash",
            enabled=self._can_change,
            needs="a selected box",
            live_text=self._delete_text,
            contexts=("box",),
        )

    def _key_actions(self) -> Iterator[Action]:
        for digit in DIGITS:
            yield Action(
                f"class_{digit}",
                f"Set class {digit}",
                partial(self._set_class, digit),
                "Edit",
                10,
                keys=(str(digit),),
                enabled=partial(self._has_class, digit),
                needs="a class with that digit. Ctrl+E adds one",
                family=("1–9", "Set class by digit"),
            )
        for modifiers, verb, reshape, step in _NUDGES:
            for arrow, (x, y) in _ARROWS.items():
                yield Action(
                    f"{verb}_{arrow.lower()}_{step}",
                    f"{verb.capitalize()} {arrow.lower()} by {step} px",
                    partial(self._nudge, verb, reshape, (x * step, y * step)),
                    "Edit",
                    50,
                    keys=(modifiers + arrow,),
                    enabled=self._can_change,
                    needs="a selected box. A and D change the image",
                    scope=self._canvas,
                    family=(f"{modifiers}Arrows", f"{verb.capitalize()} by {step} px"),
                )

    def _can_change(self) -> bool:
        return self._state.editable and len(self._state.selection) > 0

    def _steps(self, back: bool) -> list[Step]:
        document = self._state.document
        if document is None:
            return []
        return document.editor.history.done if back else document.editor.history.undone

    def _can_travel(self, back: bool) -> bool:
        return self._state.editable and bool(self._steps(back))

    def _travel_text(self, verb: str, back: bool) -> str:
        return " ".join([verb, *(step.text for step in self._steps(back)[-1:])])

    def _travel(self, back: bool) -> None:
        text = self._travel_text("Undid" if back else "Redid", back)
        self._state.travel(back, partial(self._go_to_change, text))

    def _go_to_change(self, text: str, change: Change | None) -> None:
        state = self._state
        images = state.data.images.in_order(change.images) if change else NO_ROWS
        images = images[state.data.images.alive[images]]
        if change is not None and len(images):
            image = state.image if state.image in images else None
            image = int(images[0]) if image is None else image
            rows = change.rows
            if state.view in (IMAGE_VIEW, CHANGES_VIEW):  # which show no box of another image
                rows = rows[state.data.boxes.image[rows] == image]
            whole = len(change.image_rows) or (change.classes and len(images) > 1)
            state.go_to(image, () if whole else rows)
        self._window.status.say(text)

    def _pick_class(self) -> None:
        self._let_go_of_drawn()  # or the list would open at a box that it does not change
        state, rows = self._state, self._state.selected_here()
        position: QPoint = QCursor.pos()
        if len(rows) and state.view == IMAGE_VIEW:
            position = self._canvas.global_corner(state.data.boxes.edges[rows[0]])
        elif not self._window.geometry().contains(position):
            position = self._window.geometry().center()
        ClassPicker(self._window, state, position, self._give_class)

    def _has_class(self, digit: int) -> bool:
        return self._state.editable and digit in self._state.digits()

    def _set_class(self, digit: int) -> None:
        self._give_class(self._state.digits()[digit])

    def _give_class(self, label: int | str) -> None:
        self._let_go_of_drawn()
        edits.set_class(self._state, label)

    def _let_go_of_drawn(self) -> None:
        state, tool = self._state, self._canvas.mouse.tool
        if tool and state.view == IMAGE_VIEW and state.selection.tolist() == [tool.last_drawn]:
            state.select(NO_ROWS)  # the class is for the next one

    def _delete_text(self) -> str:
        point = self._canvas.mouse.point
        return "Delete" if point is None else f"Delete the {point.part}"

    def _delete(self) -> None:
        state, rows, point = self._state, self._state.selection, self._canvas.mouse.point
        if point is None:
            edits.delete_boxes(state, rows)
        else:
            row = int(state.selected_here()[0])
            form = points.without_point(state.shown_form(row), point)
            state.reshape(f"delete a {point.part}", row, form)

    def _nudge(self, verb: str, reshape: _Reshape, delta: tuple[int, int]) -> None:
        state, rows = self._state, self._state.selected_here()
        if self._canvas.mouse.point is not None and verb == "move":
            self._nudge_point(int(rows[0]), delta)
            return
        text, run = f"{verb} {counted(len(rows), 'box')}", (verb, rows.tobytes())
        oriented = {}
        if verb == "resize":  # figures keep their size, and oriented boxes grow on their own axes
            rows = rows[state.data.boxes.kind[rows] != Kind.FIGURE]
            for row, form in zip(rows.tolist(), state.forms.of(state.data, rows), strict=True):
                if isinstance(form.shape, OrientedBox):
                    box = geometry.oriented_resized(form.shape, (1, 1), np.array(delta))
                    oriented[row] = points.reshaped(form, box)
            rows = np.setdiff1d(rows, np.array(list(oriented), dtype=np.int64))

        def change(editor: Editor) -> None:
            editor.reshape(list(oriented), list(oriented.values()))
            if len(rows):
                edges = reshape(state.data.boxes.edges[rows], delta, state.image_size)
                editor.move(rows, geometry.snapped(edges, state.whole_pixels))

        state.edit(text, change, merge_key=run)

    def _nudge_point(self, row: int, delta: tuple[int, int]) -> None:
        state, mouse, form = self._state, self._canvas.mouse, self._state.shown_form(row)
        if (point := mouse.point) is not None and points.is_present(form, point):
            to = np.clip(points.position(form, point) + delta, 0, state.image_size)
            state.reshape(f"move a {point.part}", row, points.moved(form, point, to), (row, point))
            mouse.choose_point(point)
