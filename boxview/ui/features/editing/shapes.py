"""Editing shapes by key and menu: rotating, vertices, keypoints, simplifying and converting."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from PySide6.QtCore import QObject

from boxview.document import conversion
from boxview.model import geometry
from boxview.model.arrays import Ints
from boxview.model.errors import counted
from boxview.model.forms import Form
from boxview.model.shapes import Kind, OrientedBox, Polygon
from boxview.ui.canvas import points
from boxview.ui.canvas.geometry import ANGLE_STEP
from boxview.ui.canvas.picking import Grip
from boxview.ui.features.editing import edits
from boxview.ui.features.image_view import ImageView
from boxview.ui.shell.actions import Action
from boxview.ui.shell.state import BULK
from boxview.ui.shell.window import ExclusiveWork, MainWindow

_MENU = "Edit/Shape"
_KINDS = {
    Kind.BOX: "boxes",
    Kind.ORIENTED: "oriented boxes",
    Kind.POLYGON: "polygons",
    Kind.MASK: "masks",
}
_FIRST_TOLERANCE = 0.5  # pixels


class ShapeEditing(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        self._mouse = window.feature(ImageView).canvas.mouse
        self._work = ExclusiveWork(window)
        self._last_seen = (0.0, 0.0)  # where the keypoint was that has just been made absent
        window.action_table.add(*self._rotations(), *self._point_actions(), *self._conversions())

    def _rotations(self) -> Iterator[Action]:
        for way, sign, key, snapping_key in (("left", -1, "[", "{"), ("right", 1, "]", "}")):
            for name, text, snaps in (
                (f"rotate_{way}", f"Rotate {way} by 1°", False),
                (f"snap_{way}", f"Rotate {way} to the next {ANGLE_STEP}°", True),
            ):
                yield Action(
                    name,
                    text,
                    partial(self._rotate, sign, snaps),
                    _MENU,
                    10,
                    keys=(snapping_key if snaps else key,),
                    enabled=lambda: self._state.editable and len(self._state.selected_here()) > 0,
                    needs="a selected box",
                )

    def _point_actions(self) -> Iterator[Action]:
        state = self._state
        action = partial(Action, menu=_MENU, group=10)
        yield action(
            "remove_piece",
            "Remove this piece",
            self._remove_piece,
            keys=("Ctrl+Del",),
            tip="Remove the piece of the polygon that has the chosen vertex",
            enabled=lambda: self._can_edit(self._mouse.point, "vertex"),
            needs="a click on a vertex",
            contexts=("polygon",),
        )
        yield action(
            "simplify",
            "Simplify",
            self._simplify,
            keys=("T",),
            tip="Drop the vertices that matter least; again for more",
            enabled=lambda: state.editable and bool(state.data.boxes.kind[state.selection].any()),
            needs="a selected polygon",
            contexts=("polygon",),
        )
        yield action(
            "cycle_visibility",
            "Cycle keypoint visibility",
            self._cycle_visibility,
            keys=("V",),
            tip="Make the keypoint visible, hidden or absent",
            enabled=lambda: state.editable and self._has_keypoints(),
            needs="a selected annotation with keypoints",
            contexts=("keypoint",),
        )

    def _conversions(self) -> Iterator[Action]:
        state = self._state
        for kind, plural in _KINDS.items():
            yield Action(
                f"convert_to_{kind.name.lower()}",
                f"Convert to {plural}",
                partial(self._convert, kind),
                "Edit/Convert",
                10,
                enabled=lambda: state.editable,
                refusal=partial(edits.refusal_of, state, kind, converting=True),
                live_text=partial(self._conversion_text, plural),
            )

    def _can_edit(self, grip: Grip | None, part: str) -> bool:
        return self._state.editable and grip is not None and grip.part == part

    def _has_keypoints(self) -> bool:
        row = self._state.only_selected()
        return row is not None and int(self._state.data.boxes.kind[row]) == Kind.POSE

    def _rotate(self, sign: int, snaps: bool) -> None:
        """An upright box becomes an oriented one."""
        state, rows, turned = self._state, self._state.selected_here(), {}
        for row, form in zip(rows.tolist(), state.data.forms_of(rows), strict=True):
            box = form.shape or OrientedBox.from_corners(geometry.corners(form.edges))
            if isinstance(box, OrientedBox) and form.keypoints is None:
                steps = math.floor(sign * box.angle / ANGLE_STEP + 0.01) + 1
                degrees = sign * steps * ANGLE_STEP - box.angle if snaps else sign
                turned[row] = points.reshaped(form, box.rotated(degrees))
        if not turned:
            self._window.status.say("Only boxes and oriented boxes can be rotated")
        text = f"rotate {counted(len(turned), 'box')}"
        state.reshape_all(text, turned, merge_key=("rotate", rows.tobytes()))

    def _remove_piece(self) -> None:
        state, row, point = self._state, self._state.only_selected(), self._mouse.point
        if row is not None and point is not None:
            form = points.without_piece(state.shown_form(row), point.place)
            state.reshape("remove a piece", row, form)

    def _cycle_visibility(self) -> None:
        state, mouse, row = self._state, self._mouse, self._state.only_selected()
        grip = mouse.grip if self._can_edit(mouse.grip, "keypoint") else mouse.point
        if row is None or grip is None or grip.part != "keypoint":
            self._window.status.say("Point at a keypoint, then press V")
            return
        form = state.shown_form(row)
        before = points.visibility(form, grip.place)
        if before != points.ABSENT:
            x, y = points.position(form, grip).tolist()
            self._last_seen = x, y
        after = (before - 1) % len(points.VISIBILITIES)
        place = (0, 0) if after == points.ABSENT else self._last_seen
        text = f"make a keypoint {points.VISIBILITIES[after]}"
        if state.reshape(text, row, points.with_keypoint(form, grip.place, (*place, after))):
            mouse.choose_point(grip)
            self._window.status.say(f"The keypoint is {points.VISIBILITIES[after]}")

    def _simplify(self) -> None:
        def finish(forms: dict[int, Form]) -> None:
            text = f"simplify {counted(len(forms), 'polygon')}"
            left = f"Simplified {counted(len(forms), 'polygon')}"
            if len(forms) <= BULK:
                count = sum(len(each) for form in forms.values() for each in form.outlines())
                left = f"Simplified to {count:,} vertices" if forms else "Nothing to simplify"
            self._state.reshape_all(text, forms, lambda _: self._window.status.say(left))

        self._in_background("Simplifying", self._state.selection, _simpler, finish)

    def _conversion_text(self, plural: str) -> str:
        state = self._state
        everything = "all" if state.box_mask is None else "all that match"
        return f"Convert {'the selection' if len(state.selection) else everything} to {plural}"

    def _convert(self, kind: Kind) -> None:
        state = self._state
        rows = state.selection if len(state.selection) else np.flatnonzero(state.shown_boxes())

        def finish(forms: dict[int, Form]) -> None:
            what = f"{counted(len(forms), 'annotation')} to {_KINDS[kind]}"
            rest = f"; {len(rows) - len(forms):,} left alone" if len(forms) < len(rows) else ""
            say = self._window.status.say
            state.reshape_all(f"convert {what}", forms, lambda _: say(f"Converted {what}{rest}"))

        self._in_background("Converting", rows, partial(conversion.converted, kind=kind), finish)

    def _in_background(
        self,
        title: str,
        rows: Ints,
        change: conversion.Reform,
        finish: Callable[[dict[int, Form]], object],
    ) -> None:
        work = partial(conversion.changed_forms, self._state.data, rows, change)
        self._work.start(title, work, finish, lambda error: self._state.refused.emit(str(error)))


def _simpler(form: Form, _: object) -> Form | None:
    """Raise the tolerance until a tenth of the vertices go."""
    polygon, tolerance = form.shape, _FIRST_TOLERANCE
    if not isinstance(polygon, Polygon):
        return None
    count = sum(map(len, polygon.outlines()))
    while tolerance < geometry.extents(polygon.edges).max() / 8:
        simpler = polygon.simplified(tolerance)
        if sum(map(len, simpler.outlines())) <= 0.9 * count:
            return points.reshaped(form, simpler)
        tolerance *= 1.5
    return None
