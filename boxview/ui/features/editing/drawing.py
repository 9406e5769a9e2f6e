"""Turning the drawing tools on, and adding what they draw or what is typed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QLineEdit, QWidget

from boxview.model import geometry
from boxview.model.arrays import NO_ROWS
from boxview.model.box_text import read_box
from boxview.model.errors import BoxviewError
from boxview.model.forms import Form
from boxview.model.notation import NOTATIONS
from boxview.model.shapes import Kind, Polygon
from boxview.model.skeleton import Skeleton
from boxview.ui.canvas import points
from boxview.ui.canvas.geometry import snapped
from boxview.ui.canvas.tools.base import Tool
from boxview.ui.canvas.tools.boxes import BoxTool, OrientedTool
from boxview.ui.canvas.tools.brush import Brush, Eraser
from boxview.ui.canvas.tools.keypoints import KeypointTool
from boxview.ui.canvas.tools.polygon import PieceTool, PolygonTool
from boxview.ui.features.editing import edits
from boxview.ui.features.image_view import ImageView
from boxview.ui.shell.actions import Action
from boxview.ui.shell.controls import Grow, combo, described, label
from boxview.ui.shell.dialogs import Answer, Dialog, ask
from boxview.ui.shell.state import IMAGE_VIEW, Drag, State
from boxview.ui.shell.text import pixels, shortened
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.choosing import ClassPicker

_MENU = "Edit/Draw"
_MOST_KEYPOINTS = 1000
_TOOLS: tuple[tuple[str, str, tuple[str, ...], str, Kind, type[Tool]], ...] = (
    ("draw", "Draw boxes", ("W", "R"), "bounding-box", Kind.BOX, BoxTool),
    ("draw_oriented", "Draw oriented boxes", ("O",), "diamond", Kind.ORIENTED, OrientedTool),
    ("draw_polygon", "Draw polygons", ("G",), "polygon", Kind.POLYGON, PolygonTool),
    ("draw_keypoints", "Place keypoints", ("K",), "person-simple-walk", Kind.POSE, KeypointTool),
    ("brush", "Paint masks", ("M",), "paint-brush", Kind.MASK, Brush),
    ("eraser", "Erase from masks", ("Shift+M",), "eraser", Kind.MASK, Eraser),
)


class Drawing(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        self._image_view = image_view = window.feature(ImageView)
        self._canvas, self._mouse = image_view.canvas, image_view.canvas.mouse
        self._brush_size = Brush.size
        table = window.action_table
        table.add(
            Action(
                "no_tool",
                "Select and edit",
                partial(self._switch, None),
                _MENU,
                10,
                icon="cursor",
                tip="Select and edit (Esc)",
                enabled=self._can_draw,
                checked=lambda: self._mouse.tool is None,
            )
        )
        image_view.add_tool(table["no_tool"])
        for name, text, keys, icon, kind, tool in _TOOLS:
            table.add(
                Action(
                    name,
                    text,
                    self._place_keypoints if kind == Kind.POSE else partial(self._start, tool),
                    _MENU,
                    10,
                    keys,
                    icon,
                    enabled=self._can_draw,
                    refusal=partial(edits.refusal_of, self._state, kind),
                    checked=partial(self._is_on, tool),
                    contexts=("canvas",) if kind == Kind.BOX else (),
                )
            )
            image_view.add_tool(table[name])
        table.add(
            Action(
                "add_piece",
                "Add a piece to the polygon",
                partial(self._start, PieceTool, self._add_piece),
                "Edit/Shape",
                10,
                keys=("Shift+G",),
                enabled=lambda: edits.selected_shape(self._state, Polygon) is not None,
                needs="a selected polygon",
                contexts=("polygon",),
            ),
            Action(
                "type_box",
                "Add a box by its numbers…",
                self._type_box,
                _MENU,
                10,
                keys=("I",),
                enabled=self._can_draw,
                refusal=partial(edits.refusal_of, self._state, Kind.BOX),
                contexts=("canvas",),
            ),
        )
        self._mouse.mode_changed.connect(table.refresh)

    def _can_draw(self) -> bool:
        return self._state.editable and self._state.image is not None

    def _is_on(self, tool: type[Tool]) -> bool:
        return type(self._mouse.tool) is tool

    def _start(self, kind: type[Tool], done: Callable[[Form], object] | None = None) -> None:
        if not self._is_on(kind):
            self._switch(kind(self._state, self._canvas.view, done or self._add))

    def _switch(self, tool: Tool | None) -> None:
        if isinstance(self._mouse.tool, Brush):
            self._brush_size = self._mouse.tool.size
        if isinstance(tool, Brush):
            tool.size = self._brush_size
        if tool is not None and not isinstance(tool, BoxTool):
            self._image_view.show_shapes()
        self._state.show_view(IMAGE_VIEW)
        self._canvas.setFocus()
        if tool is not None:  # a digit now chooses the next one's class, and spares this
            tool.last_drawn = self._state.only_selected()
        self._mouse.set_tool(tool)

    def _type_box(self) -> None:
        self._state.show_view(IMAGE_VIEW)
        TypedBoxDialog(self._window, self._state, self._add).open()

    def _place_keypoints(self) -> None:
        state = self._state

        def start(skeleton: Skeleton) -> None:
            self._switch(KeypointTool(state, self._canvas.view, self._add, skeleton))

        if self._is_on(KeypointTool):
            return
        if known := state.data.skeleton_of(state.active_class or 0):
            start(known)
            return
        field = described(QLineEdit("17"), "Keypoints", "Their names in order, or their number")

        def take() -> None:
            try:
                start(_skeleton_named(field.text()))
            except BoxviewError as error:
                state.refused.emit(str(error))

        ask(
            self._window,
            "Which keypoints does an object have?",
            "Name them in order, with commas, as in “nose, left eye, right eye”. Or give their "
            "number: 17 stands for those of a person in COCO.",
            Answer("Place them", take, "primary"),
            details=[field],
        )
        field.setFocus()
        field.selectAll()

    def _add(self, form: Form) -> None:
        state = self._state

        def add(label: int | str) -> None:
            edits.add_boxes(state, "draw", [edits.NewBox(form, label)])
            if self._mouse.tool is not None:
                self._mouse.tool.last_drawn = state.only_selected()

        if state.active_class is None:
            state.set_drag(Drag.of(NO_ROWS, form))  # in sight while it is being named
            picker = ClassPicker(self._window, state, self._canvas.global_corner(form.edges), add)
            picker.closed.connect(partial(state.set_drag, None))
        else:
            add(state.active_class)

    def _add_piece(self, piece: Form) -> None:
        state, row = self._state, self._state.only_selected()
        if row is None or edits.selected_shape(state, Polygon) is None:
            self._add(piece)
        else:
            form = state.shown_form(row)
            whole = Polygon(*form.outlines(), *piece.outlines())
            state.reshape("add a piece", row, points.reshaped(form, whole))


def _skeleton_named(text: str) -> Skeleton:
    names = [name.strip() for name in text.split(",") if name.strip()]
    counted = len(names) == 1 and names[0].isdecimal()
    count = int(names[0][:9]) if counted else len(names)
    if not 0 < count <= _MOST_KEYPOINTS:
        raise BoxviewError(f"An object can have from 1 to {_MOST_KEYPOINTS:,} keypoints.")
    return Skeleton.of(count if counted else names)


class TypedBoxDialog(Dialog):
    def __init__(self, parent: QWidget, state: State, add: Callable[[Form], object]) -> None:
        super().__init__(parent, "Add a box by its numbers")
        self._state, self._add = state, add
        self._edges = np.zeros(4)
        self._class_id: int | None = None  # where the text names one
        own = state.notation
        self._notations = {each.title: each for each in NOTATIONS.values()} | {own.title: own}
        titles = [(t, f"{t}: {' '.join(each.fields)}") for t, each in self._notations.items()]
        self._notation = combo("Notation", "What the four numbers mean", titles)
        self._notation.setCurrentIndex(self._notation.findData(own.title))
        self._field = described(QLineEdit(), "Numbers", "Four numbers, or a whole YOLO row")
        self.outcome = label(wrap=True)
        self._button = self.answer_button(Answer("Add", self._run, "primary"))
        parts = self._field, self._notation, Grow(self.outcome)
        self.lay_out(*parts, buttons=[None, self.cancel_button(), self._button])
        self.resize(480, 240)
        self._field.textChanged.connect(self._read)
        self._notation.currentIndexChanged.connect(self._read)
        state.document_changed.connect(self.reject)
        self._read()
        self._field.setFocus()

    def _read(self) -> None:
        self._button.setEnabled(False)
        if not self._field.text().strip():
            self.outcome.setText("Type or paste four numbers, or a whole YOLO row.")
            return
        try:
            self.outcome.setText(self._understand(self._field.text()))
        except BoxviewError as error:
            self.outcome.setText(str(error))
        else:
            self._button.setEnabled(True)

    def _understand(self, text: str) -> str:
        state, size, classes = self._state, self._state.image_size, self._state.data.classes
        box = read_box(text, self._notations[self._notation.currentData()])
        with np.errstate(over="ignore", invalid="ignore"):
            wanted = box.notation.to_edges(box.numbers, size)
        self._edges = snapped(geometry.clipped(wanted, size), state.whole_pixels)
        if not (geometry.extents(self._edges) > 0).all():
            raise BoxviewError(f"As {box.notation.title}, these give no box inside the image.")
        numbered = (i for i in classes.order if classes[i].number == box.class_number)
        self._class_id = next(numbered, None)
        if box.class_number is not None and self._class_id is None:
            raise BoxviewError(f"No class has the id {box.class_number}.")
        words = "From ({}, {}) to ({}, {}) in pixels".format(*map(pixels, self._edges))
        if geometry.overshoot(wanted, size) > 0.01:
            words += ", cut at the image's border"
        if self._class_id is not None:
            words += f", as “{shortened(classes[self._class_id].name, 40)}”"
        return f"{words}."

    def _run(self) -> None:
        if self._class_id is not None:
            self._state.set_active_class(self._class_id)
        self._add(Form(self._edges))
